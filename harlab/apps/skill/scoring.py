"""Every span of the other workers against the references of its activity."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harlab.apps.skill.differences import Norms, as_seen_from
from harlab.apps.skill.proficiency import LEAST_SPANS, Proficiency
from harlab.apps.skill.references import References
from harlab.recording import label_key

_LEAST_SHARED = 0.5


@dataclass
class Scored:
    spans: pd.DataFrame
    """By row: `score`; a `note` with the differences or the reason for no score; and whether it is
    done with the other side than most references (`mirrored`) and than their clip (`flip`)."""
    advice: dict[tuple[str, str], list[str]]
    """By worker and activity, the differences of their mean span."""
    largest: pd.DataFrame
    """By row, the most that any good reference reached of each figure."""
    from_both: set[str]
    """The activities that were learnt from poor ratings too."""


def score(
    work: References,
    references: References,
    same_person: Callable[[str], Collection[str]],
    best_only: bool,
) -> Scored:
    """`work` holds the spans to score. Nothing of a worker's own enters their model."""
    columns = {"score": np.nan, "mirrored": False, "flip": False, "note": ""}
    found = Scored(pd.DataFrame(columns, work.spans.index), {}, pd.DataFrame(), set())
    largest, models = [], dict[tuple, tuple[Proficiency, list[Norms]]]()
    keys, known = work.spans.label.map(label_key), set(references.spans.subject)
    for (key, subject), spans in work.spans.groupby([keys, "subject"]):
        label, without = spans.label.iloc[0], frozenset(known.intersection(same_person(subject)))
        good = references.rated(label, without, best_only)
        if good.sum() < LEAST_SPANS:
            reason = (
                f"there are {good.sum()} good reference spans of {label}; it takes {LEAST_SPANS}"
            )
            found.spans.loc[spans.index, "note"] = reason
            continue
        theirs = references.features.loc[good.index]
        theirs = theirs.loc[:, theirs[good].notna().mean() >= 0.8]
        ours = work.features.loc[spans.index].reindex(columns=theirs.columns)
        moving = theirs[good].filter(regex=r"\.spread$") ** 4  # variances
        patterns = [own.tobytes() for own in ours.notna().to_numpy()]
        for _, rows in ours.groupby(pd.Series(patterns, ours.index)):
            shared = rows.iloc[0].notna()
            if not shared.any() or shared.mean() < _LEAST_SHARED:
                found.spans.loc[rows.index, "note"] = (
                    "it shares too few joints or sensors with the references"
                )
                continue
            if (moving.loc[:, shared].sum(axis=1) / moving.sum(axis=1)).median() < _LEAST_SHARED:
                found.spans.loc[rows.index, "note"] = "the parts that move most in it were not seen"
                continue
            if (fitted := (key, without, shared.to_numpy().tobytes())) not in models:
                models = {own: kept for own, kept in models.items() if own[:2] == fitted[:2]}
                models[fitted] = _fit(references, theirs.loc[:, shared], good)
            model, norms = models[fitted]
            scores, mirrored = model.score(rows.loc[:, shared].to_numpy())
            figures = work.figures.loc[rows.index]
            notes = [
                "; ".join(norms[side].differences(own))
                for side, (_, own) in zip(mirrored.astype(int), figures.iterrows(), strict=True)
            ]
            for name, values in zip(
                columns,
                (
                    scores.round(4),
                    mirrored,
                    mirrored != _clip_side(references, key, good, model),
                    notes,
                ),
                strict=True,
            ):
                found.spans.loc[rows.index, name] = values
            usual = int(mirrored.mean() > 0.5)
            typical = as_seen_from(figures, mirrored != usual).mean()
            found.advice.setdefault((subject, key), norms[usual].differences(typical))
            largest.append(
                pd.DataFrame([norms[side].largest for side in mirrored.astype(int)], rows.index)
            )
            found.from_both |= {label} if model.from_both else set()
    found.largest = pd.concat(largest) if largest else found.largest
    return found


def _clip_side(references: References, key: str, good: pd.Series, model: Proficiency) -> bool:
    played = references.clips.get(key, {}).get("span", [None] * 3)
    spans = references.spans.loc[good.index, ["subject", "recording", "start"]]
    return bool(model.mirrored[(spans == played).all(axis=1).to_numpy()].any())


def _fit(
    references: References, features: pd.DataFrame, good: pd.Series
) -> tuple[Proficiency, list[Norms]]:
    """The model, and the norms for a span as it is and for a mirrored one."""
    workers, marks = references.spans.subject[good.index].to_numpy(), good.to_numpy(bool)
    model = Proficiency(tuple(features), features.to_numpy(), marks, workers)
    figures = references.figures.loc[good.index]
    return model, [
        Norms(as_seen_from(figures, model.mirrored != side), marks) for side in (False, True)
    ]
