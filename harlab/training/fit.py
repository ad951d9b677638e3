"""Train a recipe, then score the people that it never saw."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning import seed_everything
from lightning.pytorch.utilities import rank_zero_only

from harlab.data.module import WindowDataModule
from harlab.data.signals import Part
from harlab.errors import HarlabError, listing
from harlab.inference.predictor import load
from harlab.models import checkpoint
from harlab.models.catalogue import TASKS, load_network
from harlab.models.forest import Forest
from harlab.models.recogniser import Recogniser
from harlab.models.task import Task
from harlab.recording import Dataset, clip
from harlab.settings import Settings, read_yaml
from harlab.training import run_folder
from harlab.training.forest_training import ForestTraining
from harlab.training.recipe import Recipe, resolve
from harlab.training.results import Results, RunResult, everything_in
from harlab.training.synthetic.generation import add_synthetic
from harlab.training.tracking import Destination, Tracker
from harlab.training.trainer import Training

log = logging.getLogger(__name__)


class RunRecord(Settings):
    """The `run` section of `config.yaml`: with the recipe, all that resuming needs."""

    name: str
    data: str | None = None
    dataset: str | None = None
    wandb: Destination | None = None
    seed: int = 0
    split: dict[str, list[str]] = {}
    blocks: dict[str, list[str]] = {}
    transfer: list[str] = []
    notes: list[str] = []

    @classmethod
    def of(
        cls,
        data: str | Path | Dataset,
        dataset: str | Path | None,
        name: str,
        wandb: str | None,
        group: str | None = None,
    ) -> "RunRecord":
        return cls(
            name=name,
            data=None if isinstance(data, Dataset) else str(Path(data).absolute()),
            dataset=str(Path(dataset).absolute()) if dataset else None,
            wandb=Destination.new(wandb, group) if wandb else None,
        )


def fit(
    data: str | Path | Dataset,
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    *,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
    wandb: str | None = None,
    group: str | None = None,
) -> RunResult | None:
    """`overrides` has dotted keys, such as `{"data.test": ["p07"], "model.lr": 1e-3}`.

    `wandb` names a project, and `group` a group in it. Under DDP, every process but the first
    returns None.
    """
    recipe = resolve(config, overrides)
    model, module = seeded(recipe, data, dataset, trust)
    origin = RunRecord.of(data, dataset, Path(config).stem, wandb, group)
    return train(recipe, model, module, origin, out, overwrite, lambda: model.build_for(module))


def seeded(
    recipe: Recipe, data: str | Path | Dataset, dataset: str | Path | None, trust: bool
) -> tuple[Recogniser, WindowDataModule]:
    seed_everything(recipe.data.seed, verbose=False)
    model = TASKS[recipe.task](trust=trust, **recipe.model.plain())
    return model, WindowDataModule(data, dataset, **recipe.data.plain())


def resume(
    run: str | Path,
    data: str | Path | Dataset | None = None,
    *,
    dataset: str | Path | None = None,
    trust: bool = False,
) -> RunResult | None:
    """Goes on with a stopped `fit` or `finetune`. `data` is for a folder that has moved."""
    folder = Path(run)
    if (folder / "metrics.json").exists():
        raise HarlabError(f"{folder} is finished. To train it further, use `harlab finetune`.")
    if not (folder / "last.ckpt").exists():
        raise HarlabError(
            f"{folder} holds no last.ckpt to go on from. Start again with --overwrite."
        )
    recipe, config = resolve(folder / "config.yaml"), folder / "config.yaml"
    origin = RunRecord.parse(read_yaml(config).get("run", {}), config)
    if not (data := data or origin.data):
        raise HarlabError(f"{config} does not say where the data is; name it.")
    seed_everything(recipe.data.seed, verbose=False)
    model = load_network(folder / "last.ckpt", trust)
    if origin.transfer:
        model.follow(model.spec)
    module = WindowDataModule(data, dataset or origin.dataset, **recipe.data.plain())
    add_synthetic(module, recipe, model.requirements)
    model.build_for(module)
    if module.spec.trained_on != model.spec.trained_on or _people(module) != origin.split:
        raise HarlabError(f"The recordings have changed since {folder} began, so it cannot go on.")
    _scored_parts(module)
    last = checkpoint.read(folder / "last.ckpt")
    return _run(Training(recipe, model, module), recipe, module, origin, folder, last)


def train(
    recipe: Recipe,
    model: Recogniser,
    module: WindowDataModule,
    origin: RunRecord,
    out: str | Path | None,
    overwrite: bool,
    build: Callable[[], list[str] | None],
) -> RunResult | None:
    """`build` fits the model to the data, and says what it took over from another."""
    if _is_first_process():
        run_folder.check_free(out, overwrite)
    notes = add_synthetic(module, recipe, model.requirements)
    lines = build() or []
    _scored_parts(module)
    training: Training | ForestTraining
    if isinstance(model, Forest):
        if not _is_first_process():
            return None
        training = ForestTraining(recipe, model, module)
    else:
        assert isinstance(model, Task)
        training = Training(recipe, model, module)

    # Every refusal is behind us; only now is anything written.
    facts = {"seed": recipe.data.seed, "split": _people(module), "blocks": _blocks(module)}
    origin, folder = origin.model_copy(update={**facts, "transfer": lines, "notes": notes}), Path()
    if _is_first_process():
        folder = run_folder.create(out, f"{module.dataset.name}-{origin.name}")
        resolved = recipe.plain()
        resolved["data"]["streams"] = module.spec.streams
        run_folder.write_config(folder, {**resolved, "run": origin.plain()})
        for line in [*lines, f"Training on {listing(origin.split['train'], 6)}, into {folder}"]:
            log.info("%s", line)
    return _run(training, recipe, module, origin, folder, None)


def _is_first_process() -> bool:
    return getattr(rank_zero_only, "rank", 0) == 0


def _run(
    training: Training | ForestTraining,
    recipe: Recipe,
    module: WindowDataModule,
    origin: RunRecord,
    folder: Path,
    last: dict[str, Any] | None,
) -> RunResult | None:
    tracker, run = None, None
    if origin.wandb and _is_first_process():
        tracker = Tracker(origin.wandb, folder, {**recipe.plain(), "split": origin.split})
        training.listeners.append(tracker.epoch)
    try:
        training.run(folder, last)
        if _is_first_process():
            run, results = _score(training, module, origin, folder)
            if tracker:
                tracker.results(run.metrics, results.views(), folder / "model.ckpt")
    finally:
        if tracker:
            tracker.close(failed=run is None)
    return run


def _score(
    training: Training | ForestTraining, module: WindowDataModule, origin: RunRecord, folder: Path
) -> tuple[RunResult, Results]:
    predictor = load(folder, trust=True, device=training.device)
    results = Results(predictor, module.dataset, module.tracks, _scored_parts(module))
    notes = (
        results.notes() + _split_notes(module, origin.split["val"]) + origin.notes + training.notes
    )
    metrics = {
        "split": "test" if module.split.test else "validation",
        **results.metrics(),
        **predictor.model.cost(),
        "notes": notes,
        **training.findings,
    }
    names = {"train": "Trained on", "val": "Validated on", "test": "Tested on"}
    facts = {"Recipe": f"{origin.name}, seed {origin.seed}"}
    facts |= {names[role]: ", ".join(own) for role, own in origin.split.items() if own}
    if origin.transfer:
        metrics["transfer"], facts["Fine-tuning"] = origin.transfer, " ".join(origin.transfer)
    run_folder.write_results(folder, results.timeline, results.page(facts, notes, metrics), metrics)
    return RunResult(folder, metrics, results.timeline), results


def _people(module: WindowDataModule) -> dict[str, list[str]]:
    return {
        role: _subjects(module, getattr(module.split, role)) for role in ("train", "val", "test")
    }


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
        when = f" for the last {module.settings.refit:.0%} of the epochs, so its curves end there"
        notes.append(
            f"The validation data ({listing(val)}) joined training{when * bool(module.trainer)}."
        )
    return notes
