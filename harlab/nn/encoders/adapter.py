"""The default encoder of video and of EnCodec, on their cached features."""

import torch
from einops import rearrange
from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.encoders.base import Shape, encoder, neighbours, run_dropout


@encoder("adapter")
class Adapter(nn.Module):
    """Two tokens: a convolution along the steps, and a linear read-out of the nearest windows."""

    FIRST: tuple[str, ...] = ("embed.0.weight", "read_out.")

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
        statistics = torch.cat(mean_and_spread(x, present), -1)
        return torch.stack([token, 0.1 * self.read_out(statistics)], 2)


def mean_and_spread(x: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's mean and standard deviation over the present ones of the nearest five windows.

    It takes no matrix product and no difference of squares: in bfloat16 or TF32, those would lose
    the spread of a slow feature.
    """
    weights = neighbours(present[..., None].float())
    weights = weights / weights.sum(0).clamp(min=1)
    centres = x.mean(2)
    variances = neighbours((x - centres[:, :, None]).square().mean(2))
    centres = neighbours(centres)
    mean = (weights * centres).sum(0)
    return mean, (weights * (variances + (centres - mean).square())).sum(0).sqrt()
