"""The training loop that the three neural tasks share."""

import math
from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, Timer
from torch import Tensor, nn

from harlab.data.batches import Batch
from harlab.data.module import WindowDataModule
from harlab.data.spec import DataRequirements, Spec
from harlab.errors import HarlabError, listing
from harlab.models import arguments, optimisation
from harlab.models.cuda_graph import GraphedStep
from harlab.models.neural import NeuralModel
from harlab.models.recipes import read_recipe, shipped
from harlab.models.statistics import checked, statistics_of
from harlab.nn import hardware
from harlab.nn.parts import build_loss
from harlab.recording import label_key

_LEAST_RELIABILITY = 0.2
_MOST_BATCHES_FOR_STATISTICS = 10_000
"""Of a DataLoader that has no length."""


class Task(NeuralModel):
    """A model that a `Trainer` fits, by the losses and scores of its subclass.

    `class Name(Classifier, recipe="name")` makes a shipped recipe's keys its defaults.
    """

    RECIPE: ClassVar[dict[str, Any]]
    """The sections of its recipe. `Trainer(**Model.RECIPE["trainer"])` trains for as long."""

    custom_loss: Callable[[Tensor, Tensor], Tensor] | None = None
    _compiled: Callable[[Batch], Tensor] | None = None
    _wants_graph = False
    _graph: GraphedStep | None = None

    def __init_subclass__(cls, recipe: str | None = None) -> None:
        super().__init_subclass__()
        if recipe:
            sections: dict[str, Any] = {"data": {}, "model": {}, "trainer": {}}
            cls.RECIPE = sections | read_recipe(shipped()[recipe])
            arguments.set_defaults(cls, cls.RECIPE["model"])

    # What a task defines

    def losses(self, batch: Batch) -> Tensor:
        """A vector of losses. Their sum is minimised, and the first is logged."""
        raise NotImplementedError

    def measure(self, batch: Batch) -> dict[str, Tensor]:
        """Scores of held-out data, each as a sum and a count. `errors` has them by branch."""
        raise NotImplementedError

    def _build(self, spec: Spec) -> None:
        super()._build(spec)
        self._sums: dict[str, Tensor] = {}

    # Lightning's hooks

    @property
    def requirements(self) -> DataRequirements:
        settings = self.settings
        callbacks = self.trainer.callbacks if self._trainer else []  # type: ignore[attr-defined]
        watches = settings.patience or settings.schedule == "plateau"
        return super().requirements._replace(
            settings=self.RECIPE["data"],
            all_classes=True,
            watches_validation=bool(watches) or optimisation.watch_validation(callbacks),
        )

    @property
    def trainer(self) -> Trainer:
        return super().trainer

    @trainer.setter
    def trainer(self, trainer: Trainer | None) -> None:
        """A `Trainer` without a limit gets the recipe's epochs. In any later hook, Lightning has
        put in 1000, which a user may have meant too."""
        NeuralModel.trainer.fset(self, trainer)  # type: ignore[attr-defined]
        if trainer is None or trainer.max_epochs is not None or trainer.max_steps >= 0:
            return
        if not any(isinstance(callback, Timer) for callback in trainer.callbacks):  # type: ignore[attr-defined]
            epochs = self.RECIPE["trainer"].get("max_epochs", optimisation.DEFAULT_EPOCHS)
            trainer.fit_loop.max_epochs = epochs

    def _data(self) -> WindowDataModule | None:
        data = getattr(self.trainer, "datamodule", None)
        return data if isinstance(data, WindowDataModule) else None

    def configure_callbacks(self) -> list[Callback]:
        if not self.settings.patience or self.trainer.early_stopping_callback:
            return []
        return [EarlyStopping("val/loss", patience=self.settings.patience, strict=False)]

    def setup(self, stage: str) -> None:
        if self.trainer.precision.endswith("-true") and self.trainer.precision != "32-true":
            raise HarlabError("harlab's models train in 32-true, bf16-mixed or 16-mixed precision.")
        data = self._data()
        if data and (stage == "fit" or not self.is_built):
            with hardware.using(self.trainer.strategy.root_device):
                self.build_for(data)
        if not self.is_built:
            raise HarlabError(
                f"Give the Trainer a WindowDataModule. For your own DataLoader, tell the model "
                f"what the batches hold: {type(self).__name__}(spec=harlab.Spec.of(...))."
            )
        if data and stage == "fit":
            self._check_classes(data)
            self.spec = self.spec.also_trained_on(data.spec.trained_on)
            for part in self._users_modules():
                vars(part)["harlab_trained_on"] = self.spec.trained_on
        if data:
            data.check_people(self.spec, stage)
        if stage != "predict" and self.settings.loss:
            loss = build_loss(self.settings.loss, self._trust)
            if isinstance(loss, nn.Module):
                loss.to(self.trainer.strategy.root_device)
            vars(self)["custom_loss"] = loss  # no submodule, so a checkpoint predicts without it
        if self.settings.tuning == "head":
            for part in self._inherited():
                part.requires_grad_(False)

    def _check_classes(self, data: WindowDataModule) -> None:
        known = set(map(label_key, self.spec.classes))
        new = [name for name in data.training_classes if label_key(name) not in known]
        if new and self.requirements.targets == "classes":
            raise HarlabError(
                f"The model has no output for {listing(new)}. harlab.finetune adds classes to a "
                "model, and `exclude_labels` leaves them out."
            )

    def on_load_checkpoint(self, contents: dict[str, Any]) -> None:
        """A `Trainer`'s `ckpt_path` puts weights into a model that is built already."""
        stored = Spec.parse(contents["hyper_parameters"]["spec"], "The checkpoint's spec")
        if not self.is_built:  # a subclass's constructor did not take the spec
            if not stored.pretrained_width:
                self.settings = self.settings.model_copy(update={"pretrained": False})
            self._build(stored)
        if self._trainer and stored.layout() != self.spec.layout():
            raise HarlabError(
                "The checkpoint is for other streams, channels, windows or classes than this "
                f"model. Open it with {type(self).__name__}.load_from_checkpoint(path)."
            )
        if self._trainer and stored.pretrained_width != self.spec.pretrained_width:
            raise HarlabError(
                "The checkpoint and this model differ in their motion encoder (`pretrained`). Open "
                f"it with {type(self).__name__}.load_from_checkpoint(path)."
            )
        self.load_calibration(contents)
        if not self._trainer:
            return
        self.spec = self.spec.also_trained_on(stored.trained_on)
        if data := self._data():
            data.check_people(self.spec, str(self.trainer.state.fn.value))  # type: ignore[union-attr]

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Batch:
        return batch if self._data() else checked(batch, self.spec)

    def on_train_start(self) -> None:
        self._validation_limit = self.trainer.limit_val_batches
        if self._has_statistics:
            return
        loader: Any = self.trainer.train_dataloader
        if iter(loader) is loader:
            raise HarlabError("The training batches are read more than once; pass a DataLoader.")
        count = self.trainer.num_training_batches
        batches = islice(loader, int(count) if count < math.inf else _MOST_BATCHES_FOR_STATISTICS)
        self._fit_statistics(*statistics_of(batches, self.spec))
        if getattr(loader, "persistent_workers", False):
            iter(loader)  # such a loader has one iterator, which the first epoch reads next

    def on_train_epoch_start(self) -> None:
        if (data := self._data()) and data.validation_is_trained_on():
            self.trainer.limit_val_batches = 0
            latest = self.trainer.callback_metrics
            for name in [name for name in latest if name.startswith("val/")]:
                del latest[name]
        for part in self._inherited():
            for layer in part.modules():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    layer.train(not self._is_frozen())

    def accelerate(self, compiled: bool, cuda_graph: bool, backend: str = "inductor") -> None:
        """For the next fit, whose batches must all have one shape.

        `torch.compile` traces the losses as one graph, and what it cannot compile runs as it is. A
        CUDA graph replays the whole step; it rules out float16, gradient accumulation and DDP.
        """
        self._wants_graph = cuda_graph
        if compiled:
            losses = torch.compile(self.losses, dynamic=False, backend=backend)
            self._compiled = torch._dynamo.config.patch(allow_rnn=True, suppress_errors=True)(
                losses
            )

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        step = self._compiled or self.losses
        if self._wants_graph and not self._graph:
            try:
                self._graph = GraphedStep(self, step, batch)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                raise HarlabError(
                    f"The step cannot be recorded as a CUDA graph ({str(error).splitlines()[0]}). "
                    "Leave --trainer.cuda_graph out."
                ) from error
        losses = torch.atleast_1d((self._graph or step)(batch))
        self.log("train/loss", losses[0], prog_bar=True, on_step=False, on_epoch=True, batch_size=1)
        if self.trainer.loggers:
            self.log("train/loss_step", losses[0])
        return losses.sum()

    def backward(self, loss: Tensor, *options: Any, **named: Any) -> None:
        if self._graph:
            self._graph.set_gradients()
        else:
            super().backward(loss, *options, **named)

    def _inherited(self) -> list[nn.Module]:
        return [self.get_submodule(name) for name in self.spec.inherited]

    def _is_frozen(self) -> bool:
        frozen_epochs = max(1, round(optimisation.FROZEN_SHARE * (self.trainer.max_epochs or 1)))
        tuning = self.settings.tuning
        return tuning == "head" or (tuning == "thaw" and self.current_epoch < frozen_epochs)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        if self._is_frozen():
            for part in self._inherited():
                part.zero_grad()  # an optimiser passes over what has no gradient

    def configure_gradient_clipping(
        self,
        optimizer: Any,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: Any = None,
    ) -> None:
        optimisation.clip_gradients(self, gradient_clip_val, gradient_clip_algorithm)

    def configure_optimizers(self) -> Any:
        optimiser = optimisation.optimiser_for(self, self.settings, self._inherited(), self._trust)
        data = self._data()
        refit = data.first_refit_epoch if data else None
        schedule = optimisation.schedule_for(optimiser, self.settings, self.trainer, refit)
        return {"optimizer": optimiser, "lr_scheduler": schedule}

    def on_train_epoch_end(self) -> None:
        optimisation.refuse_infinite_loss(self.trainer)

    def on_train_end(self) -> None:
        self.trainer.limit_val_batches = self._validation_limit
        self._compiled, self._graph, self._wants_graph = None, None, False

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        for name, value in self.measure(batch).items():
            self._sums[name] = self._sums.get(name, 0) + value.float()

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """`[n, output_size]`, for the batch's windows that have any signal, in order."""
        return self(batch.inputs, batch.present)[batch.has_signal()].float()

    def on_validation_epoch_end(self) -> None:
        fitting = self.trainer.state.fn == "fit" and not self.trainer.sanity_checking
        if fitting and "errors" in self._sums:
            # A branch that errs three times as often as the best gets a third of its weight.
            wrong, counted = self._total("errors")
            rates = (wrong + 1) / (counted + 2)
            self.reliability.copy_((rates.min() / rates).clamp(min=_LEAST_RELIABILITY))
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _total(self, name: str) -> Tensor:
        return self.trainer.strategy.reduce(self._sums[name], reduce_op="mean")

    def _scores(self) -> dict[str, float]:
        totals = {name: self._total(name).tolist() for name in self._sums if name != "errors"}
        return {name: total / (count or 1) for name, (total, count) in totals.items()}

    def _log_scores(self, stage: str) -> None:
        for name, value in self._scores().items():
            self.log(f"{stage}/{name}", value, prog_bar=name != "loss", sync_dist=True)
        self._sums.clear()


def sum_and_count(values: Tensor, counted: Tensor) -> Tensor:
    """The sum of `values` where `counted`, and their number, over batch and window."""
    return torch.stack([(values * counted).sum((0, 1)), counted.sum((0, 1))])
