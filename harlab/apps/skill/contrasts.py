"""Workers, days and conditions side by side, with 95% intervals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t as student

MOST_VALUES = 6
"""An attribute with more, such as a height, is no condition."""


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
    """What the interval is taken over. One over repetitions holds for these recordings alone."""


def _within_activities(
    one: pd.DataFrame, other: pd.DataFrame, measure: str
) -> tuple[float, float] | None:
    """The difference of means and its margin, so that another mix of activities changes nothing."""
    a, b = (own.groupby("activity")[measure].agg(["mean", "var", "count"]) for own in (one, other))
    a, b = (
        own.loc[a.index[a["count"] > 1].intersection(b.index[b["count"] > 1])] for own in (a, b)
    )
    if a.empty:
        return None
    weights = 1 / (1 / a["count"] + 1 / b["count"])
    weights /= weights.sum()
    parts = [(weights**2 * own["var"] / own["count"], own["count"] - 1) for own in (a, b)]
    variance = sum(own.sum() for own, _ in parts)
    freedom = variance**2 / sum((own**2 / n).sum() for own, n in parts) if variance else 1  # Welch
    return float((weights * (a["mean"] - b["mean"])).sum()), float(
        student.ppf(0.975, freedom) * np.sqrt(variance)
    )


def _pair(
    names: tuple[str, str, str, str],
    one: pd.DataFrame,
    other: pd.DataFrame,
    measures: Sequence[str],
    over: str = "repetitions",
) -> Iterator[Contrast]:
    for measure in measures if min(len(one), len(other)) > 1 else ():
        if found := _within_activities(one, other, measure):
            difference, margin = found
            yield Contrast(
                *names, measure, difference, difference - margin, difference + margin, over
            )


def _by_worker(spans: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """One row a worker: how far they are from each activity's mean."""
    own = spans.groupby(["condition", "subject", "activity"])[list(measures)].mean()
    centred = own - own.groupby("activity").transform("mean")
    return centred.groupby(["condition", "subject"]).mean().reset_index().assign(activity="")


def _conditions(spans: pd.DataFrame, name: str, measures: Sequence[str]) -> Iterator[Contrast]:
    first, *values = sorted(spans.condition.unique())
    for value in values:
        one, other = (spans[spans.condition == own] for own in (value, first))
        both = sorted(set(one.subject) & set(other.subject))
        paired = [
            found
            for worker in both
            for found in _pair(
                (name, worker, value, first),
                one[one.subject == worker],
                other[other.subject == worker],
                measures,
            )
        ]
        yield from paired
        names = (name, "all", value, first)
        for measure in measures if both else ():
            if len(own := [found.difference for found in paired if found.measure == measure]) > 1:
                mean = float(np.mean(own))
                margin = float(
                    student.ppf(0.975, len(own) - 1) * np.std(own, ddof=1) / np.sqrt(len(own))
                )
                yield Contrast(*names, measure, mean, mean - margin, mean + margin, "workers")
        if not both and min(one.subject.nunique(), other.subject.nunique()) > 1:
            workers = _by_worker(pd.concat([one, other]), measures)
            yield from _pair(
                names,
                workers[workers.condition == value],
                workers[workers.condition == first],
                measures,
                "workers",
            )
        elif not both:
            yield from _pair(names, one, other, measures, "repetitions of different workers")


def contrasts(
    spans: pd.DataFrame, references: pd.DataFrame, attributes: pd.DataFrame, measures: Sequence[str]
) -> pd.DataFrame:
    """`spans` and `references` have `subject`, `recording`, `activity` and the `measures`.

    `attributes` has the rows of `spans`.
    """
    found: list[Contrast] = []
    for worker, own in spans.groupby("subject"):
        others = references[references.subject != worker]
        shared = [name for name in measures if name in others]
        if own.scored.any():
            found += _pair(("worker", worker, worker, "the reference"), own, others, shared)
        (first, before), *days = own.groupby("recording")
        for day, later in days:
            found += _pair(("day", worker, day, first), later, before, measures)
    for name, values in attributes.items():
        if 1 < values.nunique() <= MOST_VALUES:
            known = spans.assign(condition=values.dropna().astype(str)).dropna(subset="condition")
            found += _conditions(known, str(name), measures)
    return pd.DataFrame(found, columns=list(Contrast._fields))
