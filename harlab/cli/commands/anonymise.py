"""Write a copy to share, without faces, voices, locations and media metadata."""

from pathlib import Path
from typing import Any

from harlab.cli.options import DATA, DATASET, Option

OPTIONS = [
    DATA.but(help="a data folder, or one subject, recording or file of it"),
    Option("--out DIR", "a new folder, or an earlier copy to bring up to date", required=True),
    Option("--leave-out PATTERN...", "files or folders to keep out, such as p03 or 'face*.mp4'"),
    Option(
        "--blank TABLE",
        "with the columns file, start, end: seconds to cover and silence whole",
        type=Path,
    ),
    Option("--mute", "silence all sound, and not only speech"),
    Option("--page FILE", "the page to check (default: DIR.check.html, beside DIR)", type=Path),
    DATASET,
]


def run(**options: Any) -> None:
    from harlab.apps.anonymise.run import anonymise

    print(anonymise(**options).summary())
