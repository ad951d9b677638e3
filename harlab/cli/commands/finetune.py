"""As fit, starting from a model."""

from argparse import ArgumentTypeError
from typing import Any

from harlab.cli.options import CONFIG, FOLDERS, MODEL_OR_EVERYDAY, NEW_PEOPLE, TRAINING, Option


def renaming(word: str) -> tuple[str, str]:
    old, _, new = (part.strip().casefold() for part in word.partition("="))
    if not old or not new or "=" in new:
        raise ArgumentTypeError(
            f"{word!r} should be the model's stream, =, and the data's, such as imu=wrist. Give "
            "MODEL and DATA before --map."
        )
    return old, new


OPTIONS = [MODEL_OR_EVERYDAY, FOLDERS, *TRAINING] + [
    NEW_PEOPLE.but(dest="data.new_people"),
    CONFIG.but(help="default: the model's task and settings"),
    Option(
        "--tuning",
        "what was kept learns at a lower rate (default), not at all, or after a frozen start",
        choices=["full", "head", "thaw"],
        dest="model.tuning",
    ),
    Option(
        "--map OLD=NEW...",
        "the model's stream OLD is the data's NEW (default: by name, then by what they measure)",
        type=renaming,
        dest="stream_map",
    ),
    Option("--drop-classes", "leave out the model's classes that the data lacks"),
]
RECIPE_KEYS = "--model.lr 1e-3 or --trainer.max_epochs 40"


def refusal(options: dict[str, Any]) -> str | None:
    olds = [old for old, _ in set(options.get("stream_map", ()))]
    twice = sorted(old for old in olds if olds.count(old) > 1)
    return f"--map gives {twice[0]} two names; give one" if twice else None


def run(print_config: bool = False, **options: Any) -> None:
    from harlab.cli import display
    from harlab.models.catalogue import load_network
    from harlab.training.finetune import finetune, recipe_from

    display.quiet_lightning()
    options["stream_map"] = dict(options.get("stream_map", ()))
    if print_config:
        source = load_network(options["model"], "trust" in options)
        display.recipe(recipe_from(source, options.get("config"), options["overrides"]))
    else:
        display.scores(finetune(**options))
