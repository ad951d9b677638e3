"""Train a model, then score the test people."""

from typing import Any

from harlab.cli.options import CONFIG, FOLDERS, TRAINING, Option

_RESUME = Option("--resume RUN", "go on with a run that was stopped", dest="run")
OPTIONS = [FOLDERS.but(nargs="*"), CONFIG, *TRAINING, _RESUME]
RECIPE_KEYS = "--model.lr 1e-3 or --trainer.max_epochs 40"


def refusal(options: dict[str, Any]) -> str | None:
    settings = options.keys() - {"run", "data", "dataset", "trust", "overrides"}
    if "run" in options and (settings or options["overrides"]):
        return "--resume takes its settings from the run; only DATA and --dataset may move"
    if not options.get("data") and not options.keys() & {"run", "print_config"}:
        return "fit needs DATA, the data folder"
    return None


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
