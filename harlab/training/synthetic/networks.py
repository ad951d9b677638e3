"""Networks that make single rows of a table, given a class."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from harlab.nn.attention import transformer


class Residual(nn.Module):
    """CTGAN's generator: each hidden layer's output is joined to its input."""

    def __init__(self, inputs: int, outputs: int, hidden: int = 256) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Linear(inputs + depth * hidden, hidden), nn.BatchNorm1d(hidden), nn.ReLU()
            )
            for depth in range(2)
        )
        self.out = nn.Linear(inputs + 2 * hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = torch.cat([x, layer(x)], 1)
        return self.out(x)


def leaky(*sizes: int, slope: float, dropout: float = 0.0) -> nn.Sequential:
    """Dense layers with Leaky ReLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU(slope), nn.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


class AttentionAutoencoder(nn.Module):
    """A variational autoencoder whose tokens are the class and the columns of a row."""

    def __init__(self, columns: int, classes: int, width: int = 32, latent: int = 8) -> None:
        super().__init__()
        self.latent = latent
        self.classes = nn.Embedding(classes, width)
        self.columns, self.scales = (nn.Parameter(torch.randn(columns, width)) for _ in range(2))
        self.encoder, self.decoder = (transformer(width, 1, 2, 2 * width, 0.0) for _ in range(2))
        self.to_latent, self.from_latent = nn.Linear(width, 2 * latent), nn.Linear(latent, width)
        self.out = nn.Linear(width, 2)

    def encode(self, rows: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        """The mean and log deviation of the latent vector."""
        tokens = [self.classes(labels)[:, None], self.columns + rows[..., None] * self.scales]
        return self.to_latent(self.encoder(torch.cat(tokens, 1))[:, 0]).chunk(2, 1)

    def decode(self, latent: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        """The mean and log deviation of each column."""
        condition = (self.classes(labels) + self.from_latent(latent))[:, None]
        mean, log_std = self.out(self.decoder(self.columns + condition)).unbind(-1)
        # It starts narrow; a wide one would explain every row without the latent vector.
        return mean, (0.3 * log_std - 1.5).clamp(-5, 3)
