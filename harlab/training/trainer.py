"""Lightning's `Trainer`, set up to write into a run folder."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import (
    Checkpoint,
    EarlyStopping,
    LearningRateMonitor,
    ProgressBar,
    RichProgressBar,
    Timer,
)
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from harlab.data.module import WindowDataModule
from harlab.errors import HarlabError, listing
from harlab.models import checkpoint
from harlab.models.optimisation import StepLimit
from harlab.models.task import Task
from harlab.nn import hardware
from harlab.nn.encoders.har_transformer import HarTransformer
from harlab.training.attention import AttentionMaps
from harlab.training.callbacks import History, RunRecorder, Throughput
from harlab.training.recipe import Recipe, TrainerSettings
from harlab.training.synthetic.generators import Generator

log = logging.getLogger(__name__)

LOG_EVERY = 10
"""Steps."""
_ONLY_WATCHING = (Checkpoint, EarlyStopping, LearningRateMonitor, ProgressBar, Timer)
"""Callbacks that leave a training step as it is."""


class _AtomicSaves(TorchCheckpointIO):
    def save_checkpoint(self, contents: Any, path: Any, storage_options: Any = None) -> None:
        checkpoint.write(contents, Path(path))


@contextmanager
def _quietly() -> Iterator[None]:
    """Lightning's warnings are about choices that harlab has made, and that users cannot change."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        yield


@contextmanager
def _stoppable(way_on: str) -> Iterator[None]:
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with _quietly():
            yield
    except SystemExit:  # how Lightning reports Ctrl-C and SIGTERM
        signal.signal(signal.SIGINT, on_interrupt)
        raise HarlabError(f"Stopped. To go on: {way_on}") from None


def _trainer(settings: TrainerSettings, callbacks: Sequence[Callback], **arguments: Any) -> Trainer:
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if settings.enable_progress_bar and sys.stderr.isatty() and not has_bar:
        callbacks, has_bar = [*callbacks, RichProgressBar(console_kwargs={"stderr": True})], True
    plugins: list[Any] = [_AtomicSaves()]
    if SLURMEnvironment.detect():  # its own checkpoints would bypass the run folder
        plugins.append(SLURMEnvironment(auto_requeue=False))
    try:
        with _quietly():
            return Trainer(
                **arguments,
                accelerator=hardware.device_for(settings.accelerator).type,
                callbacks=[Throughput(), *callbacks],
                plugins=plugins,
                enable_model_summary=False,
                enable_progress_bar=has_bar,
                num_sanity_val_steps=0,
                use_distributed_sampler=False,
            )
    except (MisconfigurationException, ValueError) as error:
        raise HarlabError(f"trainer: {error}") from None


def _recorder(settings: TrainerSettings, folder: Path, by_validation: bool) -> RunRecorder:
    """Without a terminal, a line for each epoch takes the place of the progress bar."""
    prints_epochs = settings.enable_progress_bar and not sys.stderr.isatty()
    return RunRecorder(folder, by_validation, prints_epochs)


def train_generator(
    generator: Generator,
    epochs: int,
    settings: TrainerSettings,
    folder: Path,
    logger: Logger | None,
) -> History:
    """On one device and in float32, which a gradient penalty needs."""
    recorder = _recorder(settings, folder, by_validation=False)
    trainer = _trainer(settings, [recorder], devices=1, max_epochs=epochs, logger=logger or False)
    last = folder / "last.ckpt"
    with _stoppable("run the same command again"):
        trainer.fit(generator, ckpt_path=last if last.exists() else None, weights_only=True)
    return recorder.history


class Training:
    """After `run`, `findings` has what it adds to the run's metrics, and `notes` to its notes."""

    def __init__(
        self, recipe: Recipe, model: Task, data: WindowDataModule, callbacks: Sequence[Callback]
    ) -> None:
        """Refuses wrong trainer settings, before anything is written."""
        self._model, self._data, self._settings = model, data, recipe.trainer
        self._recorder = _recorder(
            recipe.trainer, Path(), by_validation=bool(model.settings.patience and data.split.val)
        )
        encoders = [part for part in model.modules() if isinstance(part, HarTransformer)]
        self._attention = [AttentionMaps(encoder, data) for encoder in encoders[:1]]
        arguments = recipe.trainer.model_dump(
            exclude={"enable_progress_bar", "compile", "cuda_graph", "accelerator", "max_steps"}
        )
        device = hardware.device_for(recipe.trainer.accelerator)
        arguments["precision"] = hardware.precision_for(arguments["precision"], device)
        if not data.split.val:
            arguments["limit_val_batches"] = 0
        limits = [StepLimit(recipe.trainer.max_steps)] if recipe.trainer.max_steps > 0 else []
        self._trainer = _trainer(
            recipe.trainer,
            [*self._attention, *callbacks, *limits, self._recorder],
            logger=False,
            log_every_n_steps=min(LOG_EVERY, data.steps_per_epoch),
            **arguments,
        )
        self.device = self._trainer.strategy.root_device
        if recipe.trainer.cuda_graph:
            self._refuse_a_graph_that_cannot_work(callbacks)
        self.findings: dict[str, Any] = {}
        self.notes: list[str] = []

    @property
    def steps(self) -> int:
        return self._trainer.global_step

    def run(self, folder: Path, loggers: Sequence[Logger], last: dict[str, Any] | None) -> None:
        """`last` is what `last.ckpt` holds, for a run that goes on."""
        self._recorder.folder = folder
        if last and last["callbacks"][self._recorder.state_key]["finished"]:
            for callback in (self._recorder, *self._attention):
                callback.load_state_dict(last["callbacks"][callback.state_key])
        else:
            self._log_to(loggers)
            self._accelerate()
            self._fit(folder, folder / "last.ckpt" if last else None)
        self.findings["history"] = self._recorder.history
        for maps in self._attention:
            self.findings["attention"] = maps.periods()

    def _log_to(self, loggers: Sequence[Logger]) -> None:
        self._trainer.loggers = list(loggers)
        callbacks = self._trainer.callbacks  # type: ignore[attr-defined]
        if loggers and not any(isinstance(other, LearningRateMonitor) for other in callbacks):
            callbacks.insert(0, LearningRateMonitor("step"))

    def _refuse_a_graph_that_cannot_work(self, callbacks: Sequence[Callback]) -> None:
        """A graph replays one fixed step. The user's code might read values back, or branch."""
        trainer, model = self._trainer, self._model
        needs = {
            "a CUDA card": self.device.type == "cuda",
            "bfloat16 or float32": trainer.precision in ("bf16-mixed", "32-true"),
            "one device": trainer.world_size == 1,
            "no accumulated gradients": trainer.accumulate_grad_batches == 1,
            "a tuning other than thaw": model.settings.tuning != "thaw",
            "no language model": not model.spec.language_model,
            "no parts of your own": not model.settings.has_custom_parts,
            "no callbacks of your own": all(
                isinstance(callback, _ONLY_WATCHING) for callback in callbacks
            ),
        }
        if unmet := [need for need, is_met in needs.items() if not is_met]:
            raise HarlabError(f"--trainer.cuda_graph needs {listing(unmet)}. Leave it out.")

    def _accelerate(self) -> None:
        compiled = self._settings.compile is True
        if compiled and not hardware.can_compile(self.device):
            log.info("Triton is missing or does not support this card, so nothing is compiled.")
            compiled = False
        self._model.accelerate(compiled, self._settings.cuda_graph)

    def _fit(self, folder: Path, start: Path | None) -> None:
        try:
            with _stoppable(f"harlab fit --resume {folder}"), hardware.tf32_on(self.device):
                self._trainer.fit(self._model, self._data, ckpt_path=start, weights_only=True)
        except torch.OutOfMemoryError:
            also = " and --model.sentences_per_step" if self._model.spec.language_model else ""
            raise HarlabError(
                f"The GPU ran out of memory. Lower --data.batch_size (now "
                f"{self._data.settings.batch_size}){also}; --trainer.accumulate_grad_batches makes "
                "up for it."
            ) from None
