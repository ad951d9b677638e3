"""Scores each span against the reference spans of its activity."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harlab.movement.differences import (
    Difference,
    Norms,
    mirror_rows,
    without_overhead_swings,
)
from harlab.movement.proficiency import MIN_SPANS, Proficiency
from harlab.movement.references import References
from harlab.recording import label_key

SCORE_BANDS = {"close": 70, "a little off": 50, "far off": 0}
"""What a score says about the likeness to the reference, with the lowest score of each."""
_MIN_SHARED = 0.5
"""The share of the references' features, and of their movement, that a span needs for a score."""


@dataclass
class SpanScores:
    spans: pd.DataFrame
    """A row for each span. `note` says why it has no `score`.
    `mirrored` marks a span done with the other side than most references, and `flip` one done with
    the other side than the reference clip."""
    differences: dict[tuple[str, str], list[Difference]]
    """By worker and activity, how their mean span differs from the references. Where some spans
    are close and others not, it is the mean of those others."""
    span_differences: dict[int, list[Difference]]
    """By the row of each scored span."""
    reference_maxima: pd.DataFrame
    """For each span, every measure's largest value among the good references."""
    learnt_from_both_ratings: set[str]
    """The activities whose model saw poor spans as well as good ones."""


def score_spans(
    work: References,
    references: References,
    same_person: Callable[[str], Collection[str]],
    best_only: bool,
) -> SpanScores:
    """`work` holds the spans to score. A worker's model is fitted without that person's spans."""
    defaults = {"score": np.nan, "mirrored": False, "flip": False, "note": ""}
    table = pd.DataFrame(defaults, work.spans.index)
    differences: dict[tuple[str, str], list[Difference]] = {}
    span_differences: dict[int, list[Difference]] = {}
    models: dict[tuple, tuple[Proficiency, list[Norms]]] = {}
    maxima, from_both_ratings = [], set()
    activities, reference_workers = work.spans.label.map(label_key), set(references.spans.subject)
    for (activity, subject), spans in work.spans.groupby([activities, "subject"]):
        label = spans.label.iloc[0]
        excluded = frozenset(reference_workers.intersection(same_person(subject)))
        good = references.rated(label, excluded, best_only)
        if good.sum() < MIN_SPANS:
            reason = f"a score needs {MIN_SPANS} good reference spans of {label}, not {good.sum()}"
            table.loc[spans.index, "note"] = reason
            continue
        training = references.features.loc[good.index]
        training = training.loc[:, training[good].notna().mean() >= 0.8]
        variances = training[good].filter(regex=r"\.spread$") ** 4  # a spread is sqrt(std)
        features = work.features.loc[spans.index].reindex(columns=training.columns)
        # Spans that lack the same features share a model, fitted on the features that they have.
        masks = [mask.tobytes() for mask in features.notna().to_numpy()]
        groups = [rows for _, rows in features.groupby(pd.Series(masks, features.index))]
        for rows in sorted(groups, key=len, reverse=True):  # the largest gives the worker's advice
            shared = rows.iloc[0].notna()
            if reason := _why_no_score(shared, variances):
                table.loc[rows.index, "note"] = reason
                continue
            if (key := (activity, excluded, shared.to_numpy().tobytes())) not in models:
                models = {other: models[other] for other in models if other[:2] == key[:2]}
                models[key] = _fit(references, training.loc[:, shared], good)
            model, norms = models[key]
            scores, mirrored = model.score(rows.loc[:, shared].to_numpy())
            span_norms = [norms[side] for side in mirrored.astype(int)]
            measures = without_overhead_swings(work.measures.loc[rows.index])
            clip_mirrored = _clip_is_mirrored(references, activity, excluded, good, model)
            table.loc[rows.index, "score"] = scores.round(4)
            table.loc[rows.index, "mirrored"] = mirrored
            table.loc[rows.index, "flip"] = mirrored != clip_mirrored
            for norm, (row, span_measures) in zip(span_norms, measures.iterrows(), strict=True):
                span_differences[row] = norm.largest(span_measures)
            main_side = int(mirrored.mean() > 0.5)
            mean_span = mirror_rows(measures, mirrored != main_side)[_telling(scores)].mean()
            differences.setdefault((subject, activity), norms[main_side].largest(mean_span))
            maxima.append(pd.DataFrame([norm.maxima for norm in span_norms], rows.index))
            if model.has_poor_spans:
                from_both_ratings.add(label)
    reference_maxima = pd.concat(maxima) if maxima else pd.DataFrame()
    return SpanScores(table, differences, span_differences, reference_maxima, from_both_ratings)


def _telling(scores: np.ndarray) -> np.ndarray:
    """The spans that advice is about, since good ones would water a fault down."""
    is_off = scores.round() < SCORE_BANDS["close"]
    return is_off | ~is_off.any()


def band_of(score: float) -> str:
    """Of the score as it is shown, without decimals."""
    return next(band for band, least in SCORE_BANDS.items() if round(score) >= least)


def _why_no_score(shared: pd.Series, variances: pd.DataFrame) -> str:
    """Empty if the `shared` features are enough."""
    if not shared.any() or shared.mean() < _MIN_SHARED:
        return "it shares too few joints or sensors with the references"
    if (variances.loc[:, shared].sum(axis=1) / variances.sum(axis=1)).median() < _MIN_SHARED:
        return "the parts that move most in it were not seen"
    return ""


def reference_clip(
    references: References, activity: str, excluded: Collection[str]
) -> dict[str, Any]:
    """The clip to play beside a worker: if possible, not one of their `excluded` ids. Or empty."""
    clip = references.clips.get(activity, {})
    return clip.get("of_another", clip) if clip.get("name") in excluded else clip


def _clip_is_mirrored(
    references: References,
    activity: str,
    excluded: Collection[str],
    good: pd.Series,
    model: Proficiency,
) -> bool:
    clip_span = reference_clip(references, activity, excluded).get("span", [None] * 3)
    spans = references.spans.loc[good.index, ["subject", "recording", "start"]]
    return bool(model.mirrored[(spans == clip_span).all(axis=1).to_numpy()].any())


def _fit(
    references: References, features: pd.DataFrame, good: pd.Series
) -> tuple[Proficiency, list[Norms]]:
    """The model, and two norms: for spans done with the references' side and with the other."""
    workers, is_good = references.spans.subject[good.index].to_numpy(), good.to_numpy(bool)
    model = Proficiency(tuple(features), features.to_numpy(), is_good, workers)
    measures = without_overhead_swings(references.measures.loc[good.index])
    return model, [
        Norms(mirror_rows(measures, model.mirrored != side), is_good) for side in (False, True)
    ]
