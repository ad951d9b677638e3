"""`WindowDataModule`: a data folder as batches of synchronized windows, split by person."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from lightning import LightningDataModule

from harlab.data.augment import NO_AUGMENTATION, Physics
from harlab.data.batches import Batch, Batches, BatchPlan, tile
from harlab.data.device import delivered, room_on
from harlab.data.fold import Fold
from harlab.data.signals import Part, WindowSequences
from harlab.data.spec import DataRequirements


class WindowDataModule(Fold, LightningDataModule):
    """`settings` are the `data` keys of a recipe (docs/recipes.md), such as `streams`."""

    _epochs = 0

    def setup(self, stage: str | None = None) -> None:
        model = self.trainer.lightning_module if self.trainer else None
        self.prepare(getattr(model, "requirements", self._needs or DataRequirements()))
        if self.trainer and self.trainer.strategy.root_device.type == "cuda":
            self.use(self.trainer.strategy.root_device)

    def use(self, device: torch.device, room: float | None = None) -> None:
        """Batches are built on `device`, from signals that stay there while they fit in `room`."""
        if device != self._device:
            self.signals.move_to(device, room_on(device) if room is None else room)
            self._device = device

    def validation_is_trained_on(self) -> bool:
        trainer = self.trainer
        if not self.refits or trainer is None or not trainer.max_epochs or trainer.max_epochs < 0:
            return False
        return trainer.current_epoch >= max(
            1, round(trainer.max_epochs * (1 - self.settings.refit))
        )

    @property
    def runs_per_batch(self) -> int:
        return max(1, self.settings.batch_size // self.spec.run)

    @property
    def steps_per_epoch(self) -> int:
        """`auto` grows with the root of windows times classes: small sets need more passes."""
        epoch, windows = self.settings.epoch, len(self._sampler)
        processes = self.trainer.world_size if self.trainer else 1
        if epoch == "pass":
            return math.ceil(windows / (self.runs_per_batch * self.spec.run * processes))
        if epoch == "auto":
            kinds = len(self.spec.classes)
            if self._needs and self._needs.targets != "classes":
                kinds = min(max(kinds, 10), 50)  # captions may be all different, or absent
            return math.ceil(0.5 * math.sqrt(windows * kinds) / processes)
        return epoch

    def train_dataloader(self) -> Batches:
        self.setup()
        return Batches(self.steps_per_epoch, self._training_epoch)

    def val_dataloader(self) -> Batches:
        self.setup()
        return self.windows_of(self.split.val)

    def test_dataloader(self) -> Batches:
        self.setup()
        return self.windows_of(self.split.test)

    def _training_epoch(self) -> Iterator[Batch]:
        """Seeded by epoch and process, so that a run repeats whatever else draws random numbers."""
        trainer = self.trainer
        epoch = trainer.current_epoch if trainer else self._epochs
        rank, processes = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        self._epochs += 1
        sampler = self._final_sampler if self.validation_is_trained_on() else self._sampler
        shape = (self.steps_per_epoch, processes, self.runs_per_batch)
        anchors = sampler.anchors(
            math.prod(shape), np.random.default_rng([self.settings.seed, epoch])
        )
        random = np.random.default_rng([self.settings.seed, epoch, 1 + rank])
        augment, physics = self.settings.augment or NO_AUGMENTATION, Physics(self.spec.inputs)
        noise = {
            name: (augment.noise * deviation).to(self._device)
            for name, (_, deviation) in self.moments.items()
            if augment.noise
        }

        def orders() -> Iterator[BatchPlan]:
            for own in anchors.reshape(shape)[:, rank]:
                runs = sampler.runs(own, augment, random)
                order = BatchPlan.of(runs, self.targets, self.spec)
                yield order._replace(change=physics.draw(runs.pace, augment, random))

        for located, present, target, ids, change in delivered(orders(), self._device):
            assert change
            inputs = physics.apply(self.signals.gather(located), change, noise)
            yield Batch(inputs, present, target, ids)

    def windows_of(self, parts: Sequence[Part]) -> Batches:
        """Each once and unchanged. Every process reads all, so their number changes no score."""
        if not parts:
            return Batches(0, lambda: iter(()))
        owners, starts = tile(parts, self.spec, self.spec.run)
        size = self.runs_per_batch

        def orders() -> Iterator[BatchPlan]:
            for first in range(0, len(starts), size):
                own = slice(first, first + size)
                runs = WindowSequences.inside(owners[own], starts[own], np.ones((1, 1)))
                yield BatchPlan.of(runs, self.targets, self.spec)

        def epoch() -> Iterator[Batch]:
            for located, present, target, ids, _ in delivered(orders(), self._device):
                yield Batch(self.signals.gather(located), present, target, ids)

        return Batches(math.ceil(len(starts) / size), epoch)
