"""A folder of synthetic recordings, and a report on what they are worth."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harlab.apps.synthesis import figures, quality
from harlab.apps.synthesis.recipe import resolve_for_synthesis
from harlab.data.module import WindowDataModule
from harlab.errors import HarlabError
from harlab.files import write_text
from harlab.report import page
from harlab.training import run_folder
from harlab.training.run_folder import SIMULATED
from harlab.training.synthetic.generation import SourceData
from harlab.training.synthetic.rows import LabelledRows, rows_of
from harlab.training.tracking import Destination, log_files, wandb_run

_HINTS = {
    "Train on synthetic, test on real": "Macro F1 says how well real activities are recognised, "
    "and 1 is perfect. Synthetic data is of use where “both” is above “real”.",
    "Per class": "The Wasserstein distance is how far the synthetic values lie from the real ones, "
    "in standard deviations. 0 is alike.",
}


def synthesize(
    data: str | Path,
    out: str | Path,
    config: str | Path = "ctgan",
    overrides: Mapping[str, Any] | None = None,
    *,
    dataset: str | Path | None = None,
    wandb: str | None = None,
) -> dict[str, Any]:
    """Trains a generator, writes synthetic recordings to `out`, and returns their scores.

    The generator sees only the training people, and is scored on the others.
    """
    recipe, out = resolve_for_synthesis(config, overrides or {}), Path(out)
    _check_empty(out)
    module = WindowDataModule(data, dataset, **recipe.data.plain())
    module.setup()
    source = SourceData.of(module, recipe)
    out.parent.mkdir(parents=True, exist_ok=True)
    destination = Destination.new(wandb) if wandb else None
    with wandb_run(destination, out.with_name(f"{out.name}-log"), recipe.plain()) as logger:
        trained = source.fit_generator(recipe, logger)
        with run_folder.locked(out), run_folder.staged(out) as folder:
            _check_empty(out)
            synthetic = source.write(folder, recipe, trained)
            scores = _scores(module, source, synthetic)
            scores["history"] = trained.history if trained else []
            if trained:
                shutil.copyfile(trained.checkpoint, folder / "generator.ckpt")
            run_folder.write_config(folder, recipe.plain())
            write_text(folder / "scores.json", json.dumps(scores, indent=2))
            title = f"Synthetic {module.dataset.name}: {recipe.synthesis.generator}"
            write_text(folder / "report.html", _page(title, source, synthetic, scores))
        if logger:
            log_files(logger, scores["tables"], out / "generator.ckpt" if trained else None)
    return scores


def _check_empty(out: Path) -> None:
    if out.is_file() or run_folder.contents(out):
        raise HarlabError(f"{out} exists; synthetic data goes into a new folder.")


def _scores(
    module: WindowDataModule, source: SourceData, synthetic: LabelledRows
) -> dict[str, Any]:
    split, real = module.split, source.rows
    parts, notes = split.test or split.val, list(source.notes)
    if module.dataset.simulated:
        notes.append(SIMULATED)
    f1_table: list[list[Any]] = [["macro F1 of a forest, trained on", "real", "synthetic", "both"]]
    if parts:
        held_out = rows_of(module, parts)
        held_out = held_out.take(np.isin(held_out.labels, real.labels))
        lengths = {"single rows": 1, "windows": real.streams[0].samples(module.spec.window)}
        for name, samples in lengths.items():
            if macro_f1 := quality.usefulness(real, synthetic, held_out, samples):
                f1_table.append([name, *macro_f1.values()])
    people = sorted({module.dataset.recordings[part.recording].subject for part in parts})
    if len(f1_table) == 1:
        notes.append("There is no held-out labelled data to score on.")
    elif split.test_by_time if split.test else split.val_by_time:
        notes.append("The scores are from held-out time of the same people, not from new people.")
    counts = [np.bincount(rows.labels, minlength=len(real.classes)) for rows in (real, synthetic)]
    by_class = [
        [name, *(int(count[real.classes.index(name)]) for count in counts), distance]
        for name, distance in quality.distances(real, synthetic).items()
    ]
    header = ["class", "real rows", "synthetic rows a recording", "Wasserstein distance"]
    tables = {"Train on synthetic, test on real": f1_table, "Per class": [header, *by_class]}
    return {"made_from": list(source.people), "tested_on": people, "notes": notes, "tables": tables}


def _page(
    title: str, source: SourceData, synthetic: LabelledRows, scores: Mapping[str, Any]
) -> str:
    both = {"real": source.rows, "synthetic": synthetic}
    drawn = figures.real_against_synthetic(
        {name: (rows.values, rows.labels) for name, rows in both.items()},
        {name: quality.spectrum(rows) for name, rows in both.items()},
        synthetic.columns,
        synthetic.classes,
    )
    facts = {
        "Made from": ", ".join(scores["made_from"]),
        "Tested on": ", ".join(scores["tested_on"]),
    }
    return page.sections(title, facts, scores["notes"], scores["tables"] | drawn, _HINTS)
