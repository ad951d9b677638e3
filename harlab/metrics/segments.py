"""Scores of whole segments, which punish a flickering timeline (Lea et al., 2017)."""

from typing import NamedTuple

import numpy as np

OVERLAPS = (10, 25, 50)


class Segments(NamedTuple):
    starts: np.ndarray
    stops: np.ndarray
    classes: np.ndarray


def runs_of(classes: np.ndarray, breaks: np.ndarray, background: np.ndarray) -> Segments:
    """Runs of equal classes, also cut before each of `breaks`, less the `background` classes."""
    starts = np.flatnonzero(np.append(True, np.diff(classes) != 0) | breaks)
    kept = ~np.isin(classes[starts], background)
    return Segments(starts[kept], np.append(starts[1:], len(classes))[kept], classes[starts][kept])


def matches(true: Segments, predicted: Segments) -> np.ndarray:
    """For each of `OVERLAPS`, how many true segments a predicted one of their class finds."""
    best = np.zeros(len(true.starts))
    for start, stop, label in zip(*predicted, strict=True):
        near = np.arange(
            np.searchsorted(true.stops, start, "right"), np.searchsorted(true.starts, stop)
        )
        near = near[true.classes[near] == label]
        if len(near):
            shared = np.minimum(stop, true.stops[near]) - np.maximum(start, true.starts[near])
            ratio = shared / (
                np.maximum(stop, true.stops[near]) - np.minimum(start, true.starts[near])
            )
            chosen = near[ratio.argmax()]
            best[chosen] = max(best[chosen], ratio.max())
    return np.array([(best >= overlap / 100).sum() for overlap in OVERLAPS])


def edit_score(true: np.ndarray, predicted: np.ndarray) -> float:
    """One minus the Levenshtein distance of the two orders of classes, over the longer length."""
    steps = np.arange(len(predicted) + 1)
    row = steps
    for index, label in enumerate(true, 1):
        row = np.append(index, np.minimum(row[1:] + 1, row[:-1] + (predicted != label)))
        row = np.minimum.accumulate(row - steps) + steps
    return float(1 - row[-1] / max(len(true), len(predicted), 1))
