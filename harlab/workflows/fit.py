"""Train a recipe, then score the people that it never saw."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning import seed_everything
from lightning.pytorch.utilities import rank_zero_only

from harlab.data.module import WindowDataModule
from harlab.data.signals import Part
from harlab.errors import HarlabError, listing
from harlab.recording import Dataset, clip
from harlab.tasks.catalogue import TASKS
from harlab.tasks.cost import cost_of
from harlab.tasks.predictor import load
from harlab.workflows import run_folder
from harlab.workflows.recipe import resolve
from harlab.workflows.results import Results, Run, everything_in
from harlab.workflows.training import trainer_for

log = logging.getLogger(__name__)


def fit(
    data: str | Path | Dataset,
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    *,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
) -> Run | None:
    """`overrides` has dotted keys, such as `{"data.test": ["p07"], "model.lr": 1e-3}`.

    Under DDP, every process but the first returns None.
    """
    recipe = resolve(config, overrides)
    seed_everything(recipe.data.seed, verbose=False)
    model = TASKS[recipe.task](trust=trust, **recipe.model.plain())
    module = WindowDataModule(data, dataset, **recipe.data.plain())
    first_process = getattr(rank_zero_only, "rank", 0) == 0
    if first_process:
        run_folder.check_free(out, overwrite)
    model.build_for(module)
    split = module.split
    scored = _scored_parts(module)
    trainer, recorder = trainer_for(recipe, validates=bool(split.val))

    # Every refusal is behind us; only now is anything written.
    people = {name: _subjects(module, getattr(split, name)) for name in ("train", "val", "test")}
    recorder.folder = folder = Path()
    if first_process:
        recorder.folder = folder = run_folder.create(
            out, f"{module.dataset.name}-{Path(config).stem}"
        )
        record = {"seed": recipe.data.seed, "split": people, "blocks": _blocks(module)}
        resolved = recipe.plain()
        resolved["data"]["streams"] = module.spec.streams
        run_folder.write_config(folder, {**resolved, "run": record})
        log.info("Training on %s, into %s", listing(people["train"], 6), folder)
    trainer.fit(model, module)
    if not trainer.is_global_zero:
        return None

    predictor = load(folder, trust=True, device=str(trainer.strategy.root_device))
    results = Results(predictor, module.dataset, module.tracks, scored)
    notes = results.notes() + _split_notes(module, people["val"])
    metrics = {
        "split": "test" if split.test else "validation",
        **results.metrics(),
        **cost_of(predictor.model),
        "notes": notes,
        "history": recorder.history,
    }
    facts = {"Recipe": f"{Path(config).stem}, seed {recipe.data.seed}"}
    names = {"train": "Trained on", "val": "Validated on", "test": "Tested on"}
    facts |= {names[role]: ", ".join(own) for role, own in people.items() if own}
    run_folder.write_results(folder, results.timeline, results.page(facts, notes, metrics), metrics)
    return Run(folder, metrics, results.timeline)


def _scored_parts(module: WindowDataModule) -> list[Part]:
    split = module.split
    parts, by_time = (
        (split.test, split.test_by_time) if split.test else (split.val, split.val_by_time)
    )
    parts = parts if by_time else everything_in([part.recording for part in parts])
    if not split.test and not split.val:
        raise HarlabError(
            "There is too little labelled data to hold any out for a score. Add recordings, or "
            "name people with --test or --val."
        )
    if module.spec.classes and not any(
        clip(module.truth[index], start, end) for index, start, end in parts
    ):
        raise HarlabError(
            f"The test data ({listing(_subjects(module, parts))}) has no labels to score. Leave "
            "--test out, and run `harlab predict` on it afterwards."
        )
    if not any(module.tracks[part.recording] for part in parts):
        raise HarlabError(
            f"The test data ({listing(_subjects(module, parts))}) has none of the streams "
            f"{listing(module.spec.streams)}."
        )
    return parts


def _subjects(module: WindowDataModule, parts: Sequence[Part]) -> list[str]:
    return sorted({module.dataset.recordings[part.recording].subject for part in parts})


def _blocks(module: WindowDataModule) -> dict[str, list[str]]:
    """The held-out stretches of time, where the split is not by person."""
    split = module.split
    held = {"val": split.val * split.val_by_time, "test": split.test * split.test_by_time}
    return {
        role: [f"{module.dataset.recordings[i]} {start:.2f}-{end:.2f}" for i, start, end in parts]
        for role, parts in held.items()
        if parts
    }


def _split_notes(module: WindowDataModule, val: list[str]) -> list[str]:
    split, notes = module.split, []
    if not split.test:
        notes.append("No test people were named, so these are validation scores.")
    if split.test_by_time:
        notes.append(
            "The test data is the rest of the training people's own recordings, so these scores "
            "do not hold for new people."
        )
    if split.val_by_time and split.val:
        notes.append(
            "There were too few people to hold one out, so validation took blocks of time, with a "
            "gap, from the training people. Validation scores do not hold for new people."
        )
    if module.refits and split.val:
        notes.append(
            f"The validation data ({listing(val)}) joined training for the last "
            f"{module.settings.refit:.0%} of the epochs, so its curves end there."
        )
    return notes
