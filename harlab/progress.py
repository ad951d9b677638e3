"""Progress on standard error: a bar in a terminal, and an occasional line in a log file."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

Item = TypeVar("Item")

log = logging.getLogger(__name__)
_CONSOLE = Console(stderr=True)
_SECONDS_BETWEEN_LINES = 30


def with_progress(items: Sequence[Item], description: str) -> Iterator[Item]:
    if items and _CONSOLE.is_terminal:
        yield from track(items, escape(description), console=_CONSOLE, transient=True)
        return
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            log.info("%s: %d of %d", description, done, len(items))
            last = time.monotonic()
        yield item
