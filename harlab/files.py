"""Atomic writes, so that a killed process or a full disk leaves no half-written file."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    scratch = scratch or path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    for file in (path, scratch):
        file.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno and str(error.filename or scratch) == str(scratch):
            error.filename = str(path)  # a failed write names no file by itself
        raise
    finally:
        scratch.unlink(missing_ok=True)


def local(name: str) -> Path | None:
    """`HARLAB_WEIGHTS` names a folder in which weights that have moved are found by name."""
    moved = [Path(folder) / Path(name).name] if (folder := os.environ.get("HARLAB_WEIGHTS")) else []
    return next((path for path in [*moved, Path(name)] if path.exists()), None)


def is_scratch(path: Path) -> bool:
    """Whether `replacing` made the file, which a killed process leaves behind."""
    return bool(re.fullmatch(r"\.[0-9a-f]{32}(\.\w+)?", path.name)) and path.is_file()


def begins_with(path: Path, beginning: bytes) -> bool:
    """An empty file passes too, as it has nothing to lose."""
    with path.open("rb") as file:
        return file.read(len(beginning)) in (beginning, b"")


def check_replaceable(path: Path | None, beginning: bytes, what: str) -> None:
    """Refuse to overwrite anything but an earlier output, which starts with `beginning`."""
    if path and path.is_dir():
        raise HarlabError(f"{path} is a folder; name a file for {what}.")
    if path and path.is_file() and not begins_with(path, beginning):
        raise HarlabError(f"{path} exists and is not {what}. Choose another name.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe; label readers drop it."""
    guarded = table.copy()
    for column in table.select_dtypes(exclude="number"):
        guarded[column] = (
            table[column].astype("str").str.replace(r"^('*[-=+@\t\r])", r"'\1", regex=True)
        )
    return guarded.to_csv(index=False, lineterminator="\n")
