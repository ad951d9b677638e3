"""CSV rows on standard input to one JSON line a window."""

import io
import json
import sys
from typing import Any

from harlab.cli.options import DATASET, MODEL, STREAMS, TRUST

OPTIONS = [MODEL, STREAMS, DATASET, TRUST]


def run(**options: Any) -> None:
    from harlab.inference.stream import stream

    lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8", "replace")
    for decision in stream(lines=lines, **options):
        print(json.dumps(decision), flush=True)
