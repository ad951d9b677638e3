"""Paired differences between the rows of a comparison, with t intervals over people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from harlab.metrics.columns import columns_of
from harlab.recording import Dataset
from harlab.training.language_scores import TEXT_VIEW

CONFIDENCE = 0.95
HEADER = ["model", "baseline", "score", "difference", f"{CONFIDENCE:.0%} interval", "people"]
MEANINGS = {
    "difference": "The model's score minus the baseline's, as a mean over the same people.",
    HEADER[4]: "Where the difference would probably lie for other people. If it includes 0, this "
    "data cannot tell the two apart.",
}

RowKey = tuple[str, str]
"""A row's name and its column, which is empty where it has none."""


@dataclass(frozen=True)
class PersonScores:
    """One row's headline score for each person."""

    row: str
    measure: str
    by_person: dict[str, float]

    @classmethod
    def of(cls, row: str, runs: Sequence[Mapping[str, Any]], dataset: Dataset) -> "PersonScores":
        """`runs` are the metrics of the row's runs. Seeds and a person's ids are averaged."""
        scores: dict[str, list[float]] = {}
        for metrics in runs:
            for subject, of_subject in metrics["per_subject"].items():
                if (score := of_subject.get(metrics["headline"])) is not None:
                    scores.setdefault(min(dataset.ids_of([subject])), []).append(score)
        measure = " or ".join(sorted(set(map(_measure, runs))))
        return cls(row, measure, {person: float(np.mean(scores[person])) for person in scores})


def _measure(metrics: Mapping[str, Any]) -> str:
    """An aligner's headline has the same key with text and without, but another meaning."""
    heading, pairs = columns_of(metrics)[metrics["headline"]], metrics.get("retrieval")
    if pairs and not any(pair["to"] == TEXT_VIEW for pair in pairs):
        return f"{heading} between streams"
    return heading


@dataclass(frozen=True)
class Difference:
    """A row's score minus its baseline's. Without a `mean` or an interval, `reason` says why."""

    row: str
    baseline: str
    measure: str
    people: int = 0
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    def __str__(self) -> str:
        pair = f"{self.row} against {self.baseline}"
        if self.mean is None:
            return f"{pair}: no difference is given, as {self.reason}."
        if self.reason:
            return f"{pair}: {self.measure} {self.mean:+.3f}; no interval, as {self.reason}."
        return (
            f"{pair}: {self.measure} {self.mean:+.3f} "
            f"({CONFIDENCE:.0%} interval {self._interval()}, {self.people} people)."
        )

    def _interval(self) -> str:
        return f"none, as {self.reason}" if self.reason else f"{self.low:+.3f} to {self.high:+.3f}"

    def cells(self) -> list[str]:
        """Under `HEADER`."""
        mean = "" if self.mean is None else f"{self.mean:+.3f}"
        people = str(self.people or "")
        return [self.row, self.baseline, self.measure, mean, self._interval(), people]


def paired_difference(scores: PersonScores, baseline: PersonScores) -> Difference:
    """Over the people whom both rows scored."""
    names = scores.row, baseline.row, baseline.measure
    if scores.measure != baseline.measure:
        reason = f"{scores.measure} and {baseline.measure} are different measures"
        return Difference(*names, reason=reason)
    people = sorted(scores.by_person.keys() & baseline.by_person.keys())
    if not people:
        return Difference(*names, reason="no person was scored by both")
    differences = [scores.by_person[person] - baseline.by_person[person] for person in people]
    mean = float(np.mean(differences))
    if len(people) == 1:
        return Difference(*names, 1, mean, reason="only one person was scored by both")
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(people) - 1) * stats.sem(differences))
    return Difference(*names, len(people), mean, mean - margin, mean + margin)


def against_baselines(
    runs: Mapping[RowKey, Sequence[Mapping[str, Any]]], dataset: Dataset
) -> dict[RowKey, Difference]:
    """Each row against the first of its column or, if it is alone there, the first of all.

    `runs` has the metrics of each row's runs, with the rows in the study's order.
    """
    scores = {
        row: PersonScores.of(", ".join(filter(None, row)), runs[row], dataset) for row in runs
    }
    differences = {}
    for row in runs:
        in_column = [other for other in runs if other[1] == row[1]]
        baseline = in_column[0] if len(in_column) > 1 else next(iter(runs))
        if baseline != row:
            differences[row] = paired_difference(scores[row], scores[baseline])
    return differences
