"""What the page's player is given, and the conversions that run in the background for it."""

import logging
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from harlab.apps.review import playable
from harlab.apps.review.arrays import REVISION
from harlab.data.cache import Entry, Facts
from harlab.datasets.footage import Footage
from harlab.errors import HarlabError
from harlab.io import archives, media
from harlab.io.media.timing import Timing
from harlab.recording import Stream

log = logging.getLogger(__name__)

MAX_CONVERSIONS = 2
_FORGOTTEN_AFTER = 10
"""Seconds without a question from a page, after which a conversion makes way for another."""


def _cached_timing(path: Path, medium: media.TrackType) -> Timing:
    key = ("timing", archives.version_of(path), medium)
    facts = Entry(key, lambda _: {"timing": asdict(media.timing_of(path, medium))}).facts
    return Timing(**facts["timing"])


def footage_of(stream: Stream) -> Footage:
    """Without the walk through its files that `stream.load` takes each time."""
    return Footage(stream.files, "video" if stream.medium == "video" else "audio", _cached_timing)


class Playback:
    """A video with its sound track, or a sound file."""

    def __init__(self, stream: Stream) -> None:
        self._files, self._video, self._sound = stream.files, None, None
        if stream.medium == "audio":
            self._sound = footage_of(stream)
        else:
            self._video = footage_of(stream)
            if any(map(media.has_sound, stream.files)):
                try:
                    self._sound = Footage(stream.files, "audio", _cached_timing)
                except HarlabError as error:
                    log.warning("%s It is played without sound.", error)
        self.zero = min(track.start for track in (self._video, self._sound) if track)
        """The second of the files' own time at which the played file starts."""
        self.progress, self.error, self.asked_at = 0.0, "", 0.0
        self.stop = threading.Event()
        self._ready: tuple[Path, str] | None = None

    @property
    def file(self) -> tuple[Path, str] | None:
        """With its media type. None until `prepare` is done, or once the cache was emptied."""
        return self._ready if self._ready and self._ready[0].is_file() else None

    def prepare(self) -> None:
        try:
            key = ("playback", REVISION, [*map(archives.version_of, self._files)], not self._video)
            entry = Entry(key, self._build)
            path = self._files[0] if entry.facts["as_it_is"] else entry.path
            self._ready = (path, entry.facts["type"])
        except CancelledError:
            self.progress = 0.0
        except Exception as error:  # a thread has nobody to raise it to
            self.error = str(error)
            log.warning("%s cannot be played: %s", self._files[0], error)

    def _build(self, file: BinaryIO) -> Facts:
        if len(self._files) == 1 and self.zero == 0:
            media_type = playable.type_as_it_is(self._files[0], "video" if self._video else "audio")
            if media_type:
                return {"as_it_is": True, "type": media_type}
        playable.convert(file, self._video, self._sound, self._report)
        return {"as_it_is": False, "type": "video/mp4" if self._video else "audio/mp4"}

    def _report(self, progress: float) -> None:
        if self.stop.is_set():
            raise CancelledError
        self.progress = progress


class Conversions:
    """A few run at a time. The others start when a page asks for them again."""

    def __init__(self) -> None:
        self._running: dict[Playback, threading.Thread] = {}
        self._lock = threading.Lock()

    def status(self, playback: Playback, patience: float = 0.15) -> dict[str, Any]:
        """Starts the conversion, if one is needed, and waits `patience` seconds for it."""
        playback.asked_at = time.monotonic()
        if not playback.file and not playback.error and (thread := self._thread_of(playback)):
            thread.join(patience)
        is_ready, error = bool(playback.file), playback.error
        playback.error = ""  # the next question tries again, as after a full disk
        progress = 1.0 if is_ready else playback.progress
        return {"ready": is_ready, "progress": progress, "error": error or None}

    def _thread_of(self, playback: Playback) -> threading.Thread | None:
        with self._lock:
            self._running = {job: run for job, run in self._running.items() if run.is_alive()}
            if playback in self._running:
                return self._running[playback]
            if len(self._running) >= MAX_CONVERSIONS:
                least_done = sorted(self._running, key=lambda job: job.progress)
                for job in least_done:
                    if time.monotonic() - job.asked_at > _FORGOTTEN_AFTER:
                        job.stop.set()
                        break
                return None
            playback.stop.clear()
            self._running[playback] = threading.Thread(target=playback.prepare, daemon=True)
            self._running[playback].start()
            return self._running[playback]

    def close(self) -> None:
        with self._lock:
            for playback in self._running:
                playback.stop.set()
            for thread in self._running.values():
                thread.join(5)
