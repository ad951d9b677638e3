"""Find each stream's clock offset and drift."""

import sys
from pathlib import Path
from typing import Any

from harlab.cli.options import DATA, DATASET, STREAMS, Option, positive

OPTIONS = [DATA, STREAMS, DATASET] + [
    Option("--reference STREAM", "default: the one that most others agree with"),
    Option("--search SECONDS", "the largest offset (default: 120)", type=positive),
    Option("--out PAGE", "default: in checkpoints/", type=Path),
]


def run(**options: Any) -> None:
    from harlab.apps.sync.run import sync

    synchronised = sync(**options)
    print(synchronised.yaml(), end="")
    print(f"Wrote {synchronised.report}", file=sys.stderr)
