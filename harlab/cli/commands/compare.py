"""Recipes, stream subsets, folds and seeds in one table.

Run the same command again to go on after an interruption.
"""

import re
from collections.abc import Sequence
from typing import Any

from harlab.cli.options import (
    DATASET,
    FOLDERS,
    SPLIT_AND_LABELS,
    TRUST,
    WANDB,
    OneOf,
    Option,
    count,
)


def folds(word: str) -> int | str:
    return word if word == "person" else count(word)


OPTIONS = [FOLDERS, *SPLIT_AND_LABELS, DATASET, TRUST, WANDB] + [
    OneOf(
        Option("--config RECIPE...", "shipped names or YAML files"),
        Option("--study STUDY", "a shipped name or a YAML file that lists the rows"),
    ),
    Option(
        "--streams SUBSET...",
        "such as: imu imu+video; with --study, the streams that its rows may use",
    ),
    Option("--folds N|person", "groups of people, or each in turn (default: 5)", type=folds),
    Option("--seeds N...", "default: 0", type=int),
    Option("--out DIR", "default: checkpoints/<data>-comparison"),
]
RECIPE_KEYS = "--model.lr 1e-3 or --trainer.max_epochs 40"


def refusal(options: dict[str, Any]) -> str | None:
    if "data.seed" in options["overrides"]:
        return "compare takes --seeds, not --data.seed"
    if "data.streams" in options["overrides"] and options.keys() & {"streams", "study"}:
        return "the rows choose their streams; limit them with --streams, not --data.streams"
    return None


def run(
    config: Sequence[str] = ("default",),
    study: str = "",
    streams: Sequence[str] = (),
    **options: Any,
) -> None:
    from harlab.cli import display
    from harlab.training.compare import compare
    from harlab.training.study import grid

    display.quiet_lightning()
    subsets = [re.split("[+,]", subset) for subset in streams]
    if study:
        usable = [name for subset in subsets for name in subset]
        comparison = compare(study=study, streams=usable, **options)
    else:
        comparison = compare(study=grid(config, subsets), **options)
    print(comparison.title)
    display.report([comparison.cells()], comparison.notes, comparison.folder)
