"""Scores per window to a timeline."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from harlab.dsp.timing import grid_range
from harlab.metrics.segments import runs_of
from harlab.models.settings import Decoding
from harlab.recording import Interval

_SHARPNESS = 10
"""Logits per unit of similarity."""
_MOST_CANDIDATES = 256
_WINDOWS_AT_ONCE = 1024
_ADAPTATION_ROUNDS = 3
_ADAPTATION_DAMPING = 30.0
"""With this many seconds of evidence, half of a measured offset is removed."""


class Outputs(NamedTuple):
    """What a model gives for one recording. Row `i` of `values` labels step `steps[i]`."""

    steps: np.ndarray
    values: np.ndarray
    hop: float
    covered: list[Interval]
    unworn: Sequence[Interval] = ()
    """Where no sensor was worn."""

    @property
    def centres(self) -> np.ndarray:
        return (self.steps + 0.5) * self.hop

    def during(self, start: float, end: float) -> slice:
        """The windows that the stretch touches."""
        steps = grid_range(start, end, 1 / self.hop)
        return slice(*np.searchsorted(self.steps, [steps.start, steps.stop]))


class TimelineRow(NamedTuple):
    start: float
    end: float
    name: str
    confidence: float


def _carried(totals: np.ndarray, switch_cost: float) -> np.ndarray:
    return np.maximum(totals - totals.max(-1, keepdims=True), -switch_cost)


class OnlineViterbi:
    """Viterbi decoding for live use: the last step of the best path so far is the decision."""

    def __init__(self, classes: int, switch_cost: float, concurrent: bool) -> None:
        self._cost, self._concurrent = switch_cost, concurrent
        self._totals, self._off_and_on = np.zeros(classes), np.zeros((classes, 2))

    def step(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As a row of `one_at_a_time` or `concurrently`."""
        self._totals = _carried(self._totals, self._cost) + logits
        likeliest = np.arange(len(logits)) == self._totals.argmax()
        if not self._concurrent:
            return likeliest, softmax(logits)
        self._off_and_on = _carried(self._off_and_on, self._cost) + logits[:, None] * (0, 1)
        on = self._off_and_on.argmax(1) == 1
        return on if on.any() else likeliest, expit(logits)


def viterbi(logits: np.ndarray, switch_cost: float) -> np.ndarray:
    """The classes with the largest sum of logits, where every change costs `switch_cost`.

    All changes cost the same: no order of activities is assumed.
    """
    if not switch_cost:
        return logits.argmax(1)
    totals = logits.astype(np.float64)
    for before, now in pairwise(totals):
        now += _carried(before, switch_cost)
    leaders = totals.argmax(1).tolist()
    stays = totals >= totals.max(1, keepdims=True) - switch_cost
    path = leaders.copy()
    for step in range(len(path) - 2, -1, -1):
        path[step] = path[step + 1] if stays[step, path[step + 1]] else leaders[step]
    return np.array(path)


def adapt(logits: np.ndarray, switch_cost: float, hop: float) -> np.ndarray:
    """Remove a new person's standing offset towards some classes.

    A class's offset is its mean logit while something else is happening. That does not depend on
    how much time the class takes, so a day of one activity is not pushed towards an even mix.
    """
    centred = logits - logits.mean(1, keepdims=True)
    offset = np.zeros(logits.shape[1])
    for _ in range(_ADAPTATION_ROUNDS):
        idle = np.arange(logits.shape[1]) != viterbi(centred - offset, switch_cost)[:, None]
        floor = (centred * idle).sum(1, keepdims=True) / idle.sum(1, keepdims=True)
        offset = ((centred - floor) * idle).sum(0) / (idle.sum(0) + _ADAPTATION_DAMPING / hop)
    return centred - offset


def one_at_a_time(logits: np.ndarray, switch_cost: float) -> tuple[np.ndarray, np.ndarray]:
    """Which class holds in each window, and the probabilities, both `[window, class]`."""
    return np.arange(logits.shape[1]) == viterbi(logits, switch_cost)[:, None], softmax(
        logits, axis=1
    )


def concurrently(logits: np.ndarray, switch_cost: float) -> tuple[np.ndarray, np.ndarray]:
    """Each class is on or off by itself; where all are off, the likeliest is on."""
    on = np.column_stack(
        [
            viterbi(np.column_stack([np.zeros_like(column), column]), switch_cost) == 1
            for column in logits.T
        ]
    )
    idle = ~on.any(1)
    on[idle] = one_at_a_time(logits, switch_cost)[0][idle]
    return on, expit(logits)


def decode(
    logits: Outputs, names: Sequence[str], settings: Decoding, concurrent: bool = False
) -> list[TimelineRow]:
    """One row for each run of a class. Its confidence is the run's mean probability."""
    cost, values = settings.switch_cost / logits.hop, logits.values
    if settings.adapt and not concurrent and len(names) > 1:
        values = adapt(values, cost, logits.hop)
    if settings.causal:
        steps = map(OnlineViterbi(len(names), cost, concurrent).step, values)
        on, probabilities = map(np.array, zip(*steps, strict=True))
    else:
        on, probabilities = (concurrently if concurrent else one_at_a_time)(values, cost)
    rows = []
    for start, end in logits.covered:
        windows = logits.during(start, end)
        times = [start, *(logits.steps[windows][1:] * logits.hop).tolist(), end]
        runs = runs_of(on[windows], np.zeros(len(on[windows]), bool))
        rows += [
            TimelineRow(
                times[a], times[b], names[index], float(probabilities[windows][a:b, index].mean())
            )
            for a, b, index in zip(*runs, strict=True)
        ]
    return sorted(rows)


def nearest(
    points: Outputs, candidates: np.ndarray, names: Sequence[str], settings: Decoding
) -> list[TimelineRow]:
    """The most similar candidate at each time.

    From a long list, only those that are the nearest somewhere in a block of windows compete in it.
    """
    if len(names) <= _MOST_CANDIDATES:
        return decode(
            points._replace(values=_SHARPNESS * points.values @ candidates.T), names, settings
        )
    rows: list[TimelineRow] = []
    for first in range(0, len(points.steps), _WINDOWS_AT_ONCE):
        steps, values = (array[first : first + _WINDOWS_AT_ONCE] for array in points[:2])
        logits = _SHARPNESS * values @ candidates.T
        kept = np.unique(logits.argmax(1))
        low, high = steps[0] * points.hop, (steps[-1] + 1) * points.hop
        covered = [(max(a, low), min(b, high)) for a, b in points.covered if a < high and b > low]
        block = Outputs(steps, logits[:, kept], points.hop, covered)
        rows += decode(block, [names[index] for index in kept], settings)
    return joined(rows)


def joined(rows: Sequence[TimelineRow]) -> list[TimelineRow]:
    """Neighbours that say the same become one row."""
    kept: list[TimelineRow] = []
    for row in rows:
        if kept and (last := kept[-1]).name == row.name and last.end == row.start:
            share = (row.end - row.start) / (row.end - last.start)
            confidence = last.confidence + share * (row.confidence - last.confidence)
            kept[-1] = TimelineRow(last.start, row.end, row.name, confidence)
        else:
            kept.append(row)
    return kept
