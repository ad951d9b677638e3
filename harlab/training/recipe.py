"""Recipes: settings for the data, the model and the trainer."""

import copy
import logging
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, create_model

from harlab.data.settings import DataSettings
from harlab.errors import unknown
from harlab.models.optimisation import DEFAULT_EPOCHS
from harlab.models.recipes import find_config, merged, read_recipe
from harlab.models.settings import SETTINGS, Decoding
from harlab.settings import Settings
from harlab.training.synthetic.settings import Synthesis

log = logging.getLogger(__name__)


class TrainerSettings(Settings):
    """The arguments of Lightning's `Trainer` that are plain values and that harlab leaves free."""

    max_epochs: PositiveInt = DEFAULT_EPOCHS
    max_steps: Literal[-1] | PositiveInt = -1
    max_time: str | None = Field(default=None, pattern=r"^\d+:\d+:\d+:\d+$")
    accelerator: str = "auto"
    devices: int | list[int] | Literal["auto"] = 1
    num_nodes: PositiveInt = 1
    strategy: str = "auto"
    precision: str = "auto"
    compile: Literal["auto"] | bool = "auto"
    cuda_graph: bool = False
    gradient_clip_val: NonNegativeFloat | None = 1.0
    accumulate_grad_batches: PositiveInt = 1
    limit_train_batches: int | float | None = None
    limit_val_batches: int | float | None = None
    deterministic: bool | None = None
    enable_progress_bar: bool = True


class Recipe(Settings):
    task: str = "classifier"
    data: DataSettings = DataSettings()
    synthesis: Synthesis = Synthesis()
    model: Decoding
    trainer: TrainerSettings = TrainerSettings()


@cache
def schema_of(task: str) -> type[Recipe]:
    """The keys of the `model` section depend on the task."""
    if task not in SETTINGS:
        raise unknown("task", task, SETTINGS)
    settings = SETTINGS[task]
    return create_model("Recipe", __base__=Recipe, task=(str, task), model=(settings, settings()))


def resolve(
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    base: dict[str, Any] | None = None,
) -> Recipe:
    """`config` is a shipped name or a file; `overrides` has dotted keys, such as `model.lr`.

    `base` takes the place of the defaults.
    """
    values = merged(base or {}, read_recipe(find_config(config)))
    schema = schema_of(str(values.get("task", "classifier")))
    overrides = overrides or {}
    grid = {
        key: overrides[f"data.{key}"] for key in ("window", "hop") if f"data.{key}" in overrides
    }
    values = merged(values, {"data": grid}) if grid else values
    for dotted, value in overrides.items():
        *path, last = dotted.split(".")
        section, defaults = values, schema.model_validate({}).plain()
        for key in path:
            defaults = (defaults.get(key) if isinstance(defaults, dict) else None) or {}
            if isinstance(section.get(key), str) or callable(section.get(key)):
                section[key] = {"name": section[key]}
            elif not isinstance(section.get(key), dict):
                section[key] = {"name": defaults["name"]} if "name" in defaults else {}
            section = section[key]
        # A run trains a copy of the user's modules, so that the next fold starts from the same.
        section[last] = value if last in ("loss", "optimizer") else copy.deepcopy(value)
    return schema.parse(values, f"Recipe {config}")


def warn_of_unused(overrides: Mapping[str, Any], recipe: Recipe) -> None:
    """They are not refused, since `compare` gives the same overrides to recipes of every kind."""
    model, unused = recipe.model.plain(), {}
    if recipe.task == "forest":
        keys = TrainerSettings.model_fields.keys() - {"accelerator", "enable_progress_bar"}
        unused["a forest has no Trainer"] = {f"trainer.{key}" for key in keys}
    if not recipe.synthesis.generator:
        keys = Synthesis.model_fields.keys() - {"generator"}
        unused["there is no synthesis.generator"] = {f"synthesis.{key}" for key in keys}
    if not model.get("language_model"):
        unused["there is no model.language_model"] = {"model.prompt", "model.sentences_per_step"}
    if model.get("loss"):
        unused["the loss is your own"] = {"model.label_smoothing", "model.temperature"}
    if overrides.get("data.refit") and not recipe.data.refit:
        unused["something watches validation"] = {"data.refit"}
    for reason, keys in unused.items():
        for key in sorted(keys & overrides.keys()):
            log.warning("%s has no effect, as %s.", key, reason)
