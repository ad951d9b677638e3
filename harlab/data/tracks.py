"""One stream of one recording on an exact grid, through the cache."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from harlab.data import raw_seconds, track_rows
from harlab.data.cache import Entry, Facts, MemoryEntry, cache_folder
from harlab.data.long_signal import LongSignal
from harlab.data.spec import InputSpec, Preparation
from harlab.data.survey import survey_of
from harlab.dsp.channels import conversion
from harlab.dsp.faults import mixed
from harlab.dsp.filters import filtered
from harlab.dsp.timing import sample_position
from harlab.errors import HarlabError, listing
from harlab.io import archives
from harlab.recording import (
    Interval,
    Kind,
    Recording,
    Signal,
    Stream,
    Video,
)

SKELETON_REVISION = 1
"""Raise this with a change to the tracks of skeletons alone, so that others stay cached."""
_SHORT_BYTES = 2**16


@dataclass(frozen=True)
class Track:
    """The signal at the instants `step / rate`, for the steps of `pieces`: long gaps have no rows.

    A model reads it at `model_rate`.
    """

    entry: Entry | MemoryEntry
    kind: Kind
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    rate: float
    model_rate: float
    pieces: list[range]
    covered: list[Interval]
    lost: Mapping[str, list[Interval]] = field(default_factory=dict)
    """When each joint of a skeleton is lost. Until it is corrected, its rows hold a last value."""
    notes: tuple[str, ...] = ()
    """What was corrected or masked, in short phrases such as `gyro read as deg/s`."""
    turns: tuple[tuple[float, np.ndarray], ...] = ()
    """From each second on, `blocks` gives `rows @ matrix`. The seconds rise, and may be `-inf`."""
    pace: float = 1.0
    """The speed at which it is played to match the training people's work."""
    unworn: tuple[Interval, ...] = ()
    """When the sensor was off the body. That time is not `covered`."""
    fill: tuple[float, ...] = ()
    """By channel of the model, what a batch gets where the rows hold NaN for a masked value."""
    as_read: "Track | None" = None
    """The track before it was corrected."""

    @property
    def extent(self) -> Interval:
        """Of the file's samples, masked or not."""
        stretches = (self.as_read or self).covered
        return stretches[0][0], stretches[-1][1]

    @property
    def in_memory(self) -> bool:
        return isinstance(self.entry, MemoryEntry)

    @property
    def first(self) -> int:
        return self.pieces[0].start

    @property
    def length(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def key(self) -> tuple | None:
        """What `blocks` depends on. None for a track in memory."""
        turns = [(float(second), matrix.tolist()) for second, matrix in self.turns]
        return (self.entry.digest, turns) if self.entry.digest else None

    def times(self, first: int = 0, stop: int | None = None) -> np.ndarray:
        """The second of each row, from row `first` to row `stop`."""
        rows = np.arange(*slice(first, stop).indices(self.length))
        ends = np.cumsum([len(piece) for piece in self.pieces])
        shifts = np.array([piece.stop for piece in self.pieces]) - ends
        return (rows + shifts[np.searchsorted(ends, rows, "right")]) / self.rate

    def rows(self, first: int, stop: int) -> np.ndarray:
        """In a memory map of their own, so that they leave memory when they are dropped."""
        return self.entry.rows(len(self.channels))[first:stop]

    def at(self, times: np.ndarray, columns: list[int]) -> np.ndarray:
        """The rows nearest to `times`. In a long gap, the last one before it."""
        firsts, lengths = np.array([(piece.start, len(piece)) for piece in self.pieces]).T
        steps = sample_position(times, self.rate).round().astype(np.int64)
        piece = (np.searchsorted(firsts, steps, "right") - 1).clip(0)
        rows = (steps - firsts[piece]).clip(0, lengths[piece] - 1)
        rows += (lengths.cumsum() - lengths)[piece]
        return np.asarray(self.entry.rows(len(self.channels))[rows[:, None], columns])

    def blocks(self, wanted: InputSpec, recording: Recording) -> Iterator[np.ndarray]:
        """The rows with `wanted`'s channels, matched by name and converted to its units."""
        where = f"{recording}, stream {wanted.name}"
        order = {name: column for column, name in enumerate(self.channels)}
        if missing := [name for name in wanted.channels if name not in order]:
            in_file = (self.as_read or self).channels
            raise HarlabError(
                f"{where} lacks the channels {listing(missing)}; it has {listing(in_file)}. "
                "Give the columns the same names in every recording."
            )
        columns = [order[name] for name in wanted.channels]
        factors = [conversion(self.units[i], u) for i, u in zip(columns, wanted.units, strict=True)]
        if None in factors:
            wrong = factors.index(None)
            raise HarlabError(
                f"{where}: {wanted.channels[wrong]} is in {self.units[columns[wrong]]}, which does "
                f"not convert to {wanted.units[wrong]}. Correct `units` in dataset.yaml."
            )
        size = 2**20 // len(columns) + 1
        for first in range(0, self.length, size):
            block = self.rows(first, first + size)[:, columns] * np.array(factors, np.float32)
            yield self._turned(block, first) if self.turns else block

    def _turned(self, block: np.ndarray, first: int) -> np.ndarray:
        seconds, matrices = zip(*self.turns, strict=True)
        starts = np.searchsorted(self.times(first, first + len(block)), seconds)
        for rows, matrix in zip(np.split(block, starts)[1:], matrices, strict=True):
            rows[:] = mixed(rows, matrix)
        return block


def bytes_of(stream: Stream) -> int:
    """Of its files, or of the archive that holds them."""
    return sum(archives.on_disk(path).stat().st_size for path in stream.files)


def _short_table(stream: Stream) -> Signal | None:
    if stream.medium != "table" or stream.video or not 0 < bytes_of(stream) <= _SHORT_BYTES:
        return None
    return loaded if isinstance(loaded := stream.load(), Signal) else None


def _bytes_of_track(signal: Signal, model_rate: float) -> float:
    rows = (signal.times[-1] - signal.times[0]) * model_rate * track_rows.OVERSAMPLING
    return 4 * rows * len(signal.channels)


def track_of(stream: Stream, preparation: Preparation, surveyed: bool = False) -> Track:
    """`surveyed` also caches what the checks of a split need, which takes the whole table."""
    stream = preparation.reading(stream)
    short = None if surveyed else _short_table(stream)
    if short and _bytes_of_track(short, preparation.rate) <= _SHORT_BYTES:
        stream = replace(stream, key=None)  # it is quicker to read again than to cache
    # A backbone is identified by the hash of its weights, not by its name or path.
    key: tuple = ("track", stream.key, preparation.rate, preparation.sha256, preparation.motion)
    if preparation.causal:
        key += ("causal",)
    if preparation.filters:
        key += (preparation.filters, preparation.vocabulary)

    just_loaded: list[Signal] = []

    def build(file: BinaryIO) -> Facts:
        if (
            stream.spooled
            and stream.key
            and not (surveyed or preparation.causal or preparation.filters)
        ):
            with stream.spooled(cache_folder()) as pieces:
                if pieces:
                    return track_rows.write_long_signal(
                        file, stream, LongSignal(pieces), preparation.rate
                    )
        loaded = short or stream.load()
        if stream.key and surveyed:
            survey_of(stream, loaded)
        if isinstance(loaded, Signal) and loaded.kind == "sensor":
            raw_seconds.entry_of(stream, loaded)
        if isinstance(loaded, Signal) and loaded.kind == "skeleton":
            just_loaded.append(loaded)
            return {"kind": "skeleton"}
        if isinstance(loaded, Signal) and preparation.causal:
            return track_rows.write_causally(file, loaded, preparation, stream.name)
        if isinstance(loaded, Signal):
            if preparation.filters and not loaded.events:
                loaded = filtered(stream.name, loaded, preparation.filters, preparation.vocabulary)
            facts = track_rows.write_signal(file, loaded, preparation.rate)
            if stream.video and isinstance(video := stream.video.load(), Video):
                # The last frame that was searched lasts no longer than its video.
                facts["covered"] = [(start, min(end, video.end)) for start, end in facts["covered"]]
            return facts
        return track_rows.write_features(file, loaded, preparation, key)

    def build_skeleton(file: BinaryIO) -> Facts:
        loaded = just_loaded.pop() if just_loaded else stream.load()
        assert isinstance(loaded, Signal)
        write = track_rows.write_causally if preparation.causal else track_rows.write_skeleton
        return write(file, loaded, preparation, stream.name)

    entry = Entry(key, build) if stream.key else MemoryEntry(build)
    if entry.facts["kind"] == "skeleton":  # only the file tells, and it has a key of its own
        key += ("skeleton", SKELETON_REVISION, preparation.vocabulary)
        entry = Entry(key, build_skeleton) if stream.key else MemoryEntry(build_skeleton)
    facts = entry.facts
    return Track(
        entry,
        facts["kind"],
        tuple(facts["channels"]),
        tuple(facts.get("units") or [None] * len(facts["channels"])),
        facts["rate"],
        facts["model_rate"],
        [range(*piece) for piece in facts["pieces"]],
        [(round(start, 6), round(end, 6)) for start, end in facts["covered"]],
        {name: list(map(tuple, lost)) for name, lost in facts.get("lost", {}).items()},
    )
