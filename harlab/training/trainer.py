"""Lightning's `Trainer`, set up to write into a run folder."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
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
from harlab.data.pretraining import PretrainingDataModule
from harlab.errors import HarlabError, listing
from harlab.models import checkpoint
from harlab.models.optimisation import StepLimit
from harlab.models.pretrainer import Pretrainer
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


class _FolderTraining:
    """After `run`, `findings` has what it adds to the run's metrics, and `notes` to its notes."""

    COMMAND: ClassVar[str]
    """The one that resumes it."""

    def __init__(
        self,
        settings: TrainerSettings,
        model: LightningModule,
        data: LightningDataModule,
        callbacks: Sequence[Callback],
        by_validation: bool,
        **arguments: Any,
    ) -> None:
        """Refuses wrong trainer settings, before anything is written."""
        self._fitted, self._settings = (model, data), settings
        self._recorder = _recorder(settings, Path(), by_validation)
        unlike = {"enable_progress_bar", "compile", "cuda_graph", "accelerator", "max_steps"}
        arguments = settings.model_dump(exclude=unlike) | arguments
        device = hardware.device_for(settings.accelerator)
        arguments["precision"] = hardware.precision_for(arguments["precision"], device)
        limits = [StepLimit(settings.max_steps)] if settings.max_steps > 0 else []
        callbacks = [*callbacks, *limits, self._recorder]
        self._trainer = _trainer(settings, callbacks, logger=False, **arguments)
        self.device = self._trainer.strategy.root_device
        self.findings: dict[str, Any] = {}
        self.notes: list[str] = []

    @property
    def steps(self) -> int:
        return self._trainer.global_step

    def run(self, folder: Path, loggers: Sequence[Logger], last: dict[str, Any] | None) -> None:
        """`last` is what `last.ckpt` holds, for a run that goes on."""
        self._recorder.folder = folder
        if last and last["callbacks"][self._recorder.state_key]["finished"]:
            self._restore(last["callbacks"])
        else:
            self._log_to(loggers)
            self._fit(folder, folder / "last.ckpt" if last else None)
        self.findings["history"] = self._recorder.history

    def _restore(self, states: Mapping[str, Any]) -> None:
        self._recorder.load_state_dict(states[self._recorder.state_key])

    def _log_to(self, loggers: Sequence[Logger]) -> None:
        self._trainer.loggers = list(loggers)
        callbacks = self._trainer.callbacks  # type: ignore[attr-defined]
        if loggers and not any(isinstance(other, LearningRateMonitor) for other in callbacks):
            callbacks.insert(0, LearningRateMonitor("step"))

    def _fit(self, folder: Path, start: Path | None) -> None:
        way_on = f"harlab {self.COMMAND} --resume {folder}"
        try:
            with _stoppable(way_on), hardware.tf32_on(self.device):
                self._trainer.fit(*self._fitted, ckpt_path=start, weights_only=True)
        except torch.OutOfMemoryError:
            raise HarlabError(
                f"The GPU ran out of memory. Lower {self._batch_options()}; "
                "--trainer.accumulate_grad_batches makes up for it."
            ) from None

    def _batch_options(self) -> str:
        raise NotImplementedError


class Pretraining(_FolderTraining):
    COMMAND = "pretrain"

    def __init__(
        self,
        settings: TrainerSettings,
        model: Pretrainer,
        data: PretrainingDataModule,
        callbacks: Sequence[Callback],
    ) -> None:
        every = min(LOG_EVERY, data.settings.epoch)
        super().__init__(settings, model, data, callbacks, False, log_every_n_steps=every)

    def _batch_options(self) -> str:
        return "--data.episodes"


class Training(_FolderTraining):
    COMMAND = "fit"

    def __init__(
        self, recipe: Recipe, model: Task, data: WindowDataModule, callbacks: Sequence[Callback]
    ) -> None:
        self._model, self._data = model, data
        encoders = [part for part in model.modules() if isinstance(part, HarTransformer)]
        self._attention = [AttentionMaps(encoder, data) for encoder in encoders[:1]]
        super().__init__(
            recipe.trainer,
            model,
            data,
            [*self._attention, *callbacks],
            by_validation=bool(model.settings.patience and data.split.val),
            log_every_n_steps=min(LOG_EVERY, data.steps_per_epoch),
            **({} if data.split.val else {"limit_val_batches": 0}),
        )
        if recipe.trainer.cuda_graph:
            self._refuse_a_graph_that_cannot_work(callbacks)

    def run(self, folder: Path, loggers: Sequence[Logger], last: dict[str, Any] | None) -> None:
        super().run(folder, loggers, last)
        for maps in self._attention:
            self.findings["attention"] = maps.periods()

    def _restore(self, states: Mapping[str, Any]) -> None:
        super()._restore(states)
        for maps in self._attention:
            maps.load_state_dict(states[maps.state_key])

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
        self._accelerate()
        if self._data.refits and not self._data.split.test:
            epochs = self._trainer.max_epochs
            self._recorder.last_validated_epoch = self._data.refit_epoch_among(epochs) or epochs
        super()._fit(folder, start)

    def _batch_options(self) -> str:
        also = " and --model.sentences_per_step" if self._model.spec.language_model else ""
        return f"--data.batch_size (now {self._data.settings.batch_size}){also}"
