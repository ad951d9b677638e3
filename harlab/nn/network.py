"""The one model shape: an encoder per stream, fusion, context."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from harlab.nn.context import Causal
from harlab.nn.hardware import no_autocast
from harlab.nn.imu_tokens import ImuFeatures, ImuToken
from harlab.nn.inputs import Standardise
from harlab.nn.parts import is_users_module


class Branch(nn.Module):
    """Streams to tokens. Several streams of one rate may share a branch, channel beside channel."""

    def __init__(self, stages: Mapping[str, Standardise], encoder: nn.Module) -> None:
        super().__init__()
        self.streams = list(stages)
        self.stages = nn.ModuleList(stages.values())
        self.encoder = encoder
        self.imu_token: ImuToken | None = None

    def forward(
        self,
        inputs: Mapping[str, Tensor],
        present: Mapping[str, Tensor],
        imu_features: ImuFeatures | None = None,
    ) -> tuple[Tensor, Tensor]:
        # Scaling stays in full precision: a barometer's signal is in its sixth digit.
        with no_autocast(inputs[self.streams[0]]):
            features = [
                stage(inputs[name], present[name][..., None, None])
                for name, stage in zip(self.streams, self.stages, strict=True)
            ]
        any_present = torch.stack([present[name] for name in self.streams]).any(0)
        joined = features[0] if len(features) == 1 else torch.cat(features, -1)
        tokens = self.encoder(joined, any_present)
        if self.imu_token and imu_features:
            by_imu = [imu_features(imu, inputs, present) for imu in self.imu_token.imus]
            tokens = torch.cat([tokens, self.imu_token(by_imu, any_present)[:, :, None]], 2)
        return tokens, any_present


class Encoding(NamedTuple):
    tokens: list[Tensor]
    """By branch, `[batch, window, token, width]`. The motion encoder's token is the last."""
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
        self.imu_features: ImuFeatures | None = None
        self.imu_context: nn.Module | None = None
        self.branches = nn.ModuleList(branches)
        self.streams = [branch.streams for branch in branches]
        self.fusion = fusion
        self.context = context
        self.stream_dropout = stream_dropout

    def stages(self) -> dict[str, Standardise]:
        """Each stream's input stage."""
        branches: Any = self.branches
        return {
            name: stage
            for branch in branches
            for name, stage in zip(branch.streams, branch.stages, strict=True)
        }

    def forward(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Encoding:
        shape = next(iter(present.values())).shape
        if isinstance(self.context, Causal):  # as runs of one, no window can read its neighbours
            inputs, present = (
                {name: x.flatten(0, 1)[:, None] for name, x in streams.items()}
                for streams in (inputs, present)
            )
        by_branch = (branch(inputs, present, self.imu_features) for branch in self.branches)
        tokens, masks = zip(*by_branch, strict=True)
        return Encoding(
            [branch.reshape(*shape, *branch.shape[2:]) for branch in tokens],
            torch.stack(masks, -1).reshape(*shape, len(masks)),
        )

    def has_imu(self) -> list[bool]:
        """By branch, whether the motion encoder reads it."""
        return [branch.imu_token is not None for branch in self.branches]

    def encoders_tokens(self, encoding: Encoding) -> list[Tensor]:
        """Without the motion encoder's, where that has a context of its own.

        Fusion would lean on it, and the branch's own encoder would then learn less.
        """
        if self.imu_context is None:
            return encoding.tokens
        pairs = zip(encoding.tokens, self.has_imu(), strict=True)
        return [tokens[:, :, :-1] if has_imu else tokens for tokens, has_imu in pairs]

    def imus_alone(self, encoding: Encoding) -> Tensor:
        """`[batch, window, width]`: the motion encoder's tokens, after a context of their own."""
        assert self.imu_context is not None
        branches = [index for index, has_imu in enumerate(self.has_imu()) if has_imu]
        tokens = torch.stack([encoding.tokens[index][:, :, -1] for index in branches], 2)
        mask = torch.stack([encoding.present[..., index] for index in branches], 2)
        kept = (mask & self._kept(mask) if self.training else mask)[..., None]
        return self.imu_context((tokens * kept).sum(2) / kept.sum(2).clamp(min=1).sqrt())

    def fused(self, encoding: Encoding) -> Tensor:
        """`[batch, window, width]`, after fusion and context."""
        tokens, mask = self.encoders_tokens(encoding), encoding.present
        kept = mask & self._kept(mask) if self.training and len(tokens) > 1 else mask
        return self.context(self.fusion(tokens, kept) * kept.any(-1, keepdim=True))

    def each_alone(self, encoding: Encoding) -> Tensor:
        """`[batch, window, branch, width]`: each branch as if it were the only one."""
        only = torch.eye(len(self.branches), dtype=torch.bool, device=encoding.present.device)
        masks = encoding.present & only[:, None, None]
        tokens = self.encoders_tokens(encoding)
        fused = [self.fusion(tokens, mask) * mask.any(-1, keepdim=True) for mask in masks]
        return torch.stack(self.context(torch.cat(fused)).chunk(len(fused)), 2)

    def _kept(self, present: Tensor) -> Tensor:
        """Stream dropout, for whole runs. It never drops the last stream that a window has."""
        draws = torch.rand(present[:, :1].shape, device=present.device) * present
        return (draws >= self.stream_dropout) | (draws == draws.amax(-1, keepdim=True))


def initialise_as_openmarcie(module: nn.Module) -> None:
    """Kaiming-uniform weights, zero biases and LSTM forget gates of one (section 12.2).

    The user's parts keep their weights, which may be pretrained.
    """
    if is_users_module(module):
        return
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
    for child in module.children():
        initialise_as_openmarcie(child)
