"""The default encoder of sound, on the features of `harlab.nn.sound_features`."""

import math

import torch
from einops import rearrange
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.encoders.adapter import Adapter
from harlab.nn.encoders.base import Shape, encoder, near_mean, neighbours, run_dropout


@encoder("spectrogram")
class Spectrogram(Adapter):
    """An adapter's two tokens, and a third from fixed random kernels over time and frequency."""

    FIRST = (*Adapter.FIRST, "bank.")

    def __init__(
        self,
        shape: Shape,
        hidden: PositiveInt = 64,
        dropout: float = 0.3,
        kernels: PositiveInt = 600,
    ) -> None:
        super().__init__(shape, hidden, dropout)
        self.bank = SoundKernels(shape.features - 1, kernels, shape.width, dropout)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        token = self.bank(x[..., :-1], present)  # without the level
        return torch.cat([super().forward(x, present), token[:, :, None]], 2)


class SoundKernels(nn.Module):
    """How often each kernel fires over the nearest five windows, and its peak there, as one token.

    The share of time describes a lasting sound. The peak describes a knock, however much silence
    surrounds it. As in `KernelBank`, a kernel reads one to three features, and fires along a ramp.
    """

    DILATIONS = (1, 2, 4)
    TAPS = 5
    STEEPNESS = 10

    weights: Tensor
    thresholds: Tensor

    def __init__(self, features: int, kernels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        size = (len(self.DILATIONS), math.ceil(kernels / len(self.DILATIONS)))
        used = torch.rand(*size, features, 1).argsort(2) < torch.randint(1, 4, (*size, 1, 1))
        taps = torch.randn(*size, features, self.TAPS) * used
        thresholds = torch.randn(size)
        # Every other kernel sees change alone, which no microphone colours. It responds less.
        taps[:, ::2] -= taps[:, ::2].mean(-1, keepdim=True)
        thresholds[:, ::2] *= 0.4
        self.register_buffer("weights", functional.normalize(taps.flatten(2), dim=2).mT.clone())
        self.register_buffer("thresholds", thresholds)
        self.norm = nn.BatchNorm1d(2 * thresholds.numel(), affine=False, eps=1e-3)
        self.project = nn.Linear(2 * thresholds.numel(), width, bias=False)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        with torch.no_grad():
            line = rearrange(x, "b w t c -> b c (w t)")
            shares, peaks = [], []
            for dilation, weights, thresholds in zip(
                self.DILATIONS, self.weights, self.thresholds, strict=True
            ):
                half = self.TAPS // 2 * dilation
                patches = functional.pad(line, (half, half)).unfold(2, 2 * half + 1, 1)
                patches = rearrange(
                    patches[..., ::dilation], "b c (w t) k -> t b w (c k)", w=x.shape[1]
                )
                response = patches.contiguous() @ weights
                peaks.append(response.amax(0).relu())
                shares.append(response.sub_(thresholds).mul_(self.STEEPNESS).clamp_(-1, 1).mean(0))
            share = near_mean(torch.cat(shares, -1), present)
            peak = neighbours(torch.cat(peaks, -1) * present[..., None]).amax(0)
            pooled = torch.cat([share, peak], -1)
            features = self.norm(pooled.flatten(0, 1)).view_as(pooled)
            features = run_dropout(features, self.dropout, self.training)
        return 0.1 * self.project(features)
