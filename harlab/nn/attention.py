"""Transformer pieces that encoders and fusion share."""

import torch
from torch import Tensor, nn


def sinusoids(steps: int, width: int, device: torch.device | None = None) -> Tensor:
    rates = 10_000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(steps, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


def transformer(
    width: int, layers: int, heads: int, feedforward: int, dropout: float
) -> nn.TransformerEncoder:
    if width % heads:
        raise ValueError(f"{heads} heads do not divide a width of {width}")
    block = nn.TransformerEncoderLayer(
        width, heads, feedforward, dropout, batch_first=True, norm_first=True
    )
    blocks = nn.TransformerEncoder(block, layers, nn.LayerNorm(width), enable_nested_tensor=False)
    for layer in blocks.layers[1:]:  # they start as copies of the first
        for weight in layer.parameters():
            if weight.dim() > 1:
                nn.init.xavier_uniform_(weight)
    return blocks
