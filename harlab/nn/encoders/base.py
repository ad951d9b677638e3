"""What encoders are built for, and the pieces that they share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    """What an encoder is built for. The first `channels` features are the scaled channels."""

    samples: int
    features: int
    channels: int
    width: int


ENCODERS: dict[str, type[nn.Module]] = {}
Encoder = TypeVar("Encoder", bound=type[nn.Module])


def encoder(name: str) -> Callable[[Encoder], Encoder]:
    """Recipes and checkpoints know the class by `name`, which must never change."""

    def register(kind: Encoder) -> Encoder:
        ENCODERS[name] = kind
        return kind

    return register


class PerWindow(nn.Module):
    """Fits a user's module in: `[n, sample, channel]` to `[n, size]` or `[n, token, size]`."""

    def __init__(self, module: nn.Module, shape: Shape) -> None:
        super().__init__()
        self.module = module
        with torch.no_grad():
            size = module.eval()(torch.zeros(2, shape.samples, shape.features)).shape[-1]
        self.project = nn.Linear(size, shape.width)
        self.train()

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        tokens = self.project(self.module(x.flatten(0, 1)))
        return tokens.reshape(*x.shape[:2], -1, tokens.shape[-1])


def in_full_precision(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """Its states. Under autocast, cuDNN may run it in float16 even where bfloat16 was asked for."""
    with no_autocast(x):
        return lstm(x.float())[0]


def no_autocast(x: Tensor) -> AbstractContextManager:
    """Turns autocast off on the device of `x`."""
    mixed = torch.amp.is_autocast_available(x.device.type)
    return torch.autocast(x.device.type, enabled=False) if mixed else nullcontext()


def near_mean(x: Tensor, present: Tensor) -> Tensor:
    """The mean of `[batch, window, feature]` over the present ones of the nearest five windows."""
    index = torch.arange(x.shape[1], device=x.device)
    near = ((index[:, None] - index).abs() <= 2) * present[:, None].to(x.dtype)
    return near / near.sum(-1, keepdim=True).clamp(min=1) @ x


def run_dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Drops a feature for a whole run; its neighbours in time would give a single value away."""
    if not training:
        return x
    return x * functional.dropout(x.new_ones(len(x), *[1] * (x.dim() - 2), x.shape[-1]), rate)
