"""Perceiver IO (Jaegle et al., 2022), as OpenMarcie uses it (section 15)."""

from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.attention import transformer
from harlab.nn.fusion.tokens import TokenSequence


class _CrossAttention(nn.Module):
    def __init__(self, size: int, source: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norm_queries, self.norm_source = nn.LayerNorm(size), nn.LayerNorm(source)
        self.attention = nn.MultiheadAttention(
            size, heads, dropout, kdim=source, vdim=source, batch_first=True
        )
        self.feedforward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, size), nn.GELU(), nn.Linear(size, size)
        )

    def forward(self, queries: Tensor, source: Tensor, absent: Tensor | None = None) -> Tensor:
        queries, source = queries.expand(source.shape[0], -1, -1), self.norm_source(source)
        read, _ = self.attention(self.norm_queries(queries), source, source, absent, False)
        return queries + read + self.feedforward(queries + read)


class PerceiverFusion(nn.Module):
    """A latent array reads all tokens and refines itself; an output query reads the array."""

    def __init__(
        self,
        width: int,
        streams: int,
        latents: PositiveInt = 64,
        size: PositiveInt = 256,
        layers: PositiveInt = 2,
        heads: PositiveInt = 4,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.marked = TokenSequence(width, streams)
        self.blocks = transformer(size, layers, heads, size, dropout)
        self.latents = nn.Parameter(0.02 * torch.randn(1, latents, size))
        self.query = nn.Parameter(0.02 * torch.randn(1, 1, size))
        self.encode = _CrossAttention(size, width, heads, dropout)
        self.decode = _CrossAttention(size, size, heads, dropout)
        self.project = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, width))

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> Tensor:
        latents = self.blocks(self.encode(self.latents, *self.marked(tokens, present)))
        return self.project(self.decode(self.query, latents))[:, 0].unflatten(0, present.shape[:2])
