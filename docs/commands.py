"""Writes commands.md from the command line's own parser: `python docs/commands.py`."""

from argparse import Action, ArgumentParser, _SubParsersAction
from collections.abc import Iterator
from pathlib import Path

from harlab.cli.arguments import parser


def usage(action: Action) -> str:
    if action.nargs == 0:
        return action.option_strings[0]
    value = " or ".join(action.choices or str(action.metavar).split("|"))
    return " ".join(
        [*action.option_strings, f"{value}..." if action.nargs in ("+", "*") else value]
    )


def sections(command: ArgumentParser) -> Iterator[str]:
    actions = command._actions[1:]  # the first is --help
    if isinstance(actions[0], _SubParsersAction):
        for subcommand in actions[0].choices.values():
            yield from sections(subcommand)
        return
    summary = f"{command.description} {command.epilog}".strip()
    rows = "".join(f"| `{usage(action)}` | {action.help} |\n" for action in actions)
    yield f"## {command.prog}\n\n{summary}\n\n| Argument | Meaning |\n| --- | --- |\n{rows}"


def page() -> str:
    note = "`python docs/commands.py` writes this page. `harlab COMMAND --help` shows the same."
    return "\n".join(["# Commands\n", note + "\n", *sections(parser())])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
