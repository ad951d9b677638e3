"""A model over whole stretches of signal: runs that overlap, at several paces, blended."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor

from harlab.data.augment import Augmenter
from harlab.data.cache import cache_folder
from harlab.data.signals import Part, Signals, Tracks, WindowSequences, covered_by
from harlab.decoding.disk_rows import DiskRows
from harlab.decoding.outputs import Outputs
from harlab.dsp.faults import within
from harlab.dsp.timing import grid_range
from harlab.models.recogniser import Recogniser
from harlab.nn.hardware import side_by_side
from harlab.nn.modes import evaluating
from harlab.recording import Interval

_CAUSAL_RUN = 48
_OURS = ("harlab.", "torch.", "torchmetrics.")
_SAMPLES_AT_ONCE, _RUNS_AT_ONCE = 16_000, 4096
_MOST_EMBEDDINGS_IN_MEMORY = 2**15
"""Of one part, in windows."""

Forward = Callable[[Mapping[str, Tensor], Mapping[str, Tensor]], Tensor]


def slide(
    model: Recogniser,
    signals: Signals,
    tracks: Sequence[Tracks],
    parts: Sequence[Part],
    forward: Forward | None = None,
) -> list[Outputs]:
    """For each part, which must have signal. `forward` takes the place of the model's own."""
    paces, hop = model.settings.paces, model.spec.hop
    usual = min(paces, key=lambda pace: abs(pace - 1))
    of_person = np.array([next(iter(tracks[part.recording].values())).pace for part in parts])
    widths: dict[str, int] = {}

    def in_detail(inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        """At the usual pace alone, the further outputs follow the values."""
        details = model.in_detail(inputs, present)
        widths.update({name: tensor.shape[-1] for name, tensor in details.items()})
        return torch.cat(list(details.values()), -1)

    covered = [within(covered_by(tracks[part.recording]), [part[1:]]) for part in parts]
    steps = [_steps_in(stretches, hop) for stretches in covered]
    times = [(of_part + 0.5) * hop for of_part in steps]

    def fields_at(pace: float) -> list[dict[str, Any]]:
        """For each part."""
        at_pace = forward or (in_detail if pace == usual else model)
        rows = _Runs(model, signals, parts, pace * of_person).outputs_at(times, at_pace)
        return [
            _fields(map(itemgetter(1), blocks), len(steps[part]), widths if pace == usual else {})
            for part, blocks in groupby(rows, itemgetter(0))
        ]

    with evaluating(model):
        by_pace = list(map(fields_at, paces))
    outputs = []
    for of_part, stretches, *fields in zip(steps, covered, *by_pace, strict=True):
        values = np.mean([at_pace.pop("values") for at_pace in fields], 0)
        outputs.append(Outputs(of_part, values, hop, stretches, (), **fields[paces.index(usual)]))
    return outputs


def _steps_in(stretches: Sequence[Interval], hop: float) -> np.ndarray:
    grids = (grid_range(*stretch, 1 / hop) for stretch in stretches)
    steps = np.concatenate([np.arange(grid.start, grid.stop) for grid in grids])
    return steps[np.diff(steps, prepend=steps[0] - 1) > 0]


def _fields(blocks: Iterable[np.ndarray], length: int, widths: Mapping[str, int]) -> dict[str, Any]:
    """One part's rows, split into the fields of `Outputs`. Without `widths`, all are values."""
    fields: dict[str, Any] = {}
    first = 0
    for block in blocks:
        columns = np.hsplit(block, np.cumsum([*widths.values()], dtype=int))
        for name, rows in zip(widths or ["values"], columns, strict=False):
            is_on_disk = name == "embeddings" and length > _MOST_EMBEDDINGS_IN_MEMORY
            if name not in fields:
                shape = length, rows.shape[1]
                fields[name] = (
                    DiskRows(cache_folder()) if is_on_disk else np.empty(shape, np.float32)
                )
            if is_on_disk:
                fields[name].append(rows)
            else:
                fields[name][first : first + len(rows)] = rows
        first += len(block)
    return fields


class _Runs:
    """The runs that slide over each part played at its pace, blended where they overlap."""

    def __init__(
        self, model: Recogniser, signals: Signals, parts: Sequence[Part], paces: np.ndarray
    ) -> None:
        self._model, self._signals, self._parts, self._paces = (
            model,
            signals,
            np.array(parts),
            paces,
        )
        spec, reach = model.spec, model.reach
        length, self._blend = spec.run, np.hanning(spec.run + 2)[1:-1]
        if reach is not None:
            length = reach + _CAUSAL_RUN  # only a window with its whole past counts
            self._blend = np.repeat([0.0, 1.0], [reach, _CAUSAL_RUN])
        # Runs overlap by half. Two paces put each moment into two runs as it is.
        stride = max(1, length - length // 8 if len(model.settings.paces) == 2 else length // 2)
        owners, firsts = [], []
        for place, (part, step) in enumerate(zip(parts, spec.hop * paces, strict=True)):
            grid = grid_range(part.start, part.end, 1 / step)
            spare = len(grid) - length
            offsets = [*range(0, spare, stride), spare] if spare > 0 else [spare // 2]
            if reach is not None:
                offsets = [first - reach for first in range(0, len(grid), _CAUSAL_RUN)]
            owners += [place] * len(offsets)
            firsts += [grid.start + first for first in offsets]
        self._owner, self._first = np.array(owners), np.array(firsts)
        # The windows of all runs are numbered by part, then by time. These are each run's first.
        added = np.where(np.diff(self._owner) > 0, length, np.diff(self._first))
        self._number = np.append(0, added.cumsum())
        every = np.array_split(np.arange(len(owners)), len(owners) // _RUNS_AT_ONCE + 1)
        self._present = np.concatenate([signals.any_present(self._cut(runs)) for runs in every])

    def outputs_at(
        self, times: Sequence[np.ndarray], forward: Forward
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Block by block, a part's index and the outputs at some more of its `times`."""
        sums = np.zeros(self._number[-1] + len(self._blend))
        for offset, weight in enumerate(self._blend):
            sums[self._number + offset] += self._present[:, offset] * weight
        places, ends = self._places(times, np.flatnonzero(sums)), np.cumsum([*map(len, times)])
        after = np.ceil(places).astype(int)
        rows, first, done = None, 0, 0
        for means in self._blended(sums, forward):
            first += 0 if rows is None else len(rows) - 1
            rows = means if rows is None else np.concatenate([rows[-1:], means])
            stop = int(after.searchsorted(first + len(rows)))
            low, high = rows[places[done:stop].astype(int) - first], rows[after[done:stop] - first]
            block = low + (places[done:stop] % 1).astype(np.float32)[:, None] * (high - low)
            while len(block):
                part = int(ends.searchsorted(done, "right"))
                of_part, block = np.split(block, [ends[part] - done])
                done += len(of_part)
                yield part, of_part

    def _cut(self, runs: np.ndarray) -> WindowSequences:
        spec, owner = self._model.spec, self._owner[runs, None]
        index, paces = self._first[runs, None] + np.arange(len(self._blend)), self._paces[owner]
        starts = ((index + 0.5) * spec.hop - spec.window / 2) * paces
        return WindowSequences.inside(self._parts[owner], starts, paces)

    def _places(self, times: Sequence[np.ndarray], windows: np.ndarray) -> np.ndarray:
        """Where the `times` of all parts fall among `windows`, as fractions of an index."""
        first_runs = self._owner.searchsorted(np.arange(len(times)))
        edges = [*windows.searchsorted(self._number[first_runs]), len(windows)]
        places = []
        for of_part, run, pace, (low, high) in zip(
            times, first_runs, self._paces, pairwise(edges), strict=True
        ):
            index = windows[low:high] - self._number[run] + self._first[run]
            centres = (index + 0.5) * self._model.spec.hop * pace
            places.append(np.interp(of_part, centres, np.arange(low, high)))
        return np.concatenate(places)

    def _blended(self, sums: np.ndarray, forward: Forward) -> Iterator[np.ndarray]:
        """The mean output of each window that has any weight, once its last run is through."""
        spec, length = self._model.spec, len(self._blend)
        samples = length * max(stream.samples(spec.window) for stream in spec.inputs)
        useful = np.flatnonzero(self._present[:, self._blend > 0].any(1))
        batches = np.array_split(
            useful, min(len(useful), len(useful) * samples // _SAMPLES_AT_ONCE + 1)
        )
        # Totals are kept for the windows that the batch has, since a gap in it may last days.
        stops = [*(self._number[batch[0]] for batch in batches[1:]), len(sums)]
        pending, pending_totals = np.empty(0, int), np.empty((0, 1), np.float32)
        for batch, stop, values in zip(
            batches, stops, self._outputs(batches, forward), strict=True
        ):
            of_runs = self._number[batch, None] + np.arange(length)
            windows = np.union1d(pending, of_runs)
            totals = np.zeros((len(windows), values.shape[-1]), np.float32)
            totals[: len(pending)] = pending_totals
            weighted = values * (self._present[batch] * self._blend)[..., None]
            for row, of_run in zip(windows.searchsorted(of_runs[:, 0]), weighted, strict=True):
                totals[row : row + length] += of_run
            pending, pending_totals = windows[windows >= stop], totals[windows >= stop]
            if (is_through := (windows < stop) & (sums[windows] > 0)).any():
                yield totals[is_through] / sums[windows[is_through], None].astype(np.float32)

    def _outputs(self, batches: Sequence[np.ndarray], forward: Forward) -> Iterator[np.ndarray]:
        model, signals, augmenter = self._model, self._signals, Augmenter(self._model.spec.inputs)

        @torch.no_grad()
        def outputs_of(batch: np.ndarray) -> np.ndarray:
            runs = self._cut(batch)
            plan = signals.locate(runs), signals.presence(runs)
            signals.release()
            located, present = move_data_to_device(plan, model.device)
            inputs = augmenter.at_pace(signals.gather(located), runs.pace)
            return forward(inputs, present).float().cpu().numpy()

        # The user's own code may keep a state between batches.
        is_ours = all(type(layer).__module__.startswith(_OURS) for layer in model.modules())
        if is_ours and model.device.type == "cpu" and len(batches) > 1:
            return side_by_side(outputs_of, batches)
        return map(outputs_of, batches)
