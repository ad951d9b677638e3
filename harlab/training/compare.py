"""Recipes, stream subsets, folds and seeds in one table."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from harlab.data.streams import default_streams, named_streams
from harlab.data.truth import spans_of
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing
from harlab.files import as_csv, write_text
from harlab.metrics.columns import as_text, columns_of, flat
from harlab.recording import Dataset
from harlab.report import figures, page
from harlab.training import run_folder
from harlab.training.fit import fit, resume
from harlab.training.recipe import resolve
from harlab.training.run_folder import SIMULATED
from harlab.training.study import Study, streams_of

log = logging.getLogger(__name__)

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Comparison:
    folder: Path
    title: str
    summary: pd.DataFrame
    """One row per row of the study, with each score's mean and `_std` over folds and seeds."""
    scores: dict[str, str]
    """The headings of the scores in `summary`."""
    notes: list[str]

    def cells(self) -> list[list[str]]:
        """The summary as text, with its header."""

        def spread(row: Mapping[str, Any], score: str) -> str:
            both = (row[score], row[f"{score}_std"])
            return " ± ".join(as_text(float(value)) for value in both if not pd.isna(value))

        rows = self.summary.to_dict("records")
        if columns := list(dict.fromkeys(filter(None, self.summary["column"]))):
            found = {(row["name"], row["column"]): row for row in rows}
            return [["", "score", *columns]] + [
                [
                    name,
                    heading,
                    *(spread(found[name, c], score) if (name, c) in found else "" for c in columns),
                ]
                for name in dict.fromkeys(self.summary["name"])
                for score, heading in self.scores.items()
            ]
        return [
            ["model", *self.scores.values(), "parameters", "MACs", "runs"],
            *(
                [row["name"], *(spread(row, score) for score in self.scores)]
                + [f"{row[count]:,}" for count in ("parameters", "macs", "runs")]
                for row in rows
            ),
        ]


def compare(
    data: str | Path,
    study: Study,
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
    """Calling it again goes on where it stopped: a run is kept by its data and settings.

    `overrides` apply to every row; with `data.test` among them, that is the only fold.
    `streams` limits what the rows may choose from.
    """
    overrides = dict(overrides or {})
    found = open_dataset(data, dataset)
    if "data.test" in overrides and folds:
        raise HarlabError("Give --test or --folds, not both.")
    tests = (
        [overrides["data.test"]] if "data.test" in overrides else _folds(found, folds, overrides)
    )
    usable = named_streams(found, streams) or default_streams(
        found, found.recordings, overrides.get("data.label_column") or "label"
    )
    plan, notes = [], [study.note] if study.note else []
    for row in study.rows:
        if (chosen := streams_of(row, found, usable)) is None:
            notes.append(f"{row.label} is left out: the data lacks one of {listing(row.streams)}.")
            continue
        for test, seed in product(tests, dict.fromkeys(seeds)):
            settings = {**study.set, **row.set, **overrides, "data.test": test, "data.seed": seed}
            if chosen or streams:
                settings["data.streams"] = chosen or usable
            plan.append((row, settings, resolve(row.config, settings)))
    if not plan:
        raise HarlabError(" ".join(notes))

    if any(recipe.trainer.devices != 1 or recipe.trainer.num_nodes != 1 for *_, recipe in plan):
        raise HarlabError("compare trains on one device; choose it with CUDA_VISIBLE_DEVICES.")

    folder = Path(out or run_folder.HOME / run_folder.safe_name(f"{found.name}-comparison"))
    contents = [
        found.unlabelled_is_null,
        found.same_person,
        [r.spans_key for r in found.recordings],
    ]
    runs: list[dict[str, Any]] = []
    scores: dict[str, str] = {}
    maps: dict[str, Any] = {}
    for number, (row, settings, recipe) in enumerate(plan, 1):
        digest = hashlib.sha256(repr((contents, recipe.plain())).encode()).hexdigest()[:10]
        own = folder / "runs" / f"{run_folder.safe_name(row.label)}-{digest}"
        if not (own / "metrics.json").exists():
            log.info("Run %d of %d: %s", number, len(plan), row.label)
            if (own / "last.ckpt").exists():
                resume(own, found, trust=trust)
            else:
                tracking: Any = {"wandb": wandb, "group": folder.resolve().name}
                fit(found, row.config, settings, out=own, overwrite=True, trust=trust, **tracking)
        metrics = json.loads((own / "metrics.json").read_text(encoding="utf-8"))
        shown = {k: own for k, own in study.scores.items() if k in flat(metrics)} or columns_of(
            metrics
        )
        scores |= shown
        if metrics.get("attention"):
            maps.setdefault(row.label, metrics["attention"])
        runs.append(
            {
                "name": row.name,
                "column": row.column or "",
                "test": " ".join(recipe.data.test),
                "seed": recipe.data.seed,
                **{key: flat(metrics)[key] for key in (*shown, "parameters", "macs")},
                "run": own.relative_to(folder).as_posix(),
            }
        )
    if found.simulated:
        notes.append(SIMULATED)
    comparison = Comparison(
        folder, study.title, _summary(pd.DataFrame(runs), scores), scores, notes
    )
    facts = {
        "Test people": "; ".join(", ".join(test) for test in tests),
        "Seeds": listing(seeds),
        "Scores": "mean ± standard deviation over folds and seeds; costs without frozen backbones",
    }
    write_text(folder / "runs.csv", as_csv(pd.DataFrame(runs)))
    write_text(folder / "results.csv", as_csv(comparison.summary))
    title = f"{study.title}: {found.name}"
    drawn = {"Every fold and seed": figures.runs(runs, *next(iter(scores.items())))}
    if maps:
        drawn["Attention of the last layer, in the first run of each"] = figures.attention(maps)
    tables: dict[str, Any] = {"Scores": comparison.cells()}
    write_text(folder / "report.html", page.sections(title, facts, notes, tables | drawn))
    return comparison


def _folds(
    dataset: Dataset, folds: int | str | None, overrides: Mapping[str, Any]
) -> list[list[str]]:
    """People are dealt out in order of name; the ids of one person stay together."""
    labelled = {
        recording.subject
        for recording in dataset.recordings
        if spans_of(recording) and not recording.origin_people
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


def _summary(runs: pd.DataFrame, scores: Iterable[str]) -> pd.DataFrame:
    columns = {
        f"{score}{suffix}": (score, how)
        for score in scores
        for suffix, how in (("", "mean"), ("_std", "std"))
    }
    costs = {"parameters": ("parameters", "max"), "macs": ("macs", "max"), "runs": ("run", "size")}
    return (
        runs.groupby(["name", "column"], sort=False).agg(**columns, **costs).round(4).reset_index()
    )
