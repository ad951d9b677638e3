"""Train a recipe, then score the people that it never saw."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

from lightning import Callback, seed_everything
from lightning.pytorch.loggers import Logger

from harlab.data import people
from harlab.data.module import WindowDataModule
from harlab.datasets import DataPaths
from harlab.errors import HarlabError, listing
from harlab.inference.predictor import load
from harlab.metrics.columns import flat
from harlab.models import checkpoint, pretrained
from harlab.models.catalogue import TASKS, load_network
from harlab.models.forest import Forest
from harlab.models.optimisation import watch_validation
from harlab.models.recogniser import Recogniser
from harlab.models.task import Task
from harlab.nn import hardware
from harlab.nn.parts import Part
from harlab.recording import Dataset
from harlab.settings import read_yaml
from harlab.training import run_folder, tracking
from harlab.training.callbacks import VALIDATED
from harlab.training.forest_training import ForestTraining
from harlab.training.recipe import Recipe, resolve, warn_of_unused
from harlab.training.results import Results, RunResult
from harlab.training.run_record import (
    RunRecord,
    people_by_role,
    scored_parts,
    scored_split,
    split_notes,
)
from harlab.training.synthetic.generation import add_synthetic
from harlab.training.trainer import Training

log = logging.getLogger(__name__)

Callbacks = Callback | Sequence[Callback] | None
Loggers = Logger | Iterable[Logger] | None


class Observers(NamedTuple):
    """The user's callbacks and loggers."""

    callbacks: list[Callback]
    loggers: list[Logger]

    @classmethod
    def of(cls, callbacks: Callbacks, logger: Loggers) -> "Observers":
        return cls(
            [callbacks] if isinstance(callbacks, Callback) else list(callbacks or ()),
            [logger] if isinstance(logger, Logger) else list(logger or ()),
        )


def fit(
    data: DataPaths | Dataset,
    config: str | Path = "default",
    overrides: Mapping[str, Any] | None = None,
    *,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
    wandb: str | None = None,
    group: str | None = None,
    callbacks: Callbacks = None,
    logger: Loggers = None,
) -> RunResult | None:
    """Trains a recipe, scores the test people, and writes a run folder.

    Args:
        data: The data folder, or a list of several.
        config: A shipped recipe's name, or a YAML file.
        overrides: Dotted recipe keys, such as `{"data.test": ["p07"], "model.lr": 1e-3}`.
        dataset: A `dataset.yaml` that is kept outside the folder.
        out: The run folder. By default, a new one in `checkpoints`.
        overwrite: Whether to replace a run that `out` holds.
        trust: Allows parts that are named by import path, which runs their code.
        wandb: The project to log to.
        group: A group in that project.
        callbacks: Lightning callbacks, beside harlab's own.
        logger: Lightning loggers, which get the settings, the curves and the final scores.

    Returns:
        The run's `folder`, `metrics` and `timeline`. Under DDP, None in all but the first process.
    """
    check_out(out, data, overwrite)
    recipe, observers = resolve(config, overrides), Observers.of(callbacks, logger)
    for key in {"model.tuning", "model.inherited_lr"} & set(overrides or ()):
        raise HarlabError(f"{key} is for the parts of an earlier model: use `harlab finetune`.")
    recipe, model, module = set_up(recipe, data, dataset, trust, observers)
    warn_of_unused(overrides or {}, recipe)
    record = RunRecord.of(data, dataset, Path(config).stem, wandb, group)
    return train(
        recipe, model, module, record, out, overwrite, observers, lambda: model.build_for(module)
    )


def check_out(out: str | Path | None, data: DataPaths | Dataset, overwrite: bool) -> None:
    if run_folder.is_first_process():
        run_folder.check_free(out, data, overwrite)


def set_up(
    recipe: Recipe,
    data: DataPaths | Dataset,
    dataset: str | Path | None,
    trust: bool,
    observers: Observers,
) -> tuple[Recipe, Recogniser, WindowDataModule]:
    """Seeds the run. The recipe loses its `refit` where anything watches validation."""
    seed_everything(recipe.data.seed, verbose=False)
    model = TASKS[recipe.task](trust=trust, **recipe.model.plain())
    if model.requirements.watches_validation or watch_validation(observers.callbacks):
        recipe = recipe.model_copy(update={"data": recipe.data.model_copy(update={"refit": 0.0})})
    return recipe, model, WindowDataModule(data, dataset, **recipe.data.plain())


def resume(
    run: str | Path,
    data: DataPaths | Dataset | None = None,
    *,
    dataset: str | Path | None = None,
    trust: bool = False,
    callbacks: Callbacks = None,
    logger: Loggers = None,
    **parts: Part,
) -> RunResult | None:
    """Goes on with a stopped `fit` or `finetune`.

    Pass `data` only if its folder has moved. If the run began with module instances of your own,
    pass them again as `parts`.
    """
    with run_folder.resuming(run) as folder:
        return _resume(folder, data, dataset, trust, Observers.of(callbacks, logger), parts)


def _resume(
    folder: Path,
    data: DataPaths | Dataset | None,
    dataset: str | Path | None,
    trust: bool,
    observers: Observers,
    parts: Mapping[str, Part],
) -> RunResult | None:
    config = folder / "config.yaml"
    stored = read_yaml(config)
    if stored.get("task") == pretrained.TASK:
        run = run_folder.destination_of(folder)
        raise HarlabError(f"{run} is a run of `pretrain`. Use `harlab pretrain --resume {run}`.")
    recipe, record = (
        resolve(config, _as_begun(stored.get("data", {}))),
        RunRecord.parse(stored.get("run", {}), config),
    )
    if not (data := data or record.data):
        raise HarlabError(f"{config} does not say where the data is; name it.")
    seed_everything(recipe.data.seed, verbose=False)
    module = WindowDataModule(data, dataset or record.dataset, **recipe.data.plain())
    module.known_before = record.known_before
    with hardware.using(hardware.device_for(recipe.trainer.accelerator)):
        model = load_network(folder / "last.ckpt", trust, **parts)
        add_synthetic(module, recipe, model.requirements)
        model.build_for(module)
        if module.refits and watch_validation(observers.callbacks):
            raise HarlabError(
                f"{folder} trains on its validation people, so no callback can watch validation."
            )
        if _has_changed(module, model, record):
            raise HarlabError(
                f"The recordings have changed since {folder} began, so it cannot go on."
            )
        scored_parts(module)
        if recipe.data.refit > module.settings.refit and module.split.test and not recipe.data.val:
            note = "Before it stopped, this run may have trained on its validation people."
            record = record.model_copy(update={"notes": [*record.notes, note]})
        training = Training(recipe, model, module, observers.callbacks)
        last = checkpoint.read(folder / "last.ckpt")
        return _run(training, recipe, module, record, folder, observers.loggers, last)


def _as_begun(data: Mapping[str, Any]) -> dict[str, Any]:
    """What a run of release 0.2.0 did, for the keys that its config.yaml does not have."""
    if "val_share" in data:
        return {}
    augment = {"data.augment.lacking": 0} if data.get("augment") else {}
    return {"data.val_share": 0.15, "data.windows_at_once": 1} | augment


def _has_changed(module: WindowDataModule, model: Task, record: RunRecord) -> bool:
    for subject, fingerprints in module.spec.trained_on.items():
        stored = set(model.spec.trained_on.get(subject, ()))
        before, now = (set(filterfalse(people.is_early, marks)) for marks in (stored, fingerprints))
        if stored and not before:  # the run began under release 0.2.0
            recordings, before = module.dataset.recordings, stored
            now = {
                fingerprint
                for index, *_ in module.learnt_parts
                if recordings[index].subject == subject and not recordings[index].source_subjects
                for fingerprint in people.early_fingerprints_of(
                    recordings[index], module.tracks[index]
                )
            }
        # The model also has the fingerprints of its source, and of the sources of synthetic data.
        has_more = record.transfer or module.settings.synthetic
        if not (now <= before if has_more else now == before):
            return True
    return people_by_role(module) != record.split


def train(
    recipe: Recipe,
    model: Recogniser,
    module: WindowDataModule,
    record: RunRecord,
    out: str | Path | None,
    overwrite: bool,
    observers: Observers,
    build: Callable[[], list[str] | None],
) -> RunResult | None:
    """`build` builds the model for the data, and returns what it took over from another."""
    if isinstance(model, Forest) and observers.callbacks:
        raise HarlabError("A forest is not trained by Lightning's Trainer, so it has no callbacks.")
    if isinstance(model, Forest) and recipe.data.train_on_all:
        raise HarlabError("data.train_on_all is for neural networks. Leave it out.")
    with hardware.using(hardware.device_for(recipe.trainer.accelerator)):
        notes = add_synthetic(module, recipe, model.requirements)
        transfer = build() or []
        module.check_people(model.spec, "test", ("--test", "--new-people"))
        scored_parts(module)
        training: Training | ForestTraining
        if isinstance(model, Task):
            training = Training(recipe, model, module, observers.callbacks)
        elif run_folder.is_first_process():
            assert isinstance(model, Forest)
            training = ForestTraining(recipe, model, module)
        else:
            return None

        # Nothing is written before this point, so a refusal leaves no folder behind.
        record = record.completed(module, transfer, module.notes + notes)
        if not run_folder.is_first_process():
            return _run(training, recipe, module, record, Path(), observers.loggers, None)
        with run_folder.training_into(
            out, f"{module.dataset.name}-{record.name}", overwrite
        ) as folder:
            resolved = recipe.plain()
            if not module.spec.reads_any_imu:
                resolved["data"]["streams"] = module.spec.streams
            resolved["model"] = model.settings.plain()
            run_folder.write_config(folder, {**resolved, "run": record.plain()})
            for line in transfer:
                log.info("%s", line)
            trained = listing(record.split["train"], 6)
            log.info("Training on %s, into %s", trained, run_folder.destination_of(folder))
            return _run(training, recipe, module, record, folder, observers.loggers, None)


def _run(
    training: Training | ForestTraining,
    recipe: Recipe,
    module: WindowDataModule,
    record: RunRecord,
    folder: Path,
    loggers: list[Logger],
    last: dict[str, Any] | None,
) -> RunResult | None:
    config = {**recipe.plain(), "split": record.split}
    destination = record.wandb if run_folder.is_first_process() else None
    with tracking.wandb_run(destination, run_folder.destination_of(folder), config) as wandb:
        for logger in loggers:
            logger.log_hyperparams(config)
        loggers = [*loggers, wandb] if wandb else loggers
        training.run(folder, loggers, last)
        if not run_folder.is_first_process():
            return None
        run, results = _score(training, module, record, folder)
        scores = {
            f"{run.metrics['split']}/{name}": value
            for name, value in flat(run.metrics).items()
            if isinstance(value, float)
        }
        for logger in loggers:
            logger.log_metrics(scores, training.steps)
            logger.save()
        if wandb:
            tracking.log_results(wandb, run.metrics, results.views(), folder / "model.ckpt")
    return run


def _score(
    training: Training | ForestTraining, module: WindowDataModule, record: RunRecord, folder: Path
) -> tuple[RunResult, Results]:
    is_early = module.refits and not module.split.test and (folder / VALIDATED).exists()
    predictor = load(folder / VALIDATED if is_early else folder, True, training.device)
    results = Results(predictor, module.dataset, module.tracks, scored_parts(module))
    notes = results.notes() + split_notes(module) + record.notes + training.notes
    metrics = {
        "split": scored_split(module, record),
        **results.metrics(),
        **predictor.model.cost(),
        "notes": notes,
        **training.findings,
    }
    roles = {"train": "Trained on", "val": "Validated on", "test": "Tested on"}
    facts = {"Recipe": f"{record.name}, seed {record.seed}"}
    facts |= {roles[role]: ", ".join(names) for role, names in record.split.items() if names}
    if record.transfer:
        metrics["transfer"], facts["Fine-tuning"] = record.transfer, " ".join(record.transfer)
    run_folder.write_results(folder, results.timeline, results.page(facts, notes, metrics), metrics)
    (folder / VALIDATED).unlink(missing_ok=True)
    return RunResult(run_folder.destination_of(folder), metrics, results.timeline), results
