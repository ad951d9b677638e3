"""`harlab skill`: how each worker differs from the reference workers, and what strains them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from harlab.apps.skill import repetitions, video
from harlab.apps.skill.assessment import Assessment
from harlab.apps.skill.measuring import Measurer
from harlab.apps.skill.metrics import metrics_of
from harlab.apps.skill.page import CORRECTIONS, render
from harlab.apps.skill.tables import skill_tables
from harlab.data.label_checks import check_labels
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing, unknown
from harlab.files import as_csv, write_text
from harlab.io.tables.table import split_header
from harlab.movement.references import FILE_NAME, SPAN_COLUMNS, References
from harlab.movement.rula import Assumptions
from harlab.movement.time_use import TimeUseLabels
from harlab.progress import with_progress
from harlab.recording import MODEL_LABELLED, label_key
from harlab.training import run_folder
from harlab.training.run_folder import SIMULATED

_FILES = (
    "scores.csv",
    "spans.csv",
    "comparisons.csv",
    repetitions.FILE_NAME,
    FILE_NAME,
    video.FOLDER,
)
_NO_WORK = (
    "No work is labelled, so there are postures but no scores. For those, add a labels.csv, or "
    "give --model a checkpoint that finds the activities."
)
_SPARSE = (
    "Most of the time between the labels is unlabelled, so cycles and durations may be those of "
    "the labels and not of the work. Give --model a checkpoint to find the activities throughout."
)
_MARKED = 'Time that is "unknown" or "not worn" is no step of work, and gets no score.'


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
    """Compares workers with the best, and screens their postures, as `harlab skill` does.

    Args:
        reference: The best workers. Without any, each worker is compared with all the others.
        model: A checkpoint that finds the activities, an earlier skill run whose references
            are used, or one of each.
        best_only: Learns from good spans alone, even where some are rated poor.
        cycle_step: The label that begins a work cycle. By default, the most regular step.
        idle: The labels that count as idle time. By default, `idle`, `wait` and the like.
        tool_care: The labels that count as tool care. By default, `sharpening` and the like.
        load: The weight that is handled, in kg, for RULA.
        wrist_twist: `mid-range` or `end-of-range`, for RULA.

    Returns:
        The run's `folder`, its `metrics`, the `scores` of each span, and the page's `tables`.
    """
    run_folder.check_free(out, data, overwrite, _FILES, "skill")
    rula_defaults = Assumptions.parse({"load": load, "wrist_twist": wrist_twist}, "RULA").plain()
    source = open_dataset(data, dataset)
    source.require_subjects(reference)
    streams = [name.casefold() for name in streams]
    for name in streams:
        if not source.has_stream(name):
            raise unknown("stream", name, source.streams)
    saved, checkpoint = _references_and_checkpoint(
        [model] if isinstance(model, str | Path) else model
    )
    recordings = [recording for recording in source.recordings if not recording.source_subjects]
    notes, prediction = [SIMULATED] if source.simulated else [], None
    if checkpoint:
        from harlab.apps.skill.prediction import Prediction  # torch is slow to import

        prediction = Prediction(source, checkpoint, trust)
        notes += filter(None, [prediction.corrected])
    column = "label" if checkpoint else split_header(label_column)[0]
    # Against references from IMUs alone, a skeleton would leave every span without a score.
    wants_pose = not saved or saved.features.empty or "pelvis.place.x.mean" in saved.features
    chosen, time_uses = streams or source.default_streams, TimeUseLabels(idle, tool_care)
    measurer = Measurer(source, chosen, column, time_uses, rula_defaults, wants_pose, prediction)
    spellings = {label_key(label): label for label in saved.spans.label} if saved else {}
    progress = with_progress(recordings, "Measuring")
    measured = {
        str(recording): result.spelt_as(spellings)
        for recording, result in zip(progress, measurer.all_of(recordings), strict=True)
    }
    analyses = [result.analysis for result in measured.values()]
    extents = {name: result.extent for name, result in measured.items() if result.extent}
    filmed = {name: result.filmed for name, result in measured.items() if result.filmed}
    work = [span for result in measured.values() for span in result.work]
    label_keys, finder = {label_key(span.values["label"]) for span in work}, measurer.finder
    notes += [note for person in filmed.values() for note in person.notes]
    if any("label by " in span.values.get(MODEL_LABELLED, "") for span in work):
        notes.append("The activities are model-labelled, and may be wrong.")
    if any(analysis.marks for analysis in analyses):
        notes.append(_MARKED)
    between = sum(end - start for analysis in analyses for _, start, end in analysis.unlabelled)
    if between > sum(span.end - span.start for span in work):
        notes.append(_SPARSE)
    check_labels(source, extents, lambda recording: measured[str(recording)].written)
    if not any(analysis.spans for analysis in analyses):
        if checkpoint:
            raise HarlabError(
                f"{checkpoint} finds no work in {data}: all of it is idle, unknown or not worn."
            )
        columns = {name for m in measured.values() for span in m.written for name in span.values}
        if columns and not label_keys and column not in columns:
            raise HarlabError(
                f"The labels have no column {column}, but {listing(sorted(columns))}. Choose one "
                "with --label-column."
            )
        if not any(analysis.angles for analysis in analyses):
            no_work = (
                f"{data} has no labelled work. Add a labels.csv to its recordings, give --dataset "
                "the label folder of `harlab review`, or give --model a checkpoint that finds the "
                "activities."
            )
            # A bare video needs no labels, so only what keeps it from giving a skeleton matters.
            raise HarlabError(" ".join(finder.problems + [no_work] * bool(extents)) or no_work)
        notes.append(_NO_WORK)
    for label in filter(None, [cycle_step, *idle, *tool_care]):
        if label_key(label) not in label_keys:
            raise unknown("label", label, spellings.values())

    step = spellings[label_key(cycle_step)] if cycle_step else None
    assessment = Assessment(analyses, source, source.ids_of(reference), saved, best_only, step)
    warnings = list(
        filter(None, dict.fromkeys([*notes, *assessment.warnings, assessment.unplaced_sensors]))
    )
    notes = [*warnings, *finder.problems, *assessment.notes]
    metrics = {"task": "skill", **metrics_of(assessment), "notes": notes}
    tables = skill_tables(metrics)
    if prediction and prediction.correction_table:
        tables[CORRECTIONS] = [[*row] for row in prediction.correction_table]
    page, copies = render(f"Skill: {source.name}", assessment, metrics, tables, filmed, warnings)
    scores = assessment.spans[assessment.spans.scored][[*SPAN_COLUMNS, "score"]]
    scores = scores.reset_index(drop=True)
    all_spans = assessment.spans.drop(columns=["activity", "rating", "scored", "flip"])
    counted = repetitions.each_repetition(assessment.spans, assessment.measurements)

    with run_folder.writing(out, f"{source.name}-skill", overwrite, _FILES, "skill") as (
        folder,
        staging,
    ):
        assessment.references.save(staging / FILE_NAME)
        write_text(staging / "scores.csv", as_csv(scores.round(6)))
        write_text(staging / "spans.csv", as_csv(all_spans.join(assessment.measures).round(4)))
        write_text(staging / "comparisons.csv", as_csv(assessment.contrasts.round(4)))
        write_text(staging / repetitions.FILE_NAME, as_csv(counted.round(4)))
        for address, footage in copies.items():
            footage.write_copy(staging / address)
        run_folder.finish(staging, page, metrics)
    for copy in (folder / video.FOLDER).glob("*.mp4"):  # those of a run that this one replaces
        if copy.stem.isdecimal() and f"{video.FOLDER}/{copy.name}" not in copies:
            copy.unlink()
    return SkillRun(folder, metrics, scores, tables)


def _references_and_checkpoint(
    models: Sequence[str | Path],
) -> tuple[References | None, Path | None]:
    paths = [p / FILE_NAME if (p / FILE_NAME).is_file() else p for p in map(Path, models)]
    saved = [path for path in paths if path.suffix == ".npz"]
    checkpoints = [path for path in paths if path not in saved]
    if len(saved) > 1 or len(checkpoints) > 1:
        raise HarlabError(f"--model takes one checkpoint and one skill run, not {listing(models)}.")
    return References.load(saved[0]) if saved else None, checkpoints[0] if checkpoints else None
