"""Decoding sound to mono samples."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import soxr

from harlab.errors import HarlabError
from harlab.io.media.container import open_track

_MAX_JITTER = 0.03
"""Seconds. Containers round timestamps, so only a larger gap or overlap moves the samples."""


def has_sound(path: Path) -> bool:
    try:
        with open_track(path, "audio"):
            return True
    except HarlabError:  # a damaged file is reported when its video is read
        return False


def sound(path: Path, start: float, rate: float) -> Iterator[np.ndarray]:
    """Mono blocks at `rate` whose first sample is at `start`; silence fills any gap."""
    with open_track(path, "audio") as (container, stream):
        file_rate = stream.codec_context.rate
        as_floats = av.AudioResampler("fltp", rate=file_rate)
        resampler = soxr.ResampleStream(file_rate, rate, 1)
        if start > 2:
            container.seek(int((start - 1) / stream.time_base), stream=stream)
        written = 0
        for decoded in container.decode(stream):
            blocks = [frame.to_ndarray().mean(0) for frame in as_floats.resample(decoded)]
            block = np.nan_to_num(np.concatenate(blocks or [np.empty(0, np.float32)]))
            gap = 0  # in samples; negative where the block starts too early
            if decoded.time is not None:
                gap = round((decoded.time - start) * file_rate) - written
            if written and abs(gap) <= _MAX_JITTER * file_rate:
                gap = 0
            for filled in range(0, gap, file_rate):
                yield resampler.resample_chunk(np.zeros(min(file_rate, gap - filled), np.float32))
            block = block[max(0, -gap) :]
            written += max(0, gap) + len(block)
            yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
