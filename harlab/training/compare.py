"""Recipes, stream subsets, folds and seeds in one table."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import joblib
import pandas as pd

from harlab.data.copies import places_in, refuse_copies
from harlab.data.label_codes import CODE_REMOVED
from harlab.data.streams import default_streams, named_streams
from harlab.data.truth import spans_of
from harlab.datasets import DataPaths, open_dataset
from harlab.errors import HarlabError, listing
from harlab.files import as_csv, check_replaceable, write_text
from harlab.metrics.columns import as_text, columns_of, flat
from harlab.recording import Dataset, Recording
from harlab.report import page
from harlab.training import comparison_page, latex, paired, run_folder
from harlab.training.comparison_page import COSTS
from harlab.training.fit import fit, resume
from harlab.training.recipe import Recipe, resolve
from harlab.training.run_folder import SIMULATED
from harlab.training.study import Study, StudyRow, grid, read_study, streams_of

log = logging.getLogger(__name__)

DEFAULT_FOLDS = 5
SPREAD = "mean ± standard deviation over folds and seeds; costs without frozen backbones"
PAIRING = "headline score minus the baseline's, person by person, with a t interval over people"
_DIFFERENCE_COLUMNS = {
    "baseline": ("baseline", "string"),
    "difference_of": ("measure", "string"),
    "difference": ("mean", "float64"),
    "difference_low": ("low", "float64"),
    "difference_high": ("high", "float64"),
    "people": ("people", "Int64"),
}
"""In `results.csv`, each with its field of `Difference` and its dtype."""
_BEGINNINGS = {
    "runs.csv": b"name,column,test,seed,",
    "results.csv": b"name,column,",
    "results.tex": latex.BEGINNING.encode(),
    "report.html": page.HTML_PREFIX,
}
"""How the files of an earlier comparison are told from the user's own."""


@dataclass(frozen=True)
class Comparison:
    folder: Path
    title: str
    summary: pd.DataFrame
    """`results.csv`: for each row, its scores' mean and `_std`, and its paired difference."""
    scores: dict[str, str]
    """The headings of the scores in `summary`."""
    notes: list[str]
    """They begin with a sentence for each paired difference."""

    def cells(self) -> list[list[str]]:
        """The summary as text, with its header."""

        def spread(row: Mapping[str, Any], score: str) -> str:
            both = (row[score], row[f"{score}_std"])
            return " ± ".join(as_text(float(value)) for value in both if not pd.isna(value))

        rows = self.summary.to_dict("records")
        if any(columns := list(dict.fromkeys(self.summary["column"]))):
            grid = {(row["name"], row["column"]): row for row in rows}
            return [["", "score", *columns]] + [
                [name, heading]
                + [spread(grid[name, c], score) if (name, c) in grid else "" for c in columns]
                for name in dict.fromkeys(self.summary["name"])
                for score, heading in self.scores.items()
            ]
        return [
            ["model", *self.scores.values(), *COSTS.values()],
            *(
                [row["name"], *(spread(row, score) for score in self.scores)]
                + [f"{row[count]:,}" for count in COSTS]
                for row in rows
            ),
        ]


class _PlannedRun(NamedTuple):
    row: StudyRow
    overrides: dict[str, Any]
    recipe: Recipe


def compare(
    data: DataPaths | Dataset,
    study: Study | str | Path | Sequence[str] = ("default",),
    overrides: Mapping[str, Any] | None = None,
    *,
    folds: int | Literal["person"] | None = None,
    seeds: Sequence[int] = (0,),
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    streams: Sequence[str] = (),
    trust: bool = False,
    wandb: str | None = None,
) -> Comparison:
    """Trains and scores several recipes on the same folds, as `harlab compare` does.

    After an interruption, the same call goes on where it stopped.

    Args:
        study: A list of recipes, or a study's name or file.
        overrides: Recipe keys for every row. With `data.test` among them, that is the only fold.
        folds: How many groups to divide the people into, or `person` to leave each out in turn.
        streams: The streams that the rows may choose from.

    Returns:
        The `folder`, a `summary` with the rows of `results.csv`, and `notes` on the differences.
    """
    overrides = dict(overrides or {})
    run_folder.check_apart(out, data)
    opened = data if isinstance(data, Dataset) else open_dataset(data, dataset)
    if not isinstance(study, Study):
        study = read_study(study) if isinstance(study, str | Path) else grid(study, ())
    if "data.test" in overrides and folds:
        raise HarlabError("Give --test or --folds, not both.")
    tests = (
        [overrides["data.test"]] if "data.test" in overrides else _folds(opened, folds, overrides)
    )
    plan, notes = _plan(opened, study, overrides, tests, seeds, streams)
    _refuse_copies(opened, plan)
    if opened.simulated:
        notes.append(SIMULATED)

    folder = Path(out or run_folder.HOME / run_folder.safe_name(f"{opened.name}-comparison"))
    if any((folder / name).exists() for name in ("metrics.json", "last.ckpt")):
        raise HarlabError(f"{folder} holds a run. Choose another --out for the comparison.")
    for name, beginning in _BEGINNINGS.items():
        check_replaceable(folder / name, beginning, "part of a comparison")
    facts = {
        "Test people": "; ".join(", ".join(test) for test in tests),
        "Seeds": listing(seeds),
        "Scores": SPREAD,
    }
    with run_folder.locked(folder):
        return _compare(opened, study, plan, folder, facts, notes, trust, wandb)


def _compare(
    opened: Dataset,
    study: Study,
    plan: Sequence[_PlannedRun],
    folder: Path,
    facts: dict[str, str],
    notes: list[str],
    trust: bool,
    wandb: str | None,
) -> Comparison:
    """Trains the runs that `folder` lacks, and writes its tables and page."""
    data_key = [
        list(map(opened.has_null_time, opened.recordings)),
        opened.same_person,
        [recording.spans_key or _contents_key(recording) for recording in opened.recordings],
    ]
    runs: list[dict[str, Any]] = []
    scores: dict[str, str] = {}
    metrics_by_row: dict[tuple[str, str], list[dict[str, Any]]] = {}
    attention: dict[str, Any] = {}
    for number, (row, settings, recipe) in enumerate(plan, 1):
        digest = hashlib.sha256(repr((data_key, recipe.plain())).encode()).hexdigest()[:10]
        run = folder / "runs" / f"{run_folder.safe_name(row.label)}-{digest}"
        if not (run / "metrics.json").exists():
            log.info("Run %d of %d: %s", number, len(plan), row.label)
            if (run / "last.ckpt").exists():
                resume(run, opened, trust=trust)
            else:
                tracking: Any = {"wandb": wandb, "group": folder.resolve().name}
                fit(opened, row.config, settings, out=run, overwrite=True, trust=trust, **tracking)
        metrics = flat(json.loads((run / "metrics.json").read_text(encoding="utf-8")))
        shown = {key: heading for key, heading in study.scores.items() if key in metrics}
        shown = shown or columns_of(metrics)
        scores |= shown
        metrics_by_row.setdefault((row.name, row.column or ""), []).append(metrics)
        notes += [note for note in metrics["notes"] if CODE_REMOVED in note and note not in notes]
        if metrics.get("attention"):
            attention.setdefault(row.label, metrics["attention"])
        runs.append(
            {
                "name": row.name,
                "column": row.column or "",
                "test": " ".join(recipe.data.test),
                "seed": recipe.data.seed,
                **{key: metrics[key] for key in (*shown, "parameters", "macs")},
                "run": run.relative_to(folder).as_posix(),
            }
        )

    differences = paired.against_baselines(metrics_by_row, opened)
    summary = _summary(pd.DataFrame(runs), scores, differences)
    sentences = [str(difference) for difference in differences.values()]
    comparison = Comparison(folder, study.title, summary, scores, sentences + notes)
    write_text(folder / "runs.csv", as_csv(pd.DataFrame(runs)))
    write_text(folder / "results.csv", as_csv(summary))

    sections: dict[str, Any] = {"Scores": comparison.cells()}
    text_columns = 2 if any(summary["column"]) else 1
    tex = latex.table(study.title, sections["Scores"], text_columns, [f"Scores: {SPREAD}.", *notes])
    if differences:
        cells = [paired.HEADER, *(difference.cells() for difference in differences.values())]
        facts["Differences"], sections["Paired differences"] = PAIRING, cells
        caption = f"{study.title}: paired differences"
        tex += latex.table(caption, cells, 3, [f"Differences: {PAIRING}."])
    write_text(folder / "results.tex", tex)
    title = f"{study.title}: {opened.name}"
    drawn = comparison_page.render(title, facts, notes, sections, scores, runs, attention)
    write_text(folder / "report.html", drawn)
    return comparison


def _plan(
    dataset: Dataset,
    study: Study,
    overrides: Mapping[str, Any],
    tests: Sequence[Sequence[str]],
    seeds: Sequence[int],
    streams: Sequence[str],
) -> tuple[list[_PlannedRun], list[str]]:
    """Every run, checked before any is trained; and notes, which name the rows left out."""
    usable = named_streams(dataset, streams) or default_streams(
        dataset, dataset.recordings, overrides.get("data.label_column") or "label"
    )
    plan, notes = [], [study.note] if study.note else []
    for row in study.rows:
        if (chosen := streams_of(row, dataset, usable)) is None:
            notes.append(f"{row.label} is left out: the data lacks one of {listing(row.streams)}.")
            continue
        for test, seed in product(tests, dict.fromkeys(seeds)):
            settings = {**study.set, **row.set, **overrides, "data.test": test, "data.seed": seed}
            if chosen or streams:
                settings["data.streams"] = chosen or usable
            plan.append(_PlannedRun(row, settings, resolve(row.config, settings)))
    if not plan:
        raise HarlabError(" ".join(notes))
    if any(recipe.trainer.devices != 1 or recipe.trainer.num_nodes != 1 for *_, recipe in plan):
        raise HarlabError("compare trains on one device; choose it with CUDA_VISIBLE_DEVICES.")
    return plan, notes


def _refuse_copies(dataset: Dataset, plan: Sequence[_PlannedRun]) -> None:
    """Each run checks its own split, but a later fold would do so only after hours."""
    usual = default_streams(dataset, dataset.recordings, "label")
    for test, streams in dict.fromkeys(
        (run.recipe.data.test, run.recipe.data.streams) for run in plan
    ):
        names, held_out = named_streams(dataset, streams) or usual, dataset.ids_of(test)
        tested = [recording for recording in dataset.recordings if recording.subject in test]
        others = [
            recording for recording in dataset.recordings if recording.subject not in held_out
        ]
        refuse_copies(places_in(tested, names), places_in(others, names))


def _contents_key(recording: Recording) -> str:
    """A recording in memory has no files to be known by."""
    signals = [stream.load() for stream in recording.streams.values()]
    return joblib.hash((str(recording), recording.spans(), signals))


def _folds(
    dataset: Dataset, folds: int | str | None, overrides: Mapping[str, Any]
) -> list[list[str]]:
    """People are dealt out in order of name; the ids of one person stay together."""
    labelled = {
        recording.subject
        for recording in dataset.recordings
        if spans_of(recording) and not recording.source_subjects
    }
    labelled = labelled or set(dataset.subjects)  # an aligner does without
    labelled -= dataset.ids_of(overrides.get("data.val", ()))
    people = sorted({tuple(sorted(dataset.ids_of([subject]) & labelled)) for subject in labelled})
    count = len(people) if folds == "person" else int(folds or min(DEFAULT_FOLDS, len(people)))
    if not 2 <= count <= len(people):
        raise HarlabError(
            f"{count} folds cannot be made from {len(people)} people with labels: it takes at "
            "least two folds, and a person for each."
        )
    return [[subject for ids in people[fold::count] for subject in ids] for fold in range(count)]


def _summary(
    runs: pd.DataFrame,
    scores: Iterable[str],
    differences: Mapping[paired.RowKey, paired.Difference],
) -> pd.DataFrame:
    columns = {
        f"{score}{suffix}": (score, statistic)
        for score in scores
        for suffix, statistic in (("", "mean"), ("_std", "std"))
    }
    costs = {"parameters": ("parameters", "max"), "macs": ("macs", "max"), "runs": ("run", "size")}
    summary = runs.groupby(["name", "column"], sort=False).agg(**columns, **costs)
    by_row = [differences.get(key) for key in summary.index]
    for column, (field, dtype) in _DIFFERENCE_COLUMNS.items():
        values = [getattr(difference, field, None) for difference in by_row]
        summary[column] = pd.array(values, dtype)
    return summary.fillna({"baseline": "", "difference_of": ""}).round(4).reset_index()
