"""Network parts by stable short name, or by import path where the user trusts the source."""

import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError
from torch import nn

from harlab.errors import HarlabError, unknown
from harlab.nn.encoders import ENCODERS
from harlab.nn.encoders.base import PerWindow, Shape


def _as_choice(value: Any) -> Any:
    choice = dict(value) if isinstance(value, Mapping) else {"name": value}
    if isinstance(name := choice.get("name"), type):
        choice["name"] = f"{name.__module__}:{name.__qualname__}"
        _FROM_PYTHON[choice["name"]] = name
    if not isinstance(choice.get("name"), str):
        raise ValueError("should be a name, a class, or options with a `name` among them")
    return choice


Choice = Annotated[dict[str, Any], BeforeValidator(_as_choice)]
"""`cnn`, or with options `{name: cnn, dropout: 0.1}`."""

# Classes that this process handed over itself; they need no import and no trust.
_FROM_PYTHON: dict[str, type] = {}


def build(
    what: str, catalogue: Mapping[str, Callable[..., nn.Module]], choice: Choice, *sizes: object
) -> nn.Module:
    """Options are checked against the annotations of the part's constructor."""
    options = dict(choice)
    name = options.pop("name")
    if name not in catalogue:
        raise unknown(what, name, catalogue)
    known = dict(list(inspect.signature(catalogue[name]).parameters.items())[len(sizes) :])
    for option, value in options.items():
        if option not in known:
            raise unknown(f"option of {what} {name}", option, known)
        try:
            options[option] = TypeAdapter(known[option].annotation).validate_python(value)
        except ValidationError as error:
            raise HarlabError(f"{what} {name}, {option}: {error.errors()[0]['msg']}.") from None
    try:
        return catalogue[name](*sizes, **options)
    except ValueError as error:
        raise HarlabError(f"{what} {name}: {error}.") from None


def build_encoder(choice: Choice, shape: Shape, trust: bool) -> nn.Module:
    options = dict(choice)
    name = options.pop("name")
    if "." not in name and ":" not in name:
        return build("encoder", ENCODERS, choice, shape)
    if name not in _FROM_PYTHON and not trust:
        raise HarlabError(
            f"The encoder {name} is code from outside harlab. If you trust its source, pass "
            "--trust (in Python, trust=True)."
        )
    try:
        module = (_FROM_PYTHON.get(name) or _imported(name))(shape.features, **options)
    except (ImportError, AttributeError, TypeError) as error:
        raise HarlabError(f"The encoder {name} cannot be built: {error}.") from error
    return PerWindow(module, shape)


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(":" if ":" in name else ".")
    return getattr(import_module(module), attribute)
