"""Recipes: settings for the data, the model and the trainer."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, create_model

from harlab.data.settings import DataSettings
from harlab.errors import HarlabError, unknown
from harlab.inference.decoding import Decoding
from harlab.models.catalogue import TASKS
from harlab.models.optimisation import DEFAULT_EPOCHS
from harlab.settings import Settings, read_yaml
from harlab.training.synthetic.settings import Synthesis


class TrainerSettings(Settings):
    """The arguments of Lightning's `Trainer` that are plain values and that harlab leaves free."""

    max_epochs: PositiveInt = DEFAULT_EPOCHS
    max_steps: int = Field(default=-1, ge=-1)
    max_time: str | None = Field(default=None, pattern=r"^\d+:\d+:\d+:\d+$")
    accelerator: str = "auto"
    devices: int | list[int] | Literal["auto"] = 1
    num_nodes: PositiveInt = 1
    strategy: str = "auto"
    precision: str = "auto"
    compile: Literal["auto"] | bool = "auto"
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
    """The `model` section is the task's own."""
    if task not in TASKS:
        raise unknown("task", task, TASKS)
    settings = TASKS[task].SETTINGS
    return create_model("Recipe", __base__=Recipe, task=(str, task), model=(settings, settings()))


def shipped(kind: Literal["recipe", "study"] = "recipe") -> dict[str, Path]:
    folder = Path(str(files("harlab.configs"))) / ("studies" if kind == "study" else "")
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_config(config: str | Path, kind: Literal["recipe", "study"] = "recipe") -> Path:
    if Path(config).is_file():
        return Path(config)
    name = str(config).removeprefix("configs/").removeprefix("studies/").removesuffix(".yaml")
    if name not in shipped(kind):
        if name != str(config):
            raise HarlabError(f"{config}: no such {kind} file.")
        raise unknown(kind, name, shipped(kind))
    return shipped(kind)[name]


def _values(config: str | Path) -> dict[str, Any]:
    """A recipe's keys, over those of the shipped recipe that it `extends`.

    Model keys that only another task has are not inherited.
    """
    values = read_yaml(find_config(config))
    values.pop("run", None)  # a run folder's config.yaml is a recipe too
    if (name := values.pop("extends", None)) is None:
        return values
    if str(name) not in shipped():
        raise HarlabError(f"{config}, extends: {unknown('recipe', str(name), shipped())}")
    base = _values(shipped()[name])
    if values.get("task", base.get("task")) != base.get("task"):
        known = schema_of(str(values["task"])).model_validate({}).model.plain()
        base["model"] = {key: own for key, own in base.get("model", {}).items() if key in known}
    return _over(base, values)


def _over(base: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    return base | {
        section: base.get(section, {}) | own if isinstance(own, dict) else own
        for section, own in values.items()
    }


def resolve(
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    base: dict[str, Any] | None = None,
) -> Recipe:
    """`config` is a shipped name or a file; `overrides` has dotted keys, such as `model.lr`.

    `base` takes the place of the defaults.
    """
    values = _over(base or {}, _values(config))
    schema = schema_of(str(values.get("task", "classifier")))
    for dotted, value in (overrides or {}).items():
        *path, last = dotted.split(".")
        section, defaults = values, schema.model_validate({}).plain()
        for key in path:
            defaults = (defaults.get(key) if isinstance(defaults, dict) else None) or {}
            if isinstance(section.get(key), str):
                section[key] = {"name": section[key]}
            elif not isinstance(section.get(key), dict):
                section[key] = {"name": defaults["name"]} if "name" in defaults else {}
            section = section[key]
        section[last] = value
    return schema.parse(values, f"Recipe {config}")
