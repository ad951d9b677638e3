"""`Classifier`: an activity for every window."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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
_LEAST_RELIABILITY = 0.2


class ClassifierSettings(Optimisation, Architecture):
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    votes: float = Field(default=0.25, ge=0, lt=1)
    experts: float = Field(default=0.8, ge=0, lt=1)
    paces: tuple[PositiveFloat, ...] = Field(default=(0.8, 1.0, 1.25), min_length=1)
    adapt: bool = True
    switch_cost: NonNegativeFloat = 2.0


class _Panel(NamedTuple):
    share: float
    logits: Tensor
    """`[batch, window, opinion, class]`."""
    weights: Tensor
    """`[batch, window, opinion]`, summing to one where there is any signal."""


def _panel(share: float, logits: Tensor, weights: Tensor) -> _Panel:
    return _Panel(share, logits.float(), weights / weights.sum(-1, keepdim=True).clamp(min=1e-6))


def _blend(panels: Mapping[str, _Panel]) -> Tensor:
    return torch.cat([p.share * p.logits * p.weights[..., None] for p in panels.values()], 2).sum(2)


class Classifier(LightningModule):
    """`settings` are the `model` keys of a recipe (docs/recipes.md), such as `encoder` and `lr`.

    Without a `spec`, the network is built when training starts, for the `WindowDataModule`.
    """

    reliability: Tensor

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
        self.register_buffer("reliability", torch.ones(len(self.network.branches)))
        self._errors = torch.zeros(2, len(self.network.branches))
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
        return _blend(self._panels(inputs, present))

    def _panels(
        self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> dict[str, _Panel]:
        """The fused opinion, each stream's alone, and each token's without any context.

        All are trained and then blended. With few people, a fused head leans on whichever stream
        tells the training people's classes apart first, and independent opinions correct that.
        """
        settings, encoding = self.settings, self.network(inputs, present)
        weights = encoding.present * (1.0 if self.training else self.reliability)
        experts = settings.experts if len(encoding.tokens) > 1 else 0
        fused = self.head(encoding.windows[:, :, None])
        panels = {
            "fused": _panel(
                (1 - experts) * (1 - settings.votes), fused, torch.ones_like(weights[..., :1])
            )
        }
        if experts:
            alone = self.head(self.network.alone(encoding))
            panels["experts"] = _panel(experts * (1 - settings.votes), alone, weights)
        if self.vote:
            each = [
                weights[..., i, None].expand(t.shape[:3]) for i, t in enumerate(encoding.tokens)
            ]
            votes = self.vote(torch.cat(encoding.tokens, 2))
            panels["votes"] = _panel(settings.votes, votes, torch.cat(each, -1))
        return panels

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
        panels = self._panels(batch.inputs, batch.present).values()
        losses = torch.stack([self._loss(p.logits, batch.target, p.weights) for p in panels])
        self.log("train/loss", losses[0], prog_bar=True, on_step=False, on_epoch=True, batch_size=1)
        return losses.sum()

    def on_train_epoch_start(self) -> None:
        if isinstance(data := self._data(), WindowDataModule) and data.validation_is_trained_on():
            self.trainer.limit_val_batches = 0

    def on_train_epoch_end(self) -> None:
        if not self.trainer.callback_metrics["train/loss"].isfinite():
            raise HarlabError(
                f"The loss is not finite in epoch {self.current_epoch + 1}. Lower --model.lr."
            )

    def validation_step(self, batch: Batch, index: int) -> None:
        panels = self._panels(batch.inputs, batch.present)
        self._score(_blend(panels), batch, "val")
        if experts := panels.get("experts"):
            target = batch.target.reshape(*batch.target.shape[:2], 1, -1)
            counted = (experts.weights > 0) & (target[..., 0] != UNLABELLED)
            wrong = (self._decide(experts.logits).view(*counted.shape, -1) != target).any(-1)
            self._errors += torch.stack([wrong & counted, counted]).sum((1, 2)).cpu()

    def test_step(self, batch: Batch, index: int) -> None:
        self._score(self(batch.inputs, batch.present), batch, "test")

    def _decide(self, logits: Tensor) -> Tensor:
        return (logits > 0).long() if self.spec.concurrent else logits.argmax(-1)

    def _score(self, logits: Tensor, batch: Batch, stage: str) -> None:
        loss = self._loss(logits[:, :, None], batch.target, torch.ones_like(logits[..., 0]))
        labelled = int((batch.target != UNLABELLED).sum())
        self.log(f"{stage}/loss", loss, batch_size=labelled, sync_dist=True)
        self.counts.update(self._decide(logits).flatten(0, 1), batch.target.flatten(0, 1))

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")
        # A stream that errs three times as often as the best on new people gets a third of its say.
        wrong, counted = self._errors
        rates = (wrong + 1) / (counted + 2)
        self.reliability.copy_((rates.min() / rates).clamp(min=_LEAST_RELIABILITY))
        self._errors.zero_()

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
