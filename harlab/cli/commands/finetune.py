"""As fit, starting from a model."""

from typing import Any

from harlab.cli.options import CONFIG, FOLDERS, MODEL, NEW_PEOPLE, TRAINING, Option

OPTIONS = [MODEL, FOLDERS, *TRAINING] + [
    NEW_PEOPLE.but(dest="data.new_people"),
    CONFIG.but(help="default: the model's task and settings"),
    Option(
        "--tuning",
        "what was kept learns at a lower rate (default), not at all, or after a frozen start",
        choices=["full", "head", "thaw"],
        dest="model.tuning",
    ),
]
RECIPE_KEYS = "--model.lr 1e-3 or --trainer.max_epochs 40"


def run(print_config: bool = False, **options: Any) -> None:
    from harlab.cli import display
    from harlab.models.catalogue import load_network
    from harlab.training.finetune import finetune, recipe_from

    display.quiet_lightning()
    if print_config:
        source = load_network(options["model"], "trust" in options)
        display.recipe(recipe_from(source, options.get("config"), options["overrides"]))
    else:
        display.scores(finetune(**options))
