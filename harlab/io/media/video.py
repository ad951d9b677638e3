"""Decoding video to frames."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter

from harlab.io.media.container import damaged, open_track


class DecodedPicture:
    """A decoded frame. It is scaled only on request."""

    def __init__(self, frame: Any, scalers: dict[tuple[int, bool], VideoReformatter]) -> None:
        self.frame, self._scalers = frame, scalers

    @property
    def quarter_turns(self) -> int:
        """Anticlockwise, to set the frame upright."""
        return round(self.frame.rotation / 90) % 4

    def square(self, size: int, colour: bool) -> np.ndarray:
        scaler = self._scalers.setdefault((size, colour), VideoReformatter())
        shrinks = size < min(self.frame.width, self.frame.height) / 2
        scaled = scaler.reformat(
            self.frame,
            size,
            size,
            "rgb24" if colour else "gray",
            interpolation="AREA" if shrinks else "BICUBIC",
        )
        return np.rot90(scaled.to_ndarray(), self.quarter_turns)


def pictures(path: Path, start: float) -> Iterator[tuple[float, DecodedPicture]]:
    """Frames with their times, from the last key frame at or before `start`."""
    scalers: dict[tuple[int, bool], VideoReformatter] = {}
    # MP4 seeks by decoding time, so the key frame that it finds may be shown after `start`.
    for lead in (0, 1, 4, 16, 64, math.inf):
        with closing(_frames(path, start - lead)) as frames:
            first = next(frames, None)
            if start - lead <= 1 or (first and first.time <= start):
                for frame in chain([first] if first else [], frames):
                    yield frame.time, DecodedPicture(frame, scalers)
                return


def _frames(path: Path, start: float) -> Generator[Any, None, None]:
    with open_track(path, "video") as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        if start > 1 + float((stream.start_time or 0) * stream.time_base):
            container.seek(int(start / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            if frame.is_corrupt or frame.time is None:
                raise damaged(path, f"near {frame.time or 0:.1f} s")
            yield frame
