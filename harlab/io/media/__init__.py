"""Video and sound through PyAV. Times are presentation times, in elapsed seconds."""

from harlab.io.media.audio import has_sound, sound
from harlab.io.media.container import AUDIO_SUFFIXES, VIDEO_SUFFIXES, TrackType
from harlab.io.media.player import Player
from harlab.io.media.timing import timing_of
from harlab.io.media.video import pictures

__all__ = [
    "AUDIO_SUFFIXES",
    "VIDEO_SUFFIXES",
    "Player",
    "TrackType",
    "has_sound",
    "pictures",
    "sound",
    "timing_of",
]
