"""The input of the fusions that use attention."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from harlab.nn.attention import sinusoids


class TokenSequence(nn.Module):
    """A class token, then all streams' tokens, each marked with its stream and position.

    The class token is always present, so attention is never fully masked.
    """

    def __init__(self, width: int, streams: int) -> None:
        super().__init__()
        self.first = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.streams = nn.Parameter(0.02 * torch.randn(streams, width))

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens `[batch * window, token, width]`, and which of them to ignore."""
        rows, absent = [self.first.expand(present[..., 0].numel(), 1, -1)], []
        for stream, steps in enumerate(tokens):
            positions = 0.1 * sinusoids(steps.shape[2], steps.shape[3], steps.device)
            rows.append(steps.flatten(0, 1) + self.streams[stream] + positions)
            absent.append(~present[..., stream].reshape(-1, 1).expand(-1, steps.shape[2]))
        return torch.cat(rows, 1), torch.cat([torch.zeros_like(absent[0][:, :1]), *absent], 1)
