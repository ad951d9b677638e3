"""Lightning's `Trainer`, set up to write into a run folder."""

import math
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from harlab.models import checkpoint
from harlab.models.task import Task
from harlab.nn import hardware
from harlab.nn.encoders.har_transformer import HarTransformer
from harlab.training.attention import AttentionMaps
from harlab.training.recipe import Recipe, TrainerSettings
from harlab.training.synthetic.generators import Generator

History = list[dict[str, float]]


class _AtomicSaves(TorchCheckpointIO):
    def save_checkpoint(self, contents: Any, path: Any, storage_options: Any = None) -> None:
        checkpoint.write(contents, Path(path))


class RunRecorder(Callback):
    """The curves; `model.ckpt` after each best epoch; and `last.ckpt` between any two epochs.

    Under a schedule that anneals to its end, the latest model counts as the best.
    """

    folder: Path

    def __init__(self, by_validation: bool) -> None:
        self._by_validation, self.print_epochs = by_validation, False
        self.history: History = []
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
        count = len(batch) if isinstance(batch, torch.Tensor) else batch.ids.numel() // 2
        self._windows += count * trainer.world_size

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
        if self.print_epochs and trainer.is_global_zero:
            scores = "  ".join(f"{name} {value:.3f}" for name, value in sorted(row.items()))
            print(f"Epoch {len(self.history)}/{trainer.max_epochs}  {scores}", file=sys.stderr)

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "random": self._random, "finished": self._finished}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self._random = state_dict["history"], state_dict["random"]
        self._finished = state_dict["finished"]


def _trainer(
    settings: TrainerSettings, recorder: RunRecorder, further: list[Callback], **arguments: Any
) -> Trainer:
    bar = settings.enable_progress_bar and sys.stderr.isatty()
    recorder.print_epochs = settings.enable_progress_bar and not bar
    plugins: list[Any] = [_AtomicSaves()]
    if SLURMEnvironment.detect():  # its own checkpoints would bypass the run folder
        plugins.append(SLURMEnvironment(auto_requeue=False))
    warnings.filterwarnings("ignore", module="lightning")
    bars = [RichProgressBar(console_kwargs={"stderr": True})] if bar else []
    try:
        return Trainer(
            **arguments,
            callbacks=[recorder, *further, *bars],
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


@contextmanager
def _stoppable(way_on: str) -> Iterator[None]:
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:  # how Lightning reports Ctrl-C and SIGTERM
        signal.signal(signal.SIGINT, on_interrupt)
        raise HarlabError(f"Stopped. To go on: {way_on}") from None


def train_generator(
    generator: Generator,
    epochs: int,
    settings: TrainerSettings,
    folder: Path,
    listener: Callable[[dict[str, float]], None] | None,
) -> History:
    """On one device and in float32, which a gradient penalty needs."""
    recorder = RunRecorder(by_validation=False)
    recorder.folder, recorder.listeners = folder, [listener] if listener else []
    trainer = _trainer(
        settings, recorder, [], accelerator=settings.accelerator, devices=1, max_epochs=epochs
    )
    last = folder / "last.ckpt"
    with _stoppable("run the same command again"):
        trainer.fit(generator, ckpt_path=last if last.exists() else None, weights_only=True)
    return recorder.history


class Training:
    """After `run`, `findings` has what it adds to the run's metrics, and `notes` to its notes."""

    def __init__(self, recipe: Recipe, model: Task, data: WindowDataModule) -> None:
        self._model, self._data = model, data
        arguments = recipe.trainer.model_dump(exclude={"enable_progress_bar", "compile"})
        cuda = hardware.uses_cuda(arguments["accelerator"])
        arguments["precision"] = hardware.precision_for(arguments["precision"], cuda)
        # A CUDA graph keeps one step's memory: no accumulation, other process or language model.
        plain = all(
            arguments[key] == 1 for key in ("accumulate_grad_batches", "devices", "num_nodes")
        )
        graphs = cuda and plain and not model.spec.language_model
        steps = data.steps_per_epoch * arguments["max_epochs"]
        if hardware.compiles(recipe.trainer.compile, cuda, steps * graphs):
            model.compile_losses(graphs)
        if not data.split.val:
            arguments["limit_val_batches"] = 0
        patience = model.settings.patience if arguments["limit_val_batches"] != 0 else None
        self._recorder = RunRecorder(by_validation=bool(patience))
        encoders = [own for own in model.modules() if isinstance(own, HarTransformer)]
        self._attention = [AttentionMaps(own, data) for own in encoders[:1]]
        further: list[Callback] = [*self._attention]
        if patience:
            further.append(EarlyStopping("val/loss", patience=patience, strict=False))
        self._trainer = _trainer(recipe.trainer, self._recorder, further, **arguments)
        self.listeners, self.device = (
            self._recorder.listeners,
            str(self._trainer.strategy.root_device),
        )
        self.findings: dict[str, Any] = {}
        self.notes: list[str] = []

    def run(self, folder: Path, last: dict[str, Any] | None) -> None:
        """`last` is what `last.ckpt` holds, for a run that goes on."""
        self._recorder.folder = folder
        if last and last["callbacks"][self._recorder.state_key]["finished"]:
            for callback in (self._recorder, *self._attention):
                callback.load_state_dict(last["callbacks"][callback.state_key])
        else:
            self._fit(folder, folder / "last.ckpt" if last else None)
        self.findings["history"] = self._recorder.history
        for maps in self._attention:
            self.findings["attention"] = maps.periods()

    def _fit(self, folder: Path, start: Path | None) -> None:
        try:
            with _stoppable(f"harlab fit --resume {folder}"):
                self._trainer.fit(self._model, self._data, ckpt_path=start, weights_only=True)
        except torch.OutOfMemoryError:
            also = " and --model.sentences_per_step" * bool(self._model.spec.language_model)
            raise HarlabError(
                f"The GPU ran out of memory. Lower --data.batch_size (now "
                f"{self._data.settings.batch_size}){also}; --trainer.accumulate_grad_batches makes "
                "up for it."
            ) from None
