"""One stream of one recording on an exact grid, through the cache."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import BinaryIO

import numpy as np

from harlab.data import features, raw_seconds
from harlab.data.cache import Entry, Facts, MemoryEntry, cache_folder, write_rows
from harlab.data.long_signal import LongSignal
from harlab.data.spec import InputSpec, Preparation
from harlab.data.survey import survey_of
from harlab.dsp import causal
from harlab.dsp.channels import conversion
from harlab.dsp.faults import mixed
from harlab.dsp.filters import accelerations_in, filtered
from harlab.dsp.resample import resampled_blocks
from harlab.dsp.timing import covered, grid_range, sample_position
from harlab.errors import HarlabError, listing
from harlab.kinematics.centred import body_centred
from harlab.kinematics.lost import emptied_where_lost, empty_joints, without_unseen_joints
from harlab.kinematics.online import OnlineCentring, lost_stretches
from harlab.progress import with_progress
from harlab.recording import (
    Audio,
    Interval,
    Kind,
    Recording,
    Signal,
    Stream,
    Video,
    merge_intervals,
)

OVERSAMPLING = 2
"""Sensor tracks hold twice the model's rate, so that a window cut between rows is not blurred."""
SKELETON_RATE = 24.0
"""The highest rate at which a model reads a skeleton, as joints have little motion above 10 Hz."""
SKELETON_REVISION = 1
"""Raise this with a change to the tracks of skeletons alone, so that others stay cached."""
EVENT_SECONDS = 0.25
GAP_MARGIN_SECONDS, GAP_MARGIN_ROWS = 5, 256
"""A track goes on for at least this far into each end of a gap."""
LONGEST_PAUSE_OF_EVENTS = 3600
"""Seconds. A shorter pause is signal, and counts in the statistics of the stream."""
CHUNK_SECONDS = 120
"""Features of a long file are saved this often, so that an interrupted run goes on from there."""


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


def track_of(stream: Stream, preparation: Preparation, surveyed: bool = False) -> Track:
    """`surveyed` also caches what the checks of a split need, which takes the whole table."""
    stream = preparation.reading(stream)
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
                    return _write_long_signal(file, stream, LongSignal(pieces), preparation.rate)
        loaded = stream.load()
        if stream.key and surveyed:
            survey_of(stream, loaded)
        if isinstance(loaded, Signal) and loaded.kind == "sensor":
            raw_seconds.entry_of(stream, loaded)
        if isinstance(loaded, Signal) and loaded.kind == "skeleton":
            just_loaded.append(loaded)
            return {"kind": "skeleton"}
        if isinstance(loaded, Signal) and preparation.causal:
            return _write_causally(file, loaded, preparation, stream.name)
        if isinstance(loaded, Signal):
            if preparation.filters and not loaded.events:
                loaded = filtered(stream.name, loaded, preparation.filters, preparation.vocabulary)
            facts = _write_signal(file, loaded, preparation.rate)
            if stream.video and isinstance(video := stream.video.load(), Video):
                # The last frame that was searched lasts no longer than its video.
                facts["covered"] = [(start, min(end, video.end)) for start, end in facts["covered"]]
            return facts
        return _write_features(file, loaded, preparation, key)

    def build_skeleton(file: BinaryIO) -> Facts:
        loaded = just_loaded.pop() if just_loaded else stream.load()
        assert isinstance(loaded, Signal)
        write = _write_causally if preparation.causal else _write_skeleton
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


def _write_skeleton(file: BinaryIO, signal: Signal, preparation: Preparation, name: str) -> Facts:
    # A model of release 0.2.0 has learnt every joint that is always zero as it stands.
    signal = emptied_where_lost(signal, keeps_constant_zeros=preparation.vocabulary == 1)
    if preparation.filters and not np.isnan(signal.values).all():
        signal = without_unseen_joints(signal)
        signal = filtered(name, signal, preparation.filters, preparation.vocabulary)
    signal, model_rate = body_centred(signal), min(preparation.rate, SKELETON_RATE)
    rate, stretches = model_rate * OVERSAMPLING, covered(signal.times)
    pieces = _pieces(grid_range(stretches[0][0], stretches[-1][1], rate), stretches, rate)
    values = np.where(np.isnan(signal.values).all(0), 0, signal.values)
    for block in resampled_blocks(signal.times, values, pieces, rate, model_rate / 2):
        write_rows(file, block)
    return _facts(signal, model_rate, pieces, stretches) | {"lost": empty_joints(signal)}


def _write_signal(file: BinaryIO, signal: Signal, model_rate: float) -> Facts:
    rate = model_rate * OVERSAMPLING
    if signal.events:
        stretches = [(signal.times[0], signal.times[-1] + EVENT_SECONDS)]
        grid = grid_range(*stretches[0], rate)
        steps = np.floor(sample_position(signal.times, rate)).astype(int)
        pulse = np.ones(len(grid_range(0, EVENT_SECONDS, rate)))
        pulses = [(time, time + EVENT_SECONDS) for time in signal.times]
        pieces = _pieces(grid, pulses, rate, margin=round(LONGEST_PAUSE_OF_EVENTS / 2 * rate))
        for piece in pieces:
            inside = steps[slice(*steps.searchsorted([piece.start, piece.stop]))] - piece.start
            write_rows(
                file, np.convolve(np.bincount(inside, minlength=len(piece)), pulse)[: len(piece)]
            )
    else:
        # Channels of one table may have their own rates, and so their own gaps.
        patterns = {filled.tobytes(): filled for filled in ~np.isnan(signal.values).T}.values()
        stretches = merge_intervals(
            stretch for filled in patterns for stretch in covered(signal.times[filled])
        )
        pieces = _pieces(grid_range(stretches[0][0], stretches[-1][1], rate), stretches, rate)
        for block in resampled_blocks(signal.times, signal.values, pieces, rate, model_rate / 2):
            write_rows(file, block)
    return _facts(signal, model_rate, pieces, stretches)


def _write_long_signal(
    file: BinaryIO, stream: Stream, signal: LongSignal, model_rate: float
) -> Facts:
    raw_seconds.entry_of(stream, signal)
    rate, stretches = model_rate * OVERSAMPLING, signal.covered
    pieces = _pieces(grid_range(stretches[0][0], stretches[-1][1], rate), stretches, rate)
    for block in signal.resampled_blocks(pieces, rate, model_rate / 2):
        write_rows(file, block)
    return _facts(signal.head, model_rate, pieces, stretches)


def _pieces(grid: range, stretches: list[Interval], rate: float, margin: int = 0) -> list[range]:
    """The steps of `grid` that are near `stretches`."""
    margin += max(GAP_MARGIN_ROWS, round(GAP_MARGIN_SECONDS * rate))
    starts, ends = sample_position(np.array(stretches), rate).astype(np.int64).T
    before_gap = np.flatnonzero(starts[1:] - ends[:-1] > 2 * margin)
    firsts = [grid.start, *(starts[before_gap + 1] - margin).tolist()]
    return list(map(range, firsts, [*(ends[before_gap] + margin).tolist(), grid.stop]))


def _write_causally(file: BinaryIO, signal: Signal, preparation: Preparation, name: str) -> Facts:
    model_rate, filters = preparation.rate, preparation.filters
    if signal.kind not in ("sensor", "skeleton") or signal.events:
        raise HarlabError(
            f"A causal model reads sampled sensors and skeletons. Leave {name} out of --streams."
        )
    before, lost = signal.values[0], {}
    if signal.kind == "skeleton":
        signal, model_rate = _centred_online(signal, name), min(model_rate, SKELETON_RATE)
        before = np.zeros(len(signal.channels), np.float32)
        lost = lost_stretches(signal.times, signal.values, signal.channels)
    times, values = causal.completed(signal.times, signal.values, before)
    rate, stretches = model_rate * OVERSAMPLING, causal.covered(times, 1 / model_rate)
    # The rows go on until the filter has settled, as they would if more samples were to come.
    inner = grid_range(times[0], stretches[-1][1], rate)
    margin = causal.margin(rate, model_rate / 2) + 1
    grid = range(inner.start - margin, inner.stop + margin)
    accelerations = accelerations_in(name, signal.channels, preparation.vocabulary)
    if filters:
        filters.check(name, rate)
    pieces = _pieces(grid, stretches, rate, margin)
    for block in (
        piece[row : row + 2**16] for piece in pieces for row in range(0, len(piece), 2**16)
    ):
        write_rows(
            file,
            causal.resample(times, values, block, rate, model_rate / 2, filters, accelerations),
        )
    return _facts(signal, model_rate, pieces, stretches) | {"lost": lost}


def _centred_online(signal: Signal, name: str) -> Signal:
    centring, size = OnlineCentring(name, signal.channels, signal.up), 2**14
    blocks = [
        centring.feed(signal.times[first : first + size], signal.values[first : first + size])
        for first in range(0, len(signal.times), size)
    ]
    times, values = map(np.concatenate, zip(*blocks, strict=True))
    if not len(times):
        raise HarlabError(f"Stream {name}: no frame has both the hips and the shoulders.")
    return Signal(times, values, centring.channels, (None,) * len(centring.channels), "skeleton")


def _facts(
    signal: Signal, model_rate: float, pieces: list[range], stretches: list[Interval]
) -> Facts:
    return {
        "kind": signal.kind,
        "channels": signal.channels,
        "units": signal.units,
        "rate": model_rate * OVERSAMPLING,
        "model_rate": model_rate,
        "pieces": [(piece.start, piece.stop) for piece in pieces],
        "covered": stretches,
    }


def _write_features(
    file: BinaryIO, media: Video | Audio, preparation: Preparation, key: object
) -> Facts:
    grid = grid_range(media.start, media.end, preparation.rate)
    size = len(grid_range(0, CHUNK_SECONDS, preparation.rate))
    rows: Iterator[np.ndarray] = iter(())
    position = None

    def write_chunk(first: int, chunk: BinaryIO) -> Facts:
        nonlocal rows, position
        if position != first:  # decoding starts at the first chunk that is missing
            rows = features.rows_of(media, preparation, range(first, grid.stop))
        for row in islice(rows, size):
            write_rows(chunk, row)
        position = first + size
        return {"width": len(row)}

    *earlier, last = grid[::size]
    chunks = []
    for first in with_progress(earlier, media.source.name):
        chunks.append(Entry((key, first, size), partial(write_chunk, first)))
        write_rows(file, chunks[-1].rows(1))
    width = write_chunk(last, file)["width"]
    for chunk in chunks:
        chunk.path.unlink(missing_ok=True)
    return {
        "kind": media.kind,
        "channels": features.channel_names(media.kind, preparation, width),
        "rate": preparation.rate,
        "model_rate": preparation.rate,
        "pieces": [(grid.start, grid.stop)],
        "covered": [(media.start, media.end)],
    }
