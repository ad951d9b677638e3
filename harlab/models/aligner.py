"""`Aligner`: streams and sentences in one space (OpenMarcie, section 12)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from harlab.data.batches import Batch
from harlab.data.spec import DataRequirements
from harlab.errors import HarlabError, listing
from harlab.inference.decoding import Outputs, TimelineRow
from harlab.models.task import tally
from harlab.models.text import TextSettings, TextTask
from harlab.nn.contrastive import info_nce, negatives
from harlab.nn.encoders.base import no_autocast
from harlab.nn.network import Encoding
from harlab.nn.parts import Choice

OVERLAP = 4
"""Windows closer than this many lengths share signal, through a change of pace or the encoders."""


class AlignerSettings(TextSettings):
    context: Choice = Field(default={"name": "nearby"})
    size: PositiveInt = 128
    temperature: PositiveFloat = 0.1

    @model_validator(mode="after")
    def _hides_the_position(self) -> "AlignerSettings":
        if self.context["name"] not in ("none", "nearby"):
            raise ValueError(
                "an aligner's context is none or nearby; a place in the run gives the pair away"
            )
        return self


class Aligner(TextTask):
    """Pairwise InfoNCE over its streams and, where the data has captions, text.

    Its output is one unit vector per stream, side by side, with zeros for an absent stream.
    """

    NAME, SETTINGS = "aligner", AlignerSettings
    settings: AlignerSettings

    @property
    def requirements(self) -> DataRequirements:
        targets: Any = "captions" if self.settings.text_encoder else None
        return super().requirements._replace(targets=targets, unlabelled=True)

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
        self.size = count * settings.size
        self.heads = nn.ModuleList(nn.Linear(settings.width, settings.size) for _ in range(count))
        if self.spec.text_encoder:
            self._add_space(settings.size)

    def answer(self, encoding: Encoding) -> Tensor:
        alone = self.network.alone(encoding).unbind(2)
        points = torch.stack([head(x) for head, x in zip(self.heads, alone, strict=True)], 2)
        units = functional.normalize(points.float(), dim=-1)
        return (units * encoding.present[..., None]).flatten(2)

    def _views(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Points `[batch, window, view, size]` and their presence; text is the last view."""
        encoding = self.network(batch.inputs, batch.present)
        points, present = (
            self.answer(encoding).unflatten(2, (-1, self.settings.size)),
            encoding.present,
        )
        if not self.spec.text_encoder:
            return points, present
        text = functional.normalize(self.space(self.targets[batch.target]).float(), dim=-1)
        captioned = batch.target[..., None] >= 0
        return torch.cat([points, text[:, :, None]], 2), torch.cat([present, captioned], 2)

    def _apart(self, ids: Tensor, target: Tensor) -> Tensor:
        return negatives(ids, target, math.ceil(OVERLAP * self.spec.window / self.spec.hop))

    def _loss(self, points: Tensor, present: Tensor, apart: Tensor) -> Tensor:
        with no_autocast(points):
            return info_nce(points, present, apart, self.settings.temperature)

    def losses(self, batch: Batch) -> Tensor:
        parts = [own.flatten(0, 1) for own in (*self._views(batch), batch.ids, batch.target)]
        if self._trainer and self.trainer.world_size > 1:
            # Every process takes the loss of all batches, and DDP's mean undoes the repetition.
            gather = self.trainer.strategy.all_gather
            parts = [gather(own, sync_grads=own.requires_grad).flatten(0, 1) for own in parts]
        points, present, ids, target = parts
        return self._loss(points, present, self._apart(ids, target))[None]

    def measure(self, batch: Batch) -> dict[str, Tensor]:
        points, present = (own.flatten(0, 1) for own in self._views(batch))
        apart = self._apart(batch.ids.flatten(0, 1), batch.target.flatten())
        paired = (present.sum(1) > 1).sum()
        found = {"loss": torch.stack([self._loss(points, present, apart) * paired, paired])}
        if self.spec.text_encoder:
            candidates = functional.normalize(self.space(self.targets).float(), dim=-1)
            wrong = (points[:, :-1] @ candidates.T).argmax(-1) != batch.target.reshape(-1, 1)
            found["errors"] = tally(wrong[None], (present[:, :-1] & present[:, -1:])[None])
        return found

    def by_view(self, outputs: Outputs) -> np.ndarray:
        """`[window, view, size]`."""
        return outputs.values.reshape(-1, len(self.heads), self.settings.size)

    def points(self, outputs: Outputs) -> np.ndarray:
        joint = self.reliability.cpu().numpy() @ self.by_view(outputs)
        return joint / np.linalg.norm(joint, axis=1, keepdims=True).clip(min=1e-9)

    def _known(self) -> tuple[Sequence[str], Tensor]:
        if not self.spec.descriptions:
            return super()._known()
        return list(self.spec.descriptions), self.bank[len(self.spec.classes) :]

    def rows(
        self, outputs: Sequence[Outputs], choices: Mapping[str, str] | None
    ) -> list[list[TimelineRow]]:
        if not self.spec.text_encoder:
            if not outputs:
                return []
            raise HarlabError(
                "This aligner was trained without text, so it cannot name activities. Use it with "
                "`harlab search --like`, or as the start of `harlab finetune`."
            )
        return super().rows(outputs, choices)
