"""A timeline that follows the user's labels at once, with no training.

A model's timeline is the starting point, or without a model `unknown` throughout. Kernel ridge
regression on the embeddings learns where the labels differ from it, and carries that to like work.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from harlab.apps.review.advice import Disagreement, Suggestion
from harlab.apps.review.embeddings import Embeddings
from harlab.apps.review.picking import likeness
from harlab.decoding.timeline import TimelineRow, joined
from harlab.dsp.faults import without
from harlab.dsp.viterbi import viterbi
from harlab.recording import NOT_WORN, UNKNOWN, Span, label_key

_SHARPNESS, _RIDGE = 3.0, 0.3
_SWITCH_COST = 0.5
_UNKNOWN_WEIGHT = 0.25
"""Another person's work is only partly like what was labelled, and should get a class even so."""
_MOST_FITTED = 2500
_WINDOWS_AT_ONCE = 2048
_FOLDS, _WINDOWS_A_SPAN, _MOST_JUDGED = 5, 10, 40_000
_LEAST_SPANS = 4
"""Of a class, for the others to show what it is like."""
_LEAST_MARGIN = 0.3
"""By which another class must lead the user's, to count as a disagreement."""

Timelines = Mapping[str, Sequence[Suggestion]]


class _Labelled(NamedTuple):
    recording: int
    span: Span
    label: int
    windows: range


class _Regression(NamedTuple):
    points: np.ndarray
    coefficients: np.ndarray
    trusted: np.ndarray
    """By window, whether it starts from the model's timeline, or from `unknown`."""


class Suggester:
    """Made anew for each change of the labels or the model. Class 0 is `unknown`."""

    def __init__(
        self, embeddings: Embeddings, spans: Mapping[str, Sequence[Span]], timelines: Timelines
    ) -> None:
        """`timelines` are the model's, if there is one. Both are by recording."""
        self._embeddings, self._timelines, count = embeddings, timelines, len(embeddings.points)
        self._names, self._indices = [UNKNOWN], {UNKNOWN: 0}
        self._spans = [
            _Labelled(
                index, span, self._index(label), embeddings.during(index, span.start, span.end)
            )
            for index, name in enumerate(embeddings.recordings)
            for span in sorted(spans.get(name, ()), key=lambda span: span.start)
            if (label := span.values.get("label")) and not span.mark
        ]
        self._span_at = np.full(count, -1)
        for number, labelled in enumerate(self._spans):
            self._span_at[labelled.windows.start : labelled.windows.stop] = number
        self._label_at = np.array([*(labelled.label for labelled in self._spans), -1])[
            self._span_at
        ]
        self.is_labelled = self._span_at >= 0

        self._given, self._sureness = np.zeros(count, int), np.ones(count, np.float32)
        for index, name in enumerate(embeddings.recordings):
            rows = sorted(timelines.get(name, ()), key=lambda row: row.confidence)
            # The first pass reaches the windows at the signal's edge, which have no middle.
            for reach, row in product((0.5, 0), rows):
                windows = embeddings.during(index, row.start - reach, row.end + reach)
                self._given[windows.start : windows.stop] = self._index(row.label)
                self._sureness[windows.start : windows.stop] = row.confidence
        self._regression = self._fit(np.flatnonzero(self.is_labelled), np.ones(count, bool))

    def _index(self, label: str) -> int:
        index = self._indices.setdefault(label_key(label), len(self._names))
        if index == len(self._names):
            self._names.append(label)
        return index

    def _prior(self, windows: np.ndarray, trusted: np.ndarray) -> np.ndarray:
        prior, is_used = np.zeros((len(windows), len(self._names)), np.float32), trusted[windows]
        sureness = np.where(is_used, self._sureness[windows], 1)
        prior[np.arange(len(windows)), self._given[windows] * is_used] = sureness
        return prior

    def _fit(self, windows: np.ndarray, trusted: np.ndarray) -> _Regression:
        labels = self._label_at[windows]
        if len(windows) > _MOST_FITTED:  # rare classes and corrections are kept first
            chances = np.bincount(labels)[labels] ** -0.7
            chances *= np.where(trusted[windows] & (self._given[windows] == labels), 0.25, 1)
            draws = np.random.default_rng(0).exponential(size=len(windows)) / chances
            kept = np.argsort(draws)[:_MOST_FITTED]
            windows, labels = windows[kept], labels[kept]
        points, errors = self._embeddings.points[windows], -self._prior(windows, trusted)
        if not len(windows):
            return _Regression(points, errors, trusted)
        errors[np.arange(len(windows)), labels] += 1
        sizes = np.bincount(labels)[labels]
        kernel = likeness(points, points, _SHARPNESS)
        kernel[np.diag_indices_from(kernel)] += _RIDGE * np.sqrt(sizes / sizes.mean())
        return _Regression(points, solve(kernel, errors, assume_a="pos"), trusted)

    def _corrected(self, windows: np.ndarray, regression: _Regression) -> np.ndarray:
        """`[window, class]`: roughly, each class's chance."""
        points, coefficients, trusted = regression
        scores, everyones = self._prior(windows, trusted), self._embeddings.points
        before = scores[:, :1].copy()
        for first in range(0, len(windows), _WINDOWS_AT_ONCE):
            block = slice(first, first + _WINDOWS_AT_ONCE)
            scores[block] += likeness(everyones[windows[block]], points, _SHARPNESS) @ coefficients
        shares = scores.clip(min=0)
        shares[:, 0] *= _UNKNOWN_WEIGHT
        shares **= 2  # a regression's scores are flatter than the chances that they stand for
        shares /= shares.sum(1, keepdims=True).clip(min=1e-6)
        return np.where(before > 0, before * shares, scores)

    def _scores(self, windows: np.ndarray) -> np.ndarray:
        """Under the user's spans, a model's rows stay as they are."""
        scores = self._corrected(windows, self._regression)
        if self._timelines:
            is_labelled = self.is_labelled[windows]
            scores[is_labelled] = self._prior(windows[is_labelled], self._regression.trusted)
        return scores

    def doubt(self, windows: np.ndarray) -> np.ndarray:
        """From 0 for a sure class to 1 for none."""
        return 1 - self._scores(windows)[:, 1:].max(1, initial=0).clip(max=1)

    def reason(self, windows: range) -> str:
        """Why a moment is worth a look."""
        scores = self._scores(np.array(windows)).mean(0)
        if scores.argmax() == 0 and self._timelines:
            return "The model does not know this work"
        if scores.argmax() == 0:
            return "Unlike anything labelled so far" if len(scores) > 1 else "A typical moment"
        return f"Perhaps {self._names[scores.argmax()]}"

    def timeline(self, recording: int) -> list[Suggestion]:
        embeddings = self._embeddings
        rows = self._timelines.get(embeddings.recordings[recording], ())
        windows = np.arange(len(self._given))[embeddings.of(recording)]
        if not self.is_labelled.any() or not len(windows):
            return list(rows)
        scores, given = self._scores(windows), self._given[windows]
        is_break = ~embeddings.follows()[windows]
        is_free = is_break | (np.diff(given, prepend=-1) != 0)
        path = viterbi(scores, np.where(is_free, 0, _SWITCH_COST)[:, None])
        confidence = scores[np.arange(len(path)), path].clip(0, 1)
        changes = np.where((path != given) | (not rows), path, -1)
        starts, changed = np.flatnonzero(is_break | (np.diff(changes, prepend=-2) != 0)), []
        for first, stop in pairwise([*starts, len(path)]):
            if changes[first] >= 0:
                _, time = embeddings.time_of(windows[first], windows[stop - 1] + 1)
                sureness = round(float(confidence[first:stop].mean()), 4)
                changed.append(Suggestion(*time, self._names[path[first]], sureness))
        unworn = [Suggestion(*time, NOT_WORN, 1.0) for time in embeddings.unworn[recording]]
        return _joined([*changed, *_outside(rows or unworn, changed)])

    def disagreements(self, trained_on: Sequence[str]) -> list[Disagreement]:
        """Each span is judged by a regression that was fitted without it, the worst first.

        The model's timeline counts only for people whom it was not `trained_on`.
        """
        embeddings, known = self._embeddings, set(map(label_key, trained_on))
        is_new = [label_key(subject) not in known for subject in embeddings.subjects]
        trusted = np.repeat(is_new, np.diff(embeddings.firsts))
        labelled = np.flatnonzero(self.is_labelled)
        numbers = self._span_at[labelled]
        most = np.clip(_MOST_JUDGED // max(1, len(self._spans)), 1, _WINDOWS_A_SPAN)
        strides = np.ceil(np.bincount(numbers)[numbers] / most).astype(int)
        is_judged = labelled % strides == 0
        folds = np.random.default_rng(0).permutation(len(self._spans))[numbers] % _FOLDS
        totals = np.zeros((len(self._spans), len(self._names)))
        for fold in np.unique(folds):
            regression = self._fit(labelled[folds != fold], trusted)
            judged = labelled[(folds == fold) & is_judged]
            np.add.at(totals, self._span_at[judged], self._corrected(judged, regression))
        counts = np.bincount(numbers[is_judged], minlength=len(totals)).clip(min=1)
        sizes, ranked = Counter(labelled.label for labelled in self._spans), []
        for (recording, span, label, _), scores in zip(
            self._spans, totals / counts[:, None], strict=True
        ):
            other = int(scores.argmax())
            can_judge = (is_new[recording] and self._timelines) or sizes[label] >= _LEAST_SPANS
            if can_judge and other and (margin := scores[other] - scores[label]) >= _LEAST_MARGIN:
                place = embeddings.recordings[recording], span.start, span.end
                said = self._names[other], round(min(float(scores[other]), 1), 4)
                ranked.append((-margin, Disagreement(*place, span.values["label"], *said)))
        return [disagreement for _, disagreement in sorted(ranked)]


def _outside(rows: Sequence[Suggestion], holes: Sequence[Suggestion]) -> list[Suggestion]:
    """`holes` are in order, and do not overlap."""
    starts, ends, kept = [hole.start for hole in holes], [hole.end for hole in holes], []
    for row in rows:
        near = holes[bisect_right(ends, row.start) : bisect_left(starts, row.end)]
        pieces = without([row[:2]], [hole[:2] for hole in near])
        kept += [row._replace(start=start, end=end) for start, end in pieces]
    return kept


def _joined(rows: Sequence[Suggestion]) -> list[Suggestion]:
    by_label = joined(sorted(map(TimelineRow._make, rows), key=lambda row: (row.name, row.start)))
    return sorted(map(Suggestion._make, by_label))
