"""A model's constructor and its help, with the defaults of its recipe."""

import inspect
import textwrap
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from harlab.models.settings import SETTINGS

_COMMON = {
    "spec": "The streams, window and classes, for your own DataLoader (see `Spec.of`). Without it, "
    "the model is built for its `WindowDataModule` when training starts.",
    "trust": "Allows parts that are named by import path, which runs their code.",
}


def settings_among(arguments: Mapping[str, Any], task: str) -> dict[str, Any]:
    """`arguments` are a constructor's `locals()`."""
    return {name: arguments[name] for name in SETTINGS[task].model_fields}


def _with_defaults(function: Any, defaults: Mapping[str, Any]) -> FunctionType:
    """A copy, with other defaults for its keyword-only arguments."""
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__ | defaults
    copy.__annotations__ = function.__annotations__
    return copy


def set_defaults(model: Any, defaults: Mapping[str, Any]) -> None:
    """They show in the constructor's signature, and its arguments are added to its docstring."""
    model.__init__ = _with_defaults(model.__init__, defaults)
    fields = SETTINGS[model.NAME].model_fields
    descriptions = _COMMON | {name: str(field.description) for name, field in fields.items()}
    lines = [
        textwrap.fill(
            f"{name}: {descriptions[name]}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name in inspect.signature(model).parameters
    ]
    model.__doc__ = "\n".join([inspect.cleandoc(model.__doc__), "", "Args:", *lines])
