"""Train a motion encoder on many data sets at once."""

import json
import logging
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lightning import seed_everything
from pydantic import PositiveInt

from harlab.data.pretraining import PretrainingDataModule, PretrainingDataSettings
from harlab.datasets import DataPaths
from harlab.errors import HarlabError, listing
from harlab.files import write_text
from harlab.models import checkpoint
from harlab.models.pretrained import TASK
from harlab.models.pretrainer import Pretrainer, PretrainerSettings
from harlab.recording import Dataset
from harlab.settings import Settings, read_yaml
from harlab.training import run_folder, tracking
from harlab.training.fit import Callbacks, Loggers, Observers, check_out
from harlab.training.recipe import TrainerSettings
from harlab.training.run_record import RunRecord
from harlab.training.trainer import Pretraining

log = logging.getLogger(__name__)


class _TrainerSettings(TrainerSettings):
    max_epochs: PositiveInt = 30


class PretrainingRecipe(Settings):
    data: PretrainingDataSettings = PretrainingDataSettings()
    model: PretrainerSettings = PretrainerSettings()
    trainer: _TrainerSettings = _TrainerSettings()

    @classmethod
    def of(cls, overrides: Mapping[str, Any] | None) -> "PretrainingRecipe":
        sections: dict[str, dict[str, Any]] = {}
        for dotted, value in (overrides or {}).items():
            section, _, key = dotted.partition(".")
            sections.setdefault(section, {})[key] = value
        recipe = cls.parse(sections, "pretrain")
        if recipe.trainer.cuda_graph or recipe.trainer.compile is True:
            raise HarlabError("pretrain has neither --trainer.compile nor --trainer.cuda_graph.")
        return recipe


def pretrain(
    data: DataPaths | Dataset,
    overrides: Mapping[str, Any] | None = None,
    *,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    wandb: str | None = None,
    callbacks: Callbacks = None,
    logger: Loggers = None,
) -> Path | None:
    """Trains a motion encoder on every IMU of `data`, for `model.pretrained` to name.

    The arguments are those of `fit`. Returns the run folder; under DDP, None in every process but
    the first.
    """
    check_out(out, data, overwrite)
    recipe, observers = PretrainingRecipe.of(overrides), Observers.of(callbacks, logger)
    seed_everything(recipe.data.seed, verbose=False)
    model = Pretrainer(**recipe.model.plain())
    module = PretrainingDataModule(data, dataset, **recipe.data.plain())
    if seen := [name for name in recipe.data.test if name in model.trained_on]:
        raise HarlabError(
            f"The encoder to start from was trained on {listing(seen)}, so --test cannot hold them "
            "out. Start from the shipped one."
        )
    training = Pretraining(recipe.trainer, model, module, observers.callbacks)
    module.setup()
    facts = {"seed": recipe.data.seed, "split": module.people_by_role()}
    record = RunRecord.of(data, dataset, "pretrain", wandb).model_copy(update=facts)
    if not run_folder.is_first_process():
        return _run(training, recipe, module, record, Path(), observers, None)
    with run_folder.training_into(out, "motion-encoder", overwrite) as folder:
        run_folder.write_config(folder, {"task": TASK, **recipe.plain(), "run": record.plain()})
        log.info("Pretraining into %s", run_folder.destination_of(folder))
        return _run(training, recipe, module, record, folder, observers, None)


def resume_pretraining(
    run: str | Path,
    data: DataPaths | Dataset | None = None,
    *,
    dataset: str | Path | None = None,
    callbacks: Callbacks = None,
    logger: Loggers = None,
) -> Path | None:
    """Goes on with a stopped `pretrain`. Pass `data` only if its folders have moved."""
    with run_folder.resuming(run) as folder:
        stored = read_yaml(config := folder / "config.yaml")
        if stored.pop("task", None) != TASK:
            raise HarlabError(f"{run} is no run of `pretrain`. Use `harlab fit --resume {run}`.")
        record = RunRecord.parse(stored.pop("run", {}), config)
        recipe, observers = PretrainingRecipe.parse(stored, config), Observers.of(callbacks, logger)
        if not (data := data or record.data):
            raise HarlabError(f"{config} does not say where the data is; name it.")
        seed_everything(recipe.data.seed, verbose=False)
        last = checkpoint.read(folder / "last.ckpt")
        model = Pretrainer(**last["hyper_parameters"])
        module = PretrainingDataModule(data, dataset or record.dataset, **recipe.data.plain())
        module.setup()
        known = last["harlab"]["trained_on"]
        is_new = (
            set(marks) - set(known.get(name, ())) for name, marks in module.trained_on.items()
        )
        if any(is_new) or module.people_by_role() != record.split:
            raise HarlabError(f"The recordings have changed since {run} began, so it cannot go on.")
        training = Pretraining(recipe.trainer, model, module, observers.callbacks)
        return _run(training, recipe, module, record, folder, observers, last)


def _run(
    training: Pretraining,
    recipe: PretrainingRecipe,
    module: PretrainingDataModule,
    record: RunRecord,
    folder: Path,
    observers: Observers,
    last: dict[str, Any] | None,
) -> Path | None:
    config, is_first = {**recipe.plain(), "split": record.split}, run_folder.is_first_process()
    destination = run_folder.destination_of(folder)
    with (
        tracking.wandb_run(record.wandb, destination, config)
        if is_first
        else nullcontext() as wandb
    ):
        for logger in observers.loggers:
            logger.log_hyperparams(config)
        training.run(folder, [*observers.loggers, *filter(None, [wandb])], last)
        if not is_first:
            return None
        notes = ["No folder has enough people to validate on."] * (not record.split["val"])
        metrics = {"task": TASK, "hours": module.hours(), "notes": notes, **training.findings}
        write_text(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
        if wandb:
            tracking.log_files(wandb, {}, folder / "model.ckpt")
    return destination
