"""Video or sound on a recording's clock, with its chapters end to end."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from harlab.datasets.clock import Extent
from harlab.io import media
from harlab.io.description import ClockDescription
from harlab.io.media.timing import Timing
from harlab.io.media.video import DecodedPicture
from harlab.io.tables.times import NS, Instants
from harlab.recording import Audio, Picture, Video


class Footage:
    """`start`, `end`, `pictures` and `sound` are in the files' own time, before any correction."""

    def __init__(
        self,
        paths: Sequence[Path],
        medium: media.TrackType,
        timing_of: Callable[[Path, media.TrackType], Timing] = media.timing_of,
        sound_of: Callable[[Path, float, float], Iterator[np.ndarray]] = media.sound,
    ) -> None:
        self._paths, self._medium, self._sound_of = paths, medium, sound_of
        # A sound track is joined where its video is, so that the two stay in step.
        is_sound_track = medium == "audio" and paths[0].suffix.casefold() in media.VIDEO_SUFFIXES
        self._mute = {path for path in paths if is_sound_track and not media.has_sound(path)}
        self._timings = [timing_of(path, medium) for path in paths if path not in self._mute]
        lengths = (
            [timing_of(path, "video").end for path in paths[:-1]]
            if is_sound_track
            else [timing.end for timing in self._timings[:-1]]
        )
        self._offsets = [0.0, *accumulate(lengths)]
        offsets = [
            offset
            for offset, path in zip(self._offsets, paths, strict=True)
            if path not in self._mute
        ]
        self.start = offsets[0] + self._timings[0].start
        self.end = offsets[-1] + self._timings[-1].end
        ends = np.array([self.start, self.end]).clip(max=4e9) * NS
        self.extent = Extent.of(paths[0], Instants(ends.round().astype(np.int64), "elapsed"))

    def _chapters(self, start: float) -> Iterator[tuple[Path, float, float]]:
        """The path, start and end of each chapter that ends after `start`."""
        ends = [*self._offsets[1:], np.inf]
        chapters = zip(self._paths, self._offsets, ends, strict=True)
        return ((path, offset, end) for path, offset, end in chapters if end > start)

    def pictures(self, start: float) -> Iterator[tuple[float, DecodedPicture]]:
        for path, offset, _ in self._chapters(start):
            for time, picture in media.pictures(path, start - offset):
                yield offset + time, picture

    def sound(self, start: float, rate: float) -> Iterator[np.ndarray]:
        written = 0
        for path, offset, end in self._chapters(start):
            samples_due = np.inf if end == np.inf else round((end - start) * rate)
            at = start + written / rate - offset
            for block in () if path in self._mute else self._sound_of(path, at, rate):
                block = block[: int(min(len(block), samples_due - written))]
                written += len(block)
                yield block
            while written < samples_due < np.inf:
                silent = int(min(samples_due - written, 2**16))
                written += silent
                yield np.zeros(silent, np.float32)

    def on_clock(self, correction: ClockDescription) -> Video | Audio:
        stretch, start = 1 + correction.drift_ppm * 1e-6, self.start + correction.offset

        def corrected(seconds: float) -> float:
            return start + (seconds - self.start) * stretch

        def in_file(seconds: float) -> float:
            return self.start + (seconds - start) / stretch

        def pictures(at: float) -> Iterator[tuple[float, Picture]]:
            return ((corrected(time), picture) for time, picture in self.pictures(in_file(at)))

        samples, first = sum(timing.samples for timing in self._timings), self._timings[0]
        fields = (self._paths[0], start, corrected(self.end), samples, first.rate, first.channels)
        if self._medium == "audio":
            return Audio(*fields, lambda at, rate: self.sound(in_file(at), rate * stretch))
        return Video(*fields, pictures)
