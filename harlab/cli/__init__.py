"""The `harlab` command. Heavy packages load only once a command needs them."""

import logging
import sys
from collections.abc import Sequence

from harlab.cli.arguments import parse
from harlab.cli.commands import COMMANDS
from harlab.errors import HarlabError


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    logger = logging.getLogger("harlab")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    try:
        arguments = parse(argv)
        COMMANDS[arguments.command].run(**arguments.options)
    except BrokenPipeError:  # as after `| head`
        sys.stdout = None
    except HarlabError as error:
        print(f"harlab: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"harlab: {error.filename or 'a file'}: {error.strerror or error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
