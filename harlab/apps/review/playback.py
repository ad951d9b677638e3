"""What the page's player is given, and the conversions that run in the background for it."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from harlab.apps.review import stills
from harlab.apps.review.arrays import REVISION
from harlab.data.cache import Entry, Facts
from harlab.datasets.footage import Footage
from harlab.errors import HarlabError
from harlab.io import archives, media
from harlab.io.media.timing import Timing
from harlab.recording import Stream
from harlab.report import playable

log = logging.getLogger(__name__)

_MOST_RUNNING, _MOST_PAUSED = 2, 2
"""Conversions. Each holds a decoder in memory."""
_FORGOTTEN_AFTER = 5
"""Seconds without a question from a page, after which a conversion makes way for others."""


def _cached_timing(path: Path, medium: media.TrackType) -> Timing:
    key = ("timing", archives.version_of(path), medium)
    facts = Entry(key, lambda _: {"timing": asdict(media.timing_of(path, medium))}).facts
    return Timing(**facts["timing"])


def footage_of(stream: Stream, sound_of: Callable[..., Any] = media.sound) -> Footage:
    """Without the walk through its files that `stream.load` takes each time."""
    medium: media.TrackType = "video" if stream.medium == "video" else "audio"
    return Footage(stream.files, medium, _cached_timing, sound_of)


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
        self._ready: tuple[Path, str] | None = None

    @property
    def file(self) -> tuple[Path, str] | None:
        """With its media type. None until `prepare` is done, or once the cache was emptied."""
        return self._ready if self._ready and self._ready[0].is_file() else None

    def still(self, second: float) -> bytes:
        """As a JPEG. `second` is of the played file."""
        if not self._video:
            raise HarlabError(f"{self._files[0]} has no pictures.")
        return stills.jpeg_at(self._video, self.zero + second)

    def prepare(self, take_turn: Callable[[], None]) -> None:
        """`take_turn` is called before a conversion and throughout it. It may wait, or cancel."""
        try:
            key = ("playback", REVISION, [*map(archives.version_of, self._files)], not self._video)
            entry = Entry(key, partial(self._build, take_turn))
            path = self._files[0] if entry.facts["as_it_is"] else entry.path
            self._ready = (path, entry.facts["type"])
        except CancelledError:
            pass
        except Exception as error:  # a thread has nobody to raise it to
            self.error = str(error)
            log.warning("%s cannot be played: %s", self._files[0], error)
        self.progress = 0.0

    def _build(self, take_turn: Callable[[], None], file: BinaryIO) -> Facts:
        if len(self._files) == 1 and self.zero == 0:
            media_type = playable.type_as_it_is(self._files[0], "video" if self._video else "audio")
            if media_type:
                return {"as_it_is": True, "type": media_type}

        def report(progress: float) -> None:
            self.progress = progress
            take_turn()

        take_turn()
        playable.convert(file, self._video, self._sound, report)
        return {"as_it_is": False, "type": "video/mp4" if self._video else "audio/mp4"}


class Conversions:
    """Those that a page waits for run first. The others go on afterwards, or are given up."""

    def __init__(self) -> None:
        self._threads: dict[Playback, threading.Thread] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()

    def status(self, playback: Playback, patience: float = 0.15) -> dict[str, Any]:
        """Starts the conversion, if one is needed, and waits `patience` seconds for it."""
        playback.asked_at = time.monotonic()
        if not playback.file and not playback.error:
            self._thread_of(playback).join(patience)
        is_ready, error = bool(playback.file), playback.error
        if error:
            playback.error = ""  # the next question tries again, as after a full disk
        progress = 1.0 if is_ready else playback.progress
        return {"ready": is_ready, "progress": progress, "error": error or None}

    def _thread_of(self, playback: Playback) -> threading.Thread:
        with self._lock:
            if playback not in self._threads:
                thread = threading.Thread(target=self._run, args=(playback,), daemon=True)
                self._threads[playback] = thread
                thread.start()
            return self._threads[playback]

    def _run(self, playback: Playback) -> None:
        playback.prepare(partial(self._take_turn, playback))
        with self._lock:
            del self._threads[playback]

    def _take_turn(self, playback: Playback) -> None:
        while not self._closed.is_set():
            recently = time.monotonic() - _FORGOTTEN_AFTER
            with self._lock:
                queue = sorted(self._threads, key=lambda p: (p.asked_at < recently, -p.progress))
            if (place := queue.index(playback)) < _MOST_RUNNING:
                return
            if place >= _MOST_RUNNING + _MOST_PAUSED and playback.asked_at < recently:
                break
            self._closed.wait(0.1)
        raise CancelledError

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            threads = [*self._threads.values()]
        for thread in threads:
            thread.join(5)
