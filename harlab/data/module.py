"""`WindowDataModule`: recordings as batches of synchronized windows, split by person."""

from __future__ import annotations  # `help()` then shows the short names of types

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from lightning import LightningDataModule
from numpy.typing import ArrayLike

from harlab.data import people
from harlab.data.augment import NO_AUGMENTATION
from harlab.data.batched_fold import BatchedFold
from harlab.data.batches import Batch, Batches, Sampler
from harlab.data.settings import DataSettings
from harlab.data.signals import Part, WindowSequences
from harlab.data.spec import DataRequirements, Spec
from harlab.datasets import DataPaths, open_dataset
from harlab.datasets.arrays import as_name, dataset_of_arrays
from harlab.errors import HarlabError
from harlab.nn import hardware
from harlab.recording import Dataset

log = logging.getLogger(__name__)


class _FromModel:
    def __repr__(self) -> str:
        return "<the model's>"


FROM_MODEL: Any = _FromModel()


class WindowDataModule(BatchedFold, LightningDataModule):
    """A data folder for Lightning's `Trainer`. People are split before anything is fitted.

    An argument that is left at `FROM_MODEL` is what the model's recipe asks for, and otherwise
    harlab's default (docs/recipes.md). For a trained model, the data is read in that model's
    streams, units, window and classes.

    Args:
        root: The data folder, one subject or recording of it, or a list of these.
        dataset: A `dataset.yaml` that is kept outside the folder.
        streams: The streams to use. By default, all of the training people's.
        test: The subjects of `Trainer.test` and `Trainer.predict`, who are never trained on.
        val: The subjects to validate on. By default, `val_share` of the others.
        val_share: `auto` is 15% or, where they join training later (`refit`), 25%.
        labelled: Only these subjects' labels are trained on.
        new_people: Subjects who only share their id with someone whom the model was trained on.
        real_channels: Channels to keep even though they look like the label written as a number.
        train_until: Trains on this many seconds of each recording. Without `test`, the rest is
            the test data.
        label_column: The column of the label tables: `label`, or for captions `text`.
        exclude_labels: Time under these labels counts as unlabelled.
        concurrent: Whether several classes can hold at once.
        synthetic: Folders of synthetic recordings to train on too.
        seed: Chooses the validation people and the training batches. `seed_everything` does not.
        refit: The share of the epochs, at the end, in which the validation people that harlab
            chose are trained on too. It is off if anything monitors a validation score.
        train_on_all: With `refit`, they are trained on even where there is no test data.
        channels: Keeps the sensor channels whose names start with one of these; `[]` keeps all.
        window: The length of a window, in seconds.
        hop: The seconds from one window to the next. None is the window's length.
        rate: The rate at which the model reads sensors, in Hz.
        align: Whether each person's sensors are turned into the training people's frame.
        filters: Median, low-pass and gravity filters.
        video: The `backbone`, `frames` and `motion` of video features.
        audio: The `backbone` of sound features.
        run: The most consecutive windows that the model sees at once.
        batch_size: The number of windows in a batch.
        windows_at_once: For speed, small batches are cut together, up to this many windows.
        epoch: The steps of an epoch: a number, `pass` for each window once, or `auto`.
        balance: Draws rare classes more often: 0 not at all, 1 as often as common ones.
        augment: The strength of each augmentation, or None for none.
    """

    def __init__(
        self,
        root: DataPaths | Dataset,
        dataset: str | Path | None = None,
        *,
        streams: Sequence[str] = (),
        test: Sequence[str] = (),
        val: Sequence[str] = (),
        val_share: Literal["auto"] | float = "auto",
        labelled: Sequence[str] = (),
        new_people: Sequence[str] = (),
        real_channels: Sequence[str] = (),
        train_until: float | None = None,
        label_column: str | None = None,
        exclude_labels: Sequence[str] = (),
        concurrent: Literal["auto"] | bool = "auto",
        synthetic: Sequence[str] = (),
        seed: int = 0,
        refit: float = 0.0,
        train_on_all: bool = False,
        channels: Sequence[str] = FROM_MODEL,
        window: float = FROM_MODEL,
        hop: float | None = FROM_MODEL,
        rate: float = FROM_MODEL,
        align: bool = FROM_MODEL,
        filters: Mapping[str, Any] | None = FROM_MODEL,
        video: Mapping[str, Any] = FROM_MODEL,
        audio: Mapping[str, Any] = FROM_MODEL,
        run: int = FROM_MODEL,
        batch_size: int = FROM_MODEL,
        windows_at_once: int = FROM_MODEL,
        epoch: Literal["auto", "pass"] | int = FROM_MODEL,
        balance: float = FROM_MODEL,
        augment: Mapping[str, Any] | None = FROM_MODEL,
    ) -> None:
        arguments = dict(locals())
        chosen = {
            key: arguments[key]
            for key in DataSettings.model_fields
            if arguments[key] is not FROM_MODEL
        }
        self._example_grid: dict[str, float] = {}
        super().__init__(root if isinstance(root, Dataset) else open_dataset(root, dataset), chosen)
        self._epochs = 0

    @classmethod
    def from_arrays(
        cls,
        X: ArrayLike,
        y: ArrayLike | None,
        groups: ArrayLike,
        *,
        rate: float,
        channels: Sequence[str] | None = None,
        stream: str = "imu",
        test: Sequence[str | int] = (),
        val: Sequence[str | int] = (),
        **settings: Any,
    ) -> WindowDataModule:
        """A data module for examples that you have already cut into an array.

        Each example counts as a recording, named by its index in `X`. One that is no longer than
        the model's window is a single window.

        Args:
            X: `[example, sample, channel]`, with NaN for a missing value.
            y: Each example's class or caption, or None to predict without labels.
            groups: Each example's person. Nobody is on two sides of the split.
            rate: The rate of the samples, in Hz. A new model reads them at this rate.
            channels: Their names, such as `acc_x` or `acc_x (g)`. Rotation augments the vectors
                that are named so.
            stream: The name of the one stream.
            test: The people of `Trainer.test` and `Trainer.predict`.
            val: The people to validate on. By default, 15% of the others.
            settings: Any other argument of `WindowDataModule`.
        """
        dataset = dataset_of_arrays(X, y, groups, rate, channels, stream)
        roles = {role: settings.pop(role, ()) for role in ("labelled", "new_people")}
        for role, names in {"test": test, "val": val, **roles}.items():
            settings[role] = [names] if isinstance(names, str) else list(map(as_name, names))
        module, seconds = cls(dataset, channels=(), **settings), np.shape(X)[1] / rate
        if settings.get("window", 0) > 2 * seconds:
            raise HarlabError(f"`window` is in seconds, and an example lasts only {seconds:g} s.")
        module._example_grid = {"rate": rate, "window": seconds}
        return module

    def _settings_for(self, requirements: DataRequirements) -> DataSettings:
        if grid := self._example_grid:
            asked = {**requirements.settings, "rate": grid["rate"]}
            if (asked | dict(self._chosen)).get("window", DataSettings().window) >= grid["window"]:
                asked |= {"window": grid["window"], "hop": None}
            requirements = requirements._replace(settings=asked)
        return super()._settings_for(requirements)

    def setup(self, stage: str | None = None) -> None:
        """Without a `Trainer`, the data is prepared for the last model that asked, if any."""
        stage = stage or "fit"
        if not self.trainer:
            return self.prepare(self._requirements, stage)
        requirements = getattr(self.trainer.lightning_module, "requirements", self._requirements)
        device = self.trainer.strategy.root_device
        try:
            with hardware.using(device):
                self.prepare(requirements, stage)
        except HarlabError as error:
            if stage == "fit" or requirements.spec:
                raise
            raise HarlabError(
                f"{error} A new model is built from training data, also with a `ckpt_path`. Open "
                "a trained one with its load_from_checkpoint."
            ) from None
        if stage == "test" and not self.split.test:
            raise HarlabError("There is nobody to test on. Name them in `test`.")
        self.save_hyperparameters(self.settings.plain() | {"streams": self.spec.streams})
        self.use(device if device.type == "cuda" else torch.device("cpu"))

    def check_people(
        self, model: Spec, stage: str, options: tuple[str, str] = ("`test`", "`new_people`:")
    ) -> None:
        """Refuses a test, and warns of validation, on people whom `model` was trained on.

        `options` are what the caller's user calls those two settings.
        """
        split = self.split
        parts, by_time = (
            (split.test, split.test_by_time) if stage == "test" else (split.val, split.val_by_time)
        )
        if stage == "predict" or by_time or (stage == "fit" and self.refits):
            return
        if not (known := self.known_to(model, parts, by_time)):
            return
        trained = f"The model was trained on {people.described(known)}"
        advice = people.advice_on_namesakes(known, options[1])
        if stage == "test":
            raise HarlabError(
                f"{trained}, so a test on them would flatter it. "
                f"Name other people in {options[0]}.{advice}"
            )
        log.warning("%s, so their validation scores do not hold for new people.%s", trained, advice)

    @property
    def first_refit_epoch(self) -> int | None:
        """Counted from 0. None where the validation data never joins training."""
        return self.refit_epoch_among(self.trainer.max_epochs) if self.trainer else None

    def refit_epoch_among(self, epochs: int | None) -> int | None:
        if not self.refits or not epochs or epochs < 0:
            return None
        return max(1, round(epochs * (1 - self.settings.refit)))

    def validation_is_trained_on(self) -> bool:
        first = self.first_refit_epoch
        return bool(first and self.trainer and self.trainer.current_epoch >= first)

    @property
    def steps_per_epoch(self) -> int:
        """`auto` is `sqrt(windows * classes) / 2`, so a small set gets more passes."""
        epoch, windows = self.settings.epoch, len(self._sampler)
        processes = self.trainer.world_size if self.trainer else 1
        if epoch == "pass":
            return math.ceil(windows / (self.runs_per_batch * self.spec.run * processes))
        if epoch == "auto":
            classes = len(self.spec.classes)
            if self._requirements.targets != "classes":
                classes = min(max(classes, 10), 50)  # captions may be all different, or absent
            return math.ceil(0.5 * math.sqrt(windows * classes) / processes)
        return epoch

    def _ensure_prepared(self, stage: str) -> None:
        if self._prepared_for not in ("fit", stage):
            self.setup(stage)

    def train_dataloader(self) -> Batches:
        self._ensure_prepared("fit")
        return Batches(self.steps_per_epoch, self._training_epoch)

    def val_dataloader(self) -> Batches:
        self._ensure_prepared("validate")
        return self.windows_of(self.split.val)

    def test_dataloader(self) -> Batches:
        self._ensure_prepared("test")
        return self.windows_of(self.split.test)

    def predict_dataloader(self) -> Batches:
        """The test data or, where none is named, every recording."""
        self._ensure_prepared("predict")
        return self.windows_of(self._parts_to_predict())

    def _parts_to_predict(self) -> list[Part]:
        whole = (Part(index, *extent) for index, extent in enumerate(self.signals.extents))
        return self.split.test or [part for part in whole if self.tracks[part.recording]]

    def predicted_windows(self) -> pd.DataFrame:
        """`subject, recording, start, end` of each row of `torch.cat(trainer.predict(...))`."""
        self._ensure_prepared("predict")
        spec, recordings = self.spec, self.dataset.recordings
        owners, starts = self._tiled(self._parts_to_predict())
        runs = WindowSequences.inside(owners, starts, np.ones((1, 1)))
        kept = self.signals.any_present(runs)
        return pd.DataFrame(
            {
                "subject": [recordings[index].subject for index in runs.recording[kept]],
                "recording": [recordings[index].name for index in runs.recording[kept]],
                "start": np.maximum(runs.start, runs.low)[kept].round(6),
                "end": np.minimum(runs.start + spec.window, runs.high)[kept].round(6),
            }
        )

    def _training_epoch(self) -> Iterator[Batch]:
        """Seeded by epoch and process, so that a run repeats whatever else draws random numbers."""
        trainer, seed = self.trainer, self.settings.seed
        epoch = trainer.current_epoch if trainer else self._epochs
        rank, processes = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        self._epochs += 1
        shape = (self.steps_per_epoch, processes, self.runs_per_batch)
        anchors = self._current_sampler.anchors(
            math.prod(shape), np.random.default_rng([seed, epoch])
        )
        random = np.random.default_rng([seed, epoch, 1 + rank])
        strength = self.settings.augment or NO_AUGMENTATION
        yield from self._batches(
            self._current_sampler, anchors.reshape(shape)[:, rank], strength, random
        )

    def sample(self, windows: int) -> Iterator[Batch]:
        """About that many training windows as they were recorded, and the same ones each time.

        Where training hides a sensor's gyroscope at times, so do they.
        """
        sampler, lacking = self._current_sampler, (self.settings.augment or NO_AUGMENTATION).lacking
        unchanged = NO_AUGMENTATION.model_copy(update={"lacking": lacking, "shift": True})
        return self._sample(sampler, min(windows, 4 * len(sampler)), unchanged)

    @property
    def _current_sampler(self) -> Sampler:
        return self._final_sampler if self.validation_is_trained_on() else self._sampler
