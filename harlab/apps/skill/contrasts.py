"""Workers, days and conditions side by side, with 95% intervals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

MAX_LEVELS = 6
"""An attribute with more distinct values, such as a height, is not a condition."""


class Contrast(NamedTuple):
    factor: str
    worker: str
    group: str
    against: str
    measure: str
    difference: float
    low: float
    high: float
    over: str
    """The sampling unit. An interval over spans holds only for these recordings."""


def _stratified_difference(
    one: pd.DataFrame, other: pd.DataFrame, measure: str
) -> tuple[float, float] | None:
    """The difference of means and its Welch margin, or None if the sides share no activity.

    It is a weighted mean of the differences within activities, so their mix does not bias it.
    """
    a, b = (
        side.groupby("activity")[measure].agg(["mean", "var", "count"]) for side in (one, other)
    )
    shared = a.index[a["count"] > 1].intersection(b.index[b["count"] > 1])
    if shared.empty:
        return None
    a, b = a.loc[shared], b.loc[shared]
    weights = 1 / (1 / a["count"] + 1 / b["count"])
    weights /= weights.sum()
    terms = [(weights**2 * side["var"] / side["count"], side["count"] - 1) for side in (a, b)]
    variance = sum(term.sum() for term, _ in terms)
    freedom = variance**2 / sum((term**2 / df).sum() for term, df in terms) if variance else 1
    margin = student.ppf(0.975, freedom) * np.sqrt(variance)
    return float((weights * (a["mean"] - b["mean"])).sum()), float(margin)


def _compare(
    names: tuple[str, str, str, str],
    one: pd.DataFrame,
    other: pd.DataFrame,
    measures: Sequence[str],
    over: str = "spans",
) -> Iterator[Contrast]:
    """`names` are the first four fields of each `Contrast`."""
    if min(len(one), len(other)) < 2:
        return
    for measure in measures:
        if estimate := _stratified_difference(one, other, measure):
            mean, margin = estimate
            yield Contrast(*names, measure, mean, mean - margin, mean + margin, over)


def _by_worker(spans: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """A row for each worker and condition: their mean deviation from each activity's mean."""
    means = spans.groupby(["condition", "subject", "activity"])[list(measures)].mean()
    centred = means - means.groupby("activity").transform("mean")
    return centred.groupby(["condition", "subject"]).mean().reset_index().assign(activity="")


def _conditions(spans: pd.DataFrame, factor: str, measures: Sequence[str]) -> Iterator[Contrast]:
    """Each level against the first: paired if any worker has both, otherwise between workers."""
    baseline, *levels = sorted(spans.condition.unique())
    for level in levels:
        one, other = spans[spans.condition == level], spans[spans.condition == baseline]
        names = (factor, "all", level, baseline)
        if in_both := sorted(set(one.subject) & set(other.subject)):
            paired: list[Contrast] = []
            for worker in in_both:
                a, b = one[one.subject == worker], other[other.subject == worker]
                paired += _compare((factor, worker, level, baseline), a, b, measures)
            yield from paired
            for measure in measures:
                differences = [row.difference for row in paired if row.measure == measure]
                if (n := len(differences)) > 1:
                    mean, deviation = float(np.mean(differences)), np.std(differences, ddof=1)
                    margin = float(student.ppf(0.975, n - 1) * deviation / np.sqrt(n))
                    yield Contrast(*names, measure, mean, mean - margin, mean + margin, "workers")
        elif min(one.subject.nunique(), other.subject.nunique()) > 1:
            workers = _by_worker(pd.concat([one, other]), measures)
            a, b = workers[workers.condition == level], workers[workers.condition == baseline]
            yield from _compare(names, a, b, measures, "workers")
        else:
            yield from _compare(names, one, other, measures, "spans of different workers")


def contrasts(
    spans: pd.DataFrame, references: pd.DataFrame, attributes: pd.DataFrame, measures: Sequence[str]
) -> pd.DataFrame:
    """`spans` and `references` have `subject`, `recording`, `activity` and the `measures`.

    `attributes` has the same rows as `spans`, and a column for each condition.
    """
    rows: list[Contrast] = []
    for worker, worker_spans in spans.groupby("subject"):
        others = references[references.subject != worker]
        shared = [name for name in measures if name in others]
        if worker_spans.scored.any():
            rows += _compare(
                ("worker", worker, worker, "the reference"), worker_spans, others, shared
            )
        (first, first_spans), *days = worker_spans.groupby("recording")
        for day, day_spans in days:
            rows += _compare(("day", worker, day, first), day_spans, first_spans, measures)
    for name, values in attributes.items():
        if 1 < values.nunique() <= MAX_LEVELS:
            subset = spans.assign(condition=values.dropna().astype(str)).dropna(subset="condition")
            rows += _conditions(subset, str(name), measures)
    return pd.DataFrame(rows, columns=list(Contrast._fields))
