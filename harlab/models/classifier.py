"""`Classifier`: an activity for every window."""

from __future__ import annotations  # `help()` then shows the short names of types

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.classification import MulticlassStatScores, MultilabelStatScores

from harlab.data.batches import Batch
from harlab.data.targets import UNLABELLED
from harlab.errors import HarlabError
from harlab.metrics.windows import Counts
from harlab.models.arguments import settings_among
from harlab.models.calibrating import calibrate, keep_exemplars
from harlab.models.pretrained import Source
from harlab.models.recogniser import SpecLike
from harlab.models.settings import ClassifierSettings, Features, Initialisation, Schedule, Tuning
from harlab.models.supervised import SupervisedTask, blend
from harlab.models.task import Task
from harlab.nn.encoders.base import near_mean
from harlab.nn.exemplars import View
from harlab.nn.network import Encoding
from harlab.nn.parts import Part
from harlab.nn.rehearsal import Rehearsal

DEFAULT = ClassifierSettings()


class Classifier(SupervisedTask, recipe="default"):
    """Classifies the activity in every window. It returns logits `[batch, window, class]`.

    With no arguments it is harlab's best model for new people, the recipe `default`. An argument
    changes only what it names: `Classifier(encoder="deepconvlstm")` keeps harlab's context and
    training, while `DeepConvLSTM()` is the paper's model.
    """

    NAME = "classifier"
    settings: ClassifierSettings
    rehearsal: Rehearsal | None
    """While it is fine-tuned on a few corrections. Its encoders, decoding and exemplars stay."""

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
        label_smoothing: float = DEFAULT.label_smoothing,
        votes: float = DEFAULT.votes,
        experts: float = DEFAULT.experts,
        pretrained_weight: float = DEFAULT.pretrained_weight,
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
        unknown: bool = DEFAULT.unknown,
    ) -> None:
        super().__init__(spec, trust, **settings_among(locals(), self.NAME))

    def _add_heads(self) -> None:
        classes = len(self.spec.classes)
        if classes < 2:
            raise HarlabError("A classifier's spec needs at least two classes.")
        self._add_output_heads(classes)
        self._count(classes)
        self.rehearsal = None

    def setup(self, stage: str) -> None:
        super().setup(stage)
        data = self._data()
        self._count(len(data.targets.names if data else self.spec.classes))
        if self.rehearsal:
            self.network.branches.requires_grad_(False)

    def losses(self, batch: Batch) -> Tensor:
        losses = super().losses(batch)
        if not self.rehearsal:
            return losses
        rehearsed = self.rehearsal(self.output_of, len(batch.ids), self.spec.concurrent)
        return torch.cat([losses, rehearsed[None]])

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        super().on_save_checkpoint(contents)
        can_resume = "optimizer_states" in contents
        if self.rehearsal and can_resume and self.current_epoch != self.trainer.max_epochs:
            contents["harlab"]["rehearsal"] = self.rehearsal.tensors()

    def load_calibration(self, contents: Mapping[str, Any]) -> None:
        super().load_calibration(contents)
        if stored := contents["harlab"].get("rehearsal"):
            self.rehearsal = Rehearsal(stored).to(self.device)

    def on_validation_epoch_end(self) -> None:
        if self.rehearsal:  # a few classes do not tell how reliable a stream is
            self._sums.pop("errors", None)
        super().on_validation_epoch_end()

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        if self.rehearsal:
            for layer in self.network.branches.modules():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    layer.eval()
            return
        data, self.exemplars = self._data(), None
        if not (data and data.validation_is_trained_on()):
            self.calibration = None

    def on_train_epoch_end(self) -> None:
        """Calibrates weights that may be kept, and the last before the validation people join."""
        super().on_train_epoch_end()
        trainer, data = self.trainer, self._data()
        if not data or not data.split.val or self.rehearsal:
            return
        next_epoch = trainer.current_epoch + 1
        is_last = next_epoch == trainer.max_epochs or 0 <= trainer.max_steps <= trainer.global_step
        may_be_kept = is_last or trainer.should_stop or self.requirements.watches_validation
        if may_be_kept or next_epoch == data.first_refit_epoch:
            is_held_out = not data.validation_is_trained_on()
            if self.settings.unknown and (is_held_out or self.calibration):
                keep_exemplars(self, data, lambda *batch: self.views_of(self.network(*batch)))
            if is_held_out:
                calibrate(self, data)

    def views_of(self, encoding: Encoding) -> list[View]:
        """Each encoder's first and last token. Unless the model is causal, over five windows."""
        views, by_branch = [], self.network.encoders_tokens(encoding)
        for tokens, present in zip(by_branch, encoding.present.unbind(-1), strict=True):
            for index in sorted({0, tokens.shape[2] - 1}):
                token = tokens[:, :, index].float()
                views.append(
                    (token if self.settings.causal else near_mean(token, present), present)
                )
        return views

    def in_detail(
        self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        encoding = self.network(inputs, present)
        fused = self.network.fused(encoding)
        is_changed = type(self).forward is not Task.forward
        is_changed |= type(self).output_of is not SupervisedTask.output_of
        logits = self(inputs, present) if is_changed else blend(self._head_outputs(encoding, fused))
        details = {"values": logits}
        if self.exemplars:
            details["distances"] = self.exemplars(self.views_of(encoding), not self.settings.causal)
        learnt = self.calibration
        may_use_prototypes = learnt.prototypes if learnt else self.settings.adapt == "auto"
        if may_use_prototypes and not (self.settings.causal or self.spec.concurrent):
            details["embeddings"] = fused
        return details

    def _count(self, classes: int) -> None:
        """Held-out people may have more `classes` than the model. Those windows count as missed."""
        metric = MultilabelStatScores if self.spec.concurrent else MulticlassStatScores
        self.counts = metric(classes, average=None, ignore_index=UNLABELLED, validate_args=False)

    def _learnable(self, target: Tensor) -> Tensor:
        if self.spec.concurrent:
            return target[..., : self.output_size]
        return target.masked_fill(target >= self.output_size, UNLABELLED)

    def _expected(self, target: Tensor) -> Tensor:
        return target.float() if self.spec.concurrent else target

    def _window_losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        losses = self._cross_entropies(outputs, target)
        if self.rehearsal and self.training:
            return losses * self.rehearsal.weights_of(target)[..., None]
        return losses

    def _cross_entropies(self, outputs: Tensor, target: Tensor) -> Tensor:
        smoothing = self.settings.label_smoothing
        if self.spec.concurrent:
            soft = target.clamp(min=0) * (1 - smoothing) + smoothing / target.shape[-1]
            return functional.binary_cross_entropy_with_logits(
                outputs, soft[:, :, None].expand_as(outputs), reduction="none"
            ).sum(-1)
        return functional.cross_entropy(
            outputs.flatten(0, 2),
            target[..., None].expand(outputs.shape[:3]).flatten(),
            ignore_index=UNLABELLED,
            reduction="none",
            label_smoothing=smoothing,
        ).view(outputs.shape[:3])

    def _decide(self, logits: Tensor) -> Tensor:
        return (logits > 0).long() if self.spec.concurrent else logits.argmax(-1)

    def _errors(self, outputs: Tensor, target: Tensor) -> Tensor:
        wrong = self._decide(outputs) != target[:, :, None]
        return wrong.any(-1) if self.spec.concurrent else wrong

    def _measure(self, blended: Tensor, target: Tensor) -> dict[str, Tensor]:
        decided = self._decide(blended)
        if self.spec.concurrent:
            decided = functional.pad(decided, (0, target.shape[-1] - self.output_size))
        self.counts.update(decided.flatten(0, 1), target.flatten(0, 1))
        return {}

    def _scores(self) -> dict[str, float]:
        hits, false_alarms, _, _, true = self.counts.compute().cpu().numpy().T
        self.counts.reset()
        scores = super()._scores()
        scores["macro_f1"] = Counts(hits, true, hits + false_alarms).macro()["macro_f1"]
        if not self.spec.concurrent:
            scores["accuracy"] = float(hits.sum() / max(1, true.sum()))
        return scores
