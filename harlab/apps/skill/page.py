"""The trainer's page: what to work on, the replay, time, movement, comparisons and strain."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, starmap, zip_longest
from typing import Any

import pandas as pd

from harlab.apps.skill import figures
from harlab.apps.skill.analysis import Analysis
from harlab.apps.skill.assessment import Assessment
from harlab.apps.skill.video import FOLDER, Filmed
from harlab.errors import listing
from harlab.movement.differences import in_words
from harlab.movement.measures import OVERALL
from harlab.report.figures import colours, duration
from harlab.report.page import Choices, sections

Cells = list[list[object]]

REPLAY_BYTES = 8_500_000
"""The size of all clips before base64 encoding. This keeps the page below 20 MB."""
_MAX_ROWS = 400
SCREENING = "RULA is a screening aid. It points to postures to look at, and is no diagnosis."
CORRECTIONS = "Corrections of the model's input"
_NO_SKELETON = "Without a skeleton there are no joint angles, no RULA and no 3D replay."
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
    "Worst postures": "RULA runs from 1 to 7: up to 2 is acceptable, 3 and 4 call for a closer "
    "look, 5 and 6 for a change soon, and 7 for one now.",
    "Joint angles": "In degrees, and zero when standing with the arms hanging. The range holds 90% "
    "of the time in which the joint was seen.",
    "Unusual movements": "Peaks far beyond the worker's own in that activity, and beyond every "
    "reference.",
}


def _mean_seconds(mean: float | None, deviation: float | None) -> str:
    if mean is None:
        return ""
    return f"{mean:.1f} s" if deviation is None else f"{mean:.1f} ± {deviation:.1f} s"


def _fixed(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _advice_row(name: str, label: str, activity: Mapping[str, Any]) -> list[object]:
    if activity["reason"]:
        text = f"No score: {activity['reason']}"
    else:
        text = "; ".join(activity["differences"]) or "none stands out"
    return [name, label, _fixed(activity["score"], 0), text]


def _time_row(name: str, summary: Mapping[str, Any]) -> list[object]:
    shares = (f"{share:.0%}" for share in summary["shares"].values())
    return [name, duration(summary["seconds"]), *shares]


def _cycle_row(name: str, summary: Mapping[str, Any]) -> list[object]:
    if summary["steps"] is None:
        text = (
            "no other reference has a whole cycle" if summary["cycle_times"] else "no whole cycle"
        )
    else:
        departures = [
            f"{kind}: " + listing((f"{step} in {count}" for step, count in steps.most_common()), 4)
            for kind, steps in summary["steps"].items()
            if steps
        ]
        text = "; ".join(departures) or "as the reference"
    time = _mean_seconds(summary["cycle_time"], summary["cycle_time_deviation"])
    return [name, summary["cycles"], time, text]


def _activity_row(name: str, label: str, activity: Mapping[str, Any]) -> list[object]:
    digits = {"acceleration": 1, "sparc": 2, "jerk": 1, "rula": 1}
    return [
        name,
        label,
        activity["repetitions"],
        _mean_seconds(activity["duration"], activity["duration_deviation"]),
        _mean_seconds(activity["every"], activity["every_deviation"]),
        *(_fixed(activity[key], digits[key]) for key in digits),
    ]


def _angle_row(recording: str, angle: str, spread: Mapping[str, float]) -> list[object]:
    median, low, high = (round(spread[name]) for name in ("median", "low", "high"))
    return [recording, in_words(angle), f"{median}°", f"{low}° to {high}°", f"{spread['seen']:.0%}"]


def skill_tables(metrics: Mapping[str, Any]) -> dict[str, Cells]:
    """By heading, each with its header. Tables without rows are left out."""
    workers = metrics["workers"]
    summaries = _summaries(workers)
    activities = [
        (name, label, activity)
        for name, worker in workers.items()
        for label, activity in worker["activities"].items()
    ]
    advice = sorted(
        (row for row in activities if row[2]["reason"] != "a reference worker"),
        key=lambda row: math.inf if row[2]["score"] is None else row[2]["score"],
    )
    time_uses = next(iter(workers.values()))["shares"]
    has_cycles = any(worker["cycles"] for worker in workers.values())
    measures = ["repetitions", "takes", "comes every", "m/s²", "SPARC", "jerk", "RULA"]
    tables: dict[str, Cells] = {
        "What to work on": [
            ["worker", "activity", "score", "differences"],
            *starmap(_advice_row, advice),
        ],
        "Time": [
            ["worker", "recorded", *time_uses],
            *starmap(_time_row, summaries.items() if activities else ()),
        ],
        "Cycles": [
            ["worker", "cycles", "cycle time", "steps"],
            *starmap(_cycle_row, summaries.items() if has_cycles else ()),
        ],
        "Activities": [["worker", "activity", *measures], *starmap(_activity_row, activities)],
        "Worst postures": [["worker", "recording", "at", "RULA", "highest part scores"]]
        + [
            [name, moment["recording"], f"{moment['at']:.1f} s", moment["rula"], moment["causes"]]
            for name, worker in workers.items()
            for moment in worker["worst_moments"]
        ],
        "Joint angles": [["recording", "angle", "median", "range", "seen"]]
        + [
            _angle_row(f"{name}/{recording}", angle, spread)
            for name, worker in workers.items()
            for recording, angles in worker["angles"].items()
            for angle, spread in angles.items()
        ][:_MAX_ROWS],
        "Unusual movements": [["worker", "recording", "at", "activity", "finding"]]
        + [
            [row["subject"], row["recording"], f"{row['at']:.1f} s", row["label"], row["finding"]]
            for row in metrics["unusual"][:50]
        ],
    }
    return {heading: cells for heading, cells in tables.items() if len(cells) > 1}


def _summaries(workers: Mapping[str, Any]) -> dict[str, Any]:
    """Each worker's summary, followed by one for each of their conditions."""
    return {
        f"{name}, {condition}" if condition else name: summary
        for name, worker in workers.items()
        for condition, summary in {"": worker, **worker["conditions"]}.items()
    }


def _movement(assessment: Assessment, ending: str, unit: str) -> Choices:
    """A figure for each activity, of the measures whose names have that `ending`."""
    choices, references = Choices(), assessment.references
    columns = [name for name in assessment.measures if name.endswith(ending)]
    if not columns:
        return choices
    for label, spans in assessment.spans.groupby("label"):
        means = assessment.measures.loc[spans.index, columns].groupby(spans.subject).mean().T
        means = means[sorted(set(spans.subject[spans.scored]) or set(spans.subject))]
        if len(good := references.rated(label, (), best_only=True)):
            means["reference"] = references.measures.loc[good.index].mean().reindex(means.index)
        means = means.dropna(how="all").rename(lambda name: in_words(name.removesuffix(ending)))
        if len(means):
            choices[label] = figures.by_body_part(means, unit)
    return choices


def _comparisons(contrasts: pd.DataFrame) -> Choices:
    choices = Choices()
    for (factor, measure), rows in contrasts.groupby(["factor", "measure"], sort=False):
        intervals = {}
        for row in rows[:_MAX_ROWS].itertuples():
            name = f"{row.group} against {row.against}"
            if factor != "worker":
                name += f" ({row.worker}, over {row.over})"
            intervals[name] = row.difference, row.high - row.difference
        title = OVERALL.get(measure, "score")
        choices[f"by {factor}: {title}"] = figures.intervals(intervals, f"difference in {title}")
    return choices


def _replayed(assessment: Assessment) -> tuple[list[Analysis], int]:
    """The recordings that fit into the page, and the step by which their frames are thinned.

    They are taken from each worker in turn, lowest score first.
    """
    lowest = assessment.spans.groupby(["subject", "recording"]).score.min().fillna(math.inf)
    by_worker: dict[str, list[Analysis]] = {}
    for analysis in sorted(
        assessment.analyses,
        key=lambda a: lowest.get((a.recording.subject, a.recording.name), math.inf),
    ):
        playable = by_worker.setdefault(analysis.recording.subject, [])
        if analysis.clip and analysis.clip.curves:
            playable.append(analysis)
    ordered = [a for turn in zip_longest(*by_worker.values()) for a in turn if a][:_MAX_ROWS]
    sizes = [a.clip.nbytes + 300 * len(a.spans) for a in ordered if a.clip]
    clips = assessment.references.clips.values()
    reference_bytes = sum(len(clip["points"]) + len(clip["levels"]) for clip in clips)
    budget = max(REPLAY_BYTES / 4, REPLAY_BYTES - reference_bytes)
    # Halve the frame rate at most, unless the first recording alone would not fit.
    first_size = sizes[0] if sizes else 1
    step = max(min(2, math.ceil(sum(sizes) / budget)), math.ceil(first_size / budget))
    count = sum(total <= budget * step for total in accumulate(sizes))
    return ordered[: max(1, count)], step


def _player(assessment: Assessment, unusual: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The data that `twin.js` plays."""
    analyses, step = _replayed(assessment)
    spans_of, recordings = dict(list(assessment.spans.groupby(["subject", "recording"]))), []
    for analysis in analyses:
        key = analysis.recording.subject, analysis.recording.name
        spans = spans_of.get(key, assessment.spans[:0])
        moments = [
            ((row.start + row.end) / 2, f"{row.label} scores {row.score:.0f}")
            for row in spans.dropna(subset="score").nsmallest(3, "score").itertuples()
        ]
        moments += [(time, f"RULA {score}") for time, score, _ in analysis.worst_moments]
        findings = [row for row in unusual if (row["subject"], row["recording"]) == key]
        moments += [(row["at"], row["finding"]) for row in findings[:3]]
        captioned = [
            {
                **{name: getattr(row, name) for name in ("start", "end", "label", "activity")},
                "flip": bool(row.flip),
                "says": row.note
                if math.isnan(row.score)
                else f"score {row.score:.0f}. {row.note[:1].upper()}{row.note[1:]}",
            }
            for row in spans.itertuples()
        ]
        assert analysis.clip
        name, clip = str(analysis.recording), analysis.clip.cut(step=step).plain()
        recordings.append({"name": name, "clip": clip, "spans": captioned, "moments": moments})
    return {
        "recordings": recordings,
        "references": assessment.references.clips,
        "colours": colours(sorted(set(assessment.spans.label))),
    }


def render(
    title: str,
    assessment: Assessment,
    metrics: Mapping[str, Any],
    tables: Mapping[str, Cells],
    filmed: Mapping[str, Filmed],
) -> tuple[str, dict[str, Filmed]]:
    """The page, and the videos that it plays, by their place in the run folder."""
    parts: dict[str, Any] = {
        heading: tables.get(heading)
        for heading in ("What to work on", "Time", "Cycles", "Activities")
    }
    for heading, (ending, unit) in _MOVEMENT.items():
        parts[heading] = _movement(assessment, ending, unit)
    parts["Comparisons"] = _comparisons(assessment.contrasts)
    summaries = _summaries(metrics["workers"])
    bands = {name: summary["rula"] for name, summary in summaries.items() if summary["rula"]}
    if bands:
        parts["Time in each RULA band"] = figures.rula_bands(pd.DataFrame(bands).T)
    parts |= {
        heading: tables.get(heading)
        for heading in ("Worst postures", "Joint angles", "Unusual movements", CORRECTIONS)
    }
    parts = {heading: part for heading, part in parts.items() if part}
    notes = [*metrics["notes"], SCREENING if bands else _NO_SKELETON]
    player = _player(assessment, metrics["unusual"])
    copies = {}
    for number, recording in enumerate(player["recordings"], 1):
        if footage := filmed.get(recording["name"]):
            address = f"{FOLDER}/{number}.mp4"
            copies[address], recording["video"] = footage, footage.for_replay(address)
    facts = {"Reference workers": listing(metrics["references"])} if len(assessment.spans) else {}
    if metrics["cycle_step"]:
        facts["A cycle begins with"] = metrics["cycle_step"]
    if 0 < (count := len(player["recordings"])) < len(assessment.analyses):
        facts["Replay"] = f"the {count} recordings with each worker's lowest scores"
    return sections(title, facts, notes, parts, _HINTS, "twin.html", player=player), copies
