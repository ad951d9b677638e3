"""When a track starts and ends, and its rate."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io.media.container import TrackType, damaged, open_track

MAX_PIXELS = 8192**2
MAX_SOUND_RATE = 768_000
_MAX_SHORTFALL = 0.5
"""Seconds by which a stream may fall short of the length that its file declares."""


@dataclass(frozen=True)
class Timing:
    start: float
    end: float
    samples: int
    rate: float
    channels: tuple[str, ...]


def timing_of(path: Path, medium: TrackType) -> Timing:
    """Walks through the packets without decoding them, which finds a truncated file early."""
    with open_track(path, medium) as (container, stream):
        start, end, shown = np.inf, -np.inf, 0
        for packet in container.demux(stream):
            stamp = packet.dts if packet.pts is None else packet.pts
            if packet.size and stamp is not None:
                if packet.is_corrupt and container.format.name != "wav":
                    raise damaged(path, f"at {float(stamp * stream.time_base):.1f} s")
                if not packet.is_discard:  # an edit list hides some packets
                    shown += 1
                    start, end = min(start, stamp), max(end, stamp + (packet.duration or 0))
        if not shown:
            raise damaged(path, "it holds no frames")
        first, last = max(0.0, float(start * stream.time_base)), float(end * stream.time_base)
        declared = float((stream.duration or 0) * stream.time_base)
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            declared = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) - first  # Matroska
        if container.format.name == "wav":
            declared = _wav_size_ratio(path) * last
        exact = container.format.name != "mp3"  # whose length is an estimate
        if (exact and last - first < declared - _MAX_SHORTFALL) or last <= first:
            raise damaged(path, f"it ends after {last:.1f} of {declared:.1f} s")
        codec = stream.codec_context
        if medium == "audio":
            if not 0 < codec.rate <= MAX_SOUND_RATE:
                raise HarlabError(f"{path} has a rate past the limit of {MAX_SOUND_RATE:,} Hz.")
            names = tuple(f"channel_{number + 1}" for number in range(codec.channels))
            return Timing(first, last, round((last - first) * codec.rate), codec.rate, names)
        if codec.width * codec.height > MAX_PIXELS:
            raise HarlabError(f"{path} has frames of more than 8192 x 8192 pixels; scale it down.")
        return Timing(first, last, shown, shown / (last - first), ("red", "green", "blue"))


def _wav_size_ratio(path: Path) -> float:
    """Declared size / actual size. FFmpeg takes a truncated WAV file for a shorter one."""
    with path.open("rb") as file:
        declared = int.from_bytes(file.read(8)[4:], "little")
    still_recording = declared >= 0x7FFF0000
    return 1.0 if still_recording else declared / path.stat().st_size
