"""Single frames of a video, which the page shows until the video's conversion is done."""

import io
import threading
from collections.abc import Iterator
from functools import lru_cache

from harlab.datasets.footage import Footage
from harlab.errors import HarlabError
from harlab.io.media.video import DecodedPicture
from harlab.report.playable import upright_size

_LONGEST_READ_ON = 2.0
"""Seconds. To a later frame than this, seeking is quicker than decoding on."""

_Frame = tuple[float, DecodedPicture]


class _Reader:
    """It stays at the last frame, so that playing decodes each frame once."""

    def __init__(self, video: Footage) -> None:
        self._video, self._lock = video, threading.Lock()
        self._frames: Iterator[_Frame] = iter(())
        self._shown: _Frame | None = None
        self._next: _Frame | None = None

    def picture_at(self, second: float) -> DecodedPicture:
        with self._lock:
            if not self._shown or not 0 <= second - self._shown[0] <= _LONGEST_READ_ON:
                self._frames = self._video.pictures(second)
                self._shown, self._next = next(self._frames, None), next(self._frames, None)
            while self._next and self._next[0] <= second:
                self._shown, self._next = self._next, next(self._frames, None)
            if not self._shown:
                raise HarlabError(f"{self._video.extent.path} has no frame at {second:.1f} s.")
            return self._shown[1]


_reader_of = lru_cache(maxsize=4)(_Reader)


def jpeg_at(video: Footage, second: float) -> bytes:
    """The frame that is on show at that second of the files' own time."""
    picture = _reader_of(video).picture_at(min(max(second, video.start), video.end - 1e-3))
    width, height = upright_size(video, picture)
    size = (height, width) if picture.quarter_turns % 2 else (width, height)
    image = picture.frame.to_image(width=size[0], height=size[1])
    image.rotate(90 * picture.quarter_turns, expand=True).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()
