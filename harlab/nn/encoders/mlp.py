"""OpenMarcie's encoder of video and sound features."""

from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.encoders.base import Shape, encoder, pool_steps


@encoder("mlp")
class Mlp(nn.Module):
    """OpenMarcie's head on frozen features: one token for each of `tokens` parts of a window."""

    FIRST = ("layers.0.weight",)

    def __init__(
        self, shape: Shape, hidden: PositiveInt = 512, tokens: PositiveInt = 3, dropout: float = 0.3
    ) -> None:
        super().__init__()
        self.tokens = min(tokens, shape.samples)
        self.layers = nn.Sequential(
            nn.Linear(shape.features, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, shape.width),
        )

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        return self.layers(pool_steps(x.mT, self.tokens).mT)
