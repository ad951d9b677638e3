"""Scores that are plain means, over the windows or spans of each case."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from harlab.metrics.timeline import Case, spans_right
from harlab.recording import Segment, label_key

Values = dict[str, np.ndarray]


def texts_at(segments: Sequence[Segment], instants: np.ndarray) -> np.ndarray:
    """The latest label that holds at each instant, or an empty string."""
    texts = np.full(2 * len(segments) + 1, "", object)
    texts[1::2] = [segment.labels[0] for segment in segments]
    return texts[np.searchsorted([edge for own in segments for edge in own[:2]], instants, "right")]


def agreement(case: Case, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Whether the prediction is the truth, at each labelled instant and for each span of work."""
    first, last = (case.true[0].start, case.true[-1].end) if case.true else (0, 0)
    instants = (np.arange(first // step, last / step) + 0.5) * step
    true, said = texts_at(case.true, instants), texts_at(case.predicted, instants)
    right = [
        label_key(one) == label_key(other) for one, other in zip(true, said, strict=True) if one
    ]
    return np.array(right), np.array(spans_right(case))


def mean_of(values: Iterable[Values]) -> dict[str, float]:
    joined: dict[str, list[np.ndarray]] = {}
    for own in values:
        for name, array in own.items():
            if len(array):
                joined.setdefault(name, []).append(array)
    return {name: float(np.concatenate(arrays).mean()) for name, arrays in joined.items()}


class Means:
    """With the methods of `timeline.Scores`. `further` is what only the whole has."""

    def __init__(
        self, cases: Sequence[Case], values: Sequence[Values], further: Mapping[str, Any]
    ) -> None:
        self._cases, self._values, self._further = cases, values, further

    def everything(self) -> dict[str, Any]:
        by_subject = self.grouped(lambda case: case.subject)
        return {**self.summary(), "per_subject": by_subject, **self._further}

    def summary(self) -> dict[str, Any]:
        return mean_of(self._values)

    def grouped(self, group_of: Callable[[Case], str]) -> dict[str, dict[str, Any]]:
        groups: dict[str, list[Values]] = {}
        for case, own in zip(self._cases, self._values, strict=True):
            groups.setdefault(group_of(case), []).append(own)
        return {name: means for name in sorted(groups) if (means := mean_of(groups[name]))}
