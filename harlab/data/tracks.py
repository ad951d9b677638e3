"""One stream of one recording on an exact grid, through the cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import BinaryIO

import numpy as np

from harlab.data import features
from harlab.data.cache import Entry, Facts, MemoryEntry, write_rows
from harlab.data.spec import InputSpec, Preparation
from harlab.dsp import causal
from harlab.dsp.channels import conversion
from harlab.dsp.filters import accelerations_in, filtered
from harlab.dsp.resample import resampled_blocks
from harlab.dsp.timing import covered, grid_range, sample_position
from harlab.errors import HarlabError, listing
from harlab.kinematics.centred import body_centred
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
EVENT_SECONDS = 0.25
CHUNK_SECONDS = 120
"""Features of a long file are saved this often, so that an interrupted run goes on from there."""


@dataclass(frozen=True)
class Track:
    """Row `i` is the signal at `(first + i) / rate` seconds; a model reads it at `model_rate`."""

    entry: Entry | MemoryEntry
    kind: Kind
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    rate: float
    model_rate: float
    first: int
    length: int
    covered: list[Interval]

    @property
    def in_memory(self) -> bool:
        return isinstance(self.entry, MemoryEntry)

    def blocks(self, wanted: InputSpec, recording: Recording) -> Iterator[np.ndarray]:
        """The rows with `wanted`'s channels, matched by name and converted to its units."""
        where = f"{recording}, stream {wanted.name}"
        order = {name: column for column, name in enumerate(self.channels)}
        if missing := [name for name in wanted.channels if name not in order]:
            raise HarlabError(
                f"{where} lacks the channels {listing(missing)}; it has {listing(self.channels)}. "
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
        rows, size = self.entry.rows(len(self.channels)), 2**20 // len(columns) + 1
        for first in range(0, self.length, size):
            yield rows[first : first + size, columns] * np.array(factors, np.float32)


def track_of(stream: Stream, preparation: Preparation) -> Track:
    # A backbone is identified by the hash of its weights, not by its name or path.
    key: tuple = ("track", stream.key, preparation.rate, preparation.sha256, preparation.motion)
    if preparation.causal:
        key += ("causal",)
    if preparation.filters:
        key += (preparation.filters,)

    def build(file: BinaryIO) -> Facts:
        loaded = stream.load()
        if isinstance(loaded, Signal) and preparation.causal:
            return _write_causally(file, loaded, preparation, stream.name)
        if isinstance(loaded, Signal):
            if preparation.filters and not loaded.events:
                loaded = filtered(stream.name, loaded, preparation.filters)
            return _write_signal(file, loaded, preparation.rate)
        return _write_features(file, loaded, preparation, key)

    entry = Entry(key, build) if stream.key else MemoryEntry(build)
    facts = entry.facts
    return Track(
        entry,
        facts["kind"],
        tuple(facts["channels"]),
        tuple(facts.get("units") or [None] * len(facts["channels"])),
        facts["rate"],
        facts["model_rate"],
        facts["grid"][0],
        facts["grid"][1] - facts["grid"][0],
        [(round(start, 6), round(end, 6)) for start, end in facts["covered"]],
    )


def _write_signal(file: BinaryIO, signal: Signal, model_rate: float) -> Facts:
    if signal.kind == "skeleton":
        signal, model_rate = body_centred(signal), min(model_rate, SKELETON_RATE)
    rate = model_rate * OVERSAMPLING
    if signal.events:
        stretches = [(signal.times[0], signal.times[-1] + EVENT_SECONDS)]
        grid = grid_range(*stretches[0], rate)
        steps = np.floor(sample_position(signal.times, rate)).astype(int) - grid.start
        pulse = np.ones(len(grid_range(0, EVENT_SECONDS, rate)))
        write_rows(file, np.convolve(np.bincount(steps, minlength=len(grid)), pulse)[: len(grid)])
    else:
        # Channels of one table may have their own rates, and so their own gaps.
        patterns = {filled.tobytes(): filled for filled in ~np.isnan(signal.values).T}.values()
        stretches = merge_intervals(
            stretch for filled in patterns for stretch in covered(signal.times[filled])
        )
        grid = grid_range(stretches[0][0], stretches[-1][1], rate)
        for block in resampled_blocks(signal.times, signal.values, grid, rate, model_rate / 2):
            write_rows(file, block)
    return _facts(signal, model_rate, grid, stretches)


def _write_causally(file: BinaryIO, signal: Signal, preparation: Preparation, name: str) -> Facts:
    model_rate, filters = preparation.rate, preparation.filters
    if signal.kind != "sensor" or signal.events:
        raise HarlabError(
            f"A causal model reads sampled sensors alone. Leave {name} out of --streams."
        )
    times, values = causal.completed(signal.times, signal.values, signal.values[0])
    rate, stretches = model_rate * OVERSAMPLING, causal.covered(times, 1 / model_rate)
    # The rows go on until the filter has settled, as they would if more samples were to come.
    inner = grid_range(times[0], stretches[-1][1], rate)
    margin = causal.margin(rate, model_rate / 2) + 1
    grid = range(inner.start - margin, inner.stop + margin)
    accelerations = accelerations_in(name, signal.channels)
    if filters:
        filters.check(name, rate)
    for first in grid[:: 2**16]:
        block = range(first, min(first + 2**16, grid.stop))
        write_rows(
            file,
            causal.resample(times, values, block, rate, model_rate / 2, filters, accelerations),
        )
    return _facts(signal, model_rate, grid, stretches)


def _facts(signal: Signal, model_rate: float, grid: range, stretches: list[Interval]) -> Facts:
    return {
        "kind": signal.kind,
        "channels": signal.channels,
        "units": signal.units,
        "rate": model_rate * OVERSAMPLING,
        "model_rate": model_rate,
        "grid": (grid.start, grid.stop),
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
        "grid": (grid.start, grid.stop),
        "covered": [(media.start, media.end)],
    }
