"""The copy's folder, with a ledger of the files that harlab wrote there and from what."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from harlab.errors import HarlabError, listing
from harlab.files import replacing, write_text

STATE_FOLDER = ".anonymise"
_OF_FILE_MANAGERS = (".DS_Store", "Thumbs.db", "desktop.ini")


def digest_of(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def _content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class Treated:
    """A line of the ledger. It travels with the copy, so it names nothing that was left out."""

    name: str
    key: str
    """Changes with the original and the settings."""
    removed: list[str] = field(default_factory=list)
    frames: int = 0
    frames_with_heads: int = 0
    blanked_frames: int = 0
    blanks: list[tuple[float, float]] = field(default_factory=list)
    doubts: list[tuple[float, float, str]] = field(default_factory=list)
    """The least certain frames: doubt from 0 to 1, time and reason."""
    sound_seconds: float = 0.0
    silenced_seconds: float = 0.0
    sha256: str = ""
    modified_ns: int = 0


class Copy:
    def __init__(self, folder: Path, root: Path) -> None:
        self.folder, self._state = folder, folder / STATE_FOLDER
        self._ledger, self._source = self._state / "ledger.jsonl", digest_of(str(root))
        self.removals_file = self._state / "removals.json"
        self.files: dict[str, Treated] = {}

    def _names_on_disk(self) -> list[str]:
        paths = (path for path in self.folder.rglob("*") if path.is_symlink() or not path.is_dir())
        return sorted(
            path.relative_to(self.folder).as_posix()
            for path in paths
            if path.name not in _OF_FILE_MANAGERS and self._state not in path.parents
        )

    def _read(self) -> None:
        """Refuses a folder with anything in it that is not, or no longer, as harlab wrote it."""
        lines = self._ledger.read_text("utf-8").splitlines() if self._ledger.exists() else []
        if lines and lines[0] != self._source:
            raise HarlabError(f"{self.folder} holds a copy of other data. Choose another --out.")
        written = {}
        for line in lines[1:]:
            with suppress(ValueError):  # a line that a kill cut short
                treated = Treated(**json.loads(line))
                written[treated.name] = treated
        names = self._names_on_disk()
        if foreign := [n for n in names if n not in written or (self.folder / n).is_symlink()]:
            raise HarlabError(
                f"{self.folder} holds files that `harlab anonymise` did not write: "
                f"{listing(foreign, 5)}. Move them away, or choose another --out."
            )
        if changed := [name for name in names if not self._is_intact(written[name])]:
            raise HarlabError(
                f"In {self.folder}, these have changed since they were written: "
                f"{listing(changed, 5)}. Move them away to have them written again."
            )
        self.files = {name: written[name] for name in names}

    def _is_intact(self, treated: Treated) -> bool:
        path = self.folder / treated.name
        is_untouched = path.stat().st_mtime_ns == treated.modified_ns
        return is_untouched or _content_digest(path) == treated.sha256

    def _tidy(self) -> None:
        shutil.rmtree(self._state / "scratch", ignore_errors=True)
        lines = [self._source, *(json.dumps(asdict(treated)) for treated in self.files.values())]
        with replacing(self._ledger, self._state / "scratch" / "ledger") as scratch:
            write_text(scratch, "\n".join(lines) + "\n")

    @contextmanager
    def opened(self) -> Iterator[None]:
        if not self._state.exists():
            self._read()  # before anything is written into a stranger's folder
        self._state.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._state / "lock").acquire(timeout=0)
        except Timeout:
            raise HarlabError(f"Another `harlab anonymise` is writing {self.folder}.") from None
        with lock:
            self._read()
            self._tidy()
            yield
            self._tidy()

    def save_removals(self, text: str) -> None:
        with replacing(self.removals_file, self._state / "scratch" / "removals") as scratch:
            write_text(scratch, text)

    def remove(self, name: str) -> None:
        if self.files.pop(name, None):
            (self.folder / name).unlink()
            self._remove_empty_folders(name)

    def _remove_empty_folders(self, name: str) -> None:
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.folder / parent).rmdir()

    @contextmanager
    def writing(self, treated: Treated) -> Iterator[Path]:
        """Yields a scratch path. The ledger has the file before it gets its name."""
        self.remove(treated.name)
        try:
            with replacing(self.folder / treated.name, self._state / "scratch" / "file") as scratch:
                yield scratch
                treated.sha256 = _content_digest(scratch)
                treated.modified_ns = scratch.stat().st_mtime_ns
                with self._ledger.open("a", encoding="utf-8") as ledger:
                    print(json.dumps(asdict(treated)), file=ledger, flush=True)
                    os.fsync(ledger.fileno())
            self.files[treated.name] = treated
        finally:
            self._remove_empty_folders(treated.name)
