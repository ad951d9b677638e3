"""Optimiser and schedule."""

import math
from functools import partial
from typing import Any, Literal

import torch
from lightning import LightningModule
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch.optim import lr_scheduler

from harlab.settings import Settings

DEFAULT_EPOCHS = 15
WARM_UP = 0.15


class Optimisation(Settings):
    lr: PositiveFloat = 6e-3
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["one-cycle", "cosine", "plateau"] = "one-cycle"
    patience: PositiveInt | None = None
    """Stop after this many epochs without a better validation loss, and keep the best."""


def _cosine(steps: int, warm_up: float, step: int) -> float:
    rising = round(warm_up * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * min(1, (step - rising) / max(1, steps - rising)))) / 2


def optimiser_for(module: LightningModule, settings: Optimisation) -> Any:
    optimiser = torch.optim.AdamW(
        module.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
    )
    if settings.schedule == "plateau":
        halving = lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=5)
        schedule = {"scheduler": halving, "monitor": "val/loss", "strict": False}
    else:
        steps = int(min(module.trainer.estimated_stepping_batches, 1e9))
        shape = partial(_cosine, steps, WARM_UP if settings.schedule == "one-cycle" else 0)
        schedule = {"scheduler": lr_scheduler.LambdaLR(optimiser, shape), "interval": "step"}
    return {"optimizer": optimiser, "lr_scheduler": schedule}
