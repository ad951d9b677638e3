"""Write synthetic recordings, and score what they are worth."""

from pathlib import Path
from typing import Any

from harlab.cli.options import CONFIG, DATA, DATASET, TRAINING_DATA, WANDB, Option

OPTIONS = [DATA, *TRAINING_DATA, DATASET, WANDB] + [
    CONFIG.but(help="ctgan (default), aae, gan or a file"),
    Option("--order", "default: rs", choices=["rs", "as", "rdss"], dest="synthesis.order"),
    Option("--out DIR", "a new folder", type=Path, required=True),
]
RECIPE_KEYS = "--synthesis.epochs 40 or --data.rate 15"


def run(**options: Any) -> None:
    from harlab.apps.synthesis.run import synthesize
    from harlab.cli import display

    display.quiet_lightning()
    scores = synthesize(**options)
    display.report(scores["tables"].values(), scores["notes"], options["out"])
