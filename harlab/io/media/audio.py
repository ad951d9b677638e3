"""Decoding sound to mono samples."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.media.container import damaged, open_track

_MAX_JITTER = 0.03
"""Seconds. Containers round timestamps, so only a larger gap or overlap moves the samples."""


def has_sound(path: Path) -> bool:
    return _has_sound(path, archives.version_of(path))


@lru_cache(maxsize=4096)
def _has_sound(path: Path, version: object) -> bool:
    try:
        with open_track(path, "audio"):
            return True
    except HarlabError:  # a damaged file is reported when its video is read
        return False


def sound(path: Path, start: float, rate: float) -> Iterator[np.ndarray]:
    """Mono blocks at `rate` whose first sample is at `start`; silence fills any gap."""
    with open_track(path, "audio") as (container, stream):
        if start > 2:
            container.seek(int((start - 1) / stream.time_base), stream=stream)
        yield from _blocks(container, stream, start, rate)


def sound_kept_open(path: Path, start: float, rate: float) -> Iterator[np.ndarray]:
    """As `sound`, for many short looks: an MP4 of hours takes far longer to open than to seek.

    The last few files stay open, so a caller reads from one of these at a time.
    """
    _, container, stream = _opened(path, archives.version_of(path))
    try:
        container.seek(
            max(int((start - 1) / stream.time_base), stream.start_time or 0), stream=stream
        )
        yield from _blocks(container, stream, start, rate)
    except av.FFmpegError as error:
        raise damaged(path, error.strerror) from None


@lru_cache(maxsize=4)
def _opened(path: Path, version: object) -> tuple[ExitStack, Any, Any]:
    """The file closes when the cache lets go of the stack."""
    stack = ExitStack()
    return stack, *stack.enter_context(open_track(path, "audio"))


def channels(path: Path, start: float) -> Iterator[np.ndarray]:
    """Blocks `[channel, sample]` at the file's own rate and precision, placed as in `sound`."""
    with open_track(path, "audio") as (container, stream):
        yield from _placed(container, stream, start, "dbl")


def _placed(container: Any, stream: Any, start: float, sample_format: str) -> Iterator[np.ndarray]:
    file_rate = stream.codec_context.rate
    as_floats = av.AudioResampler(sample_format, rate=file_rate)
    written = 0
    for decoded in container.decode(stream):
        count = decoded.layout.nb_channels
        blocks = [
            frame.to_ndarray()
            if frame.format.is_planar
            else frame.to_ndarray().reshape(-1, count).T
            for frame in as_floats.resample(decoded)
        ]
        block = np.nan_to_num(np.hstack(blocks or [np.empty((count, 0), np.float32)]))
        gap = 0  # in samples; negative where the block starts too early
        if decoded.time is not None:
            gap = round((decoded.time - start) * file_rate) - written
        if written and abs(gap) <= _MAX_JITTER * file_rate:
            gap = 0
        for filled in range(0, gap, file_rate):
            yield np.zeros((count, min(file_rate, gap - filled)), block.dtype)
        block = block[:, max(0, -gap) :]
        written += max(0, gap) + block.shape[1]
        yield block


def _blocks(container: Any, stream: Any, start: float, rate: float) -> Iterator[np.ndarray]:
    resampler = soxr.ResampleStream(stream.codec_context.rate, rate, 1)
    for block in _placed(container, stream, start, "fltp"):
        yield resampler.resample_chunk(block.mean(0))
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
