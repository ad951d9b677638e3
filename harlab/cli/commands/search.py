"""Find the moments that match a sentence or another moment."""

import re
from argparse import ArgumentTypeError
from typing import Any

from harlab.cli.options import DATA, DATASET, MODEL, STREAMS, TRUST, OneOf, Option, count

Moment = tuple[str, float, float]


def moment(word: str) -> Moment:
    if not (match := re.fullmatch(r"(.+):(-?[\d.]+)-(-?[\d.]+)", word)):
        raise ArgumentTypeError("write it as p01/monday:12-15.5")
    return match[1], float(match[2]), float(match[3])


_SENTENCE = Option("SENTENCE", "what to look for", nargs="?")
_LIKE = Option(
    "--like SUBJECT/RECORDING:START-END",
    "a moment of DATA, in seconds, such as p01/monday:12-15.5",
    type=moment,
)
OPTIONS = [MODEL, DATA, STREAMS, DATASET, TRUST] + [
    OneOf(_SENTENCE, _LIKE, required=True),
    Option("--top N", "default: 10", type=count, default=10),
]


def run(top: int, sentence: str = "", like: Moment | None = None, **options: Any) -> None:
    from harlab.apps.search import Index
    from harlab.files import as_csv

    index = Index(**options)
    print(as_csv(index.like(*like, top) if like else index.search(sentence, top)), end="")
