"""How one person wore one sensor, from the unlabelled signal.

It is the turn under which the person's motion is likeliest among the training people's. One
posture or one kind of movement could be other work as well as another mounting, so evidence counts
by how varied it is, not by how long it lasts, and it must outweigh the cost of leaving the signal
as it is.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from harlab.dsp import turns
from harlab.dsp.motion_density import MotionDensity, Scorer, turned, without_rotation
from harlab.dsp.viterbi import carried, viterbi

# Costs and evidence are in units of log density.
_ALIGNED_COST, _FREE_COST, _MIRROR_COST = 6.0, 7.0, 2.0
"""Of a turn that maps axes onto axes, of any other turn, and what a mirror adds."""
_CHANGE_COST = 12.0
"""Of another mounting within unbroken signal. After a break it costs `_BREAK_COST`."""
_BREAK_COST = 3.0
_MOST_EVIDENCE = 4.0
"""One window holds at most this much against a turn."""
_ALIKE = 0.5
"""The squared distance at which two descriptions begin to count as different."""
_COMPARED_WINDOWS = 256
_SITTING_WINDOWS = 120
"""A sitting is a recording, or as many clips in a row as have this many windows."""
_SEARCHED_WINDOWS, _SEARCHED_SHARE = 96, 0.1
"""The whole grid is tried on this many of a person's windows, plus this share of them."""
_REFINING_WINDOWS, _REFINING_DEGREES = 160, (20, 12, 7)
_HABIT_DEGREES = 40
"""A smaller tilt may as well be the person's way of moving, and is left as it is."""
_SAME_DEGREES = 20
"""A turn this near to an axis-aligned one is taken to be it. Models tolerate that much."""
_LEAST_PAUSE = 10.0
"""Seconds without a worn sensor, after which live use begins its search afresh."""
_LEAST_WEIGHT = 0.02
"""Live use saves the search on a window that counts for less."""
_LEAST_VARIETY = 8
"""Different movements that a pace is measured from. One brisk movement may be another class."""


class Windows(NamedTuple):
    """Of one recording of a sensor."""

    descriptions: np.ndarray
    after_break: np.ndarray
    """For each window, whether the sensor may have been put on just before it."""


def _likeness(descriptions: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = [np.square(rows).sum(1) for rows in (descriptions, others)]
    distances = squares[0][:, None] + squares[1] - 2 * descriptions @ others.T
    return np.exp(-distances.clip(0, 20 * _ALIKE) / _ALIKE)


def distinctness(descriptions: np.ndarray) -> np.ndarray:
    """One over the number of windows like each. The sum is the number of different motions."""
    stride = len(descriptions) // _COMPARED_WINDOWS + 1
    others, weights = descriptions[::stride], []
    for first in range(0, len(descriptions), 4096):
        alike = _likeness(descriptions[first : first + 4096], others).sum(1)
        is_compared = np.arange(first, first + len(alike)) % stride == 0
        weights.append(1 / (1 + stride * (alike - is_compared).clip(min=0)))
    return np.concatenate(weights)


def _sitting_starts(ends: np.ndarray) -> list[int]:
    """Clips are joined, since ten clips of one movement are still one movement."""
    cuts = [0]
    for end in ends:
        if min(end - cuts[-1], ends[-1] - end) >= _SITTING_WINDOWS:
            cuts.append(end)
    return cuts[1:]


def _rounded(turn: np.ndarray) -> np.ndarray:
    """The turn that is applied in place of the best-fitting one."""
    distances = turns.degrees_between(turns.AXIS_ALIGNED, turn)
    if distances[0] < _HABIT_DEGREES:
        return np.eye(3)
    return turns.AXIS_ALIGNED[distances.argmin()] if distances.min() < _SAME_DEGREES else turn


def _prior_costs(candidates: np.ndarray) -> np.ndarray:
    is_aligned = np.isclose(np.abs(candidates).max(-1), 1).all(-1)
    costs = np.where(is_aligned, _ALIGNED_COST, _FREE_COST)
    costs += _MIRROR_COST * turns.is_mirrored(candidates)
    return np.where(np.isclose(np.trace(candidates, axis1=1, axis2=2), 3), 0, costs)


def _strictness(density: MotionDensity) -> float:
    """Against a few people, every new one looks turned."""
    return 1 + 1 / density.people


def _bounded(evidence: np.ndarray) -> np.ndarray:
    return np.logaddexp(evidence - evidence.max(1, keepdims=True), -_MOST_EVIDENCE)


def _sample(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About `count` windows in their order, and the weight that each stands for."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    step = weights.sum() / count
    drawn = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) * step)
    chosen, repeats = np.unique(drawn, return_counts=True)
    return chosen, repeats * step


class _Search(NamedTuple):
    scorer: Scorer
    descriptions: np.ndarray
    weights: np.ndarray
    after_break: np.ndarray

    def sampled(self, windows: slice, count: int) -> tuple[np.ndarray, "_Search"]:
        chosen, weights = _sample(self.weights[windows], count)
        chosen += windows.start
        after_break = np.diff(self.after_break.cumsum()[chosen], prepend=0) > 0
        return chosen, _Search(self.scorer, self.descriptions[chosen], weights, after_break)

    def scores(self, candidates: np.ndarray) -> np.ndarray:
        return _bounded(self.scorer.evidence(self.descriptions, candidates)) * self.weights[:, None]

    def path(self, candidates: np.ndarray, costs: np.ndarray, strictness: float) -> np.ndarray:
        scores, priors = self.scores(candidates), strictness * costs
        scores[0] -= priors
        changes = strictness * np.where(self.after_break, _BREAK_COST, _CHANGE_COST)
        return viterbi(scores, changes[:, None] + priors)

    def refined(self, turn: np.ndarray) -> np.ndarray:
        for degrees in _REFINING_DEGREES:
            candidates = turns.around(turn, degrees)
            turn = candidates[self.scores(candidates).sum(0).argmax()]
        return turn

    def proposals(self, sittings: Sequence[int], strictness: float) -> np.ndarray:
        """The best turns of each sitting, which is cut where a coarse search sees a change."""
        total = len(self.weights)
        count = _SEARCHED_WINDOWS + round(_SEARCHED_SHARE * total)
        chosen, coarse = self.sampled(slice(0, total), count)
        path = coarse.path(turns.GRID, _prior_costs(turns.GRID), strictness / 2)
        changes = np.flatnonzero(np.diff(path)) + 1
        # A person has one habitual tilt, so that no tilt of its own can explain a turned stretch.
        everything = self.sampled(slice(0, total), _REFINING_WINDOWS)[1]
        proposals = [np.eye(3), everything.refined(np.eye(3))]
        for first, stop in pairwise(sorted({0, *sittings, *chosen[changes], total})):
            _, stretch = self.sampled(slice(first, stop), _REFINING_WINDOWS)
            _, few = stretch.sampled(slice(0, len(stretch.weights)), _SEARCHED_WINDOWS)
            order = np.argsort(_prior_costs(turns.GRID) - few.scores(turns.GRID).sum(0))
            mirrored = turns.is_mirrored(turns.GRID[order])
            for start in (order[mirrored][0], order[~mirrored][0]):
                turn = stretch.refined(turns.GRID[start])
                distances = turns.degrees_between(np.array(proposals), turn)
                if distances[0] >= _HABIT_DEGREES and distances.min() > _REFINING_DEGREES[-1]:
                    proposals.append(turn)
        return np.array(proposals)


class Mounting(NamedTuple):
    turns: list[np.ndarray]
    """For each recording, `[window, 3, 3]`: from the sensor's frame into the training people's."""
    descriptions: np.ndarray
    """Of all the windows, in that frame."""
    weights: np.ndarray

    def briskness(self, density: MotionDensity) -> float | None:
        """The logarithm of the person's pace against the training people's, if that can be told."""
        chosen, weights = _sample(self.weights, 1000)
        values = density.briskness(self.descriptions[chosen])
        moving = ~np.isnan(values)
        if weights[moving].sum() < _LEAST_VARIETY:
            return None
        return float(
            np.quantile(values[moving], 0.5, weights=weights[moving], method="inverted_cdf")
        )


def find_mounting(density: MotionDensity, recordings: Sequence[Windows]) -> Mounting:
    """From all of one person's recordings, in their order."""
    descriptions, after_break = map(np.concatenate, zip(*recordings, strict=True))
    edges = np.cumsum([len(windows.descriptions) for windows in recordings])
    sittings = _sitting_starts(edges)
    weights = np.concatenate(list(map(distinctness, np.split(descriptions, sittings))))
    scorer = density.scorer(slice(0, descriptions.shape[1]))
    search = _Search(scorer, descriptions, weights, after_break)
    candidates = search.proposals(sittings, strictness := _strictness(density))
    applied = np.array(list(map(_rounded, candidates)))
    path = search.path(candidates, _prior_costs(applied), strictness)
    for state in np.unique(path):
        descriptions[path == state] = turned(descriptions[path == state], applied[[state]])[0]
    return Mounting(np.split(applied[path], edges[:-1]), descriptions, weights)


class OnlineMounting:
    """For live use: the best turn of the grid, by the windows so far."""

    def __init__(self, density: MotionDensity) -> None:
        self._density, self._scorers = density, dict[int, Scorer]()
        self._strictness = _strictness(density)
        self._priors = self._strictness * _prior_costs(turns.GRID)
        self._totals = -self._priors
        self._recent: deque[np.ndarray] = deque(maxlen=_COMPARED_WINDOWS)
        self._start = np.inf

    def step(self, description: np.ndarray, start: float) -> np.ndarray:
        """`start` is the window's second. The features of a missing rotation rate are NaN."""
        after_pause, self._start = start - self._start > _LEAST_PAUSE, start
        if after_pause:
            self._recent.clear()
        description = description[None]
        if np.isnan(description).any():
            description = without_rotation(description)
        width, compared = description.shape[1], without_rotation(description)
        if width not in self._scorers:
            self._scorers[width] = self._density.scorer(slice(0, width))
        alike = _likeness(compared, np.concatenate(self._recent)).sum() if self._recent else 0
        self._recent.append(compared)
        # Over a run of like windows these weights sum to about one, as `distinctness` does.
        weight = 1 / (1 + alike) ** 2
        change = 0 if after_pause else self._strictness * _CHANGE_COST
        self._totals = carried(self._totals, change + self._priors)
        if weight > _LEAST_WEIGHT:
            evidence = self._scorers[width].evidence(description, turns.GRID)
            self._totals += weight * _bounded(evidence)[0]
        return turns.GRID[self._totals.argmax()]
