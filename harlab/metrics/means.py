"""Scores that are plain means, over the windows or spans of each case."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from harlab.metrics.timeline import Case, spans_correct
from harlab.recording import Segment, label_key

Values = dict[str, np.ndarray]


def texts_at(segments: Sequence[Segment], instants: np.ndarray) -> np.ndarray:
    """The latest label that holds at each instant, or an empty string."""
    texts = np.full(2 * len(segments) + 1, "", object)
    texts[1::2] = [segment.labels[0] for segment in segments]
    edges = [edge for segment in segments for edge in segment[:2]]
    return texts[np.searchsorted(edges, instants, "right")]


def agreement(case: Case, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Whether the prediction is correct, at each labelled instant and for each span of work."""
    first, last = (case.true[0].start, case.true[-1].end) if case.true else (0, 0)
    instants = (np.arange(first // step, last / step) + 0.5) * step
    true, predicted = texts_at(case.true, instants), texts_at(case.predicted, instants)
    correct = [label_key(a) == label_key(b) for a, b in zip(true, predicted, strict=True) if a]
    return np.array(correct), np.array(spans_correct(case))


def mean_of(values: Iterable[Values]) -> dict[str, float]:
    joined: dict[str, list[np.ndarray]] = {}
    for case_values in values:
        for name, array in case_values.items():
            if len(array):
                joined.setdefault(name, []).append(array)
    return {name: float(np.concatenate(arrays).mean()) for name, arrays in joined.items()}


class MeanScores:
    """Has the interface of `timeline.Scores`. `extras` are added to `everything()` as they are."""

    def __init__(
        self, cases: Sequence[Case], values: Sequence[Values], extras: Mapping[str, Any]
    ) -> None:
        self._cases, self._values, self._extras = cases, values, extras

    def to_dict(self) -> dict[str, Any]:
        by_subject = self.grouped(lambda case: case.subject)
        return {**self.summary(), "per_subject": by_subject, **self._extras}

    def summary(self) -> dict[str, Any]:
        return mean_of(self._values)

    def grouped(self, group_of: Callable[[Case], str]) -> dict[str, dict[str, Any]]:
        groups: dict[str, list[Values]] = {}
        for case, case_values in zip(self._cases, self._values, strict=True):
            groups.setdefault(group_of(case), []).append(case_values)
        return {name: means for name in sorted(groups) if (means := mean_of(groups[name]))}
