"""Cuts a fold's signals into batches, on the device that trains."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from harlab.data.augment import NO_AUGMENTATION, Augmentation, Augmenter
from harlab.data.batches import Batch, Batches, BatchPlan, Sampler, tile
from harlab.data.device import prefetched, room_on
from harlab.data.fold import Fold
from harlab.data.signals import Part, Signals, WindowSequences


class BatchedFold(Fold):
    _placed: tuple[Signals, torch.device] | None = None

    def use(self, device: torch.device, room: float | None = None) -> None:
        """Batches are built on `device`, from signals that stay there while they fit in `room`."""
        if device != self._device:
            self.signals.move_to(device, room_on(device) if room is None else room)
            self._placed = self.signals, device

    @property
    def _device(self) -> torch.device:
        placed = self._placed
        return placed[1] if placed and placed[0] is self.signals else torch.device("cpu")

    @property
    def runs_per_batch(self) -> int:
        return max(1, self.settings.batch_size // self.spec.run)

    def sample_with_unlabelled(self, windows: int) -> Iterator[Batch]:
        """About that many augmented windows, from all of the training recordings' time."""
        sampler = Sampler(self.split.train, self.targets, self.spec, 0.5, unlabelled=True)
        return self._sample(sampler, windows, self.settings.augment or NO_AUGMENTATION)

    def _sample(self, sampler: Sampler, windows: int, strength: Augmentation) -> Iterator[Batch]:
        random = np.random.default_rng(0)
        shape = (math.ceil(windows / self.spec.run / self.runs_per_batch), self.runs_per_batch)
        anchors = sampler.anchors(math.prod(shape), random).reshape(shape)
        return self._batches(sampler, anchors, strength, random)

    def _batches(
        self,
        sampler: Sampler,
        anchors: np.ndarray,
        strength: Augmentation,
        random: np.random.Generator,
    ) -> Iterator[Batch]:
        """`anchors` is `[batch, run]`."""
        augmenter = Augmenter(self.spec.inputs)
        noise = {
            name: (strength.noise * deviation).to(self._device)
            for name, (_, deviation) in self.moments.items()
            if strength.noise
        }

        size = anchors.shape[1]
        at_once = max(1, self.settings.windows_at_once // (size * self.spec.run))

        def plans() -> Iterator[BatchPlan]:
            for first in range(0, len(anchors), at_once):
                runs = sampler.runs(anchors[first : first + at_once].ravel(), strength, random)
                plan = BatchPlan.of(runs, self.targets, self.spec)
                yield plan._replace(change=augmenter.draw(runs.pace, strength, random))

        for located, present, target, ids, change in prefetched(plans(), self._device):
            assert change
            inputs = augmenter.apply(self.signals.gather(located), change, noise)
            yield from Batch(inputs, present, target, ids).split(size)

    def _tiled(self, parts: Sequence[Part]) -> tuple[np.ndarray, np.ndarray]:
        """As `tile`, without the runs that lie wholly in a gap."""
        owners, starts = tile(parts, self.spec, self.spec.run)
        runs = WindowSequences.inside(owners, starts, np.ones((1, 1)))
        has_signal = self.signals.any_present(runs).any(1)
        return owners[has_signal], starts[has_signal]

    def windows_of(self, parts: Sequence[Part]) -> Batches:
        """Each window once, without augmentation. Under DDP, every process reads them all."""
        if not parts:
            return Batches(0, lambda: iter(()))
        owners, starts = self._tiled(parts)
        size = self.runs_per_batch

        def plans() -> Iterator[BatchPlan]:
            for first in range(0, len(starts), size):
                rows = slice(first, first + size)
                runs = WindowSequences.inside(owners[rows], starts[rows], np.ones((1, 1)))
                yield BatchPlan.of(runs, self.targets, self.spec)

        def epoch() -> Iterator[Batch]:
            for located, present, target, ids, _ in prefetched(plans(), self._device):
                yield Batch(self.signals.gather(located), present, target, ids)

        return Batches(math.ceil(len(starts) / size), epoch)
