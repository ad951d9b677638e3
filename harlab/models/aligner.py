"""`Aligner`: streams and sentences in one space (OpenMarcie, section 12)."""

from __future__ import annotations  # `help()` then shows the short names of types

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harlab.data.batches import Batch
from harlab.data.spec import DataRequirements
from harlab.errors import HarlabError, listing
from harlab.models.architecture import build_head
from harlab.models.arguments import settings_among
from harlab.models.pretrained import Source
from harlab.models.recogniser import SpecLike
from harlab.models.settings import AlignerSettings, Features, Initialisation, Schedule, Tuning
from harlab.models.task import sum_and_count
from harlab.models.text import TextTask
from harlab.nn.contrastive import info_nce, negatives
from harlab.nn.hardware import no_autocast
from harlab.nn.network import Encoding
from harlab.nn.parts import Part

DEFAULT = AlignerSettings()
OVERLAP = 4
"""Windows closer than this many lengths share signal, through a change of pace or the encoders."""


class Aligner(TextTask, recipe="align"):
    """Embeds the streams, and any captions, in one shared space, by pairwise InfoNCE.

    Its output is one unit vector per stream, side by side, with zeros for an absent stream. With no
    arguments it is the recipe `align`.
    """

    NAME = "aligner"
    settings: AlignerSettings

    def __init__(
        self,
        spec: SpecLike | None = None,
        trust: bool = False,
        *,
        encoder: Part = DEFAULT.encoder,
        pretrained: Source = DEFAULT.pretrained,
        media_encoder: Part = DEFAULT.media_encoder,
        stream_encoders: Mapping[str, Part] = DEFAULT.stream_encoders,
        fusion: Part = DEFAULT.fusion,
        context: Part = DEFAULT.context,
        head: Part | None = DEFAULT.head,
        loss: Part | None = DEFAULT.loss,
        optimizer: Part | None = DEFAULT.optimizer,
        lr: float = DEFAULT.lr,
        weight_decay: float = DEFAULT.weight_decay,
        schedule: Schedule = DEFAULT.schedule,
        patience: int | None = DEFAULT.patience,
        size: int = DEFAULT.size,
        temperature: float = DEFAULT.temperature,
        text_encoder: str | None = DEFAULT.text_encoder,
        whitening: float = DEFAULT.whitening,
        features: Features = DEFAULT.features,
        join_sensors: bool = DEFAULT.join_sensors,
        stream_dropout: float = DEFAULT.stream_dropout,
        width: int = DEFAULT.width,
        init: Initialisation = DEFAULT.init,
        tuning: Tuning = DEFAULT.tuning,
        inherited_lr: float = DEFAULT.inherited_lr,
        paces: Sequence[float] = DEFAULT.paces,
        adapt: bool | Literal["auto"] = DEFAULT.adapt,
        switch_cost: float | Literal["auto"] = DEFAULT.switch_cost,
    ) -> None:
        super().__init__(spec, trust, **settings_among(locals(), self.NAME))

    @property
    def requirements(self) -> DataRequirements:
        return super().requirements._replace(
            targets="captions" if self.settings.text_encoder else None, unlabelled=True
        )

    @property
    def views(self) -> list[str]:
        return ["+".join(streams) for streams in self.network.streams]

    def _add_heads(self) -> None:
        settings, count = self.settings, len(self.network.branches)
        if count + bool(self.spec.text_encoder) < 2:
            raise HarlabError(
                f"An aligner needs two things to align, and has only {listing(self.views)}. Name "
                "another stream in --streams, or add a text column to the labels."
            )
        self.output_size = count * settings.size
        self.heads = nn.ModuleList(
            build_head(settings, settings.size, self._trust) for _ in range(count)
        )
        if self.spec.text_encoder:
            self._add_space(settings.size)

    def output_of(self, encoding: Encoding) -> Tensor:
        branches = self.network.each_alone(encoding).unbind(2)
        points = torch.stack([head(x) for head, x in zip(self.heads, branches, strict=True)], 2)
        units = functional.normalize(points.float(), dim=-1)
        return (units * encoding.present[..., None]).flatten(2)

    def _views(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Points `[batch, window, view, size]` and their presence; text is the last view."""
        encoding = self.network(batch.inputs, batch.present)
        points = self.output_of(encoding).unflatten(2, (-1, self.settings.size))
        if not self.spec.text_encoder:
            return points, encoding.present
        text = functional.normalize(self.space(self.targets[batch.target]).float(), dim=-1)
        present = torch.cat([encoding.present, batch.target[..., None] >= 0], 2)
        return torch.cat([points, text[:, :, None]], 2), present

    def _loss(self, points: Tensor, present: Tensor, ids: Tensor, target: Tensor) -> Tensor:
        """Each argument begins with the axes `[batch, window]`."""
        # A run whose recording is not known counts as a recording of its own.
        recording, step = ids.unbind(-1)
        unnamed = -1 - torch.arange(len(ids), device=ids.device)[:, None]
        ids = torch.stack([torch.where(recording < 0, unnamed, recording), step], -1)
        points, present, ids, target = (x.flatten(0, 1) for x in (points, present, ids, target))
        with no_autocast(points):
            if not self.custom_loss:
                reach = math.ceil(OVERLAP * self.spec.window / self.spec.hop)
                apart = negatives(ids, target, reach)
                return info_nce(points, present, apart, self.settings.temperature)
            losses = [
                self.custom_loss(points[paired, one], points[paired, other]).mean()
                for one, other in combinations(range(points.shape[1]), 2)
                if (paired := present[:, one] & present[:, other]).any()
            ]
            return torch.stack(losses).mean() if losses else 0 * points.sum()

    def losses(self, batch: Batch) -> Tensor:
        parts = [*self._views(batch), batch.ids, batch.target]
        if self._trainer and self.trainer.world_size > 1:
            # Every process takes the loss of all batches, and DDP's mean undoes the repetition.
            gather = self.trainer.strategy.all_gather
            parts = [gather(x, sync_grads=x.requires_grad).flatten(0, 1) for x in parts]
        return self._loss(*parts)[None]

    def measure(self, batch: Batch) -> dict[str, Tensor]:
        points, present = self._views(batch)
        paired = (present.sum(-1) > 1).sum()
        loss = self._loss(points, present, batch.ids, batch.target)
        sums = {"loss": torch.stack([loss * paired, paired])}
        if self.spec.text_encoder:
            candidates = functional.normalize(self.space(self.targets).float(), dim=-1)
            wrong = (points[:, :, :-1] @ candidates.T).argmax(-1) != batch.target[..., None]
            sums["errors"] = sum_and_count(wrong, present[..., :-1] & present[..., -1:])
        return sums

    def by_view(self, outputs: np.ndarray) -> np.ndarray:
        """`[window, view, size]`."""
        return outputs.reshape(-1, len(self.heads), self.settings.size)

    def points(self, outputs: np.ndarray) -> np.ndarray:
        joint = self.reliability.cpu().numpy() @ self.by_view(outputs)
        return joint / np.linalg.norm(joint, axis=1, keepdims=True).clip(min=1e-9)

    def candidates(self) -> tuple[Sequence[str], Tensor]:
        if not self.spec.descriptions:
            return super().candidates()
        return list(self.spec.descriptions), self.bank[len(self.spec.classes) :]
