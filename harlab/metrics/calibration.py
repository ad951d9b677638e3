"""Whether a timeline's confidence is the chance that its label is right."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harlab.metrics.timeline import Case
from harlab.recording import MARKS, NOT_WORN, UNKNOWN, label_key

BINS = 10
_CURVE_POINTS = 100


def reliability(confidence: ArrayLike, correct: ArrayLike) -> list[dict[str, float]]:
    """The bins of confidence that hold anything. Each includes its upper edge."""
    confidence, correct = np.asarray(confidence, float), np.asarray(correct, float)
    bins = np.searchsorted(np.arange(1, BINS) / BINS, confidence)
    return [
        {
            "low": index / BINS,
            "high": (index + 1) / BINS,
            "confidence": float(confidence[bins == index].mean()),
            "accuracy": float(correct[bins == index].mean()),
            "share": float((bins == index).mean()),
        }
        for index in np.unique(bins).tolist()
    ]


def calibration_error(confidence: ArrayLike, correct: ArrayLike) -> float:
    """The expected calibration error: each bin's gap between its mean confidence and its accuracy,
    weighted by its share. Both arrays have one value for each instant."""
    bins = reliability(confidence, correct)
    return float(sum(row["share"] * abs(row["confidence"] - row["accuracy"]) for row in bins))


def accuracy_by_share_kept(confidence: np.ndarray, correct: np.ndarray) -> list[dict[str, float]]:
    """What keeping the instants of at least each `confidence` gives, from the strictest on.

    There is at most one point for each per cent of the time. NaN is never kept.
    """
    answered = ~np.isnan(confidence)
    negated, level = np.unique(-confidence[answered], return_inverse=True)
    kept, hits = np.bincount(level).cumsum(), np.bincount(level, correct[answered]).cumsum()
    per_cent = np.ceil(kept * _CURVE_POINTS / len(confidence))
    return [
        {
            "confidence": float(-negated[index]),
            "share": float(kept[index] / len(confidence)),
            "accuracy": float(hits[index] / kept[index]),
        }
        for index in np.flatnonzero(np.diff(per_cent, append=np.inf))
    ]


class _Readings(NamedTuple):
    row_confidence: np.ndarray
    """One value for each scored instant under each row, as `row_correct` and `row_label` have."""
    row_correct: np.ndarray
    row_label: np.ndarray
    confidence: np.ndarray
    """For each scored instant, the lowest of its rows'. NaN where no row names a class."""
    correct: np.ndarray
    """For each scored instant, whether exactly its true classes are predicted."""


def _read(case: Case, classes: Collection[str], step: float) -> _Readings:
    """`classes` are the `label_key`s that the model can answer with."""
    starts, ends = np.array([segment[:2] for segment in case.true]).T
    instants = step / 2 + np.arange(starts[0] // step - 1, ends[-1] // step + 1) * step
    segment = np.searchsorted(starts, instants, "right") - 1
    labelled = (segment >= 0) & (instants < ends[segment])
    instants, segment = instants[labelled], segment[labelled]
    truths = [set(map(label_key, true.labels)) for true in case.true]

    lowest = np.full(len(instants), np.nan)
    rows, hits = np.zeros((2, len(instants)), int)
    confidences, corrects, labels = [], [], []
    for start, end, label, confidence in case.rows:
        key, under = label_key(label), slice(*np.searchsorted(instants, [start, end]))
        is_mark = key in MARKS and key not in classes
        here = [truths[index] for index in segment[under]]
        is_true = [key in truth for truth in here]
        rows[under] += 1
        hits[under] += np.array(is_true, int)
        if not is_mark:
            lowest[under] = np.fmin(lowest[under], confidence)
        elif key == UNKNOWN:
            is_true = [not any(name in classes for name in truth) for truth in here]
        confidences += [confidence] * len(here)
        corrects += is_true
        labels += [key] * len(here)
    exact = (hits == rows) & (hits == np.array([len(truth) for truth in truths])[segment])
    return _Readings(
        np.array(confidences), np.array(corrects, bool), np.array(labels, object), lowest, exact
    )


def confidence_scores(cases: Sequence[Case], known: Sequence[str], step: float) -> dict[str, Any]:
    """Calibration, and the time of each mark, at the instants at which `timeline.Scores` reads.

    `known` are the classes that the model can answer with. docs/outputs.md has the rules.
    """
    classes = set(map(label_key, known))
    if not (by_case := [_read(case, classes, step) for case in cases if case.true]):
        return {}
    readings = _Readings(*map(np.concatenate, zip(*by_case, strict=True)))
    scores: dict[str, Any] = {
        "seconds_unknown": float((readings.row_label == UNKNOWN).sum() * step),
        "seconds_not_worn": float((readings.row_label == NOT_WORN).sum() * step),
    }
    if len(readings.row_label):
        by_row = readings.row_confidence, readings.row_correct
        scores["calibration_error"] = calibration_error(*by_row)
        scores["reliability"] = reliability(*by_row)
        scores["accuracy_by_share_kept"] = accuracy_by_share_kept(
            readings.confidence, readings.correct
        )
    return scores
