"""Simulate a workshop, train on it and write a report."""

from typing import Any

from harlab.cli.options import OUT, OVERWRITE

OPTIONS = [OUT, OVERWRITE]
RECIPE_KEYS = "--model.lr 1e-3 or --trainer.max_epochs 40"


def run(**options: Any) -> None:
    from harlab.apps.demo import demo
    from harlab.cli import display

    display.quiet_lightning()
    display.scores(demo(**options))
