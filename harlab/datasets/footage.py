"""Video or sound on a recording's clock, with its chapters end to end."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from harlab.datasets.clock import Extent
from harlab.io import media
from harlab.io.description import ClockDescription
from harlab.io.tables.times import NS, Instants
from harlab.recording import Audio, Picture, Video


class Footage:
    def __init__(self, paths: Sequence[Path], medium: media.Medium) -> None:
        self._paths, self._medium = paths, medium
        # A sound track is joined where its video is, so that the two stay in step.
        track = medium == "audio" and paths[0].suffix.casefold() in media.VIDEO_SUFFIXES
        self._mute = {path for path in paths if track and not media.has_sound(path)}
        self._timings = [media.timing_of(path, medium) for path in paths if path not in self._mute]
        lengths = (
            [media.timing_of(path, "video").end for path in paths[:-1]]
            if track
            else [own.end for own in self._timings[:-1]]
        )
        self._joints = [0.0, *accumulate(lengths)]
        filled = [
            at for at, path in zip(self._joints, paths, strict=True) if path not in self._mute
        ]
        self._start = filled[0] + self._timings[0].start
        self._end = filled[-1] + self._timings[-1].end
        ends = np.array([self._start, self._end]).clip(max=4e9) * NS
        self.extent = Extent.of(paths[0], Instants(ends.round().astype(np.int64), "elapsed"))

    def _chapters(self, first: float) -> Iterator[tuple[Path, float, float]]:
        ends = [*self._joints[1:], np.inf]
        return (own for own in zip(self._paths, self._joints, ends, strict=True) if own[2] > first)

    def _pictures(self, first: float) -> Iterator[tuple[float, Picture]]:
        for path, joint, _ in self._chapters(first):
            yield from ((joint + time, own) for time, own in media.pictures(path, first - joint))

    def _sound(self, first: float, rate: float) -> Iterator[np.ndarray]:
        written = 0
        for path, joint, end in self._chapters(first):
            due = np.inf if end == np.inf else round((end - first) * rate)
            at = first + written / rate - joint
            for block in () if path in self._mute else media.sound(path, at, rate):
                block = block[: int(min(len(block), due - written))]
                written += len(block)
                yield block
            while written < due < np.inf:
                written += (silent := int(min(due - written, 2**16)))
                yield np.zeros(silent, np.float32)

    def on_clock(self, correction: ClockDescription) -> Video | Audio:
        stretch, start = 1 + correction.drift_ppm * 1e-6, self._start + correction.offset

        def corrected(seconds: float) -> float:
            return start + (seconds - self._start) * stretch

        def in_file(seconds: float) -> float:
            return self._start + (seconds - start) / stretch

        samples, first = sum(own.samples for own in self._timings), self._timings[0]
        facts = (self._paths[0], start, corrected(self._end), samples, first.rate, first.channels)
        if self._medium == "audio":
            return Audio(*facts, lambda at, rate: self._sound(in_file(at), rate * stretch))
        return Video(
            *facts, lambda at: ((corrected(t), own) for t, own in self._pictures(in_file(at)))
        )
