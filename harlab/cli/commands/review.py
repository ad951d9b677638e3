"""Label, correct and retrain in the browser.

It prints the page's address. From another machine, use an SSH tunnel to that port.
"""

import signal
from argparse import ArgumentTypeError
from contextlib import suppress
from typing import Any

from harlab.cli.options import DATA, DATASET, STREAMS, TRUST, Option, positive


def port(word: str) -> int:
    if not 0 <= int(word) < 2**16:
        raise ArgumentTypeError("it should be a whole number up to 65535")
    return int(word)


OPTIONS = [
    DATA,
    Option("--out LABELS", "the label folder: a new one, or one to go on with"),
    Option("--model MODEL", "suggest with this checkpoint, run folder or `everyday`"),
    Option("--port N", "default: a free one", type=port),
    Option(
        "--list SECONDS",
        "print the moments most worth labelling, this long in all, and serve no page",
        type=positive,
        dest="seconds",
    ),
    STREAMS.but(help="the model uses only these; the page shows all, and VIDEO.pose if named"),
    DATASET,
    TRUST,
]


def refusal(options: dict[str, Any]) -> str | None:
    if "seconds" in options and "port" in options:
        return "--list serves no page, so it takes no --port"
    if not options.keys() & {"seconds", "out"}:
        return "--out, the folder for the labels, is missing"
    return None


def run(**options: Any) -> None:
    from harlab.apps.review.run import list_moments, review
    from harlab.files import as_csv

    if "seconds" in options:
        return print(as_csv(list_moments(**options)), end="")
    # A shell's background job starts with SIGINT ignored.
    stops = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(stop, signal.default_int_handler) for stop in stops]
    with suppress(KeyboardInterrupt):
        try:
            review(**options)
        finally:
            for stop, handler in zip(stops, previous, strict=True):
                signal.signal(stop, handler)
