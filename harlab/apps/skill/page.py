"""The trainer's page: what to work on, the replay, time, movement, comparisons and strain."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from harlab.apps.skill import figures as skill
from harlab.apps.skill.analysis import USES, Analysis
from harlab.apps.skill.assessment import Assessment
from harlab.apps.skill.differences import spoken
from harlab.apps.skill.measures import OVERALL
from harlab.errors import listing
from harlab.report import figures, page

Cells = list[list[object]]

REPLAY_BYTES = 8_500_000
"""Before they are written as text. This keeps the page below 20 MB."""
_MOST_ROWS = 400
SCREENING = "RULA is a screening aid. It points to postures to look at, and is no diagnosis."
_MOVEMENT = {
    "Acceleration by body part": (".acceleration.mean", "m/s², without gravity"),
    "Range of joint angles": (".angle.range", "degrees, from the 5th to the 95th percentile"),
    "Variability of joint angles": (".angle.variability", "degrees, standard deviation"),
}
_HINTS = {
    "What to work on": "Lowest score first. A score runs from 0 to 100, and a good reference "
    "gets about 80.",
    "Cycles": "Steps are counted over the whole cycles, against the usual order of the other "
    "reference workers.",
    "Activities": "Means over the repetitions. SPARC and log dimensionless jerk are of single "
    "strokes of the hands, and nearer to zero is smoother. They need a skeleton or a gyroscope, "
    "and RULA a skeleton.",
    "Comparisons": "Differences within the same activities, with 95% intervals. An interval over "
    "repetitions holds for these recordings only.",
    "Time in each RULA band": SCREENING,
    "Unusual movements": "Peaks far beyond the worker's own in that activity, and beyond every "
    "reference.",
}


def _spread(mean: float | None, deviation: float | None) -> str:
    return (
        ""
        if mean is None
        else f"{mean:.1f}" + (f" ± {deviation:.1f}" if deviation is not None else "") + " s"
    )


def _fixed(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _cycle_row(name: str, own: Mapping[str, Any]) -> list[object]:
    found = [
        f"{kind}: " + listing((f"{step} in {count}" for step, count in steps.most_common()), 4)
        for kind, steps in (own["steps"] or {}).items()
        if steps
    ]
    reason = "no other reference has a whole cycle" if own["cycle_times"] else "no whole cycle"
    steps = reason if own["steps"] is None else "; ".join(found) or "as the reference"
    return [name, own["cycles"], _spread(own["cycle_time"], own["cycle_time_deviation"]), steps]


def tables(metrics: Mapping[str, Any]) -> dict[str, Cells]:
    """By heading, without those that have no rows."""
    workers = metrics["workers"]
    groups = _groups(workers)
    activities = [
        (name, label, own)
        for name, worker in workers.items()
        for label, own in worker["activities"].items()
    ]
    advice = sorted(
        (own for own in activities if own[2]["reason"] != "a reference worker"),
        key=lambda row: math.inf if row[2]["score"] is None else row[2]["score"],
    )
    found: dict[str, Cells] = {
        "What to work on": [["worker", "activity", "score", "differences"]]
        + [
            [
                name,
                label,
                _fixed(own["score"], 0),
                f"No score: {own['reason']}"
                if own["reason"]
                else "; ".join(own["differences"]) or "none stands out",
            ]
            for name, label, own in advice
        ],
        "Time": [["worker", "recorded", *USES]]
        + [
            [name, figures.duration(own["seconds"]), *(f"{own['shares'][use]:.0%}" for use in USES)]
            for name, own in groups.items()
        ],
        "Cycles": [["worker", "cycles", "cycle time", "steps"]]
        + [
            _cycle_row(name, own)
            for name, own in groups.items()
            if any(w["cycles"] for w in workers.values())
        ],
        "Activities": [
            [
                "worker",
                "activity",
                "repetitions",
                "takes",
                "comes every",
                "m/s²",
                "SPARC",
                "jerk",
                "RULA",
            ]
        ]
        + [
            [
                name,
                label,
                own["repetitions"],
                _spread(own["duration"], own["duration_deviation"]),
                _spread(own["every"], own["every_deviation"]),
            ]
            + [
                _fixed(own[key], digits)
                for key, digits in (("acceleration", 1), ("sparc", 2), ("jerk", 1), ("rula", 1))
            ]
            for name, label, own in activities
        ],
        "Worst postures": [["worker", "recording", "at", "RULA", "highest part scores"]]
        + [
            [name, own["recording"], f"{own['at']:.1f} s", own["rula"], own["causes"]]
            for name, worker in workers.items()
            for own in worker["worst_moments"]
        ],
        "Unusual movements": [["worker", "recording", "at", "activity", "finding"]]
        + [
            [own["subject"], own["recording"], f"{own['at']:.1f} s", own["label"], own["finding"]]
            for own in metrics["unusual"][:50]
        ],
    }
    return {heading: cells for heading, cells in found.items() if len(cells) > 1}


def _groups(workers: Mapping[str, Any]) -> dict[str, Any]:
    """Each worker, followed by their conditions."""
    return {
        f"{name}, {condition}" if condition else name: own
        for name, worker in workers.items()
        for condition, own in {"": worker, **worker["conditions"]}.items()
    }


def _movement(assessment: Assessment, ending: str, unit: str) -> page.Choices:
    drawn, references = page.Choices(), assessment.references
    columns = {
        name: spoken(name.removesuffix(ending))
        for name in assessment.figures
        if name.endswith(ending)
    }
    for label, spans in assessment.spans.groupby("label") if columns else ():
        own = assessment.figures.loc[spans.index, list(columns)].groupby(spans.subject).mean().T
        own = own[sorted(set(spans.subject[spans.scored]) or set(spans.subject))]
        if len(good := references.rated(label, (), best_only=True)):
            own["reference"] = references.figures.loc[good.index].mean().reindex(own.index)
        if len(own := own.dropna(how="all")):
            drawn[label] = skill.by_part(own.rename(index=columns), unit)
    return drawn


def _comparisons(contrasts: pd.DataFrame) -> page.Choices:
    drawn = page.Choices()
    for (factor, measure), rows in contrasts.groupby(["factor", "measure"], sort=False):
        shown = {
            f"{own.group} against {own.against}"
            + f" ({own.worker}, over {own.over})" * (factor != "worker"): (
                own.difference,
                own.high - own.difference,
            )
            for own in rows[:_MOST_ROWS].itertuples()
        }
        words = OVERALL.get(measure, "score")
        drawn[f"by {factor}: {words}"] = skill.intervals(shown, f"difference in {words}")
    return drawn


def _replayed(assessment: Assessment) -> tuple[list[Analysis], int]:
    """The recordings that fit the page, and how much their frames are thinned.

    They are taken from each worker in turn, lowest score first.
    """
    lowest = assessment.spans.groupby(["subject", "recording"]).score.min().fillna(math.inf)
    by_worker: dict[str, list[Analysis]] = defaultdict(list)
    for own in sorted(
        assessment.analyses,
        key=lambda a: lowest.get((a.recording.subject, a.recording.name), math.inf),
    ):
        by_worker[own.recording.subject] += [own] if own.clip and own.clip.curves else []
    ordered = [own for turn in zip_longest(*by_worker.values()) for own in turn if own][:_MOST_ROWS]
    sizes = [own.clip.size + 300 * len(own.spans) for own in ordered if own.clip]
    room = max(
        REPLAY_BYTES / 4,
        REPLAY_BYTES
        - sum(
            len(own["points"]) + len(own["levels"]) for own in assessment.references.clips.values()
        ),
    )
    step = max(min(2, math.ceil(sum(sizes) / room)), math.ceil(max(sizes[:1], default=1) / room))
    count = sum(1 for total in pd.Series(sizes).cumsum() if total <= room * step)
    return ordered[: max(1, count)], step


def _player(assessment: Assessment, unusual: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    played, step = _replayed(assessment)
    spans_of, recordings = dict(list(assessment.spans.groupby(["subject", "recording"]))), []
    for own in played:
        key = own.recording.subject, own.recording.name
        spans = spans_of.get(key, assessment.spans[:0])
        moments = [
            ((row.start + row.end) / 2, f"{row.label} scores {row.score:.0f}")
            for row in spans.dropna(subset="score").nsmallest(3, "score").itertuples()
        ]
        moments += [(at, f"RULA {level}") for at, level, _ in own.worst]
        moments += [
            (u["at"], u["finding"]) for u in unusual if (u["subject"], u["recording"]) == key
        ][:3]
        listed = [
            {
                **{name: getattr(row, name) for name in ("start", "end", "label", "activity")},
                "flip": bool(row.flip),
                "says": f"score {row.score:.0f}. {row.note[:1].upper()}{row.note[1:]}"
                if row.score == row.score
                else row.note,
            }
            for row in spans.itertuples()
        ]
        assert own.clip
        recordings.append(
            {
                "name": str(own.recording),
                "clip": own.clip.cut(step=step).plain(),
                "spans": listed,
                "moments": moments,
            }
        )
    return {
        "recordings": recordings,
        "references": assessment.references.clips,
        "colours": figures.colours(sorted(set(assessment.spans.label))),
    }


def render(
    title: str, assessment: Assessment, metrics: Mapping[str, Any], shown: Mapping[str, Cells]
) -> str:
    parts: dict[str, Any] = {
        name: shown.get(name) for name in ("What to work on", "Time", "Cycles", "Activities")
    }
    parts |= {name: _movement(assessment, *own) for name, own in _MOVEMENT.items()}
    parts["Comparisons"] = _comparisons(assessment.contrasts)
    risks = {name: own["rula"] for name, own in _groups(metrics["workers"]).items() if own["rula"]}
    parts["Time in each RULA band"] = risks and skill.risk_bands(pd.DataFrame(risks).T)
    parts |= {name: shown.get(name) for name in ("Worst postures", "Unusual movements")}
    player = _player(assessment, metrics["unusual"])
    notes = [
        *metrics["notes"],
        SCREENING
        if risks
        else "Without a skeleton there are no joint angles, no RULA and no 3D replay.",
    ]
    facts = {"Reference workers": listing(metrics["references"])}
    facts |= {"A cycle begins with": metrics["cycle_step"]} if metrics["cycle_step"] else {}
    if 0 < len(player["recordings"]) < len(assessment.analyses):
        facts["Replay"] = (
            f"the {len(player['recordings'])} recordings with each worker's lowest scores"
        )
    kept = {name: own for name, own in parts.items() if own}
    return page.sections(title, facts, notes, kept, _HINTS, "twin.html", player=player)
