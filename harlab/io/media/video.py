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

    def __init__(
        self, frame: Any, scalers: dict[tuple[int, bool], VideoReformatter], pixel_aspect: float = 1
    ) -> None:
        self.frame, self._scalers, self._pixel_aspect = frame, scalers, pixel_aspect

    @property
    def quarter_turns(self) -> int:
        """Anticlockwise, to set the frame upright."""
        return round(self.frame.rotation / 90) % 4

    def upright_size(self, longest: int) -> tuple[int, int]:
        """The width and height as shown, scaled down to at most `longest` pixels."""
        width, height = self.frame.width * self._pixel_aspect, self.frame.height
        scale = min(1, longest / max(width, height))
        width, height = max(1, round(width * scale)), max(1, round(height * scale))
        return (height, width) if self.quarter_turns % 2 else (width, height)

    def upright(self, width: int, height: int) -> np.ndarray:
        """Bytes `[height, width, 3]`."""
        scaler = self._scalers.setdefault((0, True), VideoReformatter())
        size = (height, width) if self.quarter_turns % 2 else (width, height)
        scaled = scaler.reformat(self.frame, *size, "rgb24", interpolation="AREA")
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), self.quarter_turns))

    def square(self, size: int, colour: bool) -> np.ndarray:
        scaler = self._scalers.setdefault((size, colour), VideoReformatter())
        shrinks = size < min(self.frame.width, self.frame.height) / 2
        scaled = scaler.reformat(
            self.frame,
            size,
            size,
            "rgb24" if colour else "gray",
            interpolation="AREA" if shrinks else "BICUBIC",
            threads=1,
        )
        return np.rot90(scaled.to_ndarray(), self.quarter_turns)


def pictures(path: Path, start: float) -> Iterator[tuple[float, DecodedPicture]]:
    """Frames with their times, from the last key frame at or before `start`."""
    scalers: dict[tuple[int, bool], VideoReformatter] = {}
    with open_track(path, "video") as (_, stream):
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
    # MP4 seeks by decoding time, so the key frame that it finds may be shown after `start`.
    for lead in (0, 1, 4, 16, 64, math.inf):
        with closing(_frames(path, start - lead)) as frames:
            first = next(frames, None)
            if start - lead <= 1 or (first and first.time <= start):
                for frame in chain([first] if first else [], frames):
                    yield frame.time, DecodedPicture(frame, scalers, pixel_aspect)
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
