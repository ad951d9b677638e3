"""A module for each command, whose docstring is the command's help. A module defines:

- `OPTIONS`, or `STEPS` for subcommands.
- `run`, which gets the options that were typed as keywords, and does the heavy imports.
- `RECIPE_KEYS`, an example for the help, if it takes recipe keys. `run` gets them as `overrides`.
- `refusal`, if some options cannot go together. It returns the message, or None.
"""

from importlib import import_module

_NAMES = (
    "demo inspect fit finetune pretrain evaluate predict search compare synthesize sync segment "
    "cluster pose objects skill twin export stream labels review anonymise"
)
COMMANDS = {name: import_module(f"{__name__}.{name}") for name in _NAMES.split()}
