"""Where a run's files go, and how they are written."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from harlab.errors import HarlabError
from harlab.files import as_csv, write_text

SIMULATED = "This data is simulated. Its scores say nothing about real workers."
HOME = Path("checkpoints")
FILES = ("metrics.json", "model.ckpt", "last.ckpt", "config.yaml", "timeline.csv", "report.html")
"""`metrics.json` is written last, so it marks a finished run."""


def safe_name(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name).strip("-")[:100]


def check_free(out: str | Path | None, overwrite: bool, further: tuple[str, ...] = ()) -> None:
    """Refuse early, before any work is done."""
    if out is None:
        return
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise HarlabError(f"{folder} is a file; --out takes a folder.")
    if not overwrite and any((folder / name).exists() for name in FILES + further):
        raise HarlabError(
            f"{folder} already holds a run. Choose another --out, or pass --overwrite."
        )


def create(out: str | Path | None, name: str, replaced: tuple[str, ...] = FILES) -> Path:
    """`out`, cleared of an earlier run's `replaced` files, or a new folder in `checkpoints`."""
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
        for file in replaced:
            (Path(out) / file).unlink(missing_ok=True)
        return Path(out)
    stem = safe_name(f"{name}-{datetime.now():%Y%m%d-%H%M%S}")
    for number in count(1):
        folder = HOME / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    write_text(folder / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def write_results(
    folder: Path, timeline: pd.DataFrame, page: str, metrics: Mapping[str, Any]
) -> None:
    write_text(folder / "timeline.csv", as_csv(timeline))
    finish(folder, page, metrics)


def finish(folder: Path, page: str, metrics: Mapping[str, Any]) -> None:
    write_text(folder / "report.html", page)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2, ensure_ascii=False) + "\n")
