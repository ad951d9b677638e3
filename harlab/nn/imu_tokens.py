"""A frozen motion encoder inside a model: one more token for each branch that has an IMU."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from harlab.nn.encoders.base import pool_steps, run_dropout
from harlab.nn.hardware import no_autocast
from harlab.nn.motion_encoder import RATE, MotionEncoder

_GAIN, _DROPOUT = 0.5, 0.3


class VectorInput(NamedTuple):
    """Where a vector is among a model's inputs, and what it reads for 1 g or 1 rad/s."""

    stream: str
    columns: tuple[int, int, int]
    scale: float

    def of(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        axes = [inputs[self.stream][..., column] for column in self.columns]
        return torch.stack(axes, 2) * (present[self.stream][..., None, None] / self.scale)


class Imu(NamedTuple):
    acceleration: VectorInput
    rotation: VectorInput | None


class ImuFeatures(nn.Module):
    """A model's inputs to the encoder's features of an IMU, `[batch, window, size]`."""

    def __init__(self, width: int, window: float, hop: float) -> None:
        super().__init__()
        self.encoder = MotionEncoder(width).requires_grad_(False)
        self._samples, self._overlaps = max(1, round(RATE * window)), hop < window

    @torch.no_grad()
    def forward(
        self, imu: Imu, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> Tensor:
        has_signal = present[imu.acceleration.stream]
        with no_autocast(has_signal):
            vectors = [
                pool_steps(vector.of(inputs, present), self._samples) for vector in imu if vector
            ]
            x = torch.cat([*vectors, torch.zeros_like(vectors[0])][:2], 2).mT
        if not self._overlaps:
            return self.encoder(x, has_signal)
        alone = self.encoder(x.flatten(0, 1)[:, None], has_signal.reshape(-1, 1))
        return alone.reshape(*has_signal.shape, -1)


class ImuToken(nn.Module):
    """What a branch learns from the frozen features of its IMUs."""

    def __init__(self, imus: Sequence[Imu], features: int, width: int) -> None:
        super().__init__()
        self.imus = list(imus)
        self.norm = nn.BatchNorm1d(features * len(imus), affine=False, eps=1e-2)
        self.project = nn.Linear(features * len(imus), width, bias=False)

    def forward(self, features: Sequence[Tensor], present: Tensor) -> Tensor:
        joined = torch.cat(list(features), -1)
        scaled = self.norm(joined.flatten(0, 1)).view_as(joined) * present[..., None]
        return _GAIN * self.project(run_dropout(scaled, _DROPOUT, self.training))
