"""The options that several commands share, and the types of their values."""

import re
from argparse import ArgumentTypeError
from typing import Any


def _seed(word: str) -> int:
    if not 0 <= (number := int(word)) < 2**32:
        raise ArgumentTypeError("it should be a whole number from 0")
    return number


OPTIONS: dict[str, dict[str, Any]] = {
    "data": {"metavar": "DATA", "help": "a data folder, or one subject or recording of it"},
    "model": {"metavar": "MODEL", "help": "a checkpoint, or the run folder that holds it"},
    "--config": {
        "default": "default",
        "metavar": "RECIPE",
        "help": "a shipped name or a YAML file",
    },
    "--streams": {"nargs": "+", "metavar": "STREAM", "help": "use only these streams"},
    "--test": {"nargs": "+", "metavar": "SUBJECT", "help": "people to score and never train on"},
    "--val": {
        "nargs": "+",
        "metavar": "SUBJECT",
        "help": "people to validate on (default: chosen)",
    },
    "--labelled": {
        "nargs": "+",
        "metavar": "SUBJECT",
        "help": "train on these people's labels only",
    },
    "--subjects": {
        "nargs": "+",
        "metavar": "SUBJECT",
        "help": "default: all whom the model never saw",
    },
    "--label-column": {
        "metavar": "COLUMN",
        "help": "of the label tables (default: label, or text)",
    },
    "--sentences": {
        "nargs": "+",
        "metavar": "SENTENCE",
        "help": "for a captioner or aligner to choose from; or one file, with a sentence a line "
        "or YAML of `class: description`",
    },
    "--by": {"metavar": "ATTRIBUTE", "help": "split the scores by this attribute of dataset.yaml"},
    "--exclude-labels": {"nargs": "+", "metavar": "LABEL", "help": "treat these as unlabelled"},
    "--train-until": {
        "type": float,
        "metavar": "SECONDS",
        "help": "train on the start of each recording; without --test, score the rest",
    },
    "--seed": {"type": _seed, "metavar": "N", "help": "default: 0"},
    "--dataset": {"metavar": "FILE", "help": "a dataset.yaml kept outside the data folder"},
    "--out": {"metavar": "RUN", "help": "the run folder (default: a new one in checkpoints/)"},
    "--overwrite": {"action": "store_true", "help": "replace the run that --out holds"},
    "--trust": {"action": "store_true", "help": "allow an encoder that is named by import path"},
    "--synthetic": {"nargs": "+", "metavar": "DIR", "help": "train on these synthetic folders too"},
    "--wandb": {"metavar": "PROJECT", "help": "log to this project, or ENTITY/PROJECT, on wandb"},
    "--print_config": {"action": "store_true", "help": "print the resolved recipe and stop"},
}
DATA_OPTIONS = (
    "streams",
    "test",
    "val",
    "labelled",
    "synthetic",
    "label_column",
    "exclude_labels",
    "train_until",
    "seed",
)
"""Options that are short for the recipe key `data.<option>`."""


def moment(word: str) -> tuple[str, float, float]:
    if not (found := re.fullmatch(r"(.+):(-?[\d.]+)-(-?[\d.]+)", word)):
        raise ArgumentTypeError("write it as p01/monday:12-15.5")
    return found[1], float(found[2]), float(found[3])


def positive(word: str) -> float:
    if not 0 < (number := float(word)) < 1e6:
        raise ArgumentTypeError("it should be a number above 0")
    return number


def folds(word: str) -> int | str:
    return word if word == "person" else int(word)
