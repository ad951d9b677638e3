"""`Classifier`: an activity for every window."""

from collections.abc import Mapping, Sequence

from pydantic import Field
from torch import Tensor
from torch.nn import functional
from torchmetrics.classification import MulticlassStatScores, MultilabelStatScores

from harlab.data.targets import UNLABELLED
from harlab.inference.decoding import Outputs, TimelineRow, decode
from harlab.metrics.windows import Counts
from harlab.models.supervised import PanelSettings, PanelTask


class ClassifierSettings(PanelSettings):
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)


class Classifier(PanelTask):
    """Its output is logits, `[batch, window, class]`."""

    NAME, SETTINGS = "classifier", ClassifierSettings
    settings: ClassifierSettings

    def _add_heads(self) -> None:
        self._add_panels(len(self.spec.classes))
        metric = MultilabelStatScores if self.spec.concurrent else MulticlassStatScores
        self.counts = metric(self.size, average=None, ignore_index=UNLABELLED, validate_args=False)

    def _losses(self, opinions: Tensor, target: Tensor) -> Tensor:
        smoothing = self.settings.label_smoothing
        if self.spec.concurrent:
            soft = target.clamp(min=0) * (1 - smoothing) + smoothing / target.shape[-1]
            return functional.binary_cross_entropy_with_logits(
                opinions, soft[:, :, None].expand_as(opinions), reduction="none"
            ).sum(-1)
        return functional.cross_entropy(
            opinions.flatten(0, 2),
            target[..., None].expand(opinions.shape[:3]).flatten(),
            ignore_index=UNLABELLED,
            reduction="none",
            label_smoothing=smoothing,
        ).view(opinions.shape[:3])

    def _decide(self, logits: Tensor) -> Tensor:
        return (logits > 0).long() if self.spec.concurrent else logits.argmax(-1)

    def _errors(self, opinions: Tensor, target: Tensor) -> Tensor:
        wrong = self._decide(opinions) != target[:, :, None]
        return wrong.any(-1) if self.spec.concurrent else wrong

    def _measure(self, blended: Tensor, target: Tensor) -> dict[str, Tensor]:
        self.counts.update(self._decide(blended).flatten(0, 1), target.flatten(0, 1))
        return {}

    def _scores(self) -> dict[str, float]:
        hits, false_alarms, _, _, true = self.counts.compute().cpu().numpy().T
        self.counts.reset()
        scores = super()._scores()
        scores["macro_f1"] = Counts(hits, true, hits + false_alarms).macro()["macro_f1"]
        if not self.spec.concurrent:
            scores["accuracy"] = float(hits.sum() / max(1, true.sum()))
        return scores

    def rows(
        self, outputs: Sequence[Outputs], choices: Mapping[str, str] | None
    ) -> list[list[TimelineRow]]:
        spec = self.spec
        return [decode(own, spec.classes, self.settings, spec.concurrent) for own in outputs]
