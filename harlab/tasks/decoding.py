"""Scores per window to a timeline."""

from itertools import pairwise

import numpy as np
from scipy.special import softmax

from harlab.recording import Interval

_ADAPTATION_ROUNDS = 3
_ADAPTATION_DAMPING = 30.0
"""Seconds of evidence at which half of a measured offset is believed."""


def best_path(logits: np.ndarray, switch_cost: float) -> np.ndarray:
    """The classes with the largest sum of logits, where every change costs `switch_cost`.

    All changes cost the same: no order of activities is assumed.
    """
    if not switch_cost:
        return logits.argmax(1)
    totals = logits.astype(np.float64)
    for before, now in pairwise(totals):
        now += np.maximum(before - before.max(), -switch_cost)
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
        idle = np.arange(logits.shape[1]) != best_path(centred - offset, switch_cost)[:, None]
        floor = (centred * idle).sum(1, keepdims=True) / idle.sum(1, keepdims=True)
        offset = ((centred - floor) * idle).sum(0) / (idle.sum(0) + _ADAPTATION_DAMPING / hop)
    return centred - offset


def rows_of(
    logits: np.ndarray, path: np.ndarray, edges: np.ndarray, covered: list[Interval]
) -> list[tuple[float, float, int, float]]:
    """`(start, end, class, confidence)` for each run of equal classes within `covered`.

    Window `i` labels `edges[i]` to `edges[i + 1]`. Confidence is the run's mean probability.
    """
    confidence = softmax(logits, axis=1)[np.arange(len(path)), path]
    rows = []
    for start, end in covered:
        first = int(np.clip(np.searchsorted(edges, start, side="right") - 1, 0, len(path) - 1))
        stop = int(np.clip(np.searchsorted(edges, end), first + 1, len(path)))
        changes = first + 1 + np.flatnonzero(np.diff(path[first:stop]))
        times = [start, *edges[changes], end]
        for (a, b), (begins, ends) in zip(
            pairwise([first, *changes, stop]), pairwise(times), strict=True
        ):
            rows.append((float(begins), float(ends), int(path[a]), float(confidence[a:b].mean())))
    return rows
