"""Fitting a `Forest`: features, then GAN share, SMOTE and ENN on the training rows alone."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.loggers import Logger

from harlab.data.module import WindowDataModule
from harlab.data.signals import Part
from harlab.metrics.windows import headline
from harlab.models import checkpoint, classical
from harlab.models.calibrating import calibrate
from harlab.models.forest import Forest
from harlab.progress import with_progress
from harlab.training.recipe import Recipe
from harlab.training.synthetic import balancing
from harlab.training.synthetic.generation import fit_generator, forked_rng

log = logging.getLogger(__name__)

FRAME_SPLIT = (
    "`frame split` is DigitalUpSkilling's 75/25 split of the training people's own frames. "
    "Neighbouring frames sit on both sides of it, so it says nothing about new people."
)


class ForestTraining:
    """It has the members of `Training`, so that `fit` runs either."""

    device, steps = torch.device("cpu"), 0

    def __init__(self, recipe: Recipe, model: Forest, data: WindowDataModule) -> None:
        self._recipe, self._model, self._data = recipe, model, data
        self.findings: dict[str, Any] = {}
        self.notes: list[str] = []

    def run(self, folder: Path, loggers: Sequence[Logger], last: dict[str, Any] | None) -> None:
        data = self._data
        if data.refits and data.split.val:  # it is calibrated before it learns from these people
            self._fit(*self._rows(data.split.train))
            calibrate(self._model, data)
        x, y = self._rows(data.learnt_parts)
        if self._model.settings.frame_split:
            self._frame_split(x, y)
        self.findings["class_counts"] = self._fit(x, y)
        if not data.refits:
            calibrate(self._model, data)
        checkpoint.save(self._model, folder / "model.ckpt")

    def _rows(self, parts: Sequence[Part]) -> tuple[np.ndarray, np.ndarray]:
        """The labelled windows' features. Past `most_rows`, the larger classes are thinned."""
        data, model, pieces = self._data, self._model, []
        batches = data.windows_of(parts)
        shares = data.counts.astype(float)
        limits = np.sort(shares)[:, None]
        fitting = np.minimum(shares, limits).sum(1) <= model.settings.most_rows
        cap = max([*limits[fitting, 0], model.settings.most_rows / len(shares)])
        if (larger := shares > cap).any():
            cap = (model.settings.most_rows - shares[~larger].sum()) / larger.sum()
        chances, random = cap / shares.clip(min=1), np.random.default_rng(data.settings.seed)
        for _, batch in zip(with_progress(range(len(batches)), "Features"), batches, strict=True):
            target = batch.target.numpy()
            kept = (target >= 0) & (random.random(target.shape) < chances[target])
            pieces.append((model.features(batch.inputs, batch.present)[kept], target[kept]))
        x, y = map(np.concatenate, zip(*pieces, strict=True))
        return x, y

    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, dict[str, int]]:
        """Returns the rows of each class after each stage."""
        model, settings, seed = self._model, self._model.settings, self._recipe.data.seed
        classes, counts = model.spec.classes, {}

        def count(stage: str) -> None:
            counts[stage] = dict(
                zip(classes, np.bincount(y, minlength=len(classes)).tolist(), strict=True)
            )
            log.info("%s: %s rows", stage, f"{len(y):,}")

        model.fit_scaling(x)
        x = model.scaled(x)
        count("real")
        if settings.gan_share:
            names = ([str(column) for column in range(x.shape[1])], classes)
            gan = fit_generator("gan", x, y, names, settings.gan_epochs, self._recipe).generator
            more = balancing.extra_labels(y, settings.gan_share)
            with forked_rng(seed):
                x, y = np.concatenate([x, gan.sample(more)]), np.append(y, more)
            count("GAN")
        if settings.smote:
            x, y = balancing.smote(x, y, seed)
            count("SMOTE")
        if settings.enn:
            x, y = balancing.enn(x, y)
            count("ENN")
        model.keep(classical.fit(settings.classifier, x, y, settings.trees, seed))
        return counts

    def _frame_split(self, x: np.ndarray, y: np.ndarray) -> None:
        random, tested = np.random.default_rng(self._recipe.data.seed), np.zeros(len(y), bool)
        for label in np.unique(y):
            rows = random.permutation(np.flatnonzero(y == label))
            tested[rows[: len(rows) // 4]] = True
        self._fit(x[~tested], y[~tested])
        classes, predicted = (
            np.arange(self._model.output_size),
            self._model.votes(x[tested]).argmax(1),
        )
        scores = headline(y[tested, None] == classes, predicted[:, None] == classes)
        self.findings |= {f"frame_split_{name}": value for name, value in scores.items()}
        self.notes.append(FRAME_SPLIT)
