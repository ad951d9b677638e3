"""Lightning's `Trainer`, set up to write into a run folder."""

import io
import math
import signal
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping, RichProgressBar
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from harlab.data.module import WindowDataModule
from harlab.errors import HarlabError
from harlab.files import replacing
from harlab.tasks.task import Task
from harlab.workflows import hardware
from harlab.workflows.recipe import Recipe


class _AtomicSaves(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := io.BytesIO())  # torch hides why a write to a file fails
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(content.getbuffer())


class RunRecorder(Callback):
    """The curves; `model.ckpt` after each best epoch; and `last.ckpt` between any two epochs.

    Under a schedule that anneals to its end, the latest model counts as the best.
    """

    folder: Path

    def __init__(self, by_validation: bool, print_epochs: bool) -> None:
        self._by_validation, self._print_epochs = by_validation, print_epochs
        self.history: list[dict[str, float]] = []
        self.listeners: list[Callable[[dict[str, float]], None]] = []
        self._random: dict[str, torch.Tensor] = {}
        self._finished = False

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if self._random:
            torch.set_rng_state(self._random["cpu"])
        if "cuda" in self._random and module.device.type == "cuda":
            torch.cuda.set_rng_state(self._random["cuda"], module.device)

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        # Only now have the schedule and early stopping taken the last epoch in.
        self._save_last(trainer, module)
        self._validated, self._windows, self._waited = False, 0, 0.0
        self._started = self._idle_since = time.perf_counter()

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._finished = True
        self._save_last(trainer, module)

    def _save_last(self, trainer: Trainer, module: LightningModule) -> None:
        self._random = {"cpu": torch.get_rng_state()}
        if module.device.type == "cuda":
            self._random["cuda"] = torch.cuda.get_rng_state(module.device)
        trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, contents: Any) -> None:
        """Lightning's counters as before a first epoch, so that it resumes as it starts."""
        if loop := contents.get("loops", {}).get("fit_loop"):
            for counters in loop["epoch_progress"].values():
                counters.update(dict.fromkeys(counters, len(self.history)))
            for name in ("epoch_loop.batch_progress", "epoch_loop.val_loop.batch_progress"):
                loop[name] |= {
                    "current": dict.fromkeys(loop[name]["current"], 0),
                    "is_last_batch": False,
                }

    def on_train_batch_start(
        self, trainer: Trainer, module: LightningModule, batch: Any, *_: Any
    ) -> None:
        self._waited += time.perf_counter() - self._idle_since
        self._windows += batch.ids.numel() // 2 * trainer.world_size

    def on_train_batch_end(self, *_: Any) -> None:
        self._idle_since = time.perf_counter()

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
        seconds = self._idle_since - self._started
        speed = {"windows_per_second": self._windows / seconds, "data_wait": self._waited / seconds}
        self.history.append(
            {
                "epoch": len(self.history) + 1,
                **row,
                **{f"speed/{k}": round(v, 3) for k, v in speed.items()},
            }
        )
        if not self._by_validation or row.get("val/loss", -math.inf) < best:
            trainer.save_checkpoint(self.folder / "model.ckpt", weights_only=True)
        for listener in self.listeners:
            listener(self.history[-1])
        if self._print_epochs and trainer.is_global_zero:
            scores = "  ".join(f"{name} {value:.3f}" for name, value in sorted(row.items()))
            print(f"Epoch {len(self.history)}/{trainer.max_epochs}  {scores}", file=sys.stderr)

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "random": self._random, "finished": self._finished}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self._random = state_dict["history"], state_dict["random"]
        self._finished = state_dict["finished"]


class Training:
    def __init__(self, recipe: Recipe, model: Task, data: WindowDataModule) -> None:
        self._recipe, self._model, self._data = recipe, model, data
        arguments, validates = recipe.trainer.plain(), bool(data.split.val)
        progress, wanted = arguments.pop("enable_progress_bar"), arguments.pop("compile")
        cuda, bar = hardware.uses_cuda(arguments["accelerator"]), progress and sys.stderr.isatty()
        arguments["precision"] = hardware.precision_for(arguments["precision"], cuda)
        # A CUDA graph keeps one step's memory: no accumulation, other process or language model.
        plain = (
            arguments["accumulate_grad_batches"]
            == arguments["devices"]
            == arguments["num_nodes"]
            == 1
        )
        graphs = cuda and plain and not model.spec.language_model
        steps = data.steps_per_epoch * arguments["max_epochs"]
        if hardware.compiles(wanted, cuda, steps * graphs):
            model.compile_losses(graphs)
        patience = (
            recipe.model.patience if validates and arguments["limit_val_batches"] != 0 else None
        )
        self.recorder = RunRecorder(bool(patience), print_epochs=progress and not bar)
        callbacks: list[Callback] = [self.recorder]
        if patience:
            callbacks.append(EarlyStopping("val/loss", patience=patience, strict=False))
        if bar:
            callbacks.append(RichProgressBar(console_kwargs={"stderr": True}))
        if not validates:
            arguments["limit_val_batches"] = 0
        plugins: list[Any] = [_AtomicSaves()]
        if SLURMEnvironment.detect():  # its own checkpoints would bypass the run folder
            plugins.append(SLURMEnvironment(auto_requeue=False))
        warnings.filterwarnings("ignore", module="lightning")
        try:
            self.trainer = Trainer(
                **arguments,
                callbacks=callbacks,
                plugins=plugins,
                logger=False,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=bar,
                num_sanity_val_steps=0,
                use_distributed_sampler=False,
            )
        except (MisconfigurationException, ValueError) as error:
            raise HarlabError(f"trainer: {error}") from None

    def run(self, folder: Path, last: dict[str, Any] | None) -> None:
        """`last` is what `last.ckpt` holds, for a run that goes on."""
        self.recorder.folder, on_interrupt = folder, signal.getsignal(signal.SIGINT)
        if last and (state := last["callbacks"][self.recorder.state_key])["finished"]:
            self.recorder.load_state_dict(state)
            return
        try:
            start = last and folder / "last.ckpt"
            self.trainer.fit(self._model, self._data, ckpt_path=start or None, weights_only=True)
        except SystemExit:  # how Lightning reports Ctrl-C and SIGTERM
            signal.signal(signal.SIGINT, on_interrupt)
            raise HarlabError(f"Stopped. To go on: harlab fit --resume {folder}") from None
        except torch.OutOfMemoryError:
            also = " and --model.sentences_per_step" * bool(self._model.spec.language_model)
            raise HarlabError(
                f"The GPU ran out of memory. Lower --data.batch_size (now "
                f"{self._recipe.data.batch_size}){also}; --trainer.accumulate_grad_batches makes "
                "up for it."
            ) from None
