"""Decoding sound to mono samples."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import soxr

from harlab.errors import HarlabError
from harlab.io.media.container import _opened

_AUDIO_SLIP = 0.03


def has_sound(path: Path) -> bool:
    try:
        with _opened(path, "audio"):
            return True
    except HarlabError:  # a damaged file is reported when its video is read
        return False


def sound(path: Path, start: float, rate: float) -> Iterator[np.ndarray]:
    """Mono blocks at `rate` whose first sample is at `start`; silence fills any hole."""
    with _opened(path, "audio") as (container, stream):
        source = stream.codec_context.rate
        as_floats = av.AudioResampler("fltp", rate=source)
        resampler = soxr.ResampleStream(source, rate, 1)
        if start > 2:
            container.seek(int((start - 1) / stream.time_base), stream=stream)
        written = 0
        for decoded in container.decode(stream):
            blocks = [frame.to_ndarray().mean(0) for frame in as_floats.resample(decoded)]
            block = np.nan_to_num(np.concatenate(blocks or [np.empty(0, np.float32)]))
            ahead = 0 if decoded.time is None else round((decoded.time - start) * source) - written
            # Containers round timestamps, so only a real slip moves the samples.
            ahead = ahead if not written or abs(ahead) > _AUDIO_SLIP * source else 0
            for silent in range(0, ahead, source):
                yield resampler.resample_chunk(np.zeros(min(source, ahead - silent), np.float32))
            block = block[max(0, -ahead) :]
            written += max(0, ahead) + len(block)
            yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
