"""Video and sound through PyAV. Times are presentation times, in elapsed seconds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np
import soxr
from av.video.reformatter import VideoReformatter

from harlab.errors import HarlabError

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".ogg")
MAX_PIXELS = 8192**2
MAX_SOUND_RATE = 768_000
_MISSING_END = 0.5
"""Seconds by which a stream may fall short of the length that its file declares."""
_AUDIO_SLIP = 0.03
# A file is only ever itself: a playlist that is named like a video must not open other files.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,wav,w64,flac,mp3,ogg"}

Medium = Literal["video", "audio"]


def _damaged(path: Path, cause: object) -> HarlabError:
    return HarlabError(
        f"{path} is cut short or cannot be decoded ({cause}). Copy it from the device again, "
        "re-encode it with ffmpeg, or move it out of the data folder."
    )


@contextmanager
def _opened(path: Path, medium: Medium) -> Iterator[tuple[Any, Any]]:
    try:
        with path.open("rb") as file, av.open(file, "r", options=_OPTIONS) as container:
            if not (streams := getattr(container.streams, medium)):
                raise _damaged(path, f"it has no {medium} track")
            if streams[0].codec_context is None:
                raise _damaged(path, "its codec is unknown")
            yield container, streams[0]
    except av.FFmpegError as error:
        raise _damaged(path, error.strerror) from None


def has_sound(path: Path) -> bool:
    try:
        with _opened(path, "audio"):
            return True
    except HarlabError:  # a damaged file is reported when its video is read
        return False


@dataclass(frozen=True)
class Timing:
    start: float
    end: float
    samples: int
    rate: float
    channels: tuple[str, ...]


def timing_of(path: Path, medium: Medium) -> Timing:
    """Walks through the packets without decoding them, which finds a truncated file early."""
    with _opened(path, medium) as (container, stream):
        start, end, count, shown = np.inf, -np.inf, 0, 0
        for packet in container.demux(stream):
            if (
                packet.size
                and (stamp := packet.dts if packet.pts is None else packet.pts) is not None
            ):
                count += 1
                if packet.is_corrupt and container.format.name != "wav":
                    raise _damaged(path, f"at {float(stamp * stream.time_base):.1f} s")
                if not packet.is_discard:  # an edit list hides some packets
                    shown += 1
                    start, end = min(start, stamp), max(end, stamp + (packet.duration or 0))
        if not shown:
            raise _damaged(path, "it holds no frames")
        first, last = max(0.0, float(start * stream.time_base)), float(end * stream.time_base)
        declared = float((stream.duration or 0) * stream.time_base)
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            declared = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) - first  # Matroska
        if container.format.name == "wav":
            declared = _declared_share(path) * last
        exact = container.format.name != "mp3"  # whose length is an estimate
        if (exact and last - first < declared - _MISSING_END) or last <= first:
            raise _damaged(path, f"it ends after {last:.1f} of {declared:.1f} s")
        codec = stream.codec_context
        if medium == "audio":
            if not 0 < codec.rate <= MAX_SOUND_RATE:
                raise HarlabError(f"{path} has a rate past the limit of {MAX_SOUND_RATE:,} Hz.")
            names = tuple(f"channel_{number + 1}" for number in range(codec.channels))
            return Timing(first, last, round((last - first) * codec.rate), codec.rate, names)
        if codec.width * codec.height > MAX_PIXELS:
            raise HarlabError(f"{path} has frames of more than 8192 x 8192 pixels; scale it down.")
        return Timing(first, last, shown, shown / (last - first), ("red", "green", "blue"))


def _declared_share(path: Path) -> float:
    """A WAV header's size over the file's. FFmpeg reads a cut file as a shorter one."""
    with path.open("rb") as file:
        declared = int.from_bytes(file.read(8)[4:], "little")
    still_recording = declared >= 0x7FFF0000
    return 1.0 if still_recording else declared / path.stat().st_size


class _Picture:
    """A decoded frame. Scaling waits until someone looks at it."""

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
    with _opened(path, "video") as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        if start > 1 + float((stream.start_time or 0) * stream.time_base):
            container.seek(int(start / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            if frame.is_corrupt or frame.time is None:
                raise _damaged(path, f"near {frame.time or 0:.1f} s")
            yield frame.time, _Picture(frame, scalers)


def sound(path: Path, start: float, rate: float) -> Iterator[np.ndarray]:
    """Mono blocks at `rate` whose first sample is at `start`; silence fills any hole."""
    with _opened(path, "audio") as (container, stream):
        source = stream.codec_context.rate
        as_floats = av.AudioResampler("fltp", rate=source)
        resampler = soxr.ResampleStream(source, rate, 1)
        if start > 2:
            container.seek(int((start - 1) / stream.time_base), stream=stream)
        written = 0
        for decoded in container.decode(stream):
            blocks = [frame.to_ndarray().mean(0) for frame in as_floats.resample(decoded)]
            block = np.nan_to_num(np.concatenate(blocks or [np.empty(0, np.float32)]))
            ahead = 0 if decoded.time is None else round((decoded.time - start) * source) - written
            # Containers round timestamps, so only a real slip moves the samples.
            ahead = ahead if not written or abs(ahead) > _AUDIO_SLIP * source else 0
            for silent in range(0, ahead, source):
                yield resampler.resample_chunk(np.zeros(min(source, ahead - silent), np.float32))
            block = block[max(0, -ahead) :]
            written += max(0, ahead) + len(block)
            yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
