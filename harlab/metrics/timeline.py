"""Every score of a set of predicted timelines, overall, per class and per subject."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harlab.metrics import segments, windows
from harlab.recording import MARKS, NULL, Attribute, Segment, label_key

NO_PREDICTION = "(no prediction)"


@dataclass(frozen=True)
class Case:
    """The truth and the prediction for one stretch of one recording."""

    subject: str
    true: list[Segment]
    predicted: list[Segment]
    origin: int | None = None
    """Epoch nanoseconds of time zero, for a metric that counts whole seconds of the day."""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    rows: Sequence[tuple[float, float, str, float]] = ()
    """The timeline that `predicted` was made from: start, end, label and confidence."""


class _Classes:
    """The model's classes, then those that only the truth has, then the marks that are neither."""

    def __init__(self, known: Sequence[str], cases: Sequence[Case]) -> None:
        true_labels = {label for case in cases for segment in case.true for label in segment.labels}
        names: dict[str, str] = {}
        for name in [*known, *sorted(true_labels)]:
            names.setdefault(label_key(name), name)
        work = names.keys() - {NULL}
        names |= {mark: mark for mark in MARKS if mark not in names}
        self.names = list(names.values())
        self.index = {key: position for position, key in enumerate(names)}
        self.is_work = np.array([key in work for key in names])

    def at(self, stretches: list[Segment], instants: np.ndarray) -> np.ndarray:
        """`[instant, class]`, True where the class is active."""
        active = np.zeros((2 * len(stretches) + 1, len(self.names)), bool)
        for row, segment in zip(active[1::2], stretches, strict=True):
            row[[self.index[label_key(label)] for label in segment.labels]] = True
        edges = [edge for segment in stretches for edge in segment[:2]]
        return active[np.searchsorted(edges, instants, side="right")]

    def pairs(self, case: Case, step: float, phase: float) -> tuple[np.ndarray, ...]:
        """True and predicted classes at the labelled instants `phase + i * step`, and each `i`."""
        first, last = (
            math.floor((t - phase) / step) for t in (case.true[0].start, case.true[-1].end)
        )
        ticks = np.arange(first, last + 1)
        instants = phase + ticks * step
        true, predicted = self.at(case.true, instants), self.at(case.predicted, instants)
        labelled = true.any(1)
        return true[labelled], predicted[labelled], ticks[labelled]

    def without_null(
        self, true: np.ndarray, predicted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Time whose truth is null is dropped; predicting null elsewhere is still a miss."""
        work = (true & self.is_work).any(1)
        return true[work] & self.is_work, predicted[work]


@dataclass(frozen=True)
class _Tally:
    case: Case
    true: np.ndarray
    predicted: np.ndarray
    matches: np.ndarray
    segments: int
    edit: float | None
    spans_correct: list[bool]


def _tally(case: Case, classes: _Classes, step: float) -> _Tally:
    true, predicted, ticks = classes.pairs(case, step, step / 2)
    breaks = np.diff(ticks, prepend=ticks[:1]) > 1
    true_runs = segments.runs_of(true & classes.is_work, breaks)
    predicted_runs = segments.runs_of(predicted & classes.is_work, breaks)
    count, edit = len(true_runs.starts) + len(predicted_runs.starts), None
    if count:
        edit = segments.edit_score(segments.order_of(true_runs), segments.order_of(predicted_runs))
    matches = segments.matches(true_runs, predicted_runs)
    return _Tally(case, true, predicted, matches, count, edit, spans_correct(case))


def spans_correct(case: Case) -> list[bool]:
    """For each true span of work, whether the prediction that covers most of it is correct."""
    starts, ends = np.array([segment[:2] for segment in case.predicted]).reshape(-1, 2).T
    correct = []
    for start, end, labels in case.true:
        cover: dict[frozenset[str], float] = {frozenset(): end - start}
        first, stop = np.searchsorted(ends, start, "right"), np.searchsorted(starts, end)
        for segment in case.predicted[first:stop]:
            shared = min(end, segment.end) - max(start, segment.start)
            key = frozenset(map(label_key, segment.labels))
            cover[key] = cover.get(key, 0) + shared
            cover[frozenset()] -= shared
        if (true := frozenset(map(label_key, labels))) != {NULL}:
            correct.append(max(cover, key=cover.__getitem__) == true)
    return correct


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


class Scores:
    """Reads both timelines in the middle of every `step` seconds; docs/outputs.md has the rules."""

    def __init__(self, cases: Sequence[Case], known: Sequence[str], step: float = 1.0) -> None:
        self._classes, self._step = _Classes(known, cases), step
        self._tallies = [_tally(case, self._classes, step) for case in cases if case.true]

    def to_dict(self) -> dict[str, Any]:
        true, predicted = self._joined(self._tallies)
        counts, names = windows.Counts.of(true, predicted), self._classes.names
        by_class = counts.per_class()
        confusion = np.pad(windows.confusion(true, predicted), ((0, 1), (0, 0)))
        used = np.flatnonzero(confusion.sum(0) + confusion.sum(1))
        return {
            **self.summary(),
            "per_class": {
                names[index]: {
                    **{name: float(values[index]) for name, values in by_class.items()},
                    "seconds": float(counts.true[index] * self._step),
                }
                for index in np.flatnonzero(counts.true)
            },
            "per_subject": self.grouped(lambda case: case.subject),
            "confusion": {
                "classes": [[*names, NO_PREDICTION][index] for index in used],
                "seconds": (confusion[np.ix_(used, used)] * self._step).tolist(),
            },
        }

    def summary(self) -> dict[str, Any]:
        return self._summary(self._tallies)

    def grouped(self, group_of: Callable[[Case], str]) -> dict[str, dict[str, Any]]:
        groups: dict[str, list[_Tally]] = {}
        for tally in self._tallies:
            groups.setdefault(group_of(tally.case), []).append(tally)
        return {name: self._summary(groups[name]) for name in sorted(groups)}

    @staticmethod
    def _joined(tallies: Sequence[_Tally]) -> tuple[np.ndarray, np.ndarray]:
        true, predicted = [t.true for t in tallies], [t.predicted for t in tallies]
        return np.concatenate(true), np.concatenate(predicted)

    def _summary(self, tallies: Sequence[_Tally]) -> dict[str, Any]:
        true, predicted = self._joined(tallies)
        matches = np.sum([tally.matches for tally in tallies], 0)
        f1 = 2 * matches / max(1, sum(tally.segments for tally in tallies))
        return {
            **windows.headline(true, predicted),
            "without_null": windows.headline(*self._classes.without_null(true, predicted)),
            **{f"segment_f1_{iou}": float(f1[i]) for i, iou in enumerate(segments.OVERLAPS)},
            "edit_score": _mean([tally.edit for tally in tallies if tally.edit is not None]),
            "span_accuracy": _mean(
                [correct for tally in tallies for correct in tally.spans_correct]
            ),
            "seconds": len(true) * self._step,
            "seconds_without_prediction": float((~predicted.any(1)).sum() * self._step),
        }


def official_f1(cases: Sequence[Case], known: Sequence[str], fixed: Sequence[str]) -> float:
    """OpenPack's score: the end of each clock second, without null, over the `fixed` classes."""
    classes = _Classes([*known, *fixed], cases)
    pairs = [
        classes.pairs(case, 1.0, 0.9995 - (case.origin or 0) % 10**9 / 1e9)
        for case in cases
        if case.true
    ]
    true, predicted, _ = map(np.concatenate, zip(*pairs, strict=True))
    f1 = windows.Counts.of(*classes.without_null(true, predicted)).per_class()["f1"]
    return float(np.mean([f1[classes.index[label_key(name)]] for name in fixed]))
