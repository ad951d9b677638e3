"""Context, across the windows of a run: `[batch, window, width]` to the same shape."""

from pydantic import PositiveInt
from torch import Tensor, nn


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
        return self.dropout(self.lstm(self.dropout(x))[0])


class Nearby(nn.Module):
    """A convolution over the nearest windows, which cannot tell where in a run it is."""

    def __init__(self, width: int, reach: PositiveInt = 2, dropout: float = 0.2) -> None:
        super().__init__()
        self.mix = nn.Sequential(
            nn.Dropout(dropout), nn.Conv1d(width, width, 2 * reach + 1, padding=reach), nn.GELU()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(x.mT).mT


CONTEXTS = {"none": NoContext, "nearby": Nearby, "bidirectional": Bidirectional}
