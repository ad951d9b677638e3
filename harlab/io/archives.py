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
MAX_COMPRESSION_RATIO = 200
"""Applies to files that unpack to more than `SMALL_BYTES`. Real tables reach about 20."""
SMALL_BYTES = 64 * 2**20
_BLOCK = 2**20
_HEAD = 2**16
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.casefold() == ".gz" else path


def suffix_of(path: Path) -> str:
    return _without_gz(path).suffix.casefold()


def stem_of(path: Path) -> str:
    return _without_gz(path).stem.casefold()


def on_disk(path: Path) -> Path:
    """The archive that holds `path`, or else `path` itself."""
    if path.is_file():
        return path
    return next((ancestor for ancestor in path.parents if ancestor.is_file()), path)


def is_packed(path: Path) -> bool:
    return _without_gz(path) != on_disk(path)


def version_of(path: Path) -> tuple[str, int, int, int]:
    """The change time catches an edit by a tool that puts the modification time back."""
    stat = on_disk(path).stat()
    return str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@contextmanager
def unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_CORRUPTION_ERRORS, UnicodeDecodeError, KeyError, OSError) as error:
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


def siblings(path: Path) -> list[Path]:
    """The files in the same folder, on disk or within a zip."""
    if path.parent.is_dir():
        return sorted(path.parent.iterdir())
    return [member for member in members(on_disk(path)) if member.parent == path.parent]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with unpacking(path), ExitStack() as stack:
        file: Any = stack.enter_context((outer := on_disk(path)).open("rb"))
        if outer != path:
            archive = stack.enter_context(zipfile.ZipFile(file))
            entries = {outer / entry.filename: entry for entry in archive.infolist()}
            file = stack.enter_context(archive.open(entries[path]))
        yield file if _without_gz(path) == path else stack.enter_context(gzip.open(file))


def unpacked_limit(path: Path, max_bytes: int = MAX_BYTES) -> int:
    return min(max_bytes, max(SMALL_BYTES, MAX_COMPRESSION_RATIO * on_disk(path).stat().st_size))


def too_large(path: Path, max_bytes: int = MAX_BYTES) -> HarlabError:
    return HarlabError(
        f"{path} is larger than the limit of {max_bytes / 2**30:g} GiB or, unpacked, of "
        f"{MAX_COMPRESSION_RATIO} times its packed size. Split it, or unpack it yourself."
    )


def blocks(path: Path, max_bytes: int = MAX_BYTES) -> Iterator[bytes]:
    remaining = unpacked_limit(path, max_bytes)
    if not is_packed(path) and path.stat().st_size > max_bytes:
        raise too_large(path, max_bytes)
    with _opened(path) as file:
        while block := file.read(_BLOCK):
            remaining -= len(block)
            if remaining < 0:
                raise too_large(path, max_bytes)
            yield block


def read_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    if is_packed(path):  # measured first, so that a file past the limit takes no memory
        sum(map(len, blocks(path, max_bytes)))
    return b"".join(blocks(path, max_bytes))


def head_of(path: Path) -> str:
    """The start of a text file, to detect its format. Only ASCII is decoded correctly."""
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
