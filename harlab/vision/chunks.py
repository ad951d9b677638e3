"""Runs a network over a video once, into the cache, so that an interrupted run goes on."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from shutil import copyfileobj
from typing import BinaryIO

from harlab.data.cache import Entry, Facts
from harlab.datasets.footage import Footage
from harlab.io.archives import version_of
from harlab.io.media.video import DecodedPicture
from harlab.progress import with_progress

CHUNK_SECONDS = 10

Frames = Iterator[tuple[float, DecodedPicture]]


def computed_in_chunks(
    paths: Sequence[Path], key: object, what: str, write: Callable[[Frames, BinaryIO, Facts], Facts]
) -> Entry:
    """The rows of all chunks of a video's chapters, with the facts of the last.

    `write` gets a chunk's frames, in the files' own time, a file for its rows, and the facts that
    it returned for the chunk before. `key` is whatever else the rows depend on.
    """
    key = (what, [version_of(path) for path in paths], key)

    def build(file: BinaryIO) -> Facts:
        footage, chunks, facts = Footage(paths, "video"), [], Facts()
        first, stop = int(footage.start // CHUNK_SECONDS), math.ceil(footage.end / CHUNK_SECONDS)
        for number in with_progress(range(first, stop), f"Finding {what} in {paths[0].name}"):
            frames = _between(footage, number * CHUNK_SECONDS, (number + 1) * CHUNK_SECONDS)
            chunks.append(Entry((key, number, CHUNK_SECONDS), partial(write_chunk, frames, facts)))
            facts = chunks[-1].facts
            with chunks[-1].path.open("rb") as chunk:
                end = file.tell() + facts["bytes"]
                copyfileobj(chunk, file)
            file.seek(file.truncate(end))  # the chunk's facts follow its rows
        for done in chunks:
            done.path.unlink(missing_ok=True)
        return facts

    def write_chunk(frames: Frames, before: Facts, file: BinaryIO) -> Facts:
        return write(frames, file, before)

    return Entry(key, build)


def _between(footage: Footage, start: float, end: float) -> Frames:
    frames = takewhile(lambda frame: frame[0] < end, footage.pictures(start))
    yield from (frame for frame in frames if frame[0] >= start)
