"""Write a timeline."""

import gc
import sys
from pathlib import Path
from typing import Any

from harlab.cli.options import DATA, DATASET, MODEL_OR_EVERYDAY, SENTENCES, STREAMS, TRUST, Option

OPTIONS = [MODEL_OR_EVERYDAY, DATA, STREAMS, SENTENCES, DATASET, TRUST] + [
    Option("--out FILE", "default: standard output", type=Path),
    Option(
        "--report PAGE",
        "also write a report; without PAGE, beside --out as .html",
        nargs="?",
        const="",
    ),
    Option(
        "--subtitles VTT_OR_DIR",
        "also write WebVTT: a file for one recording, or a folder",
        type=Path,
    ),
]


def run(out: Path | None = None, report: str | None = None, **options: Any) -> None:
    # The imports make a million lasting objects, which the collector would search again and again.
    gc.disable()
    try:
        from harlab.apps.predict import predict
        from harlab.files import as_csv
        from harlab.report.marks import marked_time
    finally:
        gc.freeze()
        gc.enable()

    page = None if report is None else Path(report or (out or Path("report")).with_suffix(".html"))
    timeline = predict(out=out, report=page, **options)
    if not out:
        sys.stdout.write(as_csv(timeline))
    print(marked_time(timeline), file=sys.stderr)
    for path in filter(None, (out, page, options.get("subtitles"))):
        print(f"Wrote {path}", file=sys.stderr)
