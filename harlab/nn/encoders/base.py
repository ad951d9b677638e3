"""What encoders are built for, and the pieces that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.hardware import no_autocast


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


def in_full_precision(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """The LSTM's states, in float32: under bfloat16 autocast, cuDNN may run it in float16."""
    with no_autocast(x):
        return lstm(x.float())[0]


def pool_steps(x: Tensor, steps: int) -> Tensor:
    """`[..., sample]` to the means over `steps` equal parts of it."""
    if x.shape[-1] % steps == 0:
        return x.unflatten(-1, (steps, -1)).mean(-1)
    # As adaptive pooling, which Apple's GPUs have only for lengths that divide.
    samples, edges = x.shape[-1], torch.arange(steps + 1, device=x.device) * x.shape[-1]
    index = torch.arange(samples, device=x.device)[:, None]
    inside = ((index + 1) * steps > edges[:-1]) & (index * steps < edges[1:])
    return x @ (inside / inside.sum(0)).to(x.dtype)


def neighbours(x: Tensor) -> Tensor:
    """`[batch, window, feature]` to `[5, ...]`: the nearest five windows, zeros beyond the run."""
    padded = functional.pad(x, (0, 0, 2, 2))
    return torch.stack([padded[:, shift : shift + x.shape[1]] for shift in range(5)])


def near_mean(x: Tensor, present: Tensor) -> Tensor:
    """The mean of `[batch, window, feature]` over the present ones of the nearest five windows."""
    index = torch.arange(x.shape[1], device=x.device)
    near = ((index[:, None] - index).abs() <= 2) * present[:, None].to(x.dtype)
    return near / near.sum(-1, keepdim=True).clamp(min=1) @ x


def run_dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Drops a feature for a whole run. A single dropped value could be read from its neighbours."""
    if not training:
        return x
    return x * functional.dropout(x.new_ones(len(x), *[1] * (x.dim() - 2), x.shape[-1]), rate)
