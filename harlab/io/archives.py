"""Files as they were exported: plain, gzipped, or in a zip, as in `export.zip/Gyroscope.csv`."""

import errno
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from harlab.errors import HarlabError

MAX_BYTES = 4 * 2**30
MAX_MEMBERS = 10_000
MAX_PACKING = 200
"""Unpacked over packed size, for what unpacks to more than `SMALL`. Tables reach about 20."""
SMALL = 64 * 2**20
_BLOCK = 2**20
_HEAD = 2**16
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.casefold() == ".gz" else path


def suffix_of(path: Path) -> str:
    return _unpacked(path).suffix.casefold()


def stem_of(path: Path) -> str:
    return _unpacked(path).stem.casefold()


def on_disk(path: Path) -> Path:
    return next((own for own in (path, *path.parents) if own.is_file()), path)


def is_packed(path: Path) -> bool:
    return _unpacked(path) != on_disk(path)


def version_of(path: Path) -> tuple[str, int, int, int]:
    """The change time catches an edit by a tool that puts the modification time back."""
    facts = on_disk(path).stat()
    return str(path), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@contextmanager
def unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, UnicodeDecodeError, KeyError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # the disk's fault, and not the archive's
        raise HarlabError(f"{path} cannot be unpacked ({error}). Export it again.") from None


def members(path: Path) -> list[Path]:
    with unpacking(path), zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    if len(names) > MAX_MEMBERS:
        raise HarlabError(f"{path} holds more than the limit of {MAX_MEMBERS:,} files.")
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise HarlabError(f"{path} names a file outside itself: {name[:80]!r}.")
    return sorted({path / name for name in names})


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with unpacking(path), ExitStack() as stack:
        file: Any = stack.enter_context((outer := on_disk(path)).open("rb"))
        if outer != path:
            archive = stack.enter_context(zipfile.ZipFile(file))
            entries = {outer / own.filename: own for own in archive.infolist()}
            file = stack.enter_context(archive.open(entries[path]))
        yield file if _unpacked(path) == path else stack.enter_context(gzip.open(file))


def unpacked_limit(path: Path, most: int = MAX_BYTES) -> int:
    return min(most, max(SMALL, MAX_PACKING * on_disk(path).stat().st_size))


def too_large(path: Path, most: int = MAX_BYTES) -> HarlabError:
    return HarlabError(
        f"{path} is larger than the limit of {most / 2**30:g} GiB or, unpacked, of {MAX_PACKING} "
        "times its packed size. Split it, or unpack it yourself."
    )


def blocks(path: Path, most: int = MAX_BYTES) -> Iterator[bytes]:
    room = unpacked_limit(path, most)
    if not is_packed(path) and path.stat().st_size > most:
        raise too_large(path, most)
    with _opened(path) as file:
        while block := file.read(_BLOCK):
            if (room := room - len(block)) < 0:
                raise too_large(path, most)
            yield block


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    if is_packed(path):  # measured first, so that a file past the limit takes no memory
        sum(map(len, blocks(path, most)))
    return b"".join(blocks(path, most))


def head_of(path: Path) -> str:
    """The start of a text file, good for telling its format: only its ASCII is right."""
    with _opened(path) as file:
        head = file.read(_HEAD).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    return head.decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")


def both_ends(path: Path) -> bytes:
    """The first and the last lines of a text file, which show the time that it covers."""
    if is_packed(path) or path.stat().st_size < 4 * _HEAD:
        return read_bytes(path)
    with path.open("rb") as file:
        head = file.read(_HEAD)
        file.seek(-_HEAD, 2)
        tail = file.read()
    return head[: head.rfind(b"\n")] + tail[tail.find(b"\n") :]
