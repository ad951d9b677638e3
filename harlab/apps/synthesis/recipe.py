"""The recipe of `synthesize`, which trains no model and so can use only some of the keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harlab.errors import HarlabError
from harlab.training.recipe import Recipe, resolve

_DATA_KEYS = (
    *("streams", "channels", "label_column", "concurrent", "exclude_labels"),
    *("test", "val", "labelled", "train_until", "seed"),
    *("window", "rate", "filters", "video", "audio"),
)
_TRAINING_KEYS = (
    "synthesis.epochs",
    "trainer.max_epochs",
    "trainer.accelerator",
    "trainer.enable_progress_bar",
)


def resolve_for_synthesis(config: str | Path, overrides: Mapping[str, Any]) -> Recipe:
    """Refuses overrides that would have no effect. A file may hold any key: it may serve `fit` too.

    As an override, `trainer.max_epochs` sets the generator's epochs.
    """
    recipe = resolve(config, overrides)
    if recipe.synthesis.generator is None:
        raise HarlabError(f"The recipe {config} names no generator: use ctgan, aae or gan.")
    keys = _dotted_keys(overrides)
    for key in keys:
        if reason := _why_unused(key, recipe.synthesis.generator):
            raise HarlabError(f"--{key} has no effect on synthesize: {reason}")
    if "trainer.max_epochs" not in keys:
        return recipe
    epochs = recipe.trainer.max_epochs
    if "synthesis.epochs" in keys and recipe.synthesis.epochs not in (None, epochs):
        raise HarlabError(
            f"--trainer.max_epochs {epochs} and --synthesis.epochs {recipe.synthesis.epochs} both "
            "set the generator's epochs. Give one of them."
        )
    synthesis = recipe.synthesis.model_copy(update={"epochs": epochs})
    return recipe.model_copy(update={"synthesis": synthesis})


def _dotted_keys(overrides: Mapping[str, Any]) -> list[str]:
    """An override may also be a whole section, such as `{"trainer": {"max_epochs": 2}}`."""
    keys = []
    for key, value in overrides.items():
        is_section = "." not in key and isinstance(value, Mapping)
        keys += [f"{key}.{name}" for name in value] if is_section else [key]
    return keys


def _why_unused(key: str, generator: str) -> str | None:
    section, _, name = key.partition(".")
    if key in _TRAINING_KEYS:
        if generator == "original":
            return (
                "the generator `original` is not trained. Leave it out, or use ctgan, aae or gan."
            )
        return None
    if section == "synthesis" or (section == "data" and name.partition(".")[0] in _DATA_KEYS):
        return None
    if section == "trainer":
        return (
            "a generator takes only --trainer.max_epochs, --trainer.accelerator and "
            "--trainer.enable_progress_bar."
        )
    return (
        "it is for training a model, so give it to `harlab fit`. The generator is set with "
        "--config and the --synthesis keys, such as --synthesis.epochs and --synthesis.amount."
    )
