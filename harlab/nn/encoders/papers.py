"""The papers' encoders, which see one window at a time."""

import math

import torch
from einops import rearrange
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.attention import sinusoids, transformer
from harlab.nn.encoders.base import Shape, encoder, in_full_precision


@encoder("deepconvlstm")
class DeepConvLstm(nn.Module):
    """OpenMarcie's IMU encoder: two convolutions, then an LSTM whose last state is the token."""

    FIRST = ("convolutions.0.weight",)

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
        steps = self.convolutions(rearrange(x, "b w t c -> (b w) c t")).mT
        states = in_full_precision(self.lstm, steps)
        return rearrange(self.project(states[:, -1]), "(b w) d -> b w 1 d", b=len(x))


@encoder("har-transformer")
class HarTransformer(nn.Module):
    """SOS's classifier: a class token among the time steps of a window.

    `pool` joins that many steps into one token, which makes attention cheaper by its square.
    """

    FIRST = ("embed.weight",)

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
        tokens = torch.cat([self.token.expand(steps.shape[0], 1, -1), steps + self.positions], 1)
        return rearrange(self.blocks(tokens)[:, 0], "(b w) d -> b w 1 d", b=len(x))


@encoder("mlp")
class Mlp(nn.Module):
    """OpenMarcie's head on frozen features: one token for each of `tokens` parts of a window."""

    FIRST = ("layers.0.weight",)

    def __init__(
        self, shape: Shape, hidden: PositiveInt = 512, tokens: PositiveInt = 3, dropout: float = 0.3
    ) -> None:
        super().__init__()
        self.tokens = min(tokens, shape.samples)
        self.layers = nn.Sequential(
            nn.Linear(shape.features, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, shape.width),
        )

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        return self.layers(functional.adaptive_avg_pool2d(x, (self.tokens, x.shape[-1])))
