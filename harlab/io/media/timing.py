"""When a track starts and ends, and its rate."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io.media.container import Medium, _damaged, _opened

MAX_PIXELS = 8192**2
MAX_SOUND_RATE = 768_000
_MISSING_END = 0.5
"""Seconds by which a stream may fall short of the length that its file declares."""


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
