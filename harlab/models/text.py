"""Tasks whose output is a point in a space that sentences map into too."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from harlab.data import captions
from harlab.data.module import WindowDataModule
from harlab.data.spec import Spec
from harlab.models.settings import TextSettings
from harlab.models.statistics import Moments
from harlab.models.task import Task
from harlab.nn import hardware
from harlab.nn.text_space import TextSpace


class TextTask(Task):
    settings: TextSettings
    bank: Tensor
    """The embeddings of the training captions and then of the class descriptions, so that a
    checkpoint predicts without its sentence encoder."""
    targets: Tensor
    """The embedding of each target index of the data, held-out captions included."""

    def points(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs `[window, output_size]` to their points in the space."""
        raise NotImplementedError

    def _build(self, spec: Spec) -> None:
        if spec.classes and self.settings.text_encoder and not spec.text_encoder:
            weights = captions.text_encoder(self.settings.text_encoder)
            spec = spec.model_copy(update={"text_encoder": weights})
        super()._build(spec)

    def _add_space(self, size: int) -> None:
        spec = self.spec
        assert spec.text_encoder
        self.space = TextSpace(spec.text_encoder.width, size)
        count = len(spec.classes) + len(spec.descriptions)
        self.register_buffer("bank", torch.zeros(count, spec.text_encoder.width))
        self.register_buffer("targets", torch.empty(0), persistent=False)

    def _fit_statistics(self, moments: Moments, counts: np.ndarray) -> None:
        super()._fit_statistics(moments, counts)
        if self.spec.text_encoder:
            known = self.embed(self.spec.classes)
            self.bank = torch.cat([known, self.embed(list(self.spec.descriptions.values()))])
            space = TextSpace(*self.space.inward.shape)
            space.fit(known.cpu(), torch.from_numpy(counts).float(), self.settings.whitening)
            self.space.load_state_dict(space.state_dict())

    def build_for(self, data: WindowDataModule) -> None:
        super().build_for(data)
        self._set_targets(data.targets.names)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage != "predict":
            data = self._data()
            with hardware.using(self.trainer.strategy.root_device):
                self._set_targets(data.targets.names if data else self.spec.classes)

    def _set_targets(self, texts: Sequence[str]) -> None:
        """`texts` are the captions that a batch's targets index."""
        if self.spec.text_encoder:
            self.targets = self.embed(texts)

    def embed(self, texts: Sequence[str]) -> Tensor:
        assert self.spec.text_encoder
        rows = captions.embed(self.spec.text_encoder, texts, self.spec.descriptions)
        return torch.from_numpy(rows).to(self.device)

    def directions(self, embeddings: Tensor) -> np.ndarray:
        return functional.normalize(self.space(embeddings), dim=-1).cpu().numpy()

    def candidates(self) -> tuple[Sequence[str], Tensor]:
        """The names and embeddings that a timeline chooses from where the user gives none."""
        return self.spec.classes, self.bank[: len(self.spec.classes)]
