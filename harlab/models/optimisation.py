"""Optimiser and schedule."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import torch
from lightning import LightningModule
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn
from torch.optim import lr_scheduler

from harlab.settings import Settings

DEFAULT_EPOCHS = 15
WARM_UP = 0.15
FROZEN_SHARE = 0.3
"""Of the epochs, before `thaw` lets the inherited parts learn."""


class Optimisation(Settings):
    lr: PositiveFloat = 6e-3
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["one-cycle", "cosine", "plateau"] = "one-cycle"
    patience: PositiveInt | None = None
    """Stop after this many epochs without a better validation loss, and keep the best."""
    tuning: Literal["full", "head", "thaw"] = "full"
    inherited_lr: float = Field(default=0.3, gt=0, le=1)
    """The share of `lr` at which the parts from an earlier model learn."""


def _cosine(steps: int, warm_up: float, step: int) -> float:
    rising = round(warm_up * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * min(1, (step - rising) / max(1, steps - rising)))) / 2


def optimiser_for(
    module: LightningModule, settings: Optimisation, inherited: Sequence[nn.Module]
) -> Any:
    old = [parameter for part in inherited for parameter in part.parameters()]
    known = set(map(id, old))
    groups: list[dict[str, Any]] = [
        {"params": [p for p in module.parameters() if id(p) not in known]}
    ]
    if old:
        groups.append({"params": old, "lr": settings.lr * settings.inherited_lr})
    # A fused step unscales float16 gradients by itself, which is too late for clipping them.
    fused = not (module.trainer.precision == "16-mixed" and module.trainer.gradient_clip_val)
    optimiser = torch.optim.AdamW(
        groups, settings.lr, weight_decay=settings.weight_decay, fused=fused or None
    )
    if settings.schedule == "plateau":
        halving = lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=5)
        schedule = {"scheduler": halving, "monitor": "val/loss", "strict": False}
    else:
        steps = int(min(module.trainer.estimated_stepping_batches, 1e9))
        shape = partial(_cosine, steps, WARM_UP if settings.schedule == "one-cycle" else 0)
        schedule = {"scheduler": lr_scheduler.LambdaLR(optimiser, shape), "interval": "step"}
    return {"optimizer": optimiser, "lr_scheduler": schedule}
