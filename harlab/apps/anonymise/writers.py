"""A new media file from decoded pixels and samples alone, so that no metadata can come along."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import soxr
from av.video.reformatter import VideoReformatter

from harlab.apps.anonymise.private import Untreatable
from harlab.io import media
from harlab.io.media.audio import channels
from harlab.io.media.container import open_track
from harlab.io.media.timing import Timing
from harlab.io.media.video import DecodedPicture
from harlab.recording import Interval


class Encoding(NamedTuple):
    container: str
    sound: str
    video: str = "libx264"
    keeps_late_start: bool = True


# Sound is lossless wherever the container allows: what is not speech then stays sample for sample.
ENCODINGS = {
    ".mp4": Encoding("mp4", "flac"),
    ".m4v": Encoding("mp4", "alac"),
    ".m4a": Encoding("mp4", "alac"),
    ".mov": Encoding("mov", "alac"),
    ".mkv": Encoding("matroska", "flac"),
    ".webm": Encoding("webm", "libopus", "libvpx-vp9"),
    ".avi": Encoding("avi", "pcm", "mpeg4", keeps_late_start=False),
    ".wav": Encoding("wav", "pcm", keeps_late_start=False),
    ".flac": Encoding("flac", "flac", keeps_late_start=False),
    ".ogg": Encoding("ogg", "flac", keeps_late_start=False),
    ".mp3": Encoding("mp3", "libmp3lame", keeps_late_start=False),
}
LOSSY = ("libopus", "libmp3lame")
GREY = 128
_VIDEO_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18", "bf": "0"},
    "mpeg4": {"qmin": "2", "qmax": "2"},  # AVI cannot time H.264's frames
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6", "crf": "24", "b": "0"},
}
_MP3_DELAY = 1105
"""Samples. LAME's first sample is played this late."""
_FADE_SECONDS = 0.01


def _pixels(plane: Any, width: int) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, :width]


class VideoWriter:
    """Frames are turned upright, and keep their size and their own timestamps."""

    def __init__(self, container: Any, codec: str, path: Path, timing: Timing) -> None:
        _, first = next(media.pictures(path, 0), (0, None))
        if first is None:
            raise Untreatable("it holds no frame that can be decoded")
        with open_track(path, "video") as (_, source):
            self._tick, pixel_aspect = source.time_base, source.sample_aspect_ratio
        self._container, self._scaler, frame = container, VideoReformatter(), first.frame
        width, height = frame.width, frame.height
        if first.quarter_turns % 2:
            width, height, pixel_aspect = height, width, pixel_aspect and 1 / pixel_aspect
        self.aspect = width / height
        rate = Fraction(timing.rate).limit_denominator(1001)
        is_odd = codec == "libx264" and (width % 2 or height % 2)  # its 4:2:0 needs even sides
        self._format = "yuv444p" if is_odd else "yuv420p"
        self._stream = container.add_stream(codec, rate, _VIDEO_OPTIONS[codec])
        context = self._stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, self._format
        self._stream.time_base = context.time_base = self._tick
        context.sample_aspect_ratio = pixel_aspect or Fraction(1)
        context.gop_size, context.color_range = max(1, round(2 * timing.rate)), 1
        context.colorspace = frame.colorspace or 2  # 0 is RGB
        context.color_primaries, context.color_trc = frame.color_primaries, frame.color_trc
        self._end, self._last = round(timing.end / self._tick), None
        self._durations: dict[int, int] = {}

    def _covered(self, picture: DecodedPicture, boxes: np.ndarray) -> Any:
        size, turns = (self._stream.width, self._stream.height), picture.quarter_turns
        stored_size = size[::-1] if turns % 2 else size
        source = self._scaler.reformat(
            picture.frame, *stored_size, self._format, dst_color_range="MPEG"
        )
        frame = av.VideoFrame(*size, self._format)
        for source_plane, plane in zip(source.planes, frame.planes, strict=True):
            pixels = _pixels(plane, plane.width)
            pixels[: plane.height] = np.rot90(
                _pixels(source_plane, source_plane.width)[: source_plane.height], turns
            )
            corners = boxes.clip(0, 1) * ((plane.width, plane.height) * 2)
            for left, top, right, bottom in corners.tolist():
                pixels[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = GREY
        return frame

    def write(self, picture: DecodedPicture, boxes: np.ndarray) -> None:
        frame, tick = self._covered(picture, boxes), picture.frame.pts
        if self._last is not None:
            tick = max(tick, self._last + 1)
            self._durations[self._last] = tick - self._last
        frame.pts, frame.time_base, self._last = tick, self._tick, tick
        self._mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._mux(self._stream.encode())

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0) or max(1, self._end - packet.pts)
            self._container.mux(packet)


def silenced(block: np.ndarray, first: int, rate: int, silences: Sequence[Interval]) -> np.ndarray:
    """`block` begins at sample `first`. The fades lie outside the silences, which are zeros."""
    times = (first + np.arange(block.shape[1])) / rate
    index = bisect_right(silences, first / rate - _FADE_SECONDS, key=lambda silence: silence[1])
    while len(times) and index < len(silences) and silences[index][0] - _FADE_SECONDS < times[-1]:
        start, end = silences[index]
        block = block * (np.maximum(start - times, times - end) / _FADE_SECONDS).clip(0, 1)
        index += 1
    return block


class SoundWriter:
    def __init__(
        self,
        container: Any,
        encoding: Encoding,
        path: Path,
        timing: Timing,
        silences: Sequence[Interval],
    ) -> None:
        with open_track(path, "audio") as (_, source):
            original = source.codec_context
            name, layout, bits = original.name, original.layout, original.format.bits
        codec, self._container, self._rate = encoding.sound, container, int(timing.rate)
        if codec == "pcm":
            is_plain = name.startswith("pcm_") and name.endswith(("le", "u8"))
            codec = name if is_plain else "pcm_s16le"
        if layout.name.endswith("channels") and layout.nb_channels <= 8:  # no order is stated
            layout = av.AudioLayout(f"{layout.nb_channels}c")
        self._layout, self._path, self._silences = layout, path, silences
        self._first = round(timing.start * self._rate) if encoding.keeps_late_start else 0
        self._first = _MP3_DELAY if codec == "libmp3lame" else self._first
        self._stop = round(timing.end * self._rate)
        self.codec, self._new_rate = codec, 48_000 if codec == "libopus" else self._rate
        self._stream = container.add_stream(codec, self._new_rate, layout=layout)
        if codec in ("flac", "alac"):
            is_deep = bits > 16 and name.startswith(("pcm_", "flac", "alac"))
            self._stream.format = ("s32" if is_deep else "s16") + "p" * (codec == "alac")
        elif codec in LOSSY:
            self._stream.bit_rate = 96_000 * layout.nb_channels
        self._stream.time_base = Fraction(1, self._new_rate)
        self._written = 0 if codec == "libmp3lame" else self._first * self._new_rate // self._rate
        self._blocks = self._resampled() if self._new_rate != self._rate else self._treated()

    def _treated(self) -> Iterator[np.ndarray]:
        at = self._first
        for block in channels(self._path, at / self._rate):
            block = block[:, : max(0, self._stop - at)]
            yield silenced(block, at, self._rate, self._silences)
            at += block.shape[1]
        if self.codec not in LOSSY:  # a decoder may drop padding that the timestamps count
            yield np.zeros((self._layout.nb_channels, min(max(0, self._stop - at), self._rate)))

    def _resampled(self) -> Iterator[np.ndarray]:
        count = self._layout.nb_channels
        resampler = soxr.ResampleStream(self._rate, self._new_rate, count, "float64")
        yield from (resampler.resample_chunk(block.T).T for block in self._treated())
        yield resampler.resample_chunk(np.empty((0, count)), last=True).T

    def write_until(self, seconds: float) -> None:
        while self._written < seconds * self._new_rate:
            if (block := next(self._blocks, None)) is None:
                return
            if block.size:
                packed = np.ascontiguousarray(block.T, np.float64).reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(packed, "dbl", self._layout)
                frame.sample_rate, frame.pts = self._new_rate, self._written
                frame.time_base = Fraction(1, self._new_rate)
                self._container.mux(self._stream.encode(frame))
                self._written += block.shape[1]

    def finish(self) -> None:
        self.write_until(math.inf)
        self._container.mux(self._stream.encode())
