"""Scores per window to a timeline."""

from itertools import pairwise

import numpy as np
from scipy.special import expit, softmax

from harlab.metrics.segments import runs_of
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


def one_at_a_time(logits: np.ndarray, switch_cost: float) -> tuple[np.ndarray, np.ndarray]:
    """Which class holds in each window, and the probabilities, both `[window, class]`."""
    return np.arange(logits.shape[1]) == best_path(logits, switch_cost)[:, None], softmax(
        logits, axis=1
    )


def concurrently(logits: np.ndarray, switch_cost: float) -> tuple[np.ndarray, np.ndarray]:
    """Each class is on or off by itself; where all are off, the likeliest is on."""
    on = np.column_stack(
        [
            best_path(np.column_stack([np.zeros_like(own), own]), switch_cost) == 1
            for own in logits.T
        ]
    )
    idle = ~on.any(1)
    on[idle] = one_at_a_time(logits, switch_cost)[0][idle]
    return on, expit(logits)


def rows_of(
    on: np.ndarray, probabilities: np.ndarray, edges: np.ndarray, covered: list[Interval]
) -> list[tuple[float, float, int, float]]:
    """`(start, end, class, confidence)` for each run of a class within `covered`.

    Window `i` labels `edges[i]` to `edges[i + 1]`. Confidence is the run's mean probability.
    """
    rows = []
    for start, end in covered:
        first = int(np.clip(np.searchsorted(edges, start, side="right") - 1, 0, len(on) - 1))
        stop = int(np.clip(np.searchsorted(edges, end), first + 1, len(on)))
        times = [start, *edges[first + 1 : stop].tolist(), end]
        runs = runs_of(on[first:stop], np.zeros(stop - first, bool))
        rows += [
            (
                times[a],
                times[b],
                int(index),
                float(probabilities[first + a : first + b, index].mean()),
            )
            for a, b, index in zip(*runs, strict=True)
        ]
    return sorted(rows)
