"""The trainer's page: what to work on, time lost, the worst postures, the replay, and details."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from harlab.apps.skill import figures, replay
from harlab.apps.skill.assessment import Assessment
from harlab.apps.skill.glossary import COMPARED, HINTS, RULA_SCALE, meanings_of
from harlab.apps.skill.moments import MomentLink
from harlab.apps.skill.tables import MAX_ROWS, Cells, summaries
from harlab.apps.skill.video import FOLDER, Filmed
from harlab.errors import listing
from harlab.movement.differences import in_words, movement_of
from harlab.report.page import Choices, sections

CORRECTIONS = "Corrections of the model's input"
_OPENING = ("What to work on", "Time lost", "Worst postures")
_NO_SKELETON = "Without a skeleton there are no joint angles, no RULA and no 3D figure."
_MOVEMENT = {
    "Briskness by body part": (".acceleration.mean", "m/s², without gravity"),
    "Range of joint angles": (".angle.range", "degrees, from the 5th to the 95th percentile"),
    "Variability of joint angles": (".angle.variability", "degrees, standard deviation"),
}


class Headline(NamedTuple):
    question: str
    answer: object
    """A link, where there is a moment to play."""
    detail: str


def _headlines(metrics: Mapping[str, Any], tables: Mapping[str, Cells]) -> list[Headline]:
    """The first row of each opening table."""

    def relinked(cell: object, text: str) -> object:
        return cell.moment.link(text) if isinstance(cell, MomentLink) else text

    advice, step, posture = (
        dict(zip(*tables[heading][:2], strict=True)) if heading in tables else {}
        for heading in _OPENING
    )
    headlines = []
    if "score" in advice:
        answer = relinked(advice["activity"], f"{advice['worker']}: {advice['activity']}")
        detail = f"Score {advice['score']}. {advice['against the reference']}"
        headlines.append(Headline("The lowest mean score, on a scale of 0 to 100", answer, detail))
    if step and metrics["time_lost"][0]["seconds"]:
        detail = (
            f"{step['time lost']} in all. On average, {step['slowest worker']} takes "
            f"{step['each time']} for it than the reference."
        )
        headlines.append(Headline("The step that loses the most time", step["step"], detail))
    elif step:
        detail = "Nobody is slower than the reference at any step."
        headlines.append(Headline("The step that loses the most time", "None", detail))
    if isinstance(link := posture.get("moment"), MomentLink):
        answer = relinked(link, f"{posture['worker']}: {posture.get('activity') or link}")
        headlines.append(Headline("The worst posture", answer, link.moment.says))
    return headlines


def _movement(assessment: Assessment, ending: str, unit: str) -> Choices:
    """A figure for each activity, of the measures whose names have that `ending`."""
    choices, references = Choices(), assessment.references
    columns = [name for name in assessment.measures if name.endswith(ending)]
    if not columns:
        return choices

    def title(measure: str) -> str:
        part = measure.removesuffix(ending)
        if ending.startswith(".angle"):
            return " ".join(movement_of(part))
        return in_words(part, assessment.sensor_names)

    for label, spans in assessment.spans.groupby("label"):
        means = assessment.measures.loc[spans.index, columns].groupby(spans.subject).mean().T
        means = means[sorted(set(spans.subject[spans.scored]) or set(spans.subject))]
        if len(good := references.rated(label, (), best_only=True)):
            means["reference"] = references.measures.loc[good.index].mean().reindex(means.index)
        means = means.dropna(how="all").rename(title)
        if len(means):
            choices[label] = figures.by_body_part(means, unit)
    return choices


def _comparisons(contrasts: pd.DataFrame) -> tuple[Choices, dict[str, str]]:
    """The figures, and the meanings of their measures."""
    choices, meanings = Choices(), {}
    for (factor, measure), rows in contrasts.groupby(["factor", "measure"], sort=False):
        if (factor, measure) == ("worker", "duration"):
            continue  # "Time lost" has the one figure for that, step by step
        intervals = {}
        for row in rows[:MAX_ROWS].itertuples():
            name = f"{row.group} against {row.against}"
            if factor != "worker":
                name += f" ({row.worker}, over {row.over})"
            intervals[name] = row.difference, row.high - row.difference
        title, meanings[title] = COMPARED[measure]
        choices[f"by {factor}: {title}"] = figures.intervals(intervals, f"difference in {title}")
    return choices, meanings


def render(
    title: str,
    assessment: Assessment,
    metrics: Mapping[str, Any],
    tables: Mapping[str, Cells],
    filmed: Mapping[str, Filmed],
    warnings: Sequence[str],
) -> tuple[str, dict[str, Filmed]]:
    """The page, and the videos that it plays, by their place in the run folder.

    Of the notes in `metrics`, the `warnings` stand at the top, and the others at the end.
    """
    meanings = {heading: meanings_of(heading, cells[0]) for heading, cells in tables.items()}
    parts: dict[str, Any] = {
        heading: tables.get(heading)
        for heading in ("All scores", "Repetitions", "Time", "Cycles", "Activities")
    }
    for heading, (ending, unit) in _MOVEMENT.items():
        parts[heading] = _movement(assessment, ending, unit)
    parts["Comparisons"], meanings["Comparisons"] = _comparisons(assessment.contrasts)
    by_worker = summaries(metrics["workers"])
    if bands := {name: summary["rula"] for name, summary in by_worker.items() if summary["rula"]}:
        parts["Time in each RULA band"] = figures.rula_bands(pd.DataFrame(bands).T)
        meanings["Time in each RULA band"] = {"RULA": RULA_SCALE}
    for heading in ("Joint angles", "Unusual movements", CORRECTIONS):
        parts[heading] = tables.get(heading)

    cells = (cell for table in tables.values() for row in table for cell in row)
    linked = [cell.moment for cell in cells if isinstance(cell, MomentLink)]
    player = replay.player(assessment, linked, metrics["unusual"])
    copies, player["videos"] = dict[str, Filmed](), {}
    for name in dict.fromkeys(entry["recording"] for entry in player["entries"]):
        if footage := filmed.get(name):
            address = f"{FOLDER}/{len(copies) + 1}.mp4"
            copies[address], player["videos"][name] = footage, footage.for_replay(address)

    facts = {}
    if len(assessment.spans):
        facts["Reference workers"] = (
            "for each worker, all the others"
            if assessment.is_against_all_others
            else listing(metrics["references"])
        )
    if metrics["cycle_step"]:
        facts["Cycles are counted from"] = metrics["cycle_step"]
    closing_notes = [note for note in metrics["notes"] if note not in warnings]
    page = sections(
        title,
        facts,
        warnings,
        {heading: part for heading, part in parts.items() if part},
        HINTS,
        "replay.html",
        meanings,
        headlines=_headlines(metrics, tables),
        opening={heading: tables[heading] for heading in _OPENING if heading in tables},
        player=player,
        closing_notes=closing_notes if bands else [*closing_notes, _NO_SKELETON],
    )
    return page, copies
