"""The repetitions within a span of work: how many, when, and how their tempo goes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from harlab.dsp.periodic import Cycles, cycles_in
from harlab.movement.motion import RATE, Motion
from harlab.movement.rula import REPEATS_A_MINUTE

SHORTEST, LONGEST = 0.25, 30.0
"""Seconds that a repetition may take."""
_LEAST_SHARE = 0.4
"""Of a span, for its work to count as repeating."""
_MOST_DIRECTIONS = 6
_MOST_CUTS, _SHORTEST_BOUT = 2, round(4 * RATE)
"""A span is cut this many times over, into bouts of at least this many frames."""
_GOOD_FIT, _GAIN_OF_A_CUT = 0.88, 1.08
"""No cut is tried where this share is explained, and none is kept that gains less than this."""
_OTHER_TEMPO = 4.0
"""A second kind of movement is counted if its tempo is within this factor of the first one's."""
_BREAK = 2.5
"""From this many usual periods, the time between two repetitions is a break, and no tempo."""
_LEAST_FOR_SPREAD, _LEAST_FOR_TREND = 2, 4


@dataclass(frozen=True)
class Repetitions:
    intervals: np.ndarray
    """`[repetition, 2]`: each one's start and end, in seconds."""

    @property
    def count(self) -> int:
        return len(self.intervals)

    @property
    def periods(self) -> np.ndarray:
        """Seconds from the middle of each to that of the next, without breaks."""
        periods = np.diff(self.intervals.mean(1))
        return periods[periods < _BREAK * np.median(periods)]

    @property
    def per_minute(self) -> float:
        return 60 / float(self.periods.mean())

    @property
    def tempo_spread(self) -> float:
        """The periods' standard deviation as a share of their mean. NaN with too few."""
        periods = self.periods
        if len(periods) < _LEAST_FOR_SPREAD:
            return np.nan
        return float(periods.std(ddof=1) / periods.mean())

    @property
    def slowing(self) -> float:
        """By a fitted trend, how much longer the last period is than the first, as a share.

        Negative where the work speeds up, and NaN with too few.
        """
        if len(periods := self.periods) < _LEAST_FOR_TREND:
            return np.nan
        return float(np.expm1(np.polyfit(np.linspace(0, 1, len(periods)), np.log(periods), 1)[0]))


def repetitions_in(motion: Motion, start: float, end: float) -> Repetitions | None:
    """None for work that does not repeat."""
    frames = motion.frames(start, end)
    traces = [trace[frames] for trace in motion.traces.values()]
    if not traces or (values := _main_directions(np.hstack(traces))) is None:
        return None
    bounds = np.vstack([np.empty((0, 2)), *(bout.bounds for bout in _bouts(values))])
    if len(bounds) < 2 or _time_at_work(bounds) < _LEAST_SHARE * len(values):
        return None
    return Repetitions((motion.seconds(frames.start) + bounds / RATE).clip(start, end))


def muscle_use_frames(motion: Motion, counted: Iterable[Repetitions | None]) -> list[slice]:
    """The frames of each repetition that is frequent enough for RULA's muscle use."""
    return [
        frames
        for repetitions in counted
        if repetitions and min(repetitions.count, repetitions.per_minute) >= REPEATS_A_MINUTE
        for start, end in _without_pauses(repetitions.intervals)
        if (frames := motion.frames(start, end)).stop > frames.start
    ]


def _without_pauses(intervals: np.ndarray) -> np.ndarray:
    """Each interval goes on until the next one starts, unless a break lies between them."""
    starts, ends = intervals.T
    periods = np.diff(starts)
    goes_on = periods < _BREAK * np.median(periods)
    return np.column_stack([starts, np.append(np.where(goes_on, starts[1:], ends[:-1]), ends[-1])])


def _time_at_work(bounds: np.ndarray) -> float:
    return float(np.diff(_without_pauses(bounds)).sum())


def _main_directions(traces: np.ndarray) -> np.ndarray | None:
    """The principal components. Where a trace was not seen, it is taken as a straight line."""
    is_seen, frames = np.isfinite(traces), np.arange(len(traces))
    if len(traces) < 2 * SHORTEST * RATE + 2 or not (kept := is_seen.mean(0) >= 0.5).any():
        return None
    values, is_seen = traces[:, kept].astype(float), is_seen[:, kept]
    for column in np.flatnonzero(~is_seen.all(0)):
        seen = is_seen[:, column]
        values[:, column] = np.interp(frames, frames[seen], values[seen, column])
    values -= values.mean(0)
    return values @ np.linalg.eigh(values.T @ values)[1][:, -_MOST_DIRECTIONS:]


def _is_no_chance(cycles: Cycles, cuts: int) -> bool:
    """Any movement has a few like pieces at uneven times, so those must be more alike.

    So must those of a part of the span, which `cuts` have given further chances.
    """
    periods = np.diff(cycles.bounds.mean(1))
    unevenness = min(float(periods.std() / periods.mean()), 0.25)
    return cycles.similarity >= 0.42 + 0.9 / len(cycles.bounds) + 1.2 * unevenness + 0.04 * cuts


def _explained(bout: Cycles) -> float:
    """No more than its own time, although a gentler movement beside it passes for rest."""
    return min(bout.explained, bout.similarity * _time_at_work(bout.bounds))


def _bouts(values: np.ndarray, cuts: int = 0) -> list[Cycles]:
    """The cycles of all `values`, or those before and after a change, if they fit better so."""
    cycles = cycles_in(values, SHORTEST * RATE, LONGEST * RATE)
    whole = [cycles] if cycles and _is_no_chance(cycles, cuts) else []
    explained = sum(map(_explained, whole))
    if (
        cuts == _MOST_CUTS
        or len(values) < 2 * _SHORTEST_BOUT
        or explained > _GOOD_FIT * len(values)
    ):
        return whole
    change = _greatest_change(values)
    before, after = (_bouts(part, cuts + 1) for part in np.split(values, [change]))
    parts = [*before, *(bout._replace(bounds=bout.bounds + change) for bout in after)]
    parts = [bout for bout in parts if len(bout.bounds) > 2]
    if parts:
        main = max(parts, key=_explained)
        parts = [b for b in parts if 1 / _OTHER_TEMPO < b.period / main.period < _OTHER_TEMPO]
    return parts if sum(map(_explained, parts)) > _GAIN_OF_A_CUT * explained else whole


def _greatest_change(values: np.ndarray) -> int:
    """The frame at which two Gaussians, one before and one after, describe the movement best."""
    rows = np.column_stack([np.ones(len(values)), values, 3 * np.gradient(values, axis=0)])
    edges = np.linspace(_SHORTEST_BOUT, len(rows) - _SHORTEST_BOUT, 200).astype(int)
    moments = np.cumsum([part.T @ part for part in np.split(rows, edges)], 0)
    noise = np.diag(np.arange(rows.shape[1]) > 0)
    cost = np.zeros(len(edges))
    for side in (moments[:-1], moments[-1] - moments[:-1]):
        counts = side[:, 0, 0]
        cost += counts * np.linalg.slogdet(side / counts[:, None, None] + noise)[1]
    return int(edges[cost.argmin()])
