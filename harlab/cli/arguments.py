"""Builds the parser from the modules of `commands`, and refuses options that would do nothing."""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from harlab.cli.commands import COMMANDS

_SECTIONS = ("--data.", "--synthesis.", "--model.", "--trainer.")


def parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="harlab",
        description="Recognise what people do at work from their recordings.",
        epilog="Start with `harlab demo`.",
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary, _, epilog = (module.__doc__ or "").strip().partition("\n\n")
        if example := getattr(module, "RECIPE_KEYS", None):
            epilog = f"Recipe keys can follow, such as {example}. {epilog}".strip()
        command = _add(commands, name, summary, getattr(module, "OPTIONS", []), epilog)
        if hasattr(module, "STEPS"):
            steps = command.add_subparsers(dest="step", required=True, metavar="STEP")
            for step, (summary, options) in module.STEPS.items():
                _add(steps, step, summary, options)
    return root


def _add(parent: Any, name: str, summary: str, options: list, epilog: str = "") -> ArgumentParser:
    texts = {"help": summary, "description": summary, "epilog": epilog}
    command = parent.add_parser(name, **texts, allow_abbrev=False, argument_default=SUPPRESS)
    for option in options:
        option.add_to(command)
    return command


def parse(argv: Sequence[str] | None) -> Namespace:
    """`command` is the name, and `options` are the keyword arguments of its `run`.

    They hold only what was typed, so that the defaults of the Python functions apply.
    """
    recipe_keys, rest = {}, []
    words = iter(sys.argv[1:] if argv is None else argv)
    for word in words:
        if word.startswith(_SECTIONS):
            key, equals, value = word[2:].partition("=")
            recipe_keys[key] = value if equals else next(words, "")
        else:
            rest.append(word)
    root = parser()
    options = vars(root.parse_args(rest))
    name = options.pop("command")
    module = COMMANDS[name]

    shorthands = {key: options.pop(key) for key in list(options) if "." in key}
    for key in sorted(recipe_keys.keys() & shorthands.keys()):
        root.error(f"--{key.partition('.')[2].replace('_', '-')} is short for --{key}; give one")
    if hasattr(module, "RECIPE_KEYS"):
        from harlab.settings import parse_yaml

        values = {key: parse_yaml(text, f"--{key}") for key, text in recipe_keys.items()}
        options["overrides"] = values | shorthands
    elif recipe_keys:
        root.error(f"{name} takes no recipe keys such as --{next(iter(recipe_keys))}")
    if hasattr(module, "refusal") and (message := module.refusal(options)):
        root.error(message)
    return Namespace(command=name, options=options)
