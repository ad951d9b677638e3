"""The tables of the trainer's page and of the terminal, from the figures of `metrics.json`."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from harlab.apps.skill import moments
from harlab.apps.skill.metrics import REFERENCE_WORKER
from harlab.apps.skill.moments import Moment
from harlab.errors import listing
from harlab.movement import rula
from harlab.movement.differences import longer_by, movement_of
from harlab.movement.scoring import SCORE_BANDS
from harlab.report.figures import duration

Row = list[object]
Cells = list[Row]
Figures = Mapping[str, Any]

MAX_ROWS = 400
_MAX_UNUSUAL = 50
_OPENING_ROWS, _MOST_FOR_A_WORKER = 9, 3
"""The fewer the workers, the more of each one's activities the first table has."""


def skill_tables(metrics: Figures) -> dict[str, Cells]:
    """By heading, each with its header. Tables without rows are left out."""
    workers = metrics["workers"]
    activities = [
        (name, label, activity)
        for name, worker in workers.items()
        for label, activity in worker["activities"].items()
    ]
    activities.sort(key=lambda row: row[2]["reason"] == REFERENCE_WORKER)
    lowest_first = sorted(
        (row for row in activities if row[2]["reason"] != REFERENCE_WORKER),
        key=lambda row: math.inf if row[2]["score"] is None else row[2]["score"],
    )
    repeated = [row for row in activities if row[2]["repetitions"]]
    has_cycles = any(worker["cycles"] for worker in workers.values())
    most_needed = _lowest_of_each_worker(lowest_first)
    if all(activity["reason"] for _, _, activity in most_needed):
        most_needed = []  # a warning says why
    advice: Row = ["worker", "activity", "score", "against the reference"]
    tables: dict[str, Cells] = {
        "What to work on": [advice, *(_advice_row(*row) for row in most_needed)],
        "Time lost": [
            ["step", "time lost", "slowest worker", "each time", "spans", "lost by others"],
            *(_time_lost_row(step, workers) for step in metrics["time_lost"][:MAX_ROWS]),
        ],
        "Worst postures": [
            ["worker", "moment", "activity", "RULA, 1 to 7", "highest part scores"],
            *islice(_posture_rows(workers), MAX_ROWS),
        ],
        "All scores": [
            advice,
            *(
                _advice_row(*row, is_linked=rank < 2 * MAX_ROWS)
                for rank, row in enumerate(lowest_first if lowest_first != most_needed else ())
            ),
        ],
        "Repetitions": [
            [
                "worker",
                "activity",
                "counted spans",
                "repetitions",
                "a minute",
                "tempo spread",
                "slowing",
            ],
            *(_repetitions_row(*row) for row in repeated[:MAX_ROWS]),
        ],
        "Time": [
            ["worker", "recorded", *next(iter(workers.values()))["shares"]],
            *(_time_row(*row) for row in summaries(workers).items() if activities),
        ],
        "Cycles": [
            ["worker", "cycles", "cycle time", "steps"],
            *(_cycle_row(*row) for row in summaries(workers).items() if has_cycles),
        ],
        "Activities": [
            [
                *("worker", "activity", "spans", "takes", "against the reference", "comes every"),
                *("briskness", "smoothness", "jerk", "mean RULA"),
            ],
            *(_activity_row(*row) for row in activities),
        ],
        "Joint angles": [
            ["recording", "movement", "median", "range", "seen"],
            *islice(_angle_rows(workers), MAX_ROWS),
        ],
        "Unusual movements": [
            ["worker", "moment", "activity", "finding"],
            *map(_unusual_row, metrics["unusual"][:_MAX_UNUSUAL]),
        ],
    }
    return {key: _without_empty_columns(cells) for key, cells in tables.items() if len(cells) > 1}


def summaries(workers: Figures) -> dict[str, Any]:
    """Each worker's summary, followed by one for each of their conditions."""
    return {
        f"{name}, {condition}" if condition else name: summary
        for name, worker in workers.items()
        for condition, summary in {"": worker, **worker["conditions"]}.items()
    }


def _without_empty_columns(cells: Cells) -> Cells:
    columns = [column for column in zip(*cells, strict=True) if set(map(str, column[1:])) != {""}]
    return [list(row) for row in zip(*columns, strict=True)]


def _lowest_of_each_worker(rows: list[tuple[str, str, Any]]) -> list[tuple[str, str, Any]]:
    """From the `rows`, which are sorted by score. Everyone has a row, even if it needs no work."""
    by_worker: dict[str, list[str]] = {name: [] for name, _, _ in rows}
    most = max(1, min(_MOST_FOR_A_WORKER, _OPENING_ROWS // (len(by_worker) or 1)))
    for name, label, activity in rows:
        needs_work = not activity["reason"] and round(activity["score"]) < SCORE_BANDS["close"]
        if len(by_worker[name]) < (most if needs_work else 1):
            by_worker[name].append(label)
    return [row for row in rows if row[1] in by_worker[row[0]]]


def _linked(text: str, moment: Moment | None) -> object:
    return moment.link(text) if moment else text


def _mean_seconds(mean: float | None, deviation: float | None) -> str:
    if mean is None:
        return ""
    return f"{mean:.1f} s" if deviation is None else f"{mean:.1f} ± {deviation:.1f} s"


def _formatted(value: float | None, form: str) -> str:
    return "" if value is None else f"{value:{form}}"


def _advice_row(name: str, label: str, activity: Figures, is_linked: bool = True) -> Row:
    moment = moments.of_advice(name, label, activity) if is_linked else None
    score = "" if activity["reason"] else moments.score_in_words(activity["score"])
    advice, far_off = moments.advice_of(activity), activity["far_off_spans"]
    if 0 < far_off < activity["spans"]:
        advice = f"Far off in {far_off} of {activity['spans']} spans. {advice}"
    return [name, _linked(label, moment), score, advice]


def _time_lost_row(step: Figures, workers: Figures) -> Row:
    label, name = step["label"], step["slowest"]
    activity = workers[name]["activities"][label]
    if not step["seconds"]:
        return [label, duration(0), "nobody is slower", "", "", ""]
    others = step["seconds"] - activity["longer_by"] * activity["spans"]
    return [
        _linked(label, moments.of_time_lost(name, label, activity)),
        duration(step["seconds"]),
        name,
        longer_by(activity["longer_by"]),
        activity["spans"],
        duration(others) if others >= 0.05 else "",
    ]


def _posture_rows(workers: Figures) -> Iterator[Row]:
    """The highest level first, and within a level each worker's worst before anyone's second."""
    ranked = sorted(
        (-posture["rula"], rank, name)
        for name, worker in workers.items()
        for rank, posture in enumerate(worker["worst_moments"])
    )
    for _, rank, name in ranked:
        posture = workers[name]["worst_moments"][rank]
        link = moments.of_posture(name, posture).link(_place(posture))
        level = f"{posture['rula']} ({rula.band_of(posture['rula'])})"
        yield [name, link, posture["label"] or "", level, posture["causes"]]


def _place(instant: Figures) -> str:
    return f"{instant['recording']} at {moments.clock(instant['at'])}"


def _unusual_row(peak: Figures) -> Row:
    link = moments.of_unusual(peak).link(_place(peak))
    return [peak["subject"], link, peak["label"], f"{peak['finding']}."]


def _repetitions_row(name: str, label: str, activity: Figures) -> Row:
    forms = {"per_minute": ".1f", "tempo_spread": ".0%", "slowing": "+z.0%"}
    return [
        name,
        moments.of_repetitions(name, label, activity).link(label),
        f"{activity['counted_spans']} of {activity['spans']}",
        activity["repetitions"],
        *(_formatted(activity[key], form) for key, form in forms.items()),
    ]


def _time_row(name: str, summary: Figures) -> Row:
    shares = (f"{share:.0%}" for share in summary["shares"].values())
    return [name, duration(summary["seconds"]), *shares]


def _cycle_row(name: str, summary: Figures) -> Row:
    if summary["steps"] is None:
        text = (
            "no reference to compare the steps with" if summary["cycle_times"] else "no whole cycle"
        )
    else:
        departures = [
            f"{kind}: "
            + listing((f"{s} in {moments.counted(n, 'cycle')}" for s, n in steps.most_common()), 8)
            for kind, steps in summary["steps"].items()
            if steps
        ]
        text = "; ".join(departures) or "as the reference"
    time = _mean_seconds(summary["cycle_time"], summary["cycle_time_deviation"])
    return [name, summary["cycles"], time, text]


def _activity_row(name: str, label: str, activity: Figures) -> Row:
    forms = {"acceleration": ".1f", "sparc": ".2f", "jerk": ".1f", "rula": ".1f"}
    return [
        name,
        label,
        activity["spans"],
        _mean_seconds(activity["duration"], activity["duration_deviation"]),
        "" if activity["longer_by"] is None else longer_by(activity["longer_by"]),
        _mean_seconds(activity["every"], activity["every_deviation"]),
        *(_formatted(activity[key], form) for key, form in forms.items()),
    ]


def _angle_rows(workers: Figures) -> Iterator[Row]:
    for name, worker in workers.items():
        for recording, angles in worker["angles"].items():
            for angle, spread in angles.items():
                median, low, high = (f"{round(spread[key])}°" for key in ("median", "low", "high"))
                names = f"{name}/{recording}", " ".join(movement_of(angle))
                yield [*names, median, f"{low} to {high}", f"{spread['seen']:.0%}"]
