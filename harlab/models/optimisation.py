"""Optimiser and schedule, and who watches validation."""

import inspect
import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import LambdaCallback
from torch import nn
from torch.optim import Optimizer, lr_scheduler

from harlab.errors import HarlabError
from harlab.models.settings import Optimisation
from harlab.nn.parts import users_part

DEFAULT_EPOCHS = 20
WARM_UP = 0.15
"""The share of the steps of a cycle over which it raises the rate."""
REFIT_RATE = 0.8
"""The peak of the second cycle, as a share of the first's."""
FROZEN_SHARE = 0.3
"""The share of the epochs before `thaw` lets the inherited parts learn."""


class StepLimit(Callback):
    """As the Trainer's `max_steps`, under which Lightning resumes in the wrong epoch."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        trainer.should_stop |= trainer.global_step >= self.steps


def watch_validation(callbacks: Iterable[Callback]) -> bool:
    """Whether any of them monitors a validation score, or is the user's own and so might."""
    return any(
        not str(getattr(callback, "monitor", None) or "train").startswith("train")
        or not type(callback).__module__.startswith(("lightning.", "harlab."))
        or isinstance(callback, LambdaCallback)
        for callback in callbacks
    )


def refuse_infinite_loss(trainer: Trainer) -> None:
    if not math.isfinite(trainer.callback_metrics.get("train/loss", 0)):
        raise HarlabError(
            f"The loss is not finite in epoch {trainer.current_epoch + 1}. Lower --model.lr."
        )


def clip_gradients(model: nn.Module, limit: float | None, algorithm: str | None) -> None:
    """Lightning refuses to clip for a fused optimiser under bfloat16, where nothing is scaled."""
    if limit and algorithm == "value":
        nn.utils.clip_grad_value_(model.parameters(), limit)
    elif limit:
        nn.utils.clip_grad_norm_(model.parameters(), limit)


def optimiser_for(
    model: LightningModule, settings: Optimisation, inherited: Sequence[nn.Module], trust: bool
) -> Optimizer:
    earlier = [parameter for part in inherited for parameter in part.parameters()]
    earlier_ids = set(map(id, earlier))
    fresh = [parameter for parameter in model.parameters() if id(parameter) not in earlier_ids]
    groups = [{"params": parameters} for parameters in (fresh, earlier) if parameters]
    # The rate is read from `hparams`, where Lightning's `Tuner.lr_find` puts its suggestion.
    rates = {"lr": model.hparams["lr"], "weight_decay": settings.weight_decay}
    if settings.optimizer:
        factory, options = users_part("optimizer", settings.optimizer, trust)
        if inspect.isclass(factory):
            accepted = inspect.signature(factory).parameters
            options = {name: rates[name] for name in rates if name in accepted} | options
        optimiser = factory(groups, **options)
    else:
        # A fused step unscales float16 gradients by itself, which is too late for clipping them.
        clips_float16 = model.trainer.precision == "16-mixed" and model.trainer.gradient_clip_val
        fused = None if clips_float16 or model.device.type == "mps" else True
        optimiser = torch.optim.AdamW(groups, fused=fused, **rates)
    if earlier:
        optimiser.param_groups[1]["lr"] *= settings.inherited_lr
    return optimiser


def schedule_for(
    optimiser: Optimizer, settings: Optimisation, trainer: Trainer, first_refit_epoch: int | None
) -> dict[str, Any]:
    if settings.schedule == "plateau":
        halving = lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=5)
        return {"scheduler": halving, "monitor": "val/loss", "strict": False}
    if settings.schedule == "constant":
        return {"scheduler": lr_scheduler.ConstantLR(optimiser, factor=1)}
    if settings.schedule == "cosine-restarts":
        restarts = lr_scheduler.CosineAnnealingWarmRestarts(optimiser, 10, 2, settings.lr / 100)
        return {"scheduler": restarts}
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    limits = [callback.steps for callback in callbacks if isinstance(callback, StepLimit)]
    steps = min([trainer.estimated_stepping_batches, *limits])
    if not 0 <= steps < math.inf:
        raise HarlabError(
            f"The schedule {settings.schedule} anneals to the last step, and this run has none. "
            "Set the Trainer's max_epochs or max_steps, or use the schedule constant."
        )
    first_cycle = steps
    if settings.schedule == "two-cycle" and first_refit_epoch and trainer.max_epochs:
        whole = trainer.estimated_stepping_batches
        first_cycle = min(steps, round(whole * first_refit_epoch / trainer.max_epochs))
    warm_up = 0 if settings.schedule == "cosine" else WARM_UP
    shape = partial(_cycles, int(first_cycle), int(steps), warm_up)
    return {"scheduler": lr_scheduler.LambdaLR(optimiser, shape), "interval": "step"}


def _cycles(first_cycle: int, steps: int, warm_up: float, step: int) -> float:
    if step < first_cycle or first_cycle == steps:
        return _cosine(first_cycle, warm_up, step)
    return REFIT_RATE * _cosine(steps - first_cycle, WARM_UP, step - first_cycle)


def _cosine(steps: int, warm_up: float, step: int) -> float:
    rising = round(warm_up * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * min(1, (step - rising) / max(1, steps - rising)))) / 2
