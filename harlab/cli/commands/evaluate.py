"""Score a checkpoint on labelled recordings."""

from typing import Any

from harlab.cli.options import (
    DATASET,
    FOLDERS,
    MODEL,
    NEW_PEOPLE,
    OUT,
    OVERWRITE,
    SENTENCES,
    STREAMS,
    TRUST,
    Option,
)

OPTIONS = [MODEL, FOLDERS, STREAMS, SENTENCES, DATASET, OUT, OVERWRITE, TRUST] + [
    Option("--subjects SUBJECT...", "default: all whom the model never saw"),
    NEW_PEOPLE,
    Option("--by ATTRIBUTE", "split the scores by this attribute of dataset.yaml"),
]


def run(**options: Any) -> None:
    from harlab.cli import display
    from harlab.training.evaluate import evaluate

    display.scores(evaluate(**options))
