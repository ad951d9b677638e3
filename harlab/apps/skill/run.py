"""What each worker does differently from the best, and what strains them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from harlab.apps.skill.analysis import Uses, analyse
from harlab.apps.skill.assessment import Assessment
from harlab.apps.skill.references import FILE_NAME, SPAN, References
from harlab.apps.skill.rula import Unseen
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing, unknown
from harlab.files import as_csv, write_text
from harlab.io.tables.table import split_header
from harlab.progress import with_progress
from harlab.recording import MODEL_LABELLED, Dataset, Recording, Signal, Span, label_key
from harlab.training import run_folder, skill_report
from harlab.training.run_folder import SIMULATED

_FILES = ("scores.csv", "spans.csv", "comparisons.csv", FILE_NAME)


@dataclass(frozen=True)
class SkillRun:
    folder: Path
    metrics: dict[str, Any]
    scores: pd.DataFrame
    tables: dict[str, list[list[object]]]


def assess_skill(
    data: str | Path,
    reference: Sequence[str] = (),
    model: str | Path | Sequence[str | Path] = (),
    *,
    streams: Sequence[str] = (),
    label_column: str = "label",
    best_only: bool = False,
    cycle_step: str | None = None,
    idle: Sequence[str] = (),
    tool_care: Sequence[str] = (),
    load: float = 0.0,
    wrist_twist: str = "mid-range",
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
) -> SkillRun:
    """`model` is a checkpoint that finds the activities, an earlier skill run, or one of each.

    Without any references, each worker is held against all the others.
    """
    run_folder.check_free(out, overwrite, _FILES)
    unseen = Unseen.parse({"load": load, "wrist_twist": wrist_twist}, "RULA").plain()
    found = open_dataset(data, dataset)
    found.require_subjects(reference)
    for name in {own.casefold() for own in streams} - set(found.streams):
        raise unknown("stream", name, found.streams)
    earlier, checkpoint = _models([model] if isinstance(model, str | Path) else model)
    recordings = [own for own in found.recordings if not own.origin_people]
    predicted = _predicted(found, checkpoint, trust) if checkpoint else None
    uses, analyses, spelling, notes = Uses(idle, tool_care), [], dict[str, str](), list[str]()
    spelling |= {label_key(own): own for own in (earlier.spans.label if earlier else ())}
    met, column = set(), "label" if checkpoint else split_header(label_column)[0]
    for recording in with_progress(recordings, "Measuring"):
        signals = _signals(recording, [own.casefold() for own in streams] or found.default_streams)
        spans = [own for own in recording.spans() if own.end > own.start]
        spans = (
            spans if predicted is None else _with_ratings(predicted.get(str(recording), []), spans)
        )
        spans = [
            Span(
                own.start,
                own.end,
                {**own.values, "label": spelling.setdefault(label_key(label), label)},
            )
            for own in spans
            if (label := own.values.get(column))
        ]
        met |= {label_key(own.values["label"]) for own in spans}
        if any("label by " in own.values.get(MODEL_LABELLED, "") for own in spans):
            notes.append("The activities are model-labelled, and may be wrong.")
        analyses.append(analyse(recording, signals, spans, uses, found.unlabelled_is_null, unseen))
    if not any(own.spans for own in analyses):
        if not (met or checkpoint) and (
            columns := {n for r in recordings for s in r.spans() for n in s.values}
        ):
            raise HarlabError(
                f"The labels have no column {column}, but {listing(sorted(columns))}. Choose one "
                "with --label-column."
            )
        raise HarlabError(
            f"{data} has no labelled work. Add a labels.csv to its recordings, or give --model a "
            "checkpoint that finds the activities."
        )
    for label in filter(None, [cycle_step, *idle, *tool_care]):
        if label_key(label) not in met:
            raise unknown("label", label, spelling.values())

    marker = spelling[label_key(cycle_step)] if cycle_step else None
    assessment = Assessment(analyses, found, found.ids_of(reference), earlier, best_only, marker)
    notes = list(dict.fromkeys([SIMULATED] * found.simulated + notes + assessment.notes))
    metrics = {"task": "skill", **assessment.metrics(), "notes": notes}
    tables = skill_report.tables(metrics)
    page = skill_report.render(f"Skill: {found.name}", assessment, metrics, tables)
    scores = assessment.spans[assessment.spans.scored][[*SPAN, "score"]].reset_index(drop=True)
    everything = assessment.spans.drop(columns=["activity", "rating", "scored", "flip"]).join(
        assessment.figures
    )

    folder = run_folder.create(out, f"{found.name}-skill", replaced=("metrics.json",))
    assessment.references.save(folder / FILE_NAME)
    for name, table in zip(_FILES, (scores, everything, assessment.contrasts), strict=False):
        write_text(folder / name, as_csv(table.round(6 if table is scores else 4)))
    run_folder.finish(folder, page, metrics)
    return SkillRun(folder, metrics, scores, tables)


def _models(models: Sequence[str | Path]) -> tuple[References | None, Path | None]:
    paths = [
        Path(own) / FILE_NAME if (Path(own) / FILE_NAME).is_file() else Path(own) for own in models
    ]
    saved = [own for own in paths if own.suffix == ".npz"]
    others = [own for own in paths if own not in saved]
    if len(saved) > 1 or len(others) > 1:
        raise HarlabError(f"--model takes one checkpoint and one skill run, not {listing(models)}.")
    return References.load(saved[0]) if saved else None, others[0] if others else None


def _signals(recording: Recording, chosen: Sequence[str]) -> dict[str, Signal]:
    """Tables, and the orientations of a motion capture."""
    names = [n for n, own in recording.streams.items() if n in chosen or not (chosen or own.extra)]
    names += [
        n for n, own in recording.streams.items() if own.extra and n.removesuffix(".quat") in names
    ]
    loaded = {
        n: recording.streams[n].load()
        for n in dict.fromkeys(names)
        if recording.streams[n].medium == "table"
    }
    return {name: own for name, own in loaded.items() if isinstance(own, Signal)}


def _predicted(found: Dataset, checkpoint: Path, trust: bool) -> Mapping[str, list[Span]]:
    from harlab.inference.predictor import load  # only a checkpoint is worth the wait for torch

    spans: dict[str, list[Span]] = {}
    for subject, recording, start, end, label, _ in (
        load(checkpoint, trust).predict(found).to_numpy()
    ):
        values = {"label": label, MODEL_LABELLED: f"label by {checkpoint.name}"}
        spans.setdefault(f"{subject}/{recording}", []).append(Span(start, end, values))
    return spans


def _with_ratings(predicted: Sequence[Span], labelled: Sequence[Span]) -> list[Span]:
    """A predicted span has the rating of the time around its middle."""
    rated, found = [own for own in labelled if "rating" in own.values], []
    for span in predicted:
        around = (own for own in rated if own.start <= (span.start + span.end) / 2 < own.end)
        rating = next(({"rating": own.values["rating"]} for own in around), {})
        found.append(Span(span.start, span.end, {**span.values, **rating}))
    return found
