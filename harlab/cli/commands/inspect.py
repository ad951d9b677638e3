"""Show what data or a model holds."""

import json
import sys
from pathlib import Path
from typing import Any

from harlab.cli.options import DATASET, Option

OPTIONS = [
    Option("DATA_OR_FILE_OR_MODEL", "a data folder or part of it, or a checkpoint", dest="path"),
    DATASET,
    Option("--json", "print everything, as JSON", dest="as_json"),
    Option("--out PAGE", "also draw every recording, as HTML", type=Path),
]


def run(as_json: bool = False, **options: Any) -> None:
    from harlab.apps.inspect.run import inspect
    from harlab.cli import display

    facts = inspect(**options)
    if "out" in options:
        print(f"Wrote {options['out']}", file=sys.stderr)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        display.contents(facts)
