"""SOS's encoder, which sees one window at a time."""

import math

import torch
from einops import rearrange
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.attention import sinusoids, transformer
from harlab.nn.encoders.base import Shape, encoder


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
