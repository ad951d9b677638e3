"""Train a model, then score the test people."""

from typing import Any

from harlab.cli.options import CONFIG, FOLDERS, NEW_PEOPLE, RESUME, TRAINING, refusal_to_resume

OPTIONS = [
    FOLDERS.but(nargs="*"),
    CONFIG,
    *TRAINING,
    NEW_PEOPLE.but(dest="data.new_people"),
    RESUME,
]
RECIPE_KEYS = "--model.lr 1e-3 or --trainer.max_epochs 40"

refusal = refusal_to_resume


def run(
    overrides: dict[str, Any], config: str = "default", print_config: bool = False, **options: Any
) -> None:
    from harlab.cli import display
    from harlab.training.fit import fit, resume
    from harlab.training.recipe import resolve

    display.quiet_lightning()
    if print_config:
        display.recipe(resolve(config, overrides))
    elif "run" in options:
        display.scores(resume(**options))
    else:
        display.scores(fit(config=config, overrides=overrides, **options))
