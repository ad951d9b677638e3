"""A long table, read a piece at a time, so that memory does not grow with its length.

Each piece goes through the ordinary reader, under the file's own header. That gives the rows of
the whole file only where no judgement spans the pieces: plain numbers, in strict order of time.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples, SensorTable
from harlab.parallel import in_threads

PIECE_BYTES = 2**22
_SUFFIXES = (".csv", ".tsv", ".txt")


class NotPlain(Exception):
    """The file has to be read as a whole, which also words what may be wrong with it."""


def read_pieces(
    path: Path, stream: str, settings: StreamDescription, timezone: str | None
) -> Iterator[Samples]:
    """Raises `NotPlain` for a short file too, and maybe only after some of the pieces."""
    is_text = path.suffix.casefold() in _SUFFIXES and not archives.is_packed(path)
    if not is_text or (size := path.stat().st_size) < 2 * PIECE_BYTES:
        raise NotPlain

    def parse(text: bytes) -> tuple[Samples, int]:
        """With the number of lines above the first row."""
        try:
            table = SensorTable.read(path, stream, settings, text)
            samples = table.samples(stream, settings, timezone)
        except HarlabError:
            raise NotPlain from None
        if not _is_plain(table, samples):
            raise NotPlain
        return samples, table.table.cells.index[0] - 1

    texts = _texts(path, size)
    earlier, lines_above = parse(top := next(texts))
    header = b"".join(islice(top.splitlines(keepends=True), lines_above))
    yield earlier
    for samples, _ in in_threads(parse, (header + text for text in texts)):
        if not _follows(samples, earlier):
            raise NotPlain
        yield (earlier := samples)


def _texts(path: Path, size: int) -> Iterator[bytes]:
    """The first `size` bytes, in pieces of whole lines."""
    with path.open("rb") as file:
        while left := size - file.tell():
            text = file.read(PIECE_BYTES if left >= 2 * PIECE_BYTES else left)
            text += file.readline(min(PIECE_BYTES, size - file.tell()))
            if not text or (file.tell() < size and not text.endswith(b"\n")):
                raise NotPlain
            yield text


def _is_plain(table: SensorTable, samples: Samples) -> bool:
    cells, instants = table.table.cells, samples.instants
    return (
        len(instants.ns) == len(cells) > 2
        and not (samples.events or instants.uptime)
        and all(name in cells and cells[name].dtype.kind in "if" for name in samples.channels)
        and bool((np.diff(instants.ns) > 0).all())
    )


def _follows(samples: Samples, earlier: Samples) -> bool:
    """Whether it is described alike, and its times go on without a gap."""

    def description(one: Samples) -> tuple:
        return one.channels, one.units, one.left_out, replace(one.instants, ns=np.zeros(1))

    step = samples.instants.ns[0] - earlier.instants.ns[-1]
    is_next = 0 < step <= np.ptp(earlier.instants.ns)
    return is_next and description(samples) == description(earlier)
