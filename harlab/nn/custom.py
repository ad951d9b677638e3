"""The user's modules, checked on a dummy input and fitted to harlab's shapes."""

import torch
from torch import Tensor, nn

from harlab.errors import HarlabError
from harlab.nn.encoders.base import Shape
from harlab.nn.modes import evaluating


@torch.no_grad()
def output_shape(role: str, module: nn.Module, *inputs: Tensor | list[Tensor]) -> tuple[int, ...]:
    try:
        with evaluating(module):
            return tuple(module.cpu()(*inputs).shape)
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError) as error:
        shapes = [[*x.shape] if isinstance(x, Tensor) else [[*t.shape] for t in x] for x in inputs]
        raise HarlabError(
            f"Your {role} {type(module).__name__} gives no tensor for inputs of shape "
            f"{', '.join(map(str, shapes))}: {error}"
        ) from error


def check_output(
    role: str, module: nn.Module, expected: tuple[int, ...], *inputs: Tensor | list[Tensor]
) -> None:
    if (shape := output_shape(role, module, *inputs)) != expected:
        raise HarlabError(
            f"Your {role} {type(module).__name__} should give the shape {list(expected)} here, "
            f"but gives {list(shape)}."
        )


class CustomEncoder(nn.Module):
    """Around a module that maps `[n, sample, feature]` to `[n, size]` or `[n, token, size]`."""

    def __init__(self, module: nn.Module, shape: Shape) -> None:
        super().__init__()
        self.module = module
        size = output_shape("encoder", module, torch.zeros(2, shape.samples, shape.features))[-1]
        self.project = nn.Linear(size, shape.width)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        tokens = self.project(self.module(x.flatten(0, 1)))
        return tokens.reshape(*x.shape[:2], -1, tokens.shape[-1])


class CustomHead(nn.Module):
    """Around a module that maps `[n, width]` to `[n, outputs]`."""

    def __init__(self, module: nn.Module, width: int, outputs: int) -> None:
        super().__init__()
        self.module = module
        check_output("head", module, (2, outputs), torch.zeros(2, width))

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x.flatten(0, -2)).unflatten(0, x.shape[:-1])
