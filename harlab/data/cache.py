"""Derived arrays on disk: written atomically, built once under a lock, safe to delete."""

import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from harlab.files import replacing

# Raise this with any change to what readers or preprocessing produce.
REVISION = 3

Facts = dict[str, Any]
_FOOTER_BYTES = 8


def cache_folder() -> Path:
    return Path(os.environ.get("HARLAB_CACHE") or user_cache_path("harlab")).expanduser()


@cache
def _clear_scratch(folder: Path) -> None:
    """Once in a process: deletes the half-written entries of killed runs, whose locks are free."""
    for scratch in folder.glob("scratch/*"):
        lock = folder / scratch.name[:2] / f"{scratch.name[2:]}.lock"
        with suppress(Timeout, OSError), FileLock(lock, timeout=0):
            scratch.unlink()


class Entry:
    """One file: float32 rows, then their metadata (`facts`) as JSON, then that JSON's length.

    `build` writes the rows and returns the facts. It runs only where the file is missing.
    """

    def __init__(self, key: object, build: Callable[[BinaryIO], Facts]) -> None:
        self.digest = hashlib.sha256(repr((REVISION, key)).encode()).hexdigest()[:40]
        self.path = cache_folder() / self.digest[:2] / self.digest[2:]
        self._build = build
        _clear_scratch(cache_folder())
        self.facts = self._ensure()

    def rows(self, width: int) -> np.ndarray:
        """A private memory map. Each holds a file open, so keep only those in use."""
        size = self._ensure()["bytes"] // 4
        return np.memmap(self.path, np.float32, "c", shape=(size // width, width))

    def _ensure(self) -> Facts:
        if facts := self._read():
            return facts
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            if facts := self._read():  # another run built it while this one waited
                return facts
            scratch = self.path.parents[1] / "scratch" / self.digest
            with replacing(self.path, scratch), scratch.open("wb") as file:
                facts = self._build(file)
                text = json.dumps({**facts, "bytes": file.tell()}).encode()
                file.write(text + len(text).to_bytes(_FOOTER_BYTES))
        return json.loads(text)

    def _read(self) -> Facts | None:
        with suppress(OSError, ValueError), self.path.open("rb") as file:
            end = file.seek(-_FOOTER_BYTES, os.SEEK_END)
            start = end - int.from_bytes(file.read())
            if start >= 0:
                file.seek(start)
                facts = json.loads(file.read(end - start))
                return facts if facts["bytes"] == start else None
        return None


class MemoryEntry:
    """As `Entry`, for data that came from memory. It leaves nothing on disk."""

    digest = None

    def __init__(self, build: Callable[[BinaryIO], Facts]) -> None:
        self._content = io.BytesIO()
        self.facts = build(self._content)

    def rows(self, width: int) -> np.ndarray:
        return np.frombuffer(self._content.getvalue(), np.float32).reshape(-1, width)


def write_rows(file: BinaryIO, rows: np.ndarray) -> None:
    file.write(np.ascontiguousarray(rows, np.float32).data)
