"""Scores of whole segments, which punish a flickering timeline (Lea et al., 2017)."""

from typing import NamedTuple

import numpy as np

OVERLAPS = (10, 25, 50)


class Segments(NamedTuple):
    starts: np.ndarray
    stops: np.ndarray
    classes: np.ndarray


def runs_of(members: np.ndarray, breaks: np.ndarray) -> Segments:
    """Each class's runs in `[instant, class]`, also cut before each of `breaks`, by class."""
    joined = members & np.roll(members, 1, axis=0) & ~breaks[:, None]
    joined[:1] = False
    classes, starts = np.nonzero((members & ~joined).T)
    return Segments(starts, np.nonzero((members & ~np.roll(joined, -1, axis=0)).T)[1] + 1, classes)


def order_of(segments: Segments) -> np.ndarray:
    return segments.classes[np.argsort(segments.starts, kind="stable")]


def matches(true: Segments, predicted: Segments) -> np.ndarray:
    """For each of `OVERLAPS`, how many true segments a predicted one of their class finds."""
    best = np.zeros(len(true.starts))
    for start, stop, label in zip(*predicted, strict=True):
        own = slice(*np.searchsorted(true.classes, [label, label + 1]))
        near = own.start + np.arange(
            np.searchsorted(true.stops[own], start, "right"),
            np.searchsorted(true.starts[own], stop),
        )
        if len(near):
            shared = np.minimum(stop, true.stops[near]) - np.maximum(start, true.starts[near])
            either = np.maximum(stop, true.stops[near]) - np.minimum(start, true.starts[near])
            chosen = (shared / either).argmax()
            best[near[chosen]] = max(best[near[chosen]], shared[chosen] / either[chosen])
    return np.array([(best >= overlap / 100).sum() for overlap in OVERLAPS])


def edit_score(true: np.ndarray, predicted: np.ndarray) -> float:
    """One minus the Levenshtein distance of the two orders of classes, over the longer length."""
    steps = np.arange(len(predicted) + 1)
    row = steps
    for index, label in enumerate(true, 1):
        row = np.append(index, np.minimum(row[1:] + 1, row[:-1] + (predicted != label)))
        row = np.minimum.accumulate(row - steps) + steps
    return float(1 - row[-1] / max(len(true), len(predicted), 1))
