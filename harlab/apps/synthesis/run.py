"""A folder of synthetic recordings, and a report on what they are worth."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harlab.apps.synthesis import figures as synthetic
from harlab.data.module import WindowDataModule
from harlab.errors import HarlabError
from harlab.report import page
from harlab.training import run_folder
from harlab.training.recipe import resolve
from harlab.training.run_folder import SIMULATED
from harlab.training.synthetic import quality
from harlab.training.synthetic.generation import Source
from harlab.training.synthetic.rows import Rows, rows_of
from harlab.training.tracking import Destination, Tracker


def synthesize(
    data: str | Path,
    out: str | Path,
    config: str | Path = "ctgan",
    overrides: Mapping[str, Any] | None = None,
    *,
    dataset: str | Path | None = None,
    wandb: str | None = None,
) -> dict[str, Any]:
    """The generator sees the training people alone; the others score it. Returns the scores."""
    recipe, out = resolve(config, overrides), Path(out)
    if recipe.synthesis.generator is None:
        raise HarlabError(f"The recipe {config} names no generator: use ctgan, aae or gan.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise HarlabError(f"{out} exists; synthetic data goes into a new folder.")
    module = WindowDataModule(data, dataset, **recipe.data.plain())
    module.setup()
    source = Source.of(module, recipe)
    out.parent.mkdir(parents=True, exist_ok=True)
    tracker = None
    scores: dict[str, Any] = {}
    if wandb:
        tracker = Tracker(Destination.new(wandb), out.with_name(f"{out.name}-log"), recipe.plain())
    try:
        made = source.generator(recipe, tracker.epoch if tracker else None)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
            written = source.write(folder := Path(scratch) / "data", recipe, made)
            scores = _scores(module, source, written) | {"history": made.history if made else []}
            if made:
                shutil.copyfile(made.checkpoint, folder / "generator.ckpt")
            run_folder.write_config(folder, recipe.plain())
            (folder / "scores.json").write_text(json.dumps(scores, indent=2))
            title = f"Synthetic {module.dataset.name}: {recipe.synthesis.generator}"
            (folder / "report.html").write_text(_page(title, source, written, scores), "utf-8")
            folder.replace(out)
        if tracker:
            tracker.files(scores["tables"], out / "generator.ckpt" if made else None)
    finally:
        if tracker:
            tracker.close(failed=not scores)
    return scores


def _scores(module: WindowDataModule, source: Source, written: Rows) -> dict[str, Any]:
    split, real = module.split, source.rows
    parts, notes = split.test or split.val, source.notes + [SIMULATED] * module.dataset.simulated
    worth: list[list[Any]] = [["macro F1 of a forest, trained on", "real", "synthetic", "both"]]
    if parts:
        held_out = rows_of(module, parts)
        held_out = held_out.take(np.isin(held_out.labels, real.labels))
        for name, samples in {
            "single rows": 1,
            "windows": real.streams[0].samples(module.spec.window),
        }.items():
            if found := quality.usefulness(real, written, held_out, samples):
                worth.append([name, *found.values()])
    people = sorted({module.dataset.recordings[own.recording].subject for own in parts})
    if len(worth) == 1:
        notes.append("There is no held-out labelled data to score on.")
    elif split.test_by_time if split.test else split.val_by_time:
        notes.append("The scores are from held-out time of the same people, not from new people.")
    counts = [np.bincount(own.labels, minlength=len(real.classes)) for own in (real, written)]
    by_class = [
        [name, *(int(own[real.classes.index(name)]) for own in counts), distance]
        for name, distance in quality.distances(real, written).items()
    ]
    header = ["class", "real rows", "synthetic rows a recording", "Wasserstein distance"]
    tables = {"Train on synthetic, test on real": worth, "Per class": [header, *by_class]}
    return {"made_from": list(source.people), "tested_on": people, "notes": notes, "tables": tables}


def _page(title: str, source: Source, written: Rows, scores: Mapping[str, Any]) -> str:
    both = {"real": source.rows, "synthetic": written}
    drawn = synthetic.figures(
        {name: (own.values, own.labels) for name, own in both.items()},
        {name: quality.spectrum(own) for name, own in both.items()},
        written.columns,
        written.classes,
    )
    facts = {
        "Made from": ", ".join(scores["made_from"]),
        "Tested on": ", ".join(scores["tested_on"]),
    }
    return page.sections(title, facts, scores["notes"], scores["tables"] | drawn)
