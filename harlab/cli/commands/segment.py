"""Cut recordings into tasks, as spans to edit."""

import sys
from pathlib import Path
from typing import Any

from harlab.cli.options import DATA, DATASET, OVERWRITE, Option, positive

OPTIONS = [DATA, OVERWRITE, DATASET] + [
    Option(
        "--method",
        "tasks are movement between rests (default), or the time between jumps",
        choices=["onsets", "jumps"],
    ),
    Option("--stream STREAM", "default: the first with an accelerometer"),
    Option("--shortest SECONDS", "of a task (default: 15)", type=positive),
    Option(
        "--threshold THRESHOLD",
        "a share of the peak for onsets (0.01); m/s^2 for jumps (7)",
        type=positive,
    ),
    Option("--out DIR", "also write a label table for each recording", type=Path),
]


def run(out: Path | None = None, **options: Any) -> None:
    from harlab.apps.segment import segment
    from harlab.files import as_csv

    tasks = segment(out=out, **options)
    sys.stdout.write(as_csv(tasks))
    if out and len(tasks):
        description = out / "dataset.yaml"
        print(f"Edit the tables, then use them with --dataset {description}", file=sys.stderr)
