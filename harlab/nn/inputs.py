"""The fixed first stage of each stream: scaling, and features that need no learning."""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from harlab.dsp.channels import Vector


def local_mean(x: Tensor, rate: float, present: Tensor | None = None) -> Tensor:
    """The mean over about a second of present windows, along `[batch, window, sample, channel]`."""
    if present is not None:
        share = local_mean(present.to(x.dtype).expand_as(x[..., :1]), rate)
        return local_mean(x * present, rate) / share.clamp(min=1e-3)
    line = rearrange(x, "b w t c -> b c 1 (w t)")
    block = (1, max(1, round(rate)))
    means = functional.avg_pool2d(line, block, ceil_mode=True)
    smooth = functional.interpolate(means, line.shape[-2:], mode="bilinear")
    return rearrange(smooth, "b c 1 (w t) -> b w t c", t=x.shape[2])


def _log1p(x: Tensor) -> Tensor:
    """On a CPU, torch's own takes ten times as long, for digits that no feature needs."""
    return (x + 1).log()


def _compress(x: Tensor) -> Tensor:
    """Linear near zero and logarithmic beyond, so that a brisker worker differs by little."""
    return x.sign() * _log1p(x.abs())


class Standardise(nn.Module):
    """Scales by the statistics of the training people, which it keeps as buffers."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.features = channels
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def sources(self) -> list[tuple[str, int]]:
        """For each feature, its kind and the channel that it comes from."""
        return [("scaled", channel) for channel in range(len(self.mean))]

    def set_moments(self, mean: Tensor, deviation: Tensor) -> None:
        constant = deviation <= 1e-6 * mean.abs() + 1e-12
        self.mean.copy_(mean)
        self.deviation.copy_(torch.where(constant, mean.abs().clamp(min=1), deviation))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """`present` is `[batch, window, 1, 1]`, and absent windows come out as zeros."""
        return (x - self.mean) / self.deviation * present


class CommonScale(Standardise):
    """One scale for each group of like channels, so that those which vary most count most.

    Scaled one by one, a joint or a corner of the picture that barely moves would be amplified.
    """

    def __init__(self, *groups: tuple[int, float]) -> None:
        """Each group is its number of channels, and the deviation that it is scaled to."""
        super().__init__(sum(size for size, _ in groups))
        self.sizes, self.gains = zip(*groups, strict=True)

    def set_moments(self, mean: Tensor, deviation: Tensor) -> None:
        groups = zip(deviation.split(list(self.sizes)), self.gains, strict=True)
        pooled = [group.square().mean().sqrt().expand_as(group) / gain for group, gain in groups]
        super().set_moments(mean, torch.cat(pooled))


class MotionFeatures(Standardise):
    """The scaled channels, their compressed movement, and features that ignore the mounting.

    Those are each vector's length, and its component along gravity where the sensor has an
    accelerometer. All are free of units.
    """

    pooled: Tensor
    steady: Tensor
    members: Tensor
    upright: Tensor

    def __init__(self, channels: int, rate: float, vectors: Sequence[Vector]) -> None:
        super().__init__(channels)
        self.rate = rate
        self.features = 2 * channels + 2 * len(vectors)
        # Matrices stand in for indexing by vector, which is slow on a last axis of three.
        pooled, steady = torch.eye(channels), torch.ones(channels)
        members, upright = torch.zeros(channels, len(vectors)), torch.zeros(channels, channels)
        gravity = {v.sensor: v.columns for v in vectors if v.quantity == "acceleration"}
        for index, vector in enumerate(vectors):
            columns = torch.tensor(vector.columns)
            pooled[columns[:, None], columns] = 1 / 3
            members[columns, index] = 1
            steady[columns] = float(vector.quantity != "rotation")
            upright[torch.tensor(gravity.get(vector.sensor, vector.columns)), columns] = 1
        self.register_buffer("pooled", pooled, persistent=False)
        self.register_buffer("steady", steady, persistent=False)
        self.register_buffer("members", members, persistent=False)
        self.register_buffer("upright", upright, persistent=False)

    def sources(self) -> list[tuple[str, int]]:
        firsts = self.members.argmax(0).tolist()
        moving = [("moving", channel) for channel in range(len(self.mean))]
        return [
            *super().sources(),
            *moving,
            *((k, c) for k in ("length", "vertical") for c in firsts),
        ]

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        scale = (self.deviation.square() @ self.pooled).sqrt()
        slow = local_mean(x, self.rate, present)
        moving = (x - slow * self.steady) * (3 / scale)
        up = slow @ self.upright
        length = (moving.square() @ self.members).sqrt()
        vertical = (
            (moving * up) @ self.members * (up.square() @ self.members).clamp(min=1e-12).rsqrt()
        )
        scaled = ((x - self.mean) / scale).clamp(-8, 8)
        features = [scaled, _compress(moving), _log1p(length) - 1, _compress(vertical)]
        return torch.cat(features, -1) * present
