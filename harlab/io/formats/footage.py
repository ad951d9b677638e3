"""Video and sound files."""

from collections.abc import Sequence
from functools import partial

from harlab.io import archives, media
from harlab.io.formats.base import UNREAD, Format, Preview, Sources
from harlab.io.sources import MediaSource


def _sources(medium: media.TrackType, files: Sequence[Preview], name: str) -> Sources:
    return Sources({name: MediaSource(tuple(file.path for file in files), medium)})


def _packed(file: Preview) -> str | None:
    return f"{UNREAD}video and sound must be unpacked" if archives.is_packed(file.path) else None


VIDEO = Format(
    "video", "video", media.VIDEO_SUFFIXES, sources=partial(_sources, "video"), skips=_packed
)
SOUND = Format(
    "sound", "audio", media.AUDIO_SUFFIXES, sources=partial(_sources, "audio"), skips=_packed
)
