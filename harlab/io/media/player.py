"""The frame that is on show at a given time."""

import math
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Generic, TypeVar

from harlab.errors import HarlabError

_ROUNDING = 1e-3
"""Seconds. Many containers keep their times in whole milliseconds."""

_Picture = TypeVar("_Picture")


class Player(Generic[_Picture]):
    """It stays at the last frame that it gave, so rising times decode each frame once.

    `pictures` gives the frames with their times, beginning at or before a given second. The player
    seeks for a step back, or one of more than `seek_seconds`.
    """

    def __init__(
        self,
        pictures: Callable[[float], Iterator[tuple[float, _Picture]]],
        source: PurePath,
        seek_seconds: float = 10,
    ) -> None:
        self._pictures, self._source, self._seek_seconds = pictures, source, seek_seconds
        self._frames: Iterator[tuple[float, _Picture]] = iter(())
        self._shown: tuple[float, _Picture] | None = None
        self._upcoming: tuple[float, _Picture] | None = None
        self._second = -math.inf

    def picture_at(self, second: float) -> _Picture:
        """Before the video's start, its first frame; after its end, its last."""
        before, self._second = self._second, -math.inf  # after a failure, it seeks anew
        earliest = min(before, self._shown[0]) if self._shown else math.inf
        if not earliest <= second <= before + self._seek_seconds:
            self._frames = self._pictures(second)
            self._shown, self._upcoming = next(self._frames, None), next(self._frames, None)
        while self._upcoming and self._upcoming[0] <= second + _ROUNDING:
            self._shown, self._upcoming = self._upcoming, next(self._frames, None)
        if not self._shown:
            raise HarlabError(
                f"{self._source} has no frame that decodes; re-encode it with ffmpeg."
            )
        self._second = second
        return self._shown[1]
