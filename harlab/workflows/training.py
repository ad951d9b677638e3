"""Lightning's `Trainer`, set up to write into a run folder."""

import math
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, RichProgressBar
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from harlab.errors import HarlabError
from harlab.files import replacing
from harlab.workflows.recipe import Recipe


class _AtomicSaves(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


class RunRecorder(Callback):
    """After each epoch: the curves, `last.ckpt`, and `model.ckpt` if the model is the best so far.

    Under a schedule that anneals to its end, the latest model counts as the best.
    """

    folder: Path

    def __init__(self, by_validation: bool, print_epochs: bool) -> None:
        self._by_validation, self._print_epochs = by_validation, print_epochs
        self.history: list[dict[str, float]] = []

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._validated = False

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._validated = True

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        row = {
            name: round(float(value), 5)
            for name, value in trainer.callback_metrics.items()
            if self._validated or not name.startswith("val/")
        }
        if not math.isfinite(row["train/loss"]):
            return
        best = min(
            (earlier.get("val/loss", math.inf) for earlier in self.history), default=math.inf
        )
        self.history.append({"epoch": trainer.current_epoch + 1, **row})
        if not self._by_validation or row.get("val/loss", -math.inf) < best:
            trainer.save_checkpoint(self.folder / "model.ckpt", weights_only=True)
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)
        if self._print_epochs and trainer.is_global_zero:
            scores = "  ".join(f"{name} {value:.3f}" for name, value in sorted(row.items()))
            print(
                f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}  {scores}", file=sys.stderr
            )

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]


def trainer_for(recipe: Recipe, validates: bool) -> tuple[Trainer, RunRecorder]:
    arguments = recipe.trainer.plain()
    progress = arguments.pop("enable_progress_bar")
    bar = progress and sys.stderr.isatty()
    stops_early = bool(
        recipe.model.patience and validates and recipe.trainer.limit_val_batches != 0
    )
    recorder = RunRecorder(stops_early, print_epochs=progress and not bar)
    callbacks: list[Callback] = [recorder]
    if stops_early:
        callbacks.append(
            EarlyStopping("val/loss", patience=recipe.model.patience or 0, strict=False)
        )
    if bar:
        callbacks.append(RichProgressBar(console_kwargs={"stderr": True}))
    if not validates:
        arguments["limit_val_batches"] = 0
    warnings.filterwarnings("ignore", module="lightning")
    try:
        trainer = Trainer(
            **arguments,
            callbacks=callbacks,
            plugins=[_AtomicSaves()],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=bar,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
        )
    except (MisconfigurationException, ValueError) as error:
        raise HarlabError(f"trainer: {error}") from None
    return trainer, recorder
