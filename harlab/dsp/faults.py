"""When a channel is empty, dead or saturated."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from harlab.dsp.seconds import Seconds
from harlab.dsp.timing import LONGEST_BRIDGED_GAP, covered
from harlab.recording import Interval, merge_intervals

LEAST_SECONDS = 3
"""Of a dead or saturated axis, while the sensor is seen to move. An impact is over sooner."""
LEAST_SECONDS_ALONE = 5
"""Of a channel that is otherwise never flat."""
LEAST_SECONDS_UNCHANGED = 30
"""Of an accelerometer that has one value in the whole recording."""
NOISE_ROWS = 100_000
"""How many rows tell whether a signal has noise."""
_FINE_STEP = 0.005
"""Of gravity. An accelerometer that resolves this shows its own noise."""
_GAIN_ON_NOISE = math.comb(16, 8) ** 0.5


class Fault(NamedTuple):
    column: int
    cause: Literal["empty", "dead", "saturated", "not worn"]
    start: float
    end: float


def without(stretches: Sequence[Interval], holes: Sequence[Interval]) -> list[Interval]:
    """The parts of `stretches` that lie in none of `holes`."""
    holes, kept, first = merge_intervals(holes), [], 0
    for start, end in stretches:
        while first < len(holes) and holes[first][1] <= start:
            first += 1
        for place in range(first, len(holes)):
            if holes[place][0] >= end:
                break
            kept.append((start, holes[place][0]))
            start = holes[place][1]
        kept.append((start, end))
    return [(start, end) for start, end in kept if end - start > 1e-5]


def within(stretches: Sequence[Interval], bounds: Sequence[Interval]) -> list[Interval]:
    return without(bounds, without(bounds, stretches))


def mixed(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`, where a masked value reaches only the channels that it is mixed into."""
    masked = np.isnan(rows)
    product = np.where(masked, 0, rows) @ matrix.astype(np.float32)
    if masked.any():
        product[masked @ (matrix != 0)] = np.nan
    return product


def duration(stretches: Sequence[Interval]) -> float:
    return sum(end - start for start, end in stretches)


def empty_stretches(times: np.ndarray, values: np.ndarray) -> Iterator[Fault]:
    """Each channel's own gaps, in which the table goes on.

    A channel may have a slower rate than its table, or be written only when it changes.
    """
    filled = ~np.isnan(values)
    table = covered(times) if not filled.all() else []
    for column in np.flatnonzero(~filled.all(0)).tolist():
        sampled = times[filled[:, column]]
        stretches = covered(sampled) if len(sampled) else []
        step = float(np.median(np.diff(sampled))) if len(sampled) > 1 else 0.0
        is_irregular = len(stretches) > max(2, len(sampled) / 20)
        if step > LONGEST_BRIDGED_GAP and is_irregular:
            continue
        for start, end in without(table, stretches):
            if end - start > max(LONGEST_BRIDGED_GAP, 2.5 * step):
                yield Fault(column, "empty", start, end)


def is_noiseless(values: np.ndarray) -> bool:
    """Whether a formula made it. The eighth difference leaves a sensor's noise, and no more."""
    for column in values[:NOISE_ROWS].T:
        column = column[np.isfinite(column)].astype(float)
        residue = np.abs(np.diff(column, 8)) / _GAIN_ON_NOISE
        if residue.any() and np.median(residue[residue > 0]) > 3e-4 * column.std():
            return False
    return True


def flat_runs(seconds: Seconds, column: int, least: int) -> list[slice]:
    """The runs of at least `least` seconds in which a channel has samples, and all are the same."""
    is_flat = (seconds.changes[:, column] == 0) & (seconds.samples[:, column] > 0)
    return _long(seconds.runs(is_flat), least)


def _long(runs: list[slice], least: int) -> list[slice]:
    return [run for run in runs if run.stop - run.start >= least]


def _fault(seconds: Seconds, column: int, run: slice) -> Fault:
    """It takes in the second on either side, in which the fault began or ended."""
    start, end = seconds.stretch(run)
    samples, at_limit = seconds.samples[:, column], seconds.at_limit[:, column]
    is_pinned = at_limit[run].sum() > samples[run].sum() / 2 and at_limit.sum() < samples.sum()
    return Fault(column, "saturated" if is_pinned else "dead", start - 1, end + 1)


def stuck_channel(seconds: Seconds, column: int) -> list[Fault]:
    """For a channel that was never flat among the training people."""
    return [_fault(seconds, column, run) for run in flat_runs(seconds, column, LEAST_SECONDS_ALONE)]


def stuck_axes(
    seconds: Seconds, columns: Sequence[int], is_accelerometer: bool, is_moving: np.ndarray | None
) -> list[Fault]:
    """A flat axis is no fault by itself: a coarse sensor at rest has three.

    It is dead if the other axes move meanwhile, or `is_moving`, by another vector of the sensor;
    or if it is too fine to be flat at rest.
    """
    vector = seconds.columns(columns)
    is_flat = (vector.changes == 0) & (vector.samples > 1)
    is_pinned = (vector.at_limit > 0.6 * vector.samples) & (vector.samples > 1)
    if (is_flat | is_pinned).sum(0).max() < LEAST_SECONDS:
        return []
    steps = vector.smallest_change[np.isfinite(vector.smallest_change)]
    step = np.quantile(steps, 0.1) if len(steps) else np.inf
    deviation = np.nan_to_num(vector.deviation)
    lively = deviation.max(1) > max(4 * step, np.quantile(deviation.max(1), 0.9) / 4)
    lively = lively if is_moving is None else lively | is_moving
    flat = [vector.runs(axis) for axis in is_flat.T]
    rests = sum(run.stop - run.start < LEAST_SECONDS for runs in flat for run in runs)
    lengths, is_sound = np.nan_to_num(vector.length), ~is_flat.any(1)
    length = np.median(lengths[is_sound] if is_sound.any() else lengths)
    faults = []
    for axis, column in enumerate(columns):
        # A gyroscope may be silenced below a threshold, so a flat zero says nothing by itself.
        is_silenced = (vector.mean[:, axis] == 0) & (not is_accelerometer)
        for run in _long(flat[axis], LEAST_SECONDS):
            count = run.stop - run.start
            is_dead = lively[run].sum() >= max(LEAST_SECONDS, count / 10)
            if is_accelerometer and not vector.length[run].any():
                is_dead = True
            elif not len(steps):
                is_dead |= count >= LEAST_SECONDS_UNCHANGED and not is_silenced[run].all()
            elif count >= LEAST_SECONDS_ALONE and not rests and not is_silenced[run].all():
                is_dead |= _is_fine(vector, axis, is_accelerometer and step < _FINE_STEP * length)
            faults += [_fault(seconds, column, run)] * bool(is_dead)
        is_clipped = is_pinned[:, axis] & lively & ~is_silenced
        faults += [
            _fault(seconds, column, r) for r in _long(vector.runs(is_clipped), LEAST_SECONDS)
        ]
    return faults


def _is_fine(vector: Seconds, axis: int, has_fine_steps: bool) -> bool:
    """Whether it resolves its own noise, as the other axes show by changing while it does not."""
    is_flat = vector.changes[:, axis] == 0
    others = np.delete(vector.changes / vector.samples.clip(min=1), axis, 1)[is_flat]
    return has_fine_steps or bool(np.median(others.min(1)) > 0.8)
