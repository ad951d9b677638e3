"""Tasks whose output is a point in a space that sentences map into too."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from harlab.data import captions
from harlab.data.module import WindowDataModule
from harlab.data.spec import Spec
from harlab.inference.decoding import Outputs, TimelineRow, nearest
from harlab.models.task import Task, TaskSettings
from harlab.nn.text_space import TextSpace


class TextSettings(TaskSettings):
    text_encoder: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    whitening: float = Field(default=0.3, ge=0, le=1)


class TextTask(Task):
    settings: TextSettings
    bank: Tensor
    """The embeddings of the training captions and then of the class descriptions, so that a
    checkpoint predicts without its sentence encoder."""
    targets: Tensor
    """The embedding of each target index of the data, held-out captions included."""

    def points(self, outputs: Outputs) -> np.ndarray:
        """`[window, size]` in the space."""
        raise NotImplementedError

    def _add_space(self, size: int) -> None:
        spec = self.spec
        assert spec.text_encoder
        self.space = TextSpace(spec.text_encoder.width, size)
        count = len(spec.classes) + len(spec.descriptions)
        self.register_buffer("bank", torch.zeros(count, spec.text_encoder.width))
        self.register_buffer("targets", self.bank, persistent=False)

    def _spec_for(self, data: WindowDataModule) -> Spec:
        if not data.spec.classes or not self.settings.text_encoder:
            return data.spec
        weights = captions.text_encoder(self.settings.text_encoder)
        return data.spec.model_copy(update={"text_encoder": weights})

    def _attach(self, data: WindowDataModule, new: bool) -> None:
        super()._attach(data, new)
        if not self.spec.text_encoder:
            return
        self.targets = self.embed(data.targets.names)
        if new:
            known = self.targets[: len(self.spec.classes)]
            self.bank = torch.cat([known, self.embed(list(self.spec.descriptions.values()))])
            self.space.fit(known, torch.from_numpy(data.counts).float(), self.settings.whitening)

    def embed(self, texts: Sequence[str]) -> Tensor:
        assert self.spec.text_encoder
        rows = captions.embed(self.spec.text_encoder, texts, self.spec.descriptions)
        return torch.from_numpy(rows).to(self.device)

    def directions(self, embeddings: Tensor) -> np.ndarray:
        return functional.normalize(self.space(embeddings), dim=-1).cpu().numpy()

    def _known(self) -> tuple[Sequence[str], Tensor]:
        """What a timeline chooses from where the user gives no sentences."""
        return self.spec.classes, self.bank[: len(self.spec.classes)]

    def rows(
        self, outputs: Sequence[Outputs], choices: Mapping[str, str] | None
    ) -> list[list[TimelineRow]]:
        names, embeddings = (
            (list(choices), self.embed(list(choices.values()))) if choices else self._known()
        )
        candidates = self.directions(embeddings)
        return [
            nearest(own._replace(values=self.points(own)), candidates, names, self.settings)
            for own in outputs
        ]
