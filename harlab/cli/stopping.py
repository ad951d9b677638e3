"""How a command that serves a page is stopped."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def until_stopped() -> Iterator[None]:
    """SIGINT and SIGTERM both end the block cleanly. A shell's background job ignores the first."""
    stops = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(stop, signal.default_int_handler) for stop in stops]
    with suppress(KeyboardInterrupt):
        try:
            yield
        finally:
            for stop, handler in zip(stops, previous, strict=True):
                signal.signal(stop, handler)
