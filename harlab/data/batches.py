"""Runs of consecutive windows: drawn at random for training, tiled for validation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from harlab.data.augment import Augmentation, RandomChange
from harlab.data.signals import Located, Part, WindowSequences
from harlab.data.spec import Spec
from harlab.data.targets import UNLABELLED, Targets
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError


class Batch(NamedTuple):
    """What every model trains on: runs of consecutive windows. See `Batch.of`."""

    inputs: dict[str, Tensor]
    """By stream, `[batch, window, sample, channel]`, in the spec's units."""
    present: dict[str, Tensor]
    """By stream, `[batch, window]`. Where it is false, the input is finite filler."""
    target: Tensor
    """`[batch, window]` indices of classes or captions, or `[batch, window, class]` ones and zeros
    for concurrent classes; -1 where there is no label or no signal."""
    ids: Tensor
    """`[batch, window, 2]`: the recording's index, and the window's on that recording's grid.
    The recording is -1 where it is not known."""

    @classmethod
    def of(cls, inputs: Mapping[str, ArrayLike], target: ArrayLike | None = None) -> "Batch":
        """One item for your own `Dataset`, which torch's `DataLoader` collates into a batch.

        Each stream's input is one window `[sample, channel]` with a class index as `target`, or a
        run `[window, sample, channel]` with an index for each window. Every window is present.
        """
        tensors = {name: torch.as_tensor(x, dtype=torch.float32) for name, x in inputs.items()}
        single = all(x.dim() == 2 for x in tensors.values())
        tensors = {name: x[None] if single else x for name, x in tensors.items()}
        windows = next(iter(tensors.values())).shape[:-2]
        indices = torch.full(windows, UNLABELLED)
        if isinstance(target, str):
            raise HarlabError(f"A target is an index into the spec's classes, not {target!r}.")
        if target is not None:
            indices = torch.as_tensor(target).long()[None if single else ...]
        steps = torch.arange(windows[-1]).expand(windows)
        return cls(
            tensors,
            {name: torch.ones(windows, dtype=torch.bool) for name in tensors},
            indices,
            torch.stack([torch.full_like(steps, -1), steps], -1),
        )

    def check(self, spec: Spec) -> None:
        """Refuses shapes that are not the spec's."""
        windows = tuple(self.ids.shape[:2])
        expected = {
            f"inputs[{stream.name!r}]": (
                *windows,
                stream.samples(spec.window),
                len(stream.channels),
            )
            for stream in spec.inputs
        }
        expected |= {f"present[{name!r}]": windows for name in spec.streams}
        expected["target"] = (*windows, len(spec.classes)) if spec.concurrent else windows
        shapes = {f"inputs[{name!r}]": x.shape for name, x in self.inputs.items()}
        shapes |= {f"present[{name!r}]": mask.shape for name, mask in self.present.items()}
        shapes["target"] = self.target.shape
        for name, shape in expected.items():
            if shapes.get(name) != shape:
                actual = f"is {list(shapes[name])}" if name in shapes else "is missing"
                raise HarlabError(
                    f"By the spec, a batch's {name} should be {list(shape)}, but {actual}."
                )

    def split(self, runs: int) -> Iterator["Batch"]:
        """Into batches of that many runs."""
        for first in range(0, len(self.ids), runs):
            rows = slice(first, first + runs)
            inputs, present = ({name: x[rows] for name, x in by.items()} for by in self[:2])
            yield Batch(inputs, present, self.target[rows], self.ids[rows])

    def has_signal(self) -> Tensor:
        """`[batch, window]`: whether any stream is present."""
        return torch.stack(list(self.present.values())).any(0)


class Batches:
    """What Lightning iterates over, once an epoch."""

    def __init__(self, length: int, epoch: Callable[[], Iterator[Batch]]) -> None:
        self._length, self._epoch = length, epoch

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Batch]:
        return self._epoch()


class BatchPlan(NamedTuple):
    """The part of a batch that the CPU prepares. The device then gathers and augments it."""

    located: Located
    present: dict[str, Tensor]
    target: Tensor
    ids: Tensor
    change: RandomChange | None = None

    @classmethod
    def of(cls, runs: WindowSequences, targets: Targets, spec: Spec) -> "BatchPlan":
        steps = ((runs.start + spec.window / 2) // spec.hop).astype(np.int64)
        ids = torch.from_numpy(np.stack([runs.recording, steps], -1))
        return cls(
            targets.signals.locate(runs), targets.signals.presence(runs), targets.of(runs), ids
        )


def window_starts(part: Part, window: float, hop: float) -> np.ndarray:
    """Window `i` is centred on step `i` of the grid, and that step is what it labels."""
    return np.array(grid_range(part.start, part.end, 1 / hop)) * hop + (hop - window) / 2


def tile(parts: Sequence[Part], spec: Spec, run: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window of `parts` once, in runs: their parts `[n, 1, 3]` and starts `[n, run]`."""
    firsts = [window_starts(part, spec.window, spec.hop)[::run] for part in parts]
    owners = np.repeat(np.array(parts), list(map(len, firsts)), axis=0)
    return owners[:, None], np.concatenate(firsts)[:, None] + np.arange(run) * spec.hop


class Sampler:
    """Builds runs around the anchors: labelled windows or, with `unlabelled`, all with signal."""

    def __init__(
        self, parts: Sequence[Part], targets: Targets, spec: Spec, balance: float, unlabelled: bool
    ) -> None:
        """`balance` draws rare classes more often: 0 not at all, 1 as often as common ones."""
        self._spec = spec
        owners, starts = tile(parts, spec, 1)
        runs = WindowSequences.inside(owners, starts, np.ones((1, 1)))
        numbers = targets.numbers(runs)[:, 0]
        kept = targets.signals.any_present(runs)[:, 0] if unlabelled else numbers > 0
        self._parts, self._starts = owners[kept, 0], starts[kept, 0]
        sizes = np.bincount(numbers[kept], minlength=len(targets.sets))
        self.counts = np.zeros(len(targets.names), np.int64)
        for classes, size in zip(targets.sets, sizes, strict=True):
            self.counts[classes] += size
        rarest = np.array([sizes[0], *(self.counts[classes].min() for classes in targets.sets[1:])])
        rarity = np.maximum(rarest, 1.0) ** -balance
        self._weights = np.cumsum(rarity[numbers[kept]]) if balance else None

    def __len__(self) -> int:
        return len(self._starts)

    def anchors(self, count: int, random: np.random.Generator) -> np.ndarray:
        if self._weights is None:
            return np.resize(random.permutation(len(self)), count)
        return np.searchsorted(self._weights, random.random(count) * self._weights[-1])

    def runs(
        self, anchors: np.ndarray, settings: Augmentation, random: np.random.Generator
    ) -> WindowSequences:
        spec, shape = self._spec, (len(anchors), self._spec.run)
        pace = settings.pace ** random.uniform(-1, 1, (len(anchors), 1))
        step = spec.hop * pace

        # Cut each run into pieces, each around an anchor of its own. A clip is left whole.
        _, low, high = self._parts[anchors].T
        long = high - low > spec.run * spec.hop
        cut = (random.random(shape) < settings.splice) & long[:, None]
        cut[:, 0] = False
        piece = cut.cumsum(1)
        length = (piece[..., None] == piece[:, None]).sum(-1)
        place = np.arange(spec.run) - (piece[:, None] < piece[..., None]).sum(-1)
        choices = np.column_stack(
            [anchors, self.anchors(cut[:, 1:].size, random).reshape(len(cut), -1)]
        )
        anchor = np.take_along_axis(choices, piece, 1)
        parts = self._parts[anchor]

        lead = np.take_along_axis(random.random(shape), piece, 1) * length
        lead = lead - 0.5 if settings.shift else np.floor(lead)
        first = self._starts[anchor] - lead * step - (pace - 1) * spec.window / 2
        if settings.shift:
            # A piece lies within its part, or a short part within its piece, give or take a step.
            ends = parts[..., 1], parts[..., 2] - (length - 1) * step - spec.window * pace
            slack = np.take_along_axis(random.random(shape), piece, 1) * step
            first = first.clip(np.minimum(*ends) - slack, np.maximum(*ends) + slack)
        return WindowSequences.inside(parts, first + place * step, pace)
