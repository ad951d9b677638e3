"""Scores of whole segments, which punish a flickering timeline (Lea et al., 2017)."""

from typing import NamedTuple

import numpy as np

OVERLAPS = (10, 25, 50)
"""IoU thresholds, in per cent."""


class Segments(NamedTuple):
    starts: np.ndarray
    stops: np.ndarray
    classes: np.ndarray


def runs_of(active: np.ndarray, breaks: np.ndarray) -> Segments:
    """The runs of True in `[instant, class]`, sorted by class. `breaks` marks forced starts."""
    joined = active & np.roll(active, 1, axis=0) & ~breaks[:, None]
    joined[:1] = False
    classes, starts = np.nonzero((active & ~joined).T)
    return Segments(starts, np.nonzero((active & ~np.roll(joined, -1, axis=0)).T)[1] + 1, classes)


def order_of(segments: Segments) -> np.ndarray:
    return segments.classes[np.argsort(segments.starts, kind="stable")]


def matches(true: Segments, predicted: Segments) -> np.ndarray:
    """How many true segments a prediction of their class matches, at each IoU in `OVERLAPS`."""
    best = np.zeros(len(true.starts))
    for start, stop, label in zip(*predicted, strict=True):
        same_class = slice(*np.searchsorted(true.classes, [label, label + 1]))
        near = same_class.start + np.arange(
            np.searchsorted(true.stops[same_class], start, "right"),
            np.searchsorted(true.starts[same_class], stop),
        )
        if len(near):
            intersection = np.minimum(stop, true.stops[near]) - np.maximum(start, true.starts[near])
            union = np.maximum(stop, true.stops[near]) - np.minimum(start, true.starts[near])
            iou = intersection / union
            match = near[iou.argmax()]
            best[match] = max(best[match], iou.max())
    return np.array([(best >= overlap / 100).sum() for overlap in OVERLAPS])


def edit_score(true: np.ndarray, predicted: np.ndarray) -> float:
    """One minus the Levenshtein distance of the two orders of classes, over the longer length."""
    steps = np.arange(len(predicted) + 1)
    row = steps
    for index, label in enumerate(true, 1):
        row = np.append(index, np.minimum(row[1:] + 1, row[:-1] + (predicted != label)))
        row = np.minimum.accumulate(row - steps) + steps
    return float(1 - row[-1] / max(len(true), len(predicted), 1))
