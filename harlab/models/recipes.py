"""Recipe files: those that ship in `configs/`, and the user's."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from harlab.data.settings import overridden
from harlab.errors import HarlabError, unknown
from harlab.models.settings import SETTINGS
from harlab.settings import read_yaml


def shipped(kind: Literal["recipe", "study"] = "recipe") -> dict[str, Path]:
    folder = Path(str(files("harlab.configs"))) / ("studies" if kind == "study" else "")
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_config(config: str | Path, kind: Literal["recipe", "study"] = "recipe") -> Path:
    if not isinstance(config, str | Path):
        raise HarlabError(f"Name a {kind} or its file. A model object trains under a Trainer.")
    if Path(config).is_file():
        return Path(config)
    name = str(config).removeprefix("configs/").removeprefix("studies/").removesuffix(".yaml")
    if name not in shipped(kind):
        if name != str(config):
            raise HarlabError(f"{config}: no such {kind} file.")
        raise unknown(kind, name, shipped(kind))
    return shipped(kind)[name]


def read_recipe(path: Path) -> dict[str, Any]:
    """A recipe's keys, over those of the shipped recipe that it `extends`.

    Model keys that only another task has are not inherited.
    """
    values = read_yaml(path)
    values.pop("run", None)  # a run folder's config.yaml is a recipe too
    if (name := values.pop("extends", None)) is None:
        return values
    if str(name) not in shipped():
        raise HarlabError(f"{path}, extends: {unknown('recipe', str(name), shipped())}")
    base = read_recipe(shipped()[name])
    if (task := str(values.get("task"))) in SETTINGS:
        keys = SETTINGS[task].model_fields
        base["model"] = {key: value for key, value in base.get("model", {}).items() if key in keys}
    return merged(base, values)


def merged(base: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Each section's keys of `values` over those of `base`."""
    recipe = {**base, **values}
    for name, section in values.items():
        if isinstance(section, dict):
            earlier = base[name] if isinstance(base.get(name), dict) else {}
            recipe[name] = overridden(earlier, section) if name == "data" else earlier | section
    return recipe
