"""Recipes: settings for the data, the model and the trainer."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from harlab.data.module import DataSettings
from harlab.errors import HarlabError, unknown
from harlab.settings import Settings, read_yaml
from harlab.tasks.classifier import ClassifierSettings
from harlab.tasks.optimisation import DEFAULT_EPOCHS


class TrainerSettings(Settings):
    """The arguments of Lightning's `Trainer` that are plain values and that harlab leaves free."""

    max_epochs: PositiveInt = DEFAULT_EPOCHS
    max_steps: int = Field(-1, ge=-1)
    max_time: str | None = Field(None, pattern=r"^\d+:\d+:\d+:\d+$")
    accelerator: str = "auto"
    devices: int | list[int] | Literal["auto"] = 1
    num_nodes: PositiveInt = 1
    strategy: str = "auto"
    precision: str = "32-true"
    gradient_clip_val: NonNegativeFloat | None = 1.0
    accumulate_grad_batches: PositiveInt = 1
    limit_train_batches: int | float | None = None
    limit_val_batches: int | float | None = None
    deterministic: bool | None = None
    enable_progress_bar: bool = True


class Recipe(Settings):
    data: DataSettings = DataSettings()
    model: ClassifierSettings = ClassifierSettings()
    trainer: TrainerSettings = TrainerSettings()


def shipped() -> dict[str, Path]:
    found = files("harlab.configs").iterdir()
    return {
        Path(str(f)).stem: Path(str(f)) for f in sorted(found, key=str) if f.name.endswith(".yaml")
    }


def recipe_file(config: str | Path) -> Path:
    if Path(config).is_file():
        return Path(config)
    name = str(config).removeprefix("configs/").removesuffix(".yaml")
    if name not in shipped():
        if name != str(config):
            raise HarlabError(f"{config}: no such recipe file.")
        raise unknown("recipe", name, shipped())
    return shipped()[name]


def resolve(config: str | Path = "default", overrides: Mapping[str, Any] | None = None) -> Recipe:
    """`config` is a shipped name or a file; `overrides` has dotted keys, such as `model.lr`."""
    values = read_yaml(recipe_file(config))
    values.pop("run", None)  # a run folder's config.yaml is a recipe too
    for dotted, value in (overrides or {}).items():
        *path, last = dotted.split(".")
        section, defaults = values, Recipe().plain()
        for key in path:
            defaults = (defaults.get(key) if isinstance(defaults, dict) else None) or {}
            if isinstance(section.get(key), str):
                section[key] = {"name": section[key]}
            elif not isinstance(section.get(key), dict):
                section[key] = {"name": defaults["name"]} if "name" in defaults else {}
            section = section[key]
        section[last] = value
    return Recipe.parse(values, f"Recipe {config}")
