"""Where a person's work lies too far from the training windows of the class that it was given."""

from statistics import median_low

import numpy as np
from scipy.special import expit

from harlab.decoding.calibration import Familiarity
from harlab.dsp.viterbi import carried, viterbi

_CHANGE_COST = 0.4
"""In distance times seconds, so that a brief or slight excess is passed over."""
_MOST_EXCESS = 0.1
"""However far off it is, a brief move is not unknown: new neighbours make it look so."""
_CLIP_MARGIN = 0.15
"""A recording of a few seconds has no time to stay beyond the limit, so it must lie far beyond."""
_MOST_ALLOWANCE = 0.25
_LEAST_SECONDS = 3.0
"""Of a class, for its distance to be measured."""


def typical_distances(
    distances: np.ndarray, classes: np.ndarray, count: int, hop: float
) -> tuple[float | None, ...]:
    """By class, the median of the windows' `distances`."""
    by_class = (distances[classes == index] for index in range(count))
    return tuple(
        round(float(np.median(values)), 4) if len(values) * hop >= _LEAST_SECONDS else None
        for values in by_class
    )


def limit_for(
    familiarity: Familiarity, distances: np.ndarray, classes: np.ndarray, hop: float
) -> float:
    """A new worker lies further off in most classes, and is allowed that much more.

    Unknown work takes the place of a few classes only, however long it lasts.
    """
    measured = typical_distances(distances, classes, len(familiarity.typical), hop)
    excesses = [
        0 if distance is None else distance - typical
        for distance, typical in zip(measured, familiarity.typical, strict=True)
        if typical is not None
    ]
    excess = min(median_low(excesses or [0]), _MOST_ALLOWANCE)
    return familiarity.limit + max(excess, 0)


def _excess(distances: np.ndarray | float, limit: float) -> np.ndarray:
    return np.minimum(distances - limit, _MOST_EXCESS)


def confidence(distances: np.ndarray | float, limit: float) -> np.ndarray:
    """A half at the limit. No unknown work is at hand to calibrate it on."""
    return expit((distances - limit) / _MOST_EXCESS)


def is_unknown(distances: np.ndarray, limit: float, hop: float, causal: bool) -> np.ndarray:
    if causal:
        return np.array(list(map(OnlineUnknown(limit, hop).step, distances)))
    if (seconds := len(distances) * hop) < 2 * _CHANGE_COST / _MOST_EXCESS:
        margin = min(_CLIP_MARGIN, 2 * _CHANGE_COST / seconds)
        return np.full(len(distances), distances.mean() > limit + margin)
    scores = np.column_stack([np.zeros_like(distances), _excess(distances, limit)])
    scores[0, 1] -= _CHANGE_COST / hop
    return viterbi(scores, _CHANGE_COST / hop) == 1


class OnlineUnknown:
    def __init__(self, limit: float, hop: float) -> None:
        self.limit, self._cost = limit, 1.25 * _CHANGE_COST / hop
        self._known_and_unknown = np.array([0, -np.inf])

    def step(self, distance: float) -> bool:
        totals = carried(self._known_and_unknown, self._cost)
        totals[1] += _excess(distance, self.limit)
        self._known_and_unknown = totals
        return bool(totals.argmax())
