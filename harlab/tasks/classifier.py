"""`Classifier`: an activity for every window."""

from collections.abc import Mapping
from typing import Any

import torch
from lightning import LightningModule
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.classification import MulticlassStatScores, MultilabelStatScores

from harlab.data.batches import Batch
from harlab.data.module import WindowDataModule
from harlab.data.spec import Spec
from harlab.data.targets import UNLABELLED
from harlab.errors import HarlabError
from harlab.metrics.windows import Counts
from harlab.nn.network import initialise_as_openmarcie
from harlab.tasks import checkpoint
from harlab.tasks.architecture import Architecture, build_network, set_moments
from harlab.tasks.optimisation import DEFAULT_EPOCHS, Optimisation, optimiser_for

_LIGHTNINGS_EPOCHS_WHEN_UNSET = 1000


class ClassifierSettings(Optimisation, Architecture):
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    votes: float = Field(default=0.25, ge=0, lt=1)
    paces: tuple[PositiveFloat, ...] = Field(default=(0.8, 1.0, 1.25), min_length=1)
    adapt: bool = True
    switch_cost: NonNegativeFloat = 2.0


class Classifier(LightningModule):
    """`settings` are the `model` keys of a recipe (docs/recipes.md), such as `encoder` and `lr`.

    Without a `spec`, the network is built when training starts, for the `WindowDataModule`.
    """

    def __init__(
        self, spec: Spec | Mapping[str, Any] | None = None, trust: bool = False, **settings: Any
    ) -> None:
        super().__init__()
        self.settings = ClassifierSettings.parse(settings, "model")
        self._trust = trust
        if spec is not None:
            self._build(spec if isinstance(spec, Spec) else Spec.parse(spec, "spec"))

    def _build(self, spec: Spec) -> None:
        self.spec = spec
        self.network = build_network(self.settings, spec, self._trust)
        self.head = nn.Linear(self.settings.width, len(spec.classes))
        self.vote = (
            nn.Linear(self.settings.width, len(spec.classes)) if self.settings.votes else None
        )
        if self.settings.init == "openmarcie":
            initialise_as_openmarcie(self)
        metric = MultilabelStatScores if spec.concurrent else MulticlassStatScores
        self.counts = metric(
            len(spec.classes), average=None, ignore_index=UNLABELLED, validate_args=False
        )
        self._set_hparams({"spec": spec.plain(), **self.settings.plain()})

    def build_for(self, data: WindowDataModule) -> None:
        data.setup()
        if not hasattr(self, "spec"):
            self._build(data.spec)
            set_moments(self.network, data.moments)
        elif (self.spec.inputs, self.spec.classes) != (data.spec.inputs, data.spec.classes):
            raise HarlabError(
                "This model was built for other streams or classes than the data has."
            )

    def setup(self, stage: str) -> None:
        if isinstance(data := self._data(), WindowDataModule):
            self.build_for(data)
        elif not hasattr(self, "spec"):
            raise HarlabError("Fit a Classifier on a WindowDataModule, or give it a spec.")
        # The rate anneals over the whole run, so the run needs an end that is meant.
        if self.trainer.max_epochs == _LIGHTNINGS_EPOCHS_WHEN_UNSET and self.trainer.max_steps < 0:
            self.trainer.fit_loop.max_epochs = DEFAULT_EPOCHS

    def _data(self) -> object:
        return getattr(self.trainer, "datamodule", None)

    def forward(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        """Logits `[batch, window, class]`."""
        return self._blend(*self._opinions(inputs, present))

    def _opinions(
        self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The head's logits, each token's own `[batch, window, token, class]`, and their weights.

        Tokens that vote on their own keep every stream useful without the others or the context.
        """
        encoding = self.network(inputs, present)
        logits = self.head(encoding.windows).float()
        if self.vote is None:
            return logits, logits[:, :, None], torch.ones_like(logits[..., :1])
        seen = torch.cat(
            [
                encoding.present[..., branch, None].expand(tokens.shape[:3])
                for branch, tokens in enumerate(encoding.tokens)
            ],
            -1,
        )
        votes = self.vote(torch.cat(encoding.tokens, 2)).float()
        return logits, votes, seen / seen.sum(-1, keepdim=True).clamp(min=1)

    def _blend(self, logits: Tensor, votes: Tensor, weights: Tensor) -> Tensor:
        return logits.lerp((votes * weights[..., None]).sum(2), self.settings.votes)

    def _loss(self, logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        """The mean over labelled windows; zero, not NaN, where a batch has none."""
        if self.spec.concurrent:
            labelled = target[..., 0] != UNLABELLED
            soft = (
                target.clamp(min=0) * (1 - self.settings.label_smoothing)
                + self.settings.label_smoothing / target.shape[-1]
            )
            each = functional.binary_cross_entropy_with_logits(
                logits, soft[:, :, None].expand_as(logits), reduction="none"
            )
            losses = each.sum(-1) * labelled[..., None]
        else:
            labelled = target != UNLABELLED
            losses = functional.cross_entropy(
                logits.flatten(0, 2),
                target[..., None].expand(logits.shape[:3]).flatten(),
                ignore_index=UNLABELLED,
                reduction="none",
                label_smoothing=self.settings.label_smoothing,
            )
        return (losses.flatten() * weights.flatten()).sum() / labelled.sum().clamp(min=1)

    def training_step(self, batch: Batch, index: int) -> Tensor:
        logits, votes, weights = self._opinions(batch.inputs, batch.present)
        loss = self._loss(logits[:, :, None], batch.target, weights.sum(-1))
        self.log("train/loss", loss, prog_bar=True, on_step=False, on_epoch=True, batch_size=1)
        return loss + self._loss(votes, batch.target, weights) if self.vote else loss

    def on_train_epoch_start(self) -> None:
        if isinstance(data := self._data(), WindowDataModule) and data.validation_is_trained_on():
            self.trainer.limit_val_batches = 0

    def on_train_epoch_end(self) -> None:
        if not self.trainer.callback_metrics["train/loss"].isfinite():
            raise HarlabError(
                f"The loss is not finite in epoch {self.current_epoch + 1}. Lower --model.lr."
            )

    def validation_step(self, batch: Batch, index: int) -> None:
        self._score(batch, "val")

    def test_step(self, batch: Batch, index: int) -> None:
        self._score(batch, "test")

    def _score(self, batch: Batch, stage: str) -> None:
        logits = self(batch.inputs, batch.present)
        loss = self._loss(logits[:, :, None], batch.target, torch.ones_like(logits[..., 0]))
        labelled = int((batch.target != UNLABELLED).sum())
        self.log(f"{stage}/loss", loss, batch_size=labelled, sync_dist=True)
        predicted = (logits > 0).long() if self.spec.concurrent else logits.argmax(-1)
        self.counts.update(predicted.flatten(0, 1), batch.target.flatten(0, 1))

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _log_scores(self, stage: str) -> None:
        hits, false_alarms, _, _, true = self.counts.compute().cpu().numpy().T
        self.counts.reset()
        scores = Counts(hits, true, hits + false_alarms).macro()
        self.log(f"{stage}/macro_f1", scores["macro_f1"], prog_bar=True, sync_dist=True)
        if not self.spec.concurrent:
            self.log(f"{stage}/accuracy", float(hits.sum() / max(1, true.sum())), sync_dist=True)

    def configure_optimizers(self) -> Any:
        return optimiser_for(self, self.settings)

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        checkpoint.stamp(contents, "classifier")
