"""The callbacks behind a run folder: its curves and its checkpoints."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from harlab.data.batches import Batch

History = list[dict[str, float]]
VALIDATED = "validated.ckpt"
"""The model before the validation people joined training, where nobody else can score it."""


class Throughput(Callback):
    """Logs each epoch's windows a second, and the share of its time that passed between steps."""

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._windows, self._waited = 0, 0.0
        self._started = self._idle_since = time.perf_counter()

    def on_train_batch_start(
        self, trainer: Trainer, module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self._waited += time.perf_counter() - self._idle_since
        count = batch.ids.shape[:2].numel() if isinstance(batch, Batch) else len(batch)
        self._windows += count * trainer.world_size

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        if trainer.is_last_batch and module.device.type == "cuda":
            torch.cuda.synchronize(module.device)  # the card may be many steps behind
        self._idle_since = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        seconds = self._idle_since - self._started
        speed = {"windows_per_second": self._windows / seconds, "data_wait": self._waited / seconds}
        module.log_dict({f"speed/{name}": value for name, value in speed.items()}, sync_dist=True)


class RunRecorder(Checkpoint):
    """Keeps the curves, and writes `last.ckpt` after each epoch and `model.ckpt` after a best one.

    The best is judged from the curves, which travel in `last.ckpt`. Lightning's `ModelCheckpoint`
    would forget it when the folder moves. Under a schedule that anneals, the latest is the best.
    """

    def __init__(self, folder: Path, by_validation: bool, prints_epochs: bool) -> None:
        self.folder, self._by_validation, self._prints = folder, by_validation, prints_epochs
        self.history: History = []
        self.finished = False
        self.last_validated_epoch: int | None = None
        """Counted from 1. That epoch's model is kept as `VALIDATED` too, to be scored."""
        self._random: dict[str, torch.Tensor] = {}
        self._validation_loss: float | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if not self._random:
            return self._save_last(trainer, module)
        torch.set_rng_state(self._random["cpu"])
        if "cuda" in self._random and module.device.type == "cuda":
            torch.cuda.set_rng_state(self._random["cuda"], module.device)
        # Lightning steps a plateau schedule only after the epoch's checkpoints are written.
        for config in trainer.lr_scheduler_configs:
            behind = config.scheduler.last_epoch < len(self.history)
            if config.reduce_on_plateau and behind and self._validation_loss is not None:
                config.scheduler.step(self._validation_loss)  # type: ignore[arg-type]

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        latest = {name: float(value) for name, value in trainer.callback_metrics.items()}
        row = {
            name: round(value, 5)
            for name, value in latest.items()
            if name.startswith(("train/", "val/", "speed/")) and not name.endswith("_step")
        }
        best = min((epoch.get("val/loss", math.inf) for epoch in self.history), default=math.inf)
        self.history.append({"epoch": len(self.history) + 1, **row})
        self._validation_loss, self.finished = latest.get("val/loss"), trainer.should_stop
        if not self._by_validation or row.get("val/loss", -math.inf) < best:
            trainer.save_checkpoint(self.folder / "model.ckpt", weights_only=True)
        if len(self.history) <= (self.last_validated_epoch or 0):
            trainer.save_checkpoint(self.folder / VALIDATED, weights_only=True)
        self._save_last(trainer, module)
        if self._prints and trainer.is_global_zero:
            scores = [f"{name} {row[name]:.3f}" for name in sorted(row) if "speed/" not in name]
            epoch = f"Epoch {len(self.history)}/{trainer.max_epochs}"
            print(epoch, *scores, sep="  ", file=sys.stderr)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.finished = True
        self._save_last(trainer, module)

    def _save_last(self, trainer: Trainer, module: LightningModule) -> None:
        self._random = {"cpu": torch.get_rng_state()}
        if module.device.type == "cuda":
            self._random["cuda"] = torch.cuda.get_rng_state(module.device)
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)

    def state_dict(self) -> dict[str, Any]:
        return {
            "history": self.history,
            "random": self._random,
            "finished": self.finished,
            "validation_loss": self._validation_loss,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self._random = state_dict["history"], state_dict["random"]
        self.finished = state_dict["finished"]
        self._validation_loss = state_dict.get("validation_loss")
