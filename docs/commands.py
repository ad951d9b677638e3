"""Writes commands.md from the command line's own parser: `python docs/commands.py`."""

from argparse import ArgumentParser, _SubParsersAction
from collections.abc import Iterator
from pathlib import Path

from harlab.cli.arguments import parser


def sections(command: ArgumentParser) -> Iterator[str]:
    rows, further = [], []
    for action in command._actions[1:]:
        if isinstance(action, _SubParsersAction):
            further += action.choices.values()
            continue
        value = " or ".join(action.choices or ()) or action.metavar or action.dest.upper()
        words = [
            *action.option_strings,
            *[value + "..." * (action.nargs == "+")] * (action.nargs != 0),
        ]
        rows.append(
            f"| `{' '.join(words)}` | {action.help or ''} |".replace("N|person", "N or person")
        )
    if rows:
        summary = (
            f"{command.description[0].upper()}{command.description[1:]}. {command.epilog or ''}"
        )
        yield "\n".join(
            [
                f"## {command.prog}",
                "",
                summary.strip(),
                "",
                "| Argument | Meaning |",
                "| --- | --- |",
                *rows,
                "",
            ]
        )
    for own in further:
        yield from sections(own)


def page() -> str:
    note = "`python docs/commands.py` writes this page. `harlab COMMAND --help` shows the same."
    return "\n".join(["# Commands\n", note + "\n", *sections(parser())])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
