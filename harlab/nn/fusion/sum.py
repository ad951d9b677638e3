"""The default fusion, which has no weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Sum(nn.Module):
    """The sum of the present streams' tokens, over the square root of the number of streams."""

    def __init__(self, width: int, streams: int) -> None:
        super().__init__()

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> Tensor:
        streams = torch.stack([stream.sum(2) for stream in tokens], 2) * present[..., None]
        return streams.sum(2) / present.sum(-1, keepdim=True).clamp(min=1).sqrt()
