"""Every score of a set of predicted timelines, overall, per class and per subject."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harlab.metrics import segments, windows
from harlab.recording import NULL, Segment, label_key

NO_PREDICTION = "(no prediction)"


@dataclass(frozen=True)
class Case:
    """The truth and the prediction for one stretch of one recording."""

    subject: str
    true: list[Segment]
    predicted: list[Segment]
    origin: int | None = None
    """Epoch nanoseconds of time zero, for a metric that counts whole seconds of the day."""


class _Classes:
    """The model's classes, then those that only the truth has, then `NO_PREDICTION`."""

    def __init__(self, known: Sequence[str], cases: Sequence[Case]) -> None:
        found = [label for case in cases for segment in case.true for label in segment.labels]
        names: dict[str, str] = {}
        for name in [*known, *sorted(set(found)), NO_PREDICTION]:
            names.setdefault(label_key(name), name)
        self.names = list(names.values())
        self.index = {key: position for position, key in enumerate(names)}
        self.nothing = len(names) - 1
        self.null = self.index.get(NULL, self.nothing)

    def at(self, stretches: list[Segment], instants: np.ndarray) -> np.ndarray:
        edges = [edge for segment in stretches for edge in segment[:2]]
        classes = np.full(len(edges) + 1, self.nothing)
        classes[1::2] = [self.index[label_key(segment.labels[0])] for segment in stretches]
        return classes[np.searchsorted(edges, instants, side="right")]

    def pairs(self, case: Case, step: float, phase: float) -> tuple[np.ndarray, ...]:
        """True and predicted classes at the labelled instants `phase + i * step`, and each `i`."""
        first, last = (
            math.floor((t - phase) / step) for t in (case.true[0].start, case.true[-1].end)
        )
        ticks = np.arange(first, last + 1)
        true, predicted = (
            self.at(own, phase + ticks * step) for own in (case.true, case.predicted)
        )
        labelled = true != self.nothing
        return true[labelled], predicted[labelled], ticks[labelled]


@dataclass(frozen=True)
class _Tally:
    pairs: tuple[np.ndarray, np.ndarray]
    matches: np.ndarray
    segments: int
    edit: float | None
    spans_right: list[bool]


def _tally(case: Case, classes: _Classes, step: float) -> _Tally:
    true, predicted, ticks = classes.pairs(case, step, step / 2)
    if not len(true):
        return _Tally((true, predicted), np.zeros(3), 0, None, _spans_right(case))
    breaks = np.append(False, np.diff(ticks) > 1)
    background = np.array([classes.null, classes.nothing])
    real, found = (segments.runs_of(own, breaks, background) for own in (true, predicted))
    count = len(real.starts) + len(found.starts)
    edit = segments.edit_score(real.classes, found.classes) if count else None
    return _Tally((true, predicted), segments.matches(real, found), count, edit, _spans_right(case))


def _spans_right(case: Case) -> list[bool]:
    """For each true span, whether its own class covers more of it than anything else."""
    starts, ends = np.array([segment[:2] for segment in case.predicted]).reshape(-1, 2).T
    right = []
    for span in case.true:
        cover: dict[str | None, float] = {None: span.end - span.start}
        near = slice(np.searchsorted(ends, span.start, "right"), np.searchsorted(starts, span.end))
        for guess in case.predicted[near]:
            shared = min(span.end, guess.end) - max(span.start, guess.start)
            key = label_key(guess.labels[0])
            cover[key] = cover.get(key, 0) + shared
            cover[None] -= shared
        right.append(max(cover, key=cover.__getitem__) == label_key(span.labels[0]))
    return right


def _confusion(pairs: Sequence[tuple[np.ndarray, ...]], classes: _Classes) -> np.ndarray:
    true, predicted = (np.concatenate([pair[side] for pair in pairs]) for side in (0, 1))
    return windows.confusion_of(true, predicted, len(classes.names))


def _without_null(confusion: np.ndarray, classes: _Classes) -> np.ndarray:
    """Time whose truth is null is dropped; predicting null elsewhere is still a miss."""
    return confusion * (np.arange(len(confusion)) != classes.null)[:, None]


def _summary(tallies: Sequence[_Tally], classes: _Classes, step: float) -> dict[str, Any]:
    confusion = _confusion([tally.pairs for tally in tallies], classes)
    found = 2 * sum(tally.matches for tally in tallies) / max(1, sum(t.segments for t in tallies))
    edits = [tally.edit for tally in tallies if tally.edit is not None]
    return {
        **windows.headline(confusion),
        "without_null": windows.headline(_without_null(confusion, classes)),
        **{f"segment_f1_{o}": float(f1) for o, f1 in zip(segments.OVERLAPS, found, strict=True)},
        "edit_score": float(np.mean(edits)) if edits else None,
        "span_accuracy": float(np.mean([right for t in tallies for right in t.spans_right])),
        "seconds": float(confusion.sum() * step),
        "seconds_without_prediction": float(confusion[:, classes.nothing].sum() * step),
    }


def score(cases: Sequence[Case], known: Sequence[str], step: float = 1.0) -> dict[str, Any]:
    """Reads both timelines in the middle of every `step` seconds; docs/outputs.md has the rules."""
    cases = [case for case in cases if case.true]
    classes = _Classes(known, cases)
    tallies = [_tally(case, classes, step) for case in cases]
    confusion = _confusion([tally.pairs for tally in tallies], classes)
    by_class = windows.per_class(confusion)
    used = np.flatnonzero(confusion.sum(0) + confusion.sum(1))
    return {
        **_summary(tallies, classes, step),
        "per_class": {
            classes.names[index]: {
                **{name: float(values[index]) for name, values in by_class.items()},
                "seconds": float(confusion[index].sum() * step),
            }
            for index in np.flatnonzero(confusion.sum(1))
        },
        "per_subject": {
            subject: _summary(
                [
                    tally
                    for tally, case in zip(tallies, cases, strict=True)
                    if case.subject == subject
                ],
                classes,
                step,
            )
            for subject in sorted({case.subject for case in cases})
        },
        "confusion": {
            "classes": [classes.names[index] for index in used],
            "seconds": (confusion[np.ix_(used, used)] * step).tolist(),
        },
    }


def official_f1(cases: Sequence[Case], known: Sequence[str], fixed: Sequence[str]) -> float:
    """OpenPack's score: the end of each clock second, without null, over the `fixed` classes."""
    cases = [case for case in cases if case.true]
    classes = _Classes([*known, *fixed], cases)
    pairs = [classes.pairs(case, 1.0, 0.9995 - (case.origin or 0) % 10**9 / 1e9) for case in cases]
    f1 = windows.per_class(_without_null(_confusion(pairs, classes), classes))["f1"]
    return float(np.mean([f1[classes.index[label_key(name)]] for name in fixed]))
