"""A recording's rows, at the pace at which they were recorded."""

import logging
import math
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from harlab.apps.twin.source import Block, Rows, Source
from harlab.datasets import open_dataset
from harlab.datasets.computed import POSE
from harlab.errors import HarlabError, listing, unknown
from harlab.kinematics.skeleton import Skeleton, is_suit
from harlab.recording import Recording, Signal

log = logging.getLogger(__name__)

_TICK, _LONGEST_BLOCK = 1 / 60, 0.25
_LONGEST_PAUSE = 5.0
"""Seconds of waiting, however long a gap in the recording is."""
_ROWS_AT_ONCE, _ROWS_FOR_AXES = 1024, 6000


class _Tape:
    """A signal's rows in a temporary file, so that a long recording does not stay in memory."""

    def __init__(self, width: int) -> None:
        self._row = np.dtype([("time", float), ("values", np.float32, (width,))])
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (`Replay.close` closes it)

    def append(self, signal: Signal) -> None:
        for first in range(0, len(signal.times), _ROWS_AT_ONCE):
            times, values = signal.times[first:], signal.values[first:]
            rows = np.empty(min(len(times), _ROWS_AT_ONCE), self._row)
            rows["time"], rows["values"] = times[: len(rows)], values[: len(rows)]
            self.file.write(rows.tobytes())

    def rewind(self) -> None:
        self.file.seek(0)
        self._read()

    def _read(self) -> None:
        self._ahead = np.frombuffer(self.file.read(_ROWS_AT_ONCE * self._row.itemsize), self._row)

    @property
    def next_time(self) -> float:
        return float(self._ahead["time"][0]) if len(self._ahead) else math.inf

    def until(self, end: float) -> Rows:
        pieces = []
        while self.next_time <= end:
            due, self._ahead = np.split(
                self._ahead, [self._ahead["time"].searchsorted(end, "right")]
            )
            pieces.append(due)
            if not len(self._ahead):
                self._read()
        rows = np.concatenate(pieces)
        return rows["time"], rows["values"]


class Replay(Source):
    """It plays the `chosen` streams, or else the default ones and those that a model `wants`."""

    backlog, can_repeat = 128, True

    def __init__(
        self,
        path: str | Path,
        dataset: str | Path | None,
        chosen: Sequence[str],
        wanted: Sequence[str],
        speed: float,
    ) -> None:
        source = open_dataset(path, dataset)
        if len(source.recordings) != 1:
            raise HarlabError(
                f"--replay plays one recording, and {path} holds {listing(source.recordings, 4)}. "
                "Name the folder of one."
            )
        [recording] = source.recordings
        super().__init__(f"replay of {Path(path).name if Path(path).is_file() else recording}")
        for name in chosen:
            if name not in recording.streams:
                raise unknown("stream", name, recording.streams)
        self.subject, self.attributes = recording.subject, recording.attributes
        self.dataset = source
        self.labels = [span for span in recording.spans() if span.values.get("label")]
        self._speed, self._tapes, self._notes = speed, dict[str, _Tape](), list[str]()
        names = list(chosen or [*source.default_streams] or recording.streams)
        names += [] if chosen else [name for name in wanted if name not in names]
        names += [f"{name}.quat" for name in names]
        for name in dict.fromkeys(name for name in names if name in recording.streams):
            stream = recording.streams[name]
            is_wanted = not stream.extra or name.endswith(".quat") or name in (*chosen, *wanted)
            if stream.medium == "table" and is_wanted:
                self._add(name, recording)
        self._add_a_pose(recording, names)
        if not self.streams:
            raise HarlabError(f"{recording} has no sensor, skeleton or video for the twin.")

    def _add(self, name: str, recording: Recording) -> None:
        stream = recording.streams[name]
        pieces = stream.pieces() if stream.pieces else iter([stream.load()])
        signal = next(pieces)
        if not isinstance(signal, Signal) or signal.events or signal.kind == "objects":
            return
        if signal.kind == "skeleton" and not self.axes:
            first = np.argmin(np.isnan(signal.values[:, :3]).all(1))
            rows = slice(first, first + _ROWS_FOR_AXES)
            start = replace(signal, times=signal.times[rows], values=signal.values[rows])
            try:
                self.axes = Skeleton.of(start).axes
            except HarlabError as error:  # the twin tries again on later rows, and says so
                log.debug("%s", error)
        self._tapes[name] = tape = _Tape(len(signal.channels))
        self.streams[name] = replace(signal, times=np.empty(0), values=signal.values[:0].copy())
        for piece in chain([signal], pieces):
            assert isinstance(piece, Signal)
            tape.append(piece)

    def _add_a_pose(self, recording: Recording, names: Sequence[str]) -> None:
        """Without another skeleton, that of the first video."""
        streams = recording.streams
        videos = [name for name in names if name in streams and streams[name].medium == "video"]
        if not videos or any(s.kind == "skeleton" or is_suit(s) for s in self.streams.values()):
            return
        try:
            self._add(videos[0] + POSE, recording)
            self._notes.append("Angles from one camera are often 10 to 25 degrees off.")
        except HarlabError as error:
            if not self.streams:
                raise
            self._notes.append(str(error))

    def call_the_skeleton(self, name: str) -> None:
        """Gives the only skeleton a model's name for it, since a file's own name is arbitrary."""
        skeletons = [old for old, signal in self.streams.items() if signal.kind == "skeleton"]
        if len(skeletons) == 1 and name not in self.streams:
            names = {skeletons[0]: name, f"{skeletons[0]}.quat": f"{name}.quat"}
            self.streams = {names.get(old, old): signal for old, signal in self.streams.items()}
            self._tapes = {names.get(old, old): tape for old, tape in self._tapes.items()}

    def blocks(self, stopping: threading.Event) -> Iterator[Block]:
        for tape in self._tapes.values():
            tape.rewind()
        self.newest, played = {}, -math.inf
        due_at = time.monotonic()
        while (upcoming := min(tape.next_time for tape in self._tapes.values())) < math.inf:
            end = upcoming + min(_TICK * self._speed, _LONGEST_BLOCK) / 2
            if played > -math.inf:
                due_at += min((end - played) / self._speed, _LONGEST_PAUSE)
            if stopping.wait(max(0.0, due_at - time.monotonic())):
                return
            tapes, played = self._tapes.items(), end
            block = {name: tape.until(end) for name, tape in tapes if tape.next_time <= end}
            self._arrived({name: values[-1] for name, (_, values) in block.items()})
            yield block

    def notes(self) -> list[str]:
        return self._notes

    def close(self) -> None:
        for tape in self._tapes.values():
            tape.file.close()
