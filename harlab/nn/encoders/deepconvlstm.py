"""OpenMarcie's encoder of sensors, which sees one window at a time."""

from einops import rearrange
from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.encoders.base import Shape, encoder, in_full_precision


@encoder("deepconvlstm")
class DeepConvLstm(nn.Module):
    """Two convolutions, then an LSTM whose last state is the token.

    With `every_step`, each step's state is a token, as in the authors' Perceiver IO.
    """

    FIRST = ("convolutions.0.weight",)

    def __init__(
        self,
        shape: Shape,
        filters: PositiveInt = 64,
        kernel: PositiveInt = 5,
        hidden: PositiveInt = 128,
        dropout: float = 0.3,
        bidirectional: bool = False,
        every_step: bool = False,
    ) -> None:
        super().__init__()
        self.every_step = every_step
        self.convolutions = nn.Sequential(
            nn.Conv1d(shape.features, filters, kernel, padding=kernel // 2),
            nn.ReLU(),
            nn.Conv1d(filters, filters, kernel, padding=kernel // 2),
            nn.ReLU(),
        )
        self.lstm = nn.LSTM(filters, hidden, batch_first=True, bidirectional=bidirectional)
        states = 2 * hidden if bidirectional else hidden
        self.project = nn.Sequential(nn.Dropout(dropout), nn.Linear(states, shape.width))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        steps = self.convolutions(rearrange(x, "b w t c -> (b w) c t")).mT
        states = in_full_precision(self.lstm, steps)
        tokens = self.project(states if self.every_step else states[:, -1:])
        return rearrange(tokens, "(b w) t d -> b w t d", b=len(x))
