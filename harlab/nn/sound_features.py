"""The input stage of the encoder `spectrogram`: log-mel bands, freed of the microphone's gain."""

import math

import torch
from einops import rearrange, reduce
from torch import Tensor
from torch.nn import functional

from harlab.nn.backbones import LogMel
from harlab.nn.encoders.base import neighbours
from harlab.nn.inputs import Standardise

DECIBEL = math.log(10) / 10
"""In natural logarithms of power, the unit of the bands."""


class SoundFeatures(Standardise):
    """Wide bands relative to the level of the nearest five windows, their ripple, and that level.

    Ripple is how far narrow bands stand out from their neighbours, which tells a ring from a
    rattle. Only the last feature, the level, depends on the gain. Training varies the gain widely,
    so the level counts only where classes differ by more than microphones do.
    """

    WIDE_BANDS, RIPPLE_BANDS = 16, 8
    FLOOR = -30 * DECIBEL
    """Relative to the level. What is quieter tells more about the room than about the activity."""
    SILENCE = 1e-9
    """The least power of a band, which is below the noise of 16-bit sound."""

    def __init__(self) -> None:
        super().__init__(LogMel.BANDS)
        self.features = self.WIDE_BANDS + self.RIPPLE_BANDS + 1

    def sources(self) -> list[tuple[str, int]]:
        counts = {"band": self.WIDE_BANDS, "ripple": self.RIPPLE_BANDS, "level": 1}
        return [
            (kind, channel)
            for kind, count in counts.items()
            for channel in range(0, LogMel.BANDS, LogMel.BANDS // count)
        ]

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        power = ((x * present).exp() - LogMel.OFFSET) * present
        power = (recorded_elsewhere(power) if self.training else power).clamp(min=self.SILENCE)
        level = _log_level(power, present)
        bands = (power / level.exp() + math.exp(self.FLOOR)).log()
        padded = torch.cat([bands[..., :1], bands, bands[..., -1:]], -1)
        ripple = (bands - (padded[..., :-2] + padded[..., 2:]) / 2).abs()
        # Each comes to about zero mean and unit deviation on everyday sound.
        features = [
            (reduce(bands, "b w t (c n) -> b w t c", "mean", c=self.WIDE_BANDS) + 3.5) / 2.5,
            (reduce(ripple, "b w t (c n) -> b w t c", "mean", c=self.RIPPLE_BANDS) - 0.2) / 0.15,
            (level + 2) / 4,
        ]
        return torch.cat(features, -1) * present


def _log_level(power: Tensor, present: Tensor) -> Tensor:
    """Of the mean power in the nearest five windows, interpolated so that it has no jumps."""
    counted = present[..., 0].float()
    total = neighbours(power.mean((2, 3))[..., None] * counted).sum(0)
    count = neighbours(counted).sum(0)
    levels = (torch.where(count > 0, total, 1) / count.clamp(min=1)).log()
    steps = power.shape[1] * power.shape[2]
    line = functional.interpolate(levels.mT[:, None], (1, steps), mode="bilinear")
    return rearrange(line, "b 1 1 (w t) -> b w t 1", t=power.shape[2])


def recorded_elsewhere(power: Tensor) -> Tensor:
    """Each run of `[batch, window, step, band]` as another room and microphone might give it."""
    device, per_run = power.device, (len(power), 1, 1, 1)
    place = torch.linspace(0, 1, power.shape[-1], device=device)  # from the lowest band up
    orders = torch.arange(1, 5, device=device)[:, None]
    cosines = torch.cos(math.pi * orders * place) / orders  # a tilt, then finer and weaker bumps

    def random_curve() -> Tensor:
        return torch.randn(*per_run[:3], len(cosines), device=device) @ cosines

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(per_run, device=device)

    # Background noise is mostly low in pitch. Low bands are narrow, so they flicker more.
    noise_spectrum = (6 * DECIBEL * (random_curve() + cosines[0])).softmax(-1)
    flicker = (torch.randn_like(power) * (0.6 - 0.35 * place)).exp()
    noise_power = power.sum(-1, keepdim=True).mean((1, 2), keepdim=True)
    noise_power = noise_power * (uniform(-45, -5) * DECIBEL).exp()
    gain = 15 * DECIBEL * torch.randn(per_run, device=device) + 6 * DECIBEL * random_curve()
    passed = place <= uniform(0.7, 1.9)  # a quarter of the runs end between 3.5 and 8 kHz
    return (power + noise_power * noise_spectrum * flicker) * gain.exp() * passed
