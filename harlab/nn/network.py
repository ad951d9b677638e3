"""The one model shape: an encoder per stream, fusion, context."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from harlab.nn.context import Causal
from harlab.nn.encoders.base import no_autocast
from harlab.nn.inputs import Standardise


class Branch(nn.Module):
    """Streams to tokens. Several streams of one rate may share a branch, channel beside channel."""

    def __init__(self, stages: Mapping[str, Standardise], encoder: nn.Module) -> None:
        super().__init__()
        self.streams = list(stages)
        self.stages = nn.ModuleList(stages.values())
        self.encoder = encoder

    def forward(
        self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        # Scaling stays in full precision: a barometer's signal is in its sixth digit.
        with no_autocast(inputs[self.streams[0]]):
            features = [
                stage(inputs[name], present[name][..., None, None])
                for name, stage in zip(self.streams, self.stages, strict=True)
            ]
        seen = torch.stack([present[name] for name in self.streams]).any(0)
        return self.encoder(
            features[0] if len(features) == 1 else torch.cat(features, -1), seen
        ), seen


class Encoding(NamedTuple):
    tokens: list[Tensor]
    """By branch, `[batch, window, token, width]`."""
    present: Tensor
    """`[batch, window, branch]`."""


class Network(nn.Module):
    def __init__(
        self,
        branches: Sequence[Branch],
        fusion: nn.Module,
        context: nn.Module,
        stream_dropout: float,
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.streams = [branch.streams for branch in branches]
        self.fusion = fusion
        self.context = context
        self.stream_dropout = stream_dropout

    def forward(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Encoding:
        shape = next(iter(present.values())).shape
        if isinstance(self.context, Causal):  # as runs of one, no window can read its neighbours
            inputs, present = (
                {name: x.flatten(0, 1)[:, None] for name, x in own.items()}
                for own in (inputs, present)
            )
        tokens, seen = zip(*(branch(inputs, present) for branch in self.branches), strict=True)
        return Encoding(
            [own.reshape(*shape, *own.shape[2:]) for own in tokens],
            torch.stack(seen, -1).reshape(*shape, len(seen)),
        )

    def together(self, encoding: Encoding) -> Tensor:
        """`[batch, window, width]`, after fusion and context."""
        tokens, mask = encoding
        kept = mask & self._kept(mask) if self.training and len(tokens) > 1 else mask
        return self.context(self.fusion(tokens, kept) * kept.any(-1, keepdim=True))

    def alone(self, encoding: Encoding) -> Tensor:
        """`[batch, window, branch, width]`: each branch as if it were the only one."""
        only = torch.eye(len(self.branches), dtype=torch.bool, device=encoding.present.device)
        masks = encoding.present & only[:, None, None]
        fused = [self.fusion(encoding.tokens, mask) * mask.any(-1, keepdim=True) for mask in masks]
        return torch.stack(self.context(torch.cat(fused)).chunk(len(fused)), 2)

    def _kept(self, present: Tensor) -> Tensor:
        """Drops streams for whole runs, but never the last one that a window has."""
        luck = torch.rand(present[:, :1].shape, device=present.device) * present
        return (luck >= self.stream_dropout) | (luck == luck.amax(-1, keepdim=True))


def initialise_as_openmarcie(network: nn.Module) -> None:
    """Kaiming-uniform weights, zero biases and LSTM forget gates of one (section 12.2)."""
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d):
            nn.init.kaiming_uniform_(module.weight, nonlinearity="relu")
            if module.bias is not None:
                nn.init.zeros_(module.bias)
        elif isinstance(module, nn.LSTM):
            for name, bias in module.named_parameters():
                if name.startswith("bias"):
                    nn.init.zeros_(bias)
                if name.startswith("bias_ih"):
                    nn.init.ones_(bias[module.hidden_size : 2 * module.hidden_size])
