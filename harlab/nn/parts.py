"""The parts of a model: harlab's by short name, and the user's by import path or as an object.

A checkpoint holds plain values only, so it stores a user's class or function by its import path,
and an instance by its class and a random tag.
"""

import copy
import inspect
import json
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Annotated, Any
from weakref import WeakSet

from pydantic import BeforeValidator, TypeAdapter, ValidationError
from torch import nn
from torch.optim import Optimizer

from harlab.errors import HarlabError, unknown

Part = str | Mapping[str, Any] | Callable[..., Any]
"""A name, a class or an instance; or a name or class with options: `{"name": "cnn", ...}`."""

_FROM_PYTHON: dict[str, Any] = {}
"""What this process handed over itself. It needs no import and no trust."""
_IN_USE: WeakSet[nn.Module] = WeakSet()
"""The user's modules that are part of a model."""


def _as_choice(part: Any) -> dict[str, Any]:
    choice = dict(part) if isinstance(part, Mapping) else {"name": part}
    if isinstance(choice.get("name"), Optimizer):
        raise ValueError("the parameters do not exist yet; pass a class, or a function of them")
    if callable(choice.get("name")):
        choice["name"] = _remember(choice["name"])
    if not isinstance(choice.get("name"), str):
        raise ValueError("should be a name, a class, an instance, or options with a `name`")
    try:
        json.dumps(choice)
    except TypeError:
        raise ValueError("options must be plain values; pass an instance instead") from None
    return choice


Choice = Annotated[dict[str, Any], BeforeValidator(_as_choice)]
"""A `Part` as plain values."""


def _remember(part: Any) -> str:
    has_path = inspect.isclass(part) or (inspect.isfunction(part) and "<" not in part.__qualname__)
    source = part if has_path else type(part)
    name = f"{source.__module__}:{source.__qualname__}"
    if not has_path:
        name += f"#{uuid.uuid4().hex[:8]}"
    _FROM_PYTHON[name] = part
    return name


def is_users(choice: Choice) -> bool:
    return "." in choice["name"] or ":" in choice["name"]


def is_users_module(module: nn.Module) -> bool:
    return module in _IN_USE


def build(
    role: str,
    built_in: Mapping[str, Callable[..., nn.Module]],
    choice: Choice,
    *sizes: object,
    trust: bool,
) -> nn.Module:
    """A class is called with `sizes`, then its options. `role` is the model's argument."""
    if built_in and not is_users(choice):
        return _build_by_name(role, built_in, choice, sizes)
    part, options = users_part(role, choice, trust)
    if isinstance(part, nn.Module):
        # The instance itself serves once. Further streams and later models get a copy.
        part = copy.deepcopy(part).cpu() if part in _IN_USE else part
        _IN_USE.add(part)
        return part
    try:
        module = part(*sizes, **options)
    except TypeError as error:
        raise HarlabError(
            f"The {role} {choice['name']} cannot be built from {sizes}: {error}."
        ) from error
    if not isinstance(module, nn.Module):
        raise HarlabError(f"The {role} {choice['name']} should give an nn.Module.")
    _IN_USE.add(module)
    return module


def build_loss(choice: Choice, trust: bool) -> Callable[..., Any]:
    part, options = users_part("loss", choice, trust)
    loss: Any = part(**options) if inspect.isclass(part) else part
    if not isinstance(loss, nn.Module):
        return loss if inspect.isclass(part) else partial(loss, **options)
    if any(parameter.requires_grad for parameter in loss.parameters()):
        raise HarlabError(
            f"The loss {choice['name']} has parameters, which would not be trained. Move them "
            "into your own `head`."
        )
    return loss


def users_part(role: str, choice: Choice, trust: bool) -> tuple[Any, dict[str, Any]]:
    """The class, function or instance that `choice` names, and its options."""
    options = dict(choice)
    name = options.pop("name")
    if name in _FROM_PYTHON:
        return _FROM_PYTHON[name], options
    if "#" in name:
        raise HarlabError(
            f"The {role} was an instance of {name.partition('#')[0]}, which a checkpoint cannot "
            f"build again. Pass one in Python, as in harlab.load(path, {role}=...)."
        )
    if not is_users(choice):
        raise HarlabError(f"Name the {role} by import path, such as my_package.parts:{name}.")
    if not trust:
        raise HarlabError(
            f"The {role} {name} is code from outside harlab. If you trust its source, pass "
            "--trust (in Python, trust=True)."
        )
    module, _, attribute = name.rpartition(":" if ":" in name else ".")
    try:
        return getattr(import_module(module), attribute), options
    except (ImportError, AttributeError) as error:
        raise HarlabError(f"The {role} {name} cannot be imported: {error}.") from error


def _build_by_name(
    role: str, built_in: Mapping[str, Callable[..., nn.Module]], choice: Choice, sizes: tuple
) -> nn.Module:
    """Options are checked against the annotations of the part's constructor."""
    options = dict(choice)
    name = options.pop("name")
    if name not in built_in:
        raise unknown(role, name, built_in)
    parameters = dict(list(inspect.signature(built_in[name]).parameters.items())[len(sizes) :])
    for option, value in options.items():
        if option not in parameters:
            raise unknown(f"option of {role} {name}", option, parameters)
        try:
            options[option] = TypeAdapter(parameters[option].annotation).validate_python(value)
        except ValidationError as error:
            raise HarlabError(f"{role} {name}, {option}: {error.errors()[0]['msg']}.") from None
    try:
        return built_in[name](*sizes, **options)
    except ValueError as error:
        raise HarlabError(f"{role} {name}: {error}.") from None
