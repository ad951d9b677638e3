"""Sentence embeddings in coordinates in which a data set's own captions differ."""

import torch
from torch import Tensor, nn


class TextSpace(nn.Module):
    """The principal axes of the training captions, about their mean.

    Captions of one site look alike to a sentence encoder: "clockwise" and "counter-clockwise"
    may be all that differs. Whitening gives such small differences their share of the loss.
    """

    mean: Tensor
    inward: Tensor
    """Projects a centred embedding into this space; `outward` projects back."""
    outward: Tensor

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("inward", torch.zeros(width, size))
        self.register_buffer("outward", torch.zeros(size, width))

    def fit(self, embeddings: Tensor, counts: Tensor, whitening: float) -> None:
        """`whitening` runs from 0, which keeps distances, to 1. Captions get a length near one."""
        self.mean.copy_(counts / counts.sum() @ embeddings)
        centred = (embeddings - self.mean)[counts > 0]
        _, singular, axes = torch.linalg.svd(centred, full_matrices=False)
        kept = min(int((singular > 1e-4 * singular[0]).sum()), len(self.outward))
        axes, gains = axes[:kept], singular[:kept].clamp(min=0.03 * singular[0]) ** -whitening
        gains /= (centred @ axes.T * gains).square().sum(1).mean().sqrt()
        self.inward[:, :kept] = axes.T * gains
        self.outward[:kept] = axes / gains[:, None]

    def forward(self, embeddings: Tensor) -> Tensor:
        return (embeddings - self.mean) @ self.inward

    def embeddings(self, points: Tensor) -> Tensor:
        return points @ self.outward + self.mean
