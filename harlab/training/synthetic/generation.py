"""Generators and their output, fitted inside a fold and kept in the cache."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from filelock import FileLock
from lightning.pytorch.loggers import Logger

from harlab.data.cache import REVISION, cache_folder
from harlab.data.module import WindowDataModule
from harlab.data.spec import DataRequirements
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing
from harlab.files import write_text
from harlab.training.callbacks import History
from harlab.training.recipe import Recipe
from harlab.training.synthetic.folder import write_folder
from harlab.training.synthetic.generators import GENERATORS, Generator, load_generator
from harlab.training.synthetic.rows import LabelledRows, rows_of, worth_synthesizing
from harlab.training.trainer import train_generator


@contextmanager
def _cached(*key: object) -> Iterator[Path]:
    """A folder of the cache, locked against other runs."""
    digest = hashlib.sha256(str(REVISION).encode())
    for part in key:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    folder = cache_folder() / "synthesis" / digest.hexdigest()[:40]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        yield folder


@contextmanager
def forked_rng(seed: int) -> Iterator[None]:
    """Restores torch's random state afterwards, so that a cache hit cannot change a run."""
    with torch.random.fork_rng(
        [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    ):
        torch.manual_seed(seed)
        yield


class FittedGenerator(NamedTuple):
    generator: Generator
    checkpoint: Path
    history: History


def fit_generator(
    name: str,
    rows: np.ndarray,
    labels: np.ndarray,
    names: tuple[Sequence[str], Sequence[str]],
    epochs: int | None,
    recipe: Recipe,
    logger: Logger | None = None,
) -> FittedGenerator:
    """`names` are those of the columns and classes. An interrupted fit goes on where it stopped."""
    epochs, seed = epochs or GENERATORS[name].EPOCHS, recipe.data.seed
    with _cached(name, rows, labels, names, epochs, seed) as folder, forked_rng(seed):
        history_file, checkpoint = folder / "history.json", folder / "model.ckpt"
        if history_file.exists():
            history = json.loads(history_file.read_text())
            if logger:
                for row in history:
                    logger.log_metrics(row)
        else:
            generator = GENERATORS[name](*names)
            generator.prepare(rows, labels)
            history = train_generator(generator, epochs, recipe.trainer, folder, logger)
            write_text(history_file, json.dumps(history))
        return FittedGenerator(load_generator(checkpoint), checkpoint, history)


class SourceData(NamedTuple):
    """The real rows that synthetic ones are made from."""

    rows: LabelledRows
    people: dict[str, list[str]]
    notes: list[str]

    @classmethod
    def of(cls, module: WindowDataModule, recipe: Recipe) -> "SourceData":
        recordings = module.dataset.recordings
        parts = [
            part for part in module.split.train if not recordings[part.recording].source_subjects
        ]
        subjects = sorted({recordings[part.recording].subject for part in parts})
        shuffled = np.random.default_rng(recipe.data.seed).permutation(subjects).tolist()
        chosen = sorted(shuffled[: recipe.synthesis.people])
        parts = [part for part in parts if recordings[part.recording].subject in chosen]
        people = {name: list(marks) for name, marks in module.fingerprints(parts).items()}
        rows, notes = worth_synthesizing(rows_of(module, parts))
        return cls(rows, people, notes)

    def fit_generator(self, recipe: Recipe, logger: Logger | None = None) -> FittedGenerator | None:
        rows, settings = self.rows, recipe.synthesis
        if settings.generator in (None, "original"):
            return None
        names = (rows.columns, rows.classes)
        return fit_generator(
            str(settings.generator),
            rows.values,
            rows.labels,
            names,
            settings.epochs,
            recipe,
            logger,
        )

    def write(self, folder: Path, recipe: Recipe, trained: FittedGenerator | None) -> LabelledRows:
        with forked_rng(seed := recipe.data.seed):
            sample = trained.generator.sample if trained else None
            return write_folder(folder, self.rows, recipe.synthesis, sample, self.people, seed)


def add_synthetic(
    module: WindowDataModule, recipe: Recipe, requirements: DataRequirements
) -> list[str]:
    """Does what the recipe's `synthesis` asks for, from the training people. Returns notes."""
    settings = recipe.synthesis
    if settings.generator is None:
        return []
    if requirements.targets != "classes":
        raise HarlabError(
            f"Synthetic rows have classes, so a {recipe.task} cannot use `synthesis`."
        )
    module.prepare(requirements)
    source = SourceData.of(module, recipe)
    rows = source.rows
    key = (rows.values, rows.labels, rows.streams, rows.classes, source.people, settings)
    with _cached(*key, recipe.data.seed) as folder:
        if not (data := folder / "data").exists():
            shutil.rmtree(folder / "partial", ignore_errors=True)
            source.write(folder / "partial", recipe, source.fit_generator(recipe))
            (folder / "partial").rename(data)
    module.add_from_fold(open_dataset(data).recordings)
    method = f"{settings.generator}, {settings.order.upper()} by {settings.unit}"
    return [
        f"Training had synthetic rows too ({method}), from {listing(source.people)}.",
        *source.notes,
    ]
