"""The default encoder of sensors and skeletons."""

import math
from itertools import pairwise

import torch
from einops import rearrange
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.encoders.base import Shape, encoder, near_mean, pool_steps, run_dropout


@encoder("cnn")
class Cnn(nn.Module):
    """A small CNN that reads across the borders of windows, with a `KernelBank` beside it."""

    FIRST = ("layers.0.weight", "bank.")

    def __init__(
        self,
        shape: Shape,
        filters: tuple[PositiveInt, ...] = (32, 48, 72),
        kernels: NonNegativeInt = 750,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        # The first layer brings any rate to about 12 steps a window, the second to 6.
        strides = [max(1, shape.samples // 12), 2, *[1] * len(filters)]
        self.samples = math.ceil(shape.samples / (2 * strides[0])) * 2 * strides[0]
        layers: list[nn.Module] = []
        for index, (inputs, outputs) in enumerate(pairwise([shape.features, *filters])):
            half = strides[0] if index == 0 else 1
            # As images one row high, since CPUs and GPUs have channels-last kernels for those.
            layers += [
                nn.Conv2d(
                    inputs, outputs, (1, 2 * half + 1), (1, strides[index]), (0, half), bias=False
                ),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            ]
        self.layers = nn.Sequential(*layers)
        self.project = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(2 * filters[-1], shape.width),
            nn.LayerNorm(shape.width),
            nn.GELU(),
        )
        self.bank = KernelBank(shape, kernels) if kernels else None

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        padded = x
        if self.samples > x.shape[2]:
            padded = x[:, :, torch.arange(self.samples, device=x.device).clamp(max=x.shape[2] - 1)]
        maps = self.layers(rearrange(padded, "b w t c -> b 1 (w t) c").permute(0, 3, 1, 2))
        steps = rearrange(maps, "b c 1 (w t) -> b w t c", w=x.shape[1])
        token = self.project(torch.cat([steps.mean(2), steps.amax(2)], -1))
        return torch.stack([token, self.bank(x, present)] if self.bank else [token], 2)


class KernelBank(nn.Module):
    """How often fixed random kernels fire over the nearest five windows, as one token.

    This is the idea of ROCKET (Dempster et al., 2020). With few training people, many weak fixed
    features carry over to a new person in ways that learnt filters do not.
    """

    DILATIONS = (1, 2, 3, 5, 8)
    TAPS = 9
    STEEPNESS = 10
    """A kernel fires along a ramp. With a hard threshold, rounding would make runtimes differ."""
    STEPS = 24
    """Steps a window, whatever the rate; every third one is evaluated."""
    MOST_CHANNELS = 12
    """A wider stream is read through this many random mixtures per dilation, to bound the cost."""

    mixtures: Tensor
    weights: Tensor
    thresholds: Tensor

    def __init__(self, shape: Shape, kernels: int) -> None:
        super().__init__()
        self.channels = shape.channels
        size = (len(self.DILATIONS), math.ceil(kernels / len(self.DILATIONS)))
        read = min(self.channels, self.MOST_CHANNELS)
        mixtures = torch.eye(read).repeat(size[0], 1, 1)
        if read < self.channels:
            mixtures = functional.normalize(torch.randn(size[0], read, self.channels), dim=2)
        self.register_buffer("mixtures", mixtures)
        taps = torch.randn(*size, 1, self.TAPS)
        used = torch.rand(*size, read, 1).argsort(2) < torch.randint(1, 4, (*size, 1, 1))
        weights = (taps - taps.mean(-1, keepdim=True)) * used * torch.randn(used.shape).sign()
        self.register_buffer("weights", functional.normalize(weights.flatten(2), dim=2).mT.clone())
        self.register_buffer("thresholds", 0.8 * torch.randn(2, math.prod(size)))
        self.norm = nn.BatchNorm1d(self.thresholds.numel(), affine=False, eps=1e-3)
        self.project = nn.Linear(self.thresholds.numel(), shape.width, bias=False)

    @torch.no_grad()
    def firing(self, x: Tensor) -> Tensor:
        """`[batch, window, feature]`: how often each kernel fires in each window, from -1 to 1."""
        steps = pool_steps(x[..., : self.channels].mT, self.STEPS)
        line = rearrange(steps, "b w c t -> b (w t) c")
        shares = []
        for dilation, mixture, weights, thresholds in zip(
            self.DILATIONS,
            self.mixtures,
            self.weights,
            self.thresholds.chunk(len(self.DILATIONS), 1),
            strict=True,
        ):
            image = (line @ mixture.T)[:, None].permute(0, 3, 1, 2)
            kernels = rearrange(self.STEEPNESS * weights, "(c k) n -> n c 1 k", k=self.TAPS)
            padding = 0, self.TAPS // 2 * dilation
            maps = functional.conv2d(image, kernels, None, (1, 3), padding, (1, dilation))
            response = rearrange(maps, "b n 1 (w t) -> b w t n", w=x.shape[1])
            shares += [
                (response - level).clamp_(-1, 1).sum(2) for level in self.STEEPNESS * thresholds
            ]
        return torch.cat(shares, -1) / (self.STEPS // 3)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        with torch.no_grad():
            pooled = near_mean(self.firing(x), present)
            features = self.norm(pooled.flatten(0, 1)).view_as(pooled)
            features = run_dropout(features, 0.3, self.training)
        return 0.1 * self.project(features)
