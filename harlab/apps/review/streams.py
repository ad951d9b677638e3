"""A recording's streams as the page shows them, through the cache."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from harlab.apps.review import poses, signals, waveform
from harlab.apps.review.arrays import Arrays, CachedArrays
from harlab.apps.review.playback import Playback, footage_of
from harlab.data.cache import Facts
from harlab.errors import HarlabError
from harlab.io import media
from harlab.io.description import ClockDescription
from harlab.io.media.audio import sound_kept_open
from harlab.kinematics.skeleton import is_suit
from harlab.recording import Audio, Interval, Recording, Signal, Stream

MAX_WIDTH = 4096
MAX_VALUES = 2**20
"""Columns times channels, in one answer."""

_reading_a_table = threading.Lock()
"""A long table takes many times its size in memory while it is read, so one is read at a time."""


def _prepared_table(stream: Stream, recording: Recording) -> tuple[Facts, Arrays]:
    with _reading_a_table:
        signal = stream.load()
        assert isinstance(signal, Signal)
        facts, arrays = signals.prepared(signal)
        if signal.kind == "skeleton" or (is_suit(signal) and not stream.extra):
            try:
                figure, points = poses.prepared(signal, recording.attributes)
            except HarlabError as error:
                advice = str(error).replace("streams: {NAME:", f"streams: {{{stream.name}:")
                return facts | {"note": f"It is not drawn as a figure. {advice}"}, arrays
            return facts | figure, {**arrays, **points}
        return facts, arrays


def _prepared_footage(stream: Stream) -> tuple[Facts, Arrays]:
    loaded = stream.load()
    assert not isinstance(loaded, Signal)
    facts = {"kind": loaded.kind, "start": loaded.start, "end": loaded.end, "rate": loaded.rate}
    plot, arrays = waveform.prepared(loaded) if isinstance(loaded, Audio) else ({}, {})
    return facts | plot | {"events": False}, arrays


class StreamView:
    def __init__(self, stream: Stream, recording: Recording) -> None:
        self._stream = stream
        if stream.medium == "table":
            key = (stream.key, sorted(recording.attributes.items()))  # a suit needs the height
            self._cached = CachedArrays(key, partial(_prepared_table, stream, recording))
        else:
            self._cached = CachedArrays(stream.key, partial(_prepared_footage, stream))
        self.facts = self._cached.facts
        is_sound_track = (
            stream.medium == "audio" and stream.files[0].suffix.casefold() in media.VIDEO_SUFFIXES
        )
        self.playback = None if stream.medium == "table" or is_sound_track else Playback(stream)
        if stream.medium == "audio":
            threading.Thread(target=self._open_sound, daemon=True).start()

    def _open_sound(self) -> None:
        """Ahead of the first close look, which would otherwise wait for it."""
        with suppress(HarlabError, OSError):
            self.plot_points(self.facts["start"], self.facts["start"] + 0.001, 1000, None)

    @cached_property
    def _correction(self) -> ClockDescription:
        """From the files' own time to the recording's."""
        footage, start, end = footage_of(self._stream), self.facts["start"], self.facts["end"]
        drift = round(1e6 * ((end - start) / (footage.end - footage.start) - 1), 6)
        return ClockDescription(offset=start - footage.start, drift_ppm=drift)

    @cached_property
    def _audio(self) -> Audio:
        audio = footage_of(self._stream, sound_kept_open).on_clock(self._correction)
        assert isinstance(audio, Audio)
        return audio

    def described(self, media_address: str) -> Facts:
        if self._stream.medium == "table":
            return self.facts
        if self.playback is None:
            return self.facts | {"media": None}
        speed = 1 + self._correction.drift_ppm * 1e-6
        lead = footage_of(self._stream).start - self.playback.zero
        start = self.facts["start"] - lead * speed
        return self.facts | {"media": {"url": media_address, "start": start, "speed": speed}}

    def plot_points(
        self, start: float, end: float, width: int, channels: Sequence[int] | None
    ) -> dict[str, Any]:
        if "channels" not in self.facts:
            raise HarlabError(f"{self._stream.name} is a video, and has no samples.")
        known = range(len(self.facts["channels"]))
        if not all(channel in known for channel in channels or ()):
            raise HarlabError(f"{self._stream.name} has the channels 0 to {len(known) - 1}.")
        if not 1 <= width <= MAX_WIDTH or width * len(channels or known) > MAX_VALUES:
            raise HarlabError(
                f"`width` should be from 1 to {MAX_WIDTH}, and at most {MAX_VALUES:,} over all "
                "channels."
            )
        arrays = self._cached.mapped()
        if self._stream.medium == "audio":
            return waveform.plot_points(arrays, self._audio, start, end, width)
        columns = np.array(channels or known, int)
        return signals.plot_points(arrays, self.facts["events"], start, end, width, columns)

    def poses(self, start: float, end: float) -> dict[str, Any]:
        if self.facts["kind"] != "skeleton":
            raise HarlabError(f"{self._stream.name} is no skeleton.")
        return poses.between(self._cached.mapped(), start, end)


class RecordingView:
    """A stream that cannot be read is listed with the reason, and the others are shown."""

    def __init__(
        self, recording: Recording, default_streams: Sequence[str], named: Sequence[str] = ()
    ) -> None:
        """A computed stream is shown only where it is `named`."""
        self._named = [name.casefold() for name in named]
        self._recording, self._default_streams = recording, default_streams
        self._views: dict[str, StreamView] = {}
        self._errors: dict[str, str] = {}
        self._building = threading.Lock()

    def _is_default(self, name: str) -> bool:
        if self._default_streams:
            return name in (*self._default_streams, *self._named)
        return not self._recording.streams[name].extra

    @cached_property
    def names(self) -> list[str]:
        return sorted(
            self._recording.stream_names(self._named), key=lambda name: not self._is_default(name)
        )

    def _build(self, name: str) -> None:
        with self._building:
            if name not in self._views and name not in self._errors:
                try:
                    self._views[name] = StreamView(self._recording.streams[name], self._recording)
                except HarlabError as error:
                    self._errors[name] = str(error)

    def stream(self, name: str) -> StreamView:
        if name not in self._views:
            self._build(name)
        if name in self._errors:
            raise HarlabError(self._errors[name])
        return self._views[name]

    def extent(self) -> Interval:
        for name in self.names:
            self._build(name)
        if not self._views:
            raise HarlabError(next(iter(self._errors.values())))
        facts = [view.facts for view in self._views.values()]
        return min(stream["start"] for stream in facts), max(stream["end"] for stream in facts)

    def described(self, address: str) -> Facts:
        """`address` is the recording's own, relative to the page."""
        (start, end), streams = self.extent(), []
        for index, name in enumerate(self.names):
            facts = (
                self._views[name].described(f"{address}/streams/{index}/media")
                if name in self._views
                else {"kind": "broken", "error": self._errors[name]}
            )
            streams.append({"name": name, "default": self._is_default(name), **facts})
        return {"id": str(self._recording), "start": start, "end": end, "streams": streams}
