"""Context, across the windows of a run: `[batch, window, width]` to the same shape."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.encoders.base import in_full_precision


class NoContext(nn.Module):
    """Each window on its own, as in the papers."""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return x


class Bidirectional(nn.Module):
    """An LSTM in both directions. On a CPU it is twice as fast as a GRU of the same size."""

    def __init__(self, width: int, layers: PositiveInt = 1, dropout: float = 0.2) -> None:
        super().__init__()
        if width % 2:
            raise ValueError("the width must be even")
        self.dropout = nn.Dropout(dropout)
        between = dropout if layers > 1 else 0
        self.lstm = nn.LSTM(
            width, width // 2, layers, batch_first=True, bidirectional=True, dropout=between
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.dropout(in_full_precision(self.lstm, self.dropout(x)))


class Nearby(nn.Module):
    """A convolution over the nearest windows, which cannot tell where in a run it is."""

    def __init__(self, width: int, reach: PositiveInt = 2, dropout: float = 0.2) -> None:
        super().__init__()
        self.mix = nn.Sequential(
            nn.Dropout(dropout), nn.Conv1d(width, width, 2 * reach + 1, padding=reach), nn.GELU()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(x.mT).mT


class Causal(nn.Module):
    """Dilated convolutions over a window and the `2**layers - 1` before it."""

    def __init__(self, width: int, layers: PositiveInt = 4, dropout: float = 0.2) -> None:
        super().__init__()
        self.reach = 2**layers - 1
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(2 * width), nn.Dropout(dropout), nn.Linear(2 * width, width), nn.GELU()
            )
            for _ in range(layers)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = nn.functional.pad(x, (0, 0, self.reach, 0))  # as windows without signal are
        for level, block in enumerate(self.blocks):
            earlier, x = x[:, : -(2**level)], x[:, 2**level :]
            x = x + block(torch.cat([earlier, x], -1))
        return x


CONTEXTS = {"causal": Causal, "none": NoContext, "nearby": Nearby, "bidirectional": Bidirectional}
