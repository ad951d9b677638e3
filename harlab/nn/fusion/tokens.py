"""The input of the fusions that use attention."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from harlab.nn.attention import sinusoids


class TokenSequence(nn.Module):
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
