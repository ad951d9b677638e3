"""Video and sound in a form that every browser plays and seeks: as they are, or converted."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from harlab.datasets.footage import Footage
from harlab.errors import HarlabError
from harlab.io import media
from harlab.io.media.container import open_track
from harlab.io.media.video import DecodedPicture

LONGEST_SIDE = 960
"""Pixels of a converted video."""
_SOUND_RATE = 48_000
_TICK = Fraction(1, 90_000)
_KEY_FRAME_SECONDS = 1.0
_LONGEST_KEY_FRAME_GAP = 15
"""Seconds. A browser decodes from the last key frame, so a longer gap makes seeking slow."""
_SOUND_TYPES = {("wav", "pcm_s16le"): "audio/wav", ("flac", "flac"): "audio/flac"}
_REST_IS_PADDING = b"\0\0\0\0free"
"""An MP4 box that runs to the end of the file, and so holds the cache entry's footer."""


def type_as_it_is(path: Path, medium: media.TrackType) -> str | None:
    """The file's media type, if a browser plays it with the times that harlab reads from it."""
    with open_track(path, medium) as (container, stream):
        codec = stream.codec_context
        if medium == "audio":
            is_plain = codec.channels <= 2 and 8000 <= codec.rate <= 96_000
            return _SOUND_TYPES.get((container.format.name, codec.name)) if is_plain else None
        sounds = container.streams.audio
        is_plain = (
            "mp4" in container.format.name
            and (codec.name, codec.pix_fmt) in (("h264", "yuv420p"), ("h264", "yuvj420p"))
            and len(container.streams.video) == 1 >= len(sounds)
            and all(sound.codec_context and sound.codec_context.name == "aac" for sound in sounds)
            and not any(track.start_time for track in [stream, *sounds])
            and _seeks_well(container, stream)
        )
    return "video/mp4" if is_plain and not next(media.pictures(path, 0))[1].quarter_turns else None


def _seeks_well(container: Any, stream: Any) -> bool:
    """Whether key frames come often, and no edit list hides a frame."""
    key_frame = 0
    for packet in container.demux(stream):
        if packet.size:
            if packet.is_discard or packet.pts is None:
                return False
            if (packet.pts - key_frame) * stream.time_base > _LONGEST_KEY_FRAME_GAP:
                return False
            key_frame = packet.pts if packet.is_keyframe else key_frame
    return True


def convert(
    file: BinaryIO, video: Footage | None, sound: Footage | None, report: Callable[[float], None]
) -> None:
    """Writes an MP4 with H.264 and AAC, whose time zero is the start of the earlier track.

    Every frame keeps its own time. `report` gets the share that is done, and may raise to stop.
    """
    tracks = [track for track in (video, sound) if track]
    start, end = min(track.start for track in tracks), max(track.end for track in tracks)
    with av.open(file, "w", format="mp4", options={"movie_timescale": "90000"}) as container:
        pictures = video and _VideoWriter(container, video, start)
        audio = sound and _SoundWriter(container, sound, start)
        for seconds in pictures.write() if pictures else range(int(end - start)):
            if audio:
                audio.write_until(seconds)
            report(seconds / (end - start))
        if audio:
            audio.finish()
    file.seek(0, 2)
    file.write(_REST_IS_PADDING)


def upright_size(footage: Footage, picture: DecodedPicture) -> tuple[int, int]:
    """The width and height at which the page shows it: even numbers of square pixels."""
    size = np.array([picture.frame.width * _pixel_aspect(footage), picture.frame.height])
    size = size[::-1] if picture.quarter_turns % 2 else size
    width, height = (size * min(1, LONGEST_SIDE / size.max()) / 2).round().clip(min=1) * 2
    return int(width), int(height)


@lru_cache(maxsize=16)
def _pixel_aspect(footage: Footage) -> float:
    with open_track(footage.extent.path, "video") as (_, source):
        return float(source.sample_aspect_ratio or 1)


class _VideoWriter:
    def __init__(self, container: Any, footage: Footage, start: float) -> None:
        self._container, self._footage, self._start = container, footage, start
        self._scaler = VideoReformatter()
        if (first := next(footage.pictures(0), None)) is None:
            raise HarlabError(f"{footage.extent.path} holds no frame that can be decoded.")
        options = {"preset": "superfast", "crf": "25", "bf": "0", "forced-idr": "1"}
        self._stream = container.add_stream("libx264", 30, options, pix_fmt="yuv420p")
        self._stream.width, self._stream.height = upright_size(footage, first[1])
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._stream.codec_context.colorspace = first[1].frame.colorspace or 2  # 0 is RGB
        self._durations: dict[int, int] = {}

    def _upright(self, picture: DecodedPicture) -> Any:
        width, height, frame = self._stream.width, self._stream.height, picture.frame
        if turns := picture.quarter_turns:
            size = (height, width) if turns % 2 else (width, height)
            scaled = self._scaler.reformat(frame, *size, "yuv420p", dst_color_range="MPEG")
            planes = (np.rot90(_pixels(plane), turns).ravel() for plane in scaled.planes)
            packed = np.concatenate([*planes]).reshape(-1, width)
            return av.VideoFrame.from_ndarray(packed, "yuv420p")
        return self._scaler.reformat(frame, width, height, "yuv420p", dst_color_range="MPEG")

    def _frames(self) -> Iterator[tuple[int, Any]]:
        """Each with its tick, rising from zero. Black stands in until a late first frame."""
        last = -1
        for seconds, picture in self._footage.pictures(0):
            tick = round((seconds - self._start) / _TICK)
            if last < 0 < tick:
                black = np.zeros((self._stream.height, self._stream.width, 3), np.uint8)
                yield 0, av.VideoFrame.from_ndarray(black, "rgb24").reformat(format="yuv420p")
            if tick > last:
                yield (last := tick), self._upright(picture)

    def write(self) -> Iterator[float]:
        """Yields the seconds that are written, after each frame."""
        key_frame, tick = -np.inf, 0
        end = round((self._footage.end - self._start) / _TICK)
        for next_tick, frame in self._frames():
            self._durations[tick] = next_tick - tick
            tick = next_tick
            is_key = (tick - key_frame) * _TICK >= _KEY_FRAME_SECONDS
            key_frame = tick if is_key else key_frame
            frame.pts, frame.time_base = tick, _TICK
            frame.pict_type = PictureType.I if is_key else PictureType.NONE
            self._mux(self._stream.encode(frame), end)
            yield float(tick * _TICK)
        self._mux(self._stream.encode(), end)

    def _mux(self, packets: list[Any], end: int) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0) or max(1, end - packet.pts)
            self._container.mux(packet)


def _pixels(plane: Any) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width]


class _SoundWriter:
    def __init__(self, container: Any, footage: Footage, start: float) -> None:
        self._container, self._blocks = container, footage.sound(start, _SOUND_RATE)
        self._stream = container.add_stream(
            "aac", _SOUND_RATE, {"aac_coder": "fast"}, layout="mono", bit_rate=80_000
        )
        self._written = 0

    def write_until(self, seconds: float) -> None:
        with suppress(StopIteration):
            while self._written < seconds * _SOUND_RATE:
                if len(block := next(self._blocks)):
                    frame = av.AudioFrame.from_ndarray(block.astype("f4")[None], "fltp", "mono")
                    frame.sample_rate, frame.pts = _SOUND_RATE, self._written
                    frame.time_base = Fraction(1, _SOUND_RATE)
                    self._container.mux(self._stream.encode(frame))
                    self._written += len(block)

    def finish(self) -> None:
        self.write_until(np.inf)
        self._container.mux(self._stream.encode())
