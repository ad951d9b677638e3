"""Fusion, across streams.

Each takes every stream's tokens `[batch, window, token, width]` and the streams' presence
`[batch, window, stream]`, and gives `[batch, window, width]`, finite even with nothing present.
"""

from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.attention import sinusoids, transformer


class Sum(nn.Module):
    """The sum of the tokens that are there, scaled so that its size does not tell their number."""

    def __init__(self, width: int, streams: int) -> None:
        super().__init__()

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> Tensor:
        streams = torch.stack([own.sum(2) for own in tokens], 2) * present[..., None]
        return streams.sum(2) / present.sum(-1, keepdim=True).clamp(min=1).sqrt()


class _Marked(nn.Module):
    """All streams' tokens in a row behind one that is always there, so no row is fully masked."""

    def __init__(self, width: int, streams: int) -> None:
        super().__init__()
        self.first = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.streams = nn.Parameter(0.02 * torch.randn(streams, width))

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens `[batch * window, token, width]`, and which of them to ignore."""
        rows, absent = [self.first.expand(present[..., 0].numel(), 1, -1)], []
        for stream, own in enumerate(tokens):
            places = 0.1 * sinusoids(own.shape[2], own.shape[3], own.device)
            rows.append(own.flatten(0, 1) + self.streams[stream] + places)
            absent.append(~present[..., stream].reshape(-1, 1).expand(-1, own.shape[2]))
        return torch.cat(rows, 1), torch.cat([torch.zeros_like(absent[0][:, :1]), *absent], 1)


class LateFusion(nn.Module):
    """OpenMarcie's transformer over the streams' tokens (section 12.2), read at a class token."""

    def __init__(
        self,
        width: int,
        streams: int,
        layers: PositiveInt = 2,
        heads: PositiveInt = 4,
        feedforward: PositiveInt = 256,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.marked = _Marked(width, streams)
        self.blocks = transformer(width, layers, heads, feedforward, dropout)

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> Tensor:
        row, absent = self.marked(tokens, present)
        return self.blocks(row, src_key_padding_mask=absent)[:, 0].unflatten(0, present.shape[:2])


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


class PerceiverIo(nn.Module):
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
        self.marked = _Marked(width, streams)
        self.blocks = transformer(size, layers, heads, size, dropout)
        self.latents = nn.Parameter(0.02 * torch.randn(1, latents, size))
        self.query = nn.Parameter(0.02 * torch.randn(1, 1, size))
        self.encode = _CrossAttention(size, width, heads, dropout)
        self.decode = _CrossAttention(size, size, heads, dropout)
        self.project = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, width))

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> Tensor:
        latents = self.blocks(self.encode(self.latents, *self.marked(tokens, present)))
        return self.project(self.decode(self.query, latents))[:, 0].unflatten(0, present.shape[:2])


FUSIONS = {"sum": Sum, "transformer": LateFusion, "perceiver-io": PerceiverIo}
