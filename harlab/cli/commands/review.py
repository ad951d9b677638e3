"""Label, correct and retrain in the browser.

It prints the page's address. From another machine, use an SSH tunnel to that port.
"""

from typing import Any

from harlab.cli.options import DATA, DATASET, PORT, STREAMS, TRUST, Option, positive
from harlab.cli.stopping import until_stopped

OPTIONS = [
    DATA,
    Option("--out LABELS", "the label folder: a new one, or one to go on with"),
    Option("--model MODEL", "suggest with this checkpoint, run folder or `everyday`"),
    PORT,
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
    with until_stopped():
        review(**options)
