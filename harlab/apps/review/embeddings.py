"""Every second of a data set as a point, such that like work lies close. It reads no labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Entry, Facts
from harlab.dsp.faults import within
from harlab.errors import listing
from harlab.recording import Dataset, Interval

SIZE = 96
_VERSION = 2
"""Part of the cache's key. Raise it with any change to the features."""


@dataclass(frozen=True)
class Embeddings:
    """A window is a whole second with signal. Those of all recordings lie end to end."""

    points: np.ndarray
    """`[window, feature]`, of length one."""
    seconds: np.ndarray
    """Where each window starts."""
    firsts: np.ndarray
    """Each recording's first window, and then their number."""
    recordings: Sequence[str]
    subjects: Sequence[str]
    covered: Sequence[Sequence[Interval]]
    """By recording, as `subjects` and `unworn` are."""
    unworn: Sequence[Sequence[Interval]]
    streams: Sequence[str]
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why a recording cannot be read."""

    def readable_part_of(self, dataset: Dataset) -> Dataset:
        recordings = (r for r in dataset.recordings if str(r) not in self.left_out)
        return replace(dataset, recordings=tuple(recordings))

    def why_left_out(self) -> str:
        return f"Left out: {listing(self.left_out, 3)}. {next(iter(self.left_out.values()))}"

    def of(self, recording: int) -> slice:
        return slice(*self.firsts[recording : recording + 2])

    def recording_of(self, windows: np.ndarray | int) -> np.ndarray:
        return np.searchsorted(self.firsts, windows, "right") - 1

    def during(self, recording: int, start: float, end: float) -> range:
        """The windows whose middle is in that time."""
        first, stop = np.searchsorted(self.seconds[self.of(recording)], [start - 0.5, end - 0.5])
        return range(self.firsts[recording] + first, self.firsts[recording] + stop)

    def follows(self) -> np.ndarray:
        """Whether each window comes straight after the one before."""
        follows = np.diff(self.seconds, prepend=-np.inf) == 1
        follows[self.firsts[self.firsts < len(follows)]] = False
        return follows

    def time_of(self, first: int, stop: int) -> tuple[int, Interval]:
        """The recording of consecutive windows, and their time as far as it has signal."""
        recording = int(self.recording_of(first))
        whole = float(self.seconds[first]), float(self.seconds[stop - 1] + 1)
        stretches = within(self.covered[recording], [whole]) or [whole]
        return recording, (stretches[0][0], stretches[-1][1])


def key_of(dataset: Dataset, streams: Sequence[str]) -> object:
    """Changes with any signal that `streams` may stand for."""
    keys = [
        (str(r), name, r.streams[name].key)
        for r in dataset.recordings
        for name in r.stream_names(map(str.casefold, streams))
    ]
    return keys, tuple(streams), dataset.default_streams


def embed(
    dataset: Dataset, streams: Sequence[str] = (), report: Callable[[float], None] = lambda _: None
) -> Embeddings:
    """Without `streams`, from the IMUs and skeletons. `report` gets the share that is done."""
    recordings = dataset.recordings

    def build(file: BinaryIO) -> Facts:
        from harlab.apps.review.points import write_points  # a full cache needs no torch

        return write_points(file, dataset, streams, report)

    entry = Entry(("embeddings", _VERSION, key_of(dataset, streams)), build)
    rows, facts = entry.rows(1 + SIZE), entry.facts
    covered, unworn = (
        [list(map(tuple, stretches)) for stretches in facts[name]] for name in ("covered", "unworn")
    )
    return Embeddings(
        np.ascontiguousarray(rows[:, 1:]),
        np.array(rows[:, 0], np.float64),
        np.cumsum([0, *facts["windows"]]),
        list(map(str, recordings)),
        [recording.subject for recording in recordings],
        covered,
        unworn,
        facts["streams"],
        facts["left_out"],
    )
