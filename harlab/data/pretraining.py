"""`PretrainingDataModule`: every IMU of many data sets, as pairs of views of the same moments."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import LightningDataModule
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.spatial.transform import Rotation
from torch import Tensor

from harlab.data import corpus, corrections, leaks
from harlab.data.augment import Augmentation, Augmenter
from harlab.data.batches import Batch, Batches, BatchPlan, Sampler
from harlab.data.device import prefetched, room_on
from harlab.data.imus import SPEC, STREAM, check_names, imus_of
from harlab.data.signals import Part, Signals, Tracks, WindowSequences, covered_by
from harlab.data.targets import Targets
from harlab.data.truth import class_names
from harlab.datasets import DataPaths, open_dataset
from harlab.errors import HarlabError, listing, unknown
from harlab.nn.inputs import local_mean
from harlab.nn.motion_encoder import RATE
from harlab.recording import Dataset, Recording, Segment
from harlab.settings import Settings

log = logging.getLogger(__name__)

RUN = 6
"""The windows of a view, which last a second each."""
EPISODE = 24
"""Runs of one sensor position that are turned alike, as if by one way of wearing it."""
REVERSED = 6
"""The last runs of an episode are played backwards."""
_WITHOUT_GRAVITY = 0.05
"""The share of the episodes in which gravity is removed, as some devices do."""
_VALIDATION_STEPS = 30
_NOISE = (0.015,) * 3 + (0.02,) * 3
"""The largest deviation of added noise and the typical offset, in g and rad/s."""
_STRENGTH = Augmentation(rotation=25, pace=1.2, lacking=0.3, splice=0)

_SPEC = SPEC.model_copy(update={"run": RUN})
[_IMU] = SPEC.inputs


class PretrainingDataSettings(Settings):
    streams: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    val_share: float = Field(default=0.1, ge=0, lt=1)
    episodes: PositiveInt = 3
    epoch: PositiveInt = 500
    seed: NonNegativeInt = 0


class Position(NamedTuple):
    """One sensor of one data set: its recordings, by their index among all."""

    name: str
    recordings: range


class _Pool(NamedTuple):
    """The positions that have signal on one side of the split, and each one's chance."""

    samplers: list[Sampler]
    chances: np.ndarray


class PretrainingDataModule(LightningDataModule):
    """The IMUs of one or more data folders, for a `Pretrainer`.

    A batch has two views of each run of windows: `[view, episode, run]`, flattened.

    A target is an index into `classes`, which are those of all the sets, one set after the other.

    Args:
        root: Data folders, labelled or not. Each has its own people and classes.
        dataset: A `dataset.yaml` that is kept outside the folders.
        streams: The streams to use. By default, all that hold an IMU.
        test: Subjects who are left out, so that models can be tested on them later.
        val_share: The share of each folder's people to validate on, rounded down.
        episodes: The size of a batch, in episodes of 24 runs.
        epoch: The steps of an epoch.
        seed: Chooses the validation people and the batches.
    """

    def __init__(
        self,
        root: DataPaths | Dataset,
        dataset: str | Path | None = None,
        *,
        streams: Sequence[str] = (),
        test: Sequence[str] = (),
        val_share: float = 0.1,
        episodes: int = 3,
        epoch: int = 500,
        seed: int = 0,
    ) -> None:
        arguments = dict(locals())
        super().__init__()
        chosen = {key: arguments[key] for key in PretrainingDataSettings.model_fields}
        self.settings = PretrainingDataSettings.parse(chosen, "data")
        if isinstance(root, Dataset):
            self.sets = list(root.folders or [root])
        else:
            paths = root if isinstance(root, list | tuple) else [root]
            self.sets = [open_dataset(path, dataset) for path in paths]
        subjects = {subject for data in self.sets for subject in data.subjects}
        for name in set(self.settings.test) - subjects:
            raise unknown("subject", name, sorted(subjects))
        check_names([r for data in self.sets for r in data.recordings], self.settings.streams)
        self.positions: list[Position] = []
        self._device = torch.device("cpu")

    def setup(self, stage: str | None = None) -> None:
        if not self.positions:
            self._read()
        if self.trainer and self.trainer.strategy.root_device.type == "cuda":
            self.use(self.trainer.strategy.root_device)

    def use(self, device: torch.device, room: float | None = None) -> None:
        """Batches are built on `device`, from signals that stay there if they fit in `room`."""
        self._signals.move_to(device, room_on(device) if room is None else room)
        self._device = device

    def _read(self) -> None:
        self._recordings: list[Recording] = []
        self._tracks: list[Tracks] = []
        truth: list[list[Segment]] = []
        positions = []
        self._is_validation: list[bool] = []
        self.classes: list[str] = []
        self.class_sets: list[int] = []
        for number, data in enumerate(self.sets):
            first, left_out = len(truth), data.ids_of(self.settings.test)
            kept = tuple(r for r in data.recordings if r.subject not in left_out)
            data = replace(data, recordings=tuple(r for r in kept if not r.source_subjects))
            if not (imus := imus_of(data.recordings, self.settings.streams)):
                if data.recordings and not self.settings.streams:
                    raise HarlabError(
                        f"{data.name} has no IMU to train on: none of {listing(data.streams)} has "
                        "an acceleration, such as acc_x, acc_y and acc_z."
                    )
                log.warning("%s is left out: --streams and --test leave it no IMU.", data.name)
            validation = validation_people(data, self.settings.val_share, self.settings.seed)
            for sensor, recordings in imus.items():
                indices = range(len(truth), len(truth) + len(recordings))
                positions.append(Position(f"{data.name}/{sensor}", indices))
                tracks = _corrected_tracks(positions[-1].name, recordings)
                alone = replace(data, recordings=tuple(recordings))
                truth += [
                    _within_set(corpus.truth_of(alone, index, by_stream, "label", ()), number)
                    for index, by_stream in enumerate(tracks)
                ]
                self._is_validation += [r.subject in validation for r in recordings]
                self._recordings += recordings
                self._tracks += tracks
            names = class_names(segment for segments in truth[first:] for segment in segments)
            self.classes += names
            self.class_sets += [number] * len(names)
        if not positions:
            raise HarlabError("--streams and --test leave no IMU to train on.")
        self._signals = Signals(self._recordings, self._tracks, [_IMU], _SPEC.window)
        self._targets = Targets(truth, self._signals, _SPEC, self.classes)
        self._training, self._validation = (self._pool(positions, side) for side in (False, True))
        if not self._training.samplers:
            raise HarlabError("No IMU was worn and working, so there is nothing to train on.")
        self.positions = positions

    def parts(self, recordings: Sequence[int], validation: bool) -> list[Part]:
        """The stretches with signal, of the validation people or of the others."""
        return [
            Part(index, *stretch)
            for index in recordings
            if self._is_validation[index] == validation
            for stretch in covered_by(self._tracks[index])
        ]

    def _pool(self, positions: Sequence[Position], validation: bool) -> _Pool:
        """A position's chance grows with the root of its time and of its people."""
        samplers, sizes = [], []
        for position in positions:
            if parts := self.parts(position.recordings, validation):
                samplers.append(Sampler(parts, self._targets, _SPEC, 0.5, unlabelled=True))
                sizes.append(math.sqrt(len(samplers[-1]) * len(self.subjects_of(parts))))
        return _Pool(samplers, np.array(sizes) / (sum(sizes) or 1))

    def subjects_of(self, parts: Sequence[Part]) -> list[str]:
        return sorted({self._recordings[part.recording].subject for part in parts})

    def people_by_role(self) -> dict[str, list[str]]:
        everyones = range(len(self._recordings))
        sides = {"train": self.parts(everyones, False), "val": self.parts(everyones, True)}
        people = {role: self.subjects_of(parts) for role, parts in sides.items()}
        return people | {"test": list(self.settings.test)}

    def hours(self) -> dict[str, float]:
        """Of training signal, by position."""
        parts = {name: self.parts(indices, validation=False) for name, indices in self.positions}
        return {name: round(sum(p.end - p.start for p in parts[name]) / 3600, 3) for name in parts}

    @cached_property
    def trained_on(self) -> dict[str, tuple[str, ...]]:
        """As `Spec.trained_on`."""
        parts = self.parts(range(len(self._recordings)), validation=False)
        return leaks.fingerprints_of(parts, self._recordings, self._tracks)

    def train_dataloader(self) -> Batches:
        def epoch() -> Iterator[Batch]:
            trainer = self.trainer
            place = (trainer.current_epoch, trainer.global_rank) if trainer else (0, 0)
            random = np.random.default_rng([self.settings.seed, 1, *place])
            yield from self._batches(self._training, self.settings.epoch, random)

        return Batches(self.settings.epoch, epoch)

    def val_dataloader(self) -> Batches:
        """The same views each time."""
        steps = min(_VALIDATION_STEPS, self.settings.epoch) * bool(self._validation.samplers)
        return Batches(
            steps, lambda: self._batches(self._validation, steps, np.random.default_rng(0))
        )

    def _batches(self, pool: _Pool, steps: int, random: np.random.Generator) -> Iterator[Batch]:
        augmenter, noise = Augmenter([_IMU]), {STREAM: torch.tensor(_NOISE, device=self._device)}

        def plans() -> Iterator[tuple[BatchPlan, Tensor, Tensor]]:
            for _ in range(steps):
                runs = self._two_views(pool, random)
                change = augmenter.draw(runs.pace, _STRENGTH, random)
                plan = BatchPlan.of(runs, self._targets, _SPEC)._replace(change=change)
                yield plan, *_mountings(self.settings.episodes, random)

        for plan, turns, lacks_gravity in prefetched(plans(), self._device):
            assert plan.change
            values = self._signals.gather(plan.located)
            x = augmenter.apply(values, plan.change, noise)[STREAM]
            # Noise is not added to a gyroscope that is absent or hidden.
            is_hidden = plan.change.maps[STREAM][0, :, 3:, 3:].diagonal(0, 1, 2).eq(-1).all(1)
            has_rotation = values[STREAM][..., 3:].ne(0).any((2, 3)) & ~is_hidden[:, None]
            x[..., 3:] *= has_rotation[..., None, None]
            x[..., :3] -= local_mean(x[..., :3], RATE) * lacks_gravity
            x = (x.view(len(turns), -1, 6) @ turns).view_as(x)
            for values_by_run, dims in ((x, (2, 3)), (plan.present[STREAM], 2), (plan.target, 2)):
                _reverse_last_runs(values_by_run, dims)
            x.view(-1, EPISODE, *x.shape[1:])[:, -REVERSED:, ..., 3:] *= -1
            yield Batch({STREAM: x}, plan.present, plan.target, plan.ids)

    def _two_views(self, pool: _Pool, random: np.random.Generator) -> WindowSequences:
        """Both hold the same moment, each at its own place and pace."""
        chosen = random.choice(len(pool.samplers), self.settings.episodes, p=pool.chances)
        episodes = [(pool.samplers[i], pool.samplers[i].anchors(EPISODE, random)) for i in chosen]
        runs = [sampler.runs(anchors, _STRENGTH, random) for sampler, anchors in 2 * episodes]
        fields = zip(*(vars(episode).values() for episode in runs), strict=True)
        return WindowSequences(*map(np.concatenate, fields))


def _corrected_tracks(position: str, recordings: Sequence[Recording]) -> list[Tracks]:
    try:
        tracks = corpus.read_tracks(recordings, {STREAM: _IMU})
        tracks = corrections.corrected(recordings, tracks, _SPEC)
    except HarlabError as error:
        raise HarlabError(f"{position}, {error} --streams leaves a sensor out.") from None
    if line := corrections.summary(recordings, tracks):
        log.info("%s: %s", position, line)
    return tracks


def validation_people(data: Dataset, share: float, seed: int) -> set[str]:
    shuffled = np.random.default_rng(seed).permutation(data.subjects)
    return data.ids_of(shuffled[: math.floor(share * len(shuffled))].tolist())


def _within_set(segments: Sequence[Segment], number: int) -> list[Segment]:
    """A class of one set is not the class of that name in another."""
    return [s._replace(labels=tuple(f"{number} {name}" for name in s.labels)) for s in segments]


def _mountings(episodes: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """For each episode, any turn or mirror image `[6, 6]`; for each run, if it loses gravity."""
    turns, rotations = np.zeros((episodes, 6, 6)), Rotation.random(episodes, random).as_matrix()
    turns[:, :3, :3] = rotations * random.choice([-1, 1], (episodes, 1, 1))
    turns[:, 3:, 3:] = rotations
    lacks_gravity = np.repeat(random.random(episodes) < _WITHOUT_GRAVITY, EPISODE)
    for_both_views = (torch.from_numpy(np.concatenate([x, x])) for x in (turns, lacks_gravity))
    return next(for_both_views).float(), next(for_both_views).view(-1, 1, 1, 1)


def _reverse_last_runs(values: Tensor, dims: Any) -> None:
    last = values.view(-1, EPISODE, *values.shape[1:])[:, -REVERSED:]
    last.copy_(last.flip(dims))
