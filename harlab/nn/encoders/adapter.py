"""The default encoder of video and sound, on their cached features."""

import torch
from einops import rearrange
from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.encoders.base import Shape, encoder, near_mean, run_dropout


@encoder("adapter")
class Adapter(nn.Module):
    """Two tokens: a convolution along the steps, and a linear read-out of the nearest windows."""

    FIRST = ("embed.0.weight", "read_out.")

    def __init__(self, shape: Shape, hidden: PositiveInt = 64, dropout: float = 0.3) -> None:
        super().__init__()
        self.dropout = dropout
        self.embed = nn.Sequential(nn.Linear(shape.features, hidden), nn.GELU())
        self.mix = nn.Sequential(nn.Conv1d(hidden, hidden, 3, padding=1), nn.GELU())
        self.project = nn.Sequential(
            nn.Linear(2 * hidden, shape.width), nn.LayerNorm(shape.width), nn.GELU()
        )
        self.read_out = nn.Linear(2 * shape.features, shape.width, bias=False)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        x = run_dropout(x, self.dropout, self.training)
        line = self.mix(rearrange(self.embed(x), "b w t c -> b c (w t)"))
        steps = rearrange(line, "b c (w t) -> b w t c", w=x.shape[1])
        token = self.project(torch.cat([steps.mean(2), steps.amax(2)], -1))
        mean, square = (near_mean(power.mean(2), present) for power in (x, x.square()))
        spread = (square - mean.square()).clamp(min=0).sqrt()
        return torch.stack([token, 0.1 * self.read_out(torch.cat([mean, spread], -1))], 2)
