"""Opening one track of a media file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import av

from harlab.errors import HarlabError

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".ogg")
# A playlist that is named like a video must not make FFmpeg open other files.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,wav,w64,flac,mp3,ogg"}

TrackType = Literal["video", "audio"]


def damaged(path: Path, cause: object) -> HarlabError:
    return HarlabError(
        f"{path} is cut short or cannot be decoded ({cause}). Copy it from the device again, "
        "re-encode it with ffmpeg, or move it out of the data folder."
    )


@contextmanager
def open_track(path: Path, medium: TrackType) -> Iterator[tuple[Any, Any]]:
    if not path.stat().st_size:
        raise damaged(path, "it is empty")
    try:
        with path.open("rb") as file, av.open(file, "r", options=_OPTIONS) as container:
            if not (streams := getattr(container.streams, medium)):
                raise damaged(path, f"it has no {medium} track")
            if streams[0].codec_context is None:
                raise damaged(path, "its codec is unknown")
            yield container, streams[0]
    except av.FFmpegError as error:
        raise damaged(path, error.strerror) from None
