"""Encoders, one per stream.

Each takes windows `[batch, window, sample, feature]` and their presence `[batch, window]`, and
gives tokens `[batch, window, token, width]`.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from einops import rearrange
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    """What an encoder is built for. The first `channels` features are the scaled channels."""

    samples: int
    features: int
    channels: int
    width: int


class Cnn(nn.Module):
    """A small CNN that reads across the borders of windows, with a `KernelBank` beside it."""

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
    STEPS = 24
    """Steps a window, whatever the rate; every third one is evaluated."""
    REACH = 2

    weights: Tensor
    thresholds: Tensor

    def __init__(self, shape: Shape, kernels: int) -> None:
        super().__init__()
        self.channels = shape.channels
        size = (len(self.DILATIONS), math.ceil(kernels / len(self.DILATIONS)))
        taps = torch.randn(*size, 1, self.TAPS)
        used = torch.rand(*size, self.channels, 1).argsort(2) < torch.randint(1, 4, (*size, 1, 1))
        weights = (taps - taps.mean(-1, keepdim=True)) * used * torch.randn(used.shape).sign()
        self.register_buffer("weights", functional.normalize(weights.flatten(2), dim=2).mT.clone())
        self.register_buffer("thresholds", 0.8 * torch.randn(2, math.prod(size)))
        self.norm = nn.BatchNorm1d(self.thresholds.numel(), affine=False, eps=1e-3)
        self.project = nn.Linear(self.thresholds.numel(), shape.width, bias=False)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        with torch.no_grad():
            line = rearrange(x[..., : self.channels], "b w t c -> b c (w t)")
            line = functional.adaptive_avg_pool1d(line, x.shape[1] * self.STEPS)
            shares = []
            for dilation, weights, thresholds in zip(
                self.DILATIONS,
                self.weights,
                self.thresholds.chunk(len(self.DILATIONS), 1),
                strict=True,
            ):
                half = self.TAPS // 2 * dilation
                patches = functional.pad(line, (half, half)).unfold(2, 2 * half + 1, 3)
                patches = rearrange(
                    patches[..., ::dilation], "b c (w t) k -> t b w (c k)", w=x.shape[1]
                )
                response = patches.contiguous() @ weights
                shares += [(response - level).sign_().sum(0) / len(patches) for level in thresholds]
            index = torch.arange(x.shape[1], device=x.device)
            near = ((index[:, None] - index).abs() <= self.REACH) * present[:, None].to(x.dtype)
            pooled = near / near.sum(-1, keepdim=True).clamp(min=1) @ torch.cat(shares, -1)
            features = self.norm(pooled.flatten(0, 1)).view_as(pooled)
            if self.training:
                features *= functional.dropout(torch.ones_like(features[:, :1]), 0.3)
        return 0.1 * self.project(features)


class DeepConvLstm(nn.Module):
    """OpenMarcie's IMU encoder: two convolutions, then an LSTM whose last state is the token."""

    def __init__(
        self,
        shape: Shape,
        filters: PositiveInt = 64,
        kernel: PositiveInt = 5,
        hidden: PositiveInt = 128,
        dropout: float = 0.3,
    ) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv1d(shape.features, filters, kernel, padding=kernel // 2),
            nn.ReLU(),
            nn.Conv1d(filters, filters, kernel, padding=kernel // 2),
            nn.ReLU(),
        )
        self.lstm = nn.LSTM(filters, hidden, batch_first=True)
        self.project = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, shape.width))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        states, _ = self.lstm(self.convolutions(rearrange(x, "b w t c -> (b w) c t")).mT)
        return rearrange(self.project(states[:, -1]), "(b w) d -> b w 1 d", b=len(x))


class HarTransformer(nn.Module):
    """SOS's classifier: a class token among the time steps of a window.

    `pool` joins that many steps into one token, which makes attention cheaper by its square.
    """

    positions: Tensor

    def __init__(
        self,
        shape: Shape,
        layers: PositiveInt = 4,
        heads: PositiveInt = 4,
        feedforward: PositiveInt = 64,
        dropout: float = 0.3,
        pool: PositiveInt = 1,
    ) -> None:
        super().__init__()
        self.pool = pool
        self.embed = nn.Linear(shape.features * pool, shape.width)
        self.token = nn.Parameter(torch.zeros(1, 1, shape.width))
        steps = math.ceil(shape.samples / pool)
        self.register_buffer("positions", sinusoids(steps, shape.width), persistent=False)
        self.blocks = transformer(shape.width, layers, heads, feedforward, dropout)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        padded = functional.pad(x, (0, 0, 0, -x.shape[2] % self.pool))
        steps = self.embed(rearrange(padded, "b w (t p) c -> (b w) t (p c)", p=self.pool))
        tokens = torch.cat([self.token.expand(len(steps), 1, -1), steps + self.positions], 1)
        return rearrange(self.blocks(tokens)[:, 0], "(b w) d -> b w 1 d", b=len(x))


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


def sinusoids(steps: int, width: int) -> Tensor:
    angles = torch.arange(steps)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


def transformer(
    width: int, layers: int, heads: int, feedforward: int, dropout: float
) -> nn.TransformerEncoder:
    if width % heads:
        raise ValueError(f"{heads} heads do not divide a width of {width}")
    block = nn.TransformerEncoderLayer(
        width, heads, feedforward, dropout, batch_first=True, norm_first=True
    )
    blocks = nn.TransformerEncoder(block, layers, nn.LayerNorm(width), enable_nested_tensor=False)
    for layer in blocks.layers[1:]:  # they start as copies of the first
        for weight in layer.parameters():
            if weight.dim() > 1:
                nn.init.xavier_uniform_(weight)
    return blocks


ENCODERS = {"cnn": Cnn, "deepconvlstm": DeepConvLstm, "har-transformer": HarTransformer}
