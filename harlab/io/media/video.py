"""Decoding video to frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter

from harlab.io.media.container import damaged, open_track


class _Picture:
    """A decoded frame. It is scaled only on request."""

    def __init__(self, frame: Any, scalers: dict[tuple[int, bool], VideoReformatter]) -> None:
        self._frame, self._scalers = frame, scalers

    def square(self, size: int, colour: bool) -> np.ndarray:
        scaler = self._scalers.setdefault((size, colour), VideoReformatter())
        shrinks = size < min(self._frame.width, self._frame.height) / 2
        scaled = scaler.reformat(
            self._frame,
            size,
            size,
            "rgb24" if colour else "gray",
            interpolation="AREA" if shrinks else "BICUBIC",
        )
        return np.rot90(scaled.to_ndarray(), round(self._frame.rotation / 90))


def pictures(path: Path, start: float) -> Iterator[tuple[float, _Picture]]:
    """Frames with their times, from the last key frame at or before `start`."""
    scalers: dict[tuple[int, bool], VideoReformatter] = {}
    with open_track(path, "video") as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        if start > 1 + float((stream.start_time or 0) * stream.time_base):
            container.seek(int(start / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            if frame.is_corrupt or frame.time is None:
                raise damaged(path, f"near {frame.time or 0:.1f} s")
            yield frame.time, _Picture(frame, scalers)
