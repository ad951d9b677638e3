"""Train a motion encoder on many data sets, labelled or not.

Later, `harlab fit DATA --model.pretrained RUN` uses it in place of the shipped one.
"""

from typing import Any

from harlab.cli.options import (
    DATASET,
    FOLDERS,
    OUT,
    OVERWRITE,
    PRINT_CONFIG,
    RESUME,
    SEED,
    STREAMS,
    WANDB,
    Option,
    refusal_to_resume,
)

OPTIONS = [
    FOLDERS.but(nargs="*", help="data folders, each with its own people and classes"),
    STREAMS.but(dest="data.streams"),
    Option("--test SUBJECT...", "people to leave out, for a later test", dest="data.test"),
    SEED.but(dest="data.seed"),
    *(DATASET, OUT, OVERWRITE, WANDB, PRINT_CONFIG, RESUME),
]
RECIPE_KEYS = "--model.pretrained false or --trainer.max_epochs 200"

refusal = refusal_to_resume


def run(overrides: dict[str, Any], print_config: bool = False, **options: Any) -> None:
    from harlab.cli import display
    from harlab.training.pretrain import PretrainingRecipe, pretrain, resume_pretraining

    display.quiet_lightning()
    if print_config:
        return display.recipe(PretrainingRecipe.of(overrides))
    is_resumed = "run" in options
    folder = (
        resume_pretraining(**options) if is_resumed else pretrain(overrides=overrides, **options)
    )
    if folder:
        print(f"To use it: harlab fit DATA --model.pretrained {folder}")
