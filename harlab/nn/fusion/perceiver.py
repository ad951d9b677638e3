"""Perceiver IO (Jaegle et al., 2022), as OpenMarcie uses it (section 15)."""

from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.attention import transformer
from harlab.nn.fusion.tokens import TokenSequence


class _CrossAttention(nn.Module):
    def __init__(self, size: int, source: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.norm_queries, self.norm_source = nn.LayerNorm(size), nn.LayerNorm(source)
        self.attention = nn.MultiheadAttention(
            size, heads, dropout, kdim=source, vdim=source, batch_first=True
        )
        self.feedforward = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, hidden), nn.GELU(), nn.Linear(hidden, size)
        )

    def forward(self, queries: Tensor, source: Tensor, absent: Tensor | None = None) -> Tensor:
        queries, source = queries.expand(source.shape[0], -1, -1), self.norm_source(source)
        read, _ = self.attention(self.norm_queries(queries), source, source, absent, False)
        return queries + read + self.feedforward(queries + read)


class PerceiverFusion(nn.Module):
    """A latent array attends to all tokens and then to itself; an output query reads the array.

    There are `rounds` of one cross-attention and `layers` of self-attention. The feed-forward
    layers are `expansion` times as wide as a latent.
    """

    def __init__(
        self,
        width: int,
        streams: int,
        latents: PositiveInt = 64,
        size: PositiveInt = 256,
        layers: PositiveInt = 2,
        heads: PositiveInt = 4,
        dropout: float = 0.1,
        rounds: PositiveInt = 1,
        expansion: PositiveInt = 1,
    ) -> None:
        super().__init__()
        hidden = expansion * size
        self.marked = TokenSequence(width, streams)
        self.blocks = transformer(size, layers, heads, hidden, dropout)
        self.latents = nn.Parameter(0.02 * torch.randn(1, latents, size))
        self.query = nn.Parameter(0.02 * torch.randn(1, 1, size))
        self.encode = _CrossAttention(size, width, heads, hidden, dropout)
        self.decode = _CrossAttention(size, size, heads, hidden, dropout)
        self.project = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, width))
        self.later_encodes, self.later_blocks = nn.ModuleList(), nn.ModuleList()
        for _ in range(rounds - 1):
            self.later_encodes.append(_CrossAttention(size, width, heads, hidden, dropout))
            self.later_blocks.append(transformer(size, layers, heads, hidden, dropout))

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> Tensor:
        sequence, absent = self.marked(tokens, present)
        latents = self.blocks(self.encode(self.latents, sequence, absent))
        for encode, blocks in zip(self.later_encodes, self.later_blocks, strict=True):
            latents = blocks(encode(latents, sequence, absent))
        return self.project(self.decode(self.query, latents))[:, 0].unflatten(0, present.shape[:2])
