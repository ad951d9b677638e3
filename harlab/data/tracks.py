"""One stream of one recording on an exact grid, through the cache."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Entry, Facts, write_rows
from harlab.data.spec import InputSpec
from harlab.dsp.channels import conversion
from harlab.dsp.resample import resample
from harlab.dsp.timing import covered, grid_range
from harlab.errors import HarlabError, listing
from harlab.recording import Interval, Kind, Recording, Stream, merge_intervals

OVERSAMPLING = 2
"""Tracks hold twice the model's rate, so that a window cut between two rows is not blurred."""


@dataclass(frozen=True)
class Track:
    """Row `i` is the signal at `(first + i) / rate` seconds."""

    entry: Entry
    kind: Kind
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    rate: float
    first: int
    length: int
    covered: list[Interval]

    def rows(self, wanted: InputSpec, recording: Recording) -> np.ndarray:
        """The rows with `wanted`'s channels, matched by name and converted to its units."""
        place = f"{recording}, stream {wanted.name}"
        if missing := [name for name in wanted.channels if name not in self.channels]:
            raise HarlabError(
                f"{place} lacks the channels {listing(missing)}; it has {listing(self.channels)}. "
                "Give the columns the same names in every recording."
            )
        order = {name: column for column, name in enumerate(self.channels)}
        columns = [order[name] for name in wanted.channels]
        factors = [conversion(self.units[i], u) for i, u in zip(columns, wanted.units, strict=True)]
        if None in factors:
            wrong = factors.index(None)
            raise HarlabError(
                f"{place}: {wanted.channels[wrong]} is in {self.units[columns[wrong]]}, which does "
                f"not convert to {wanted.units[wrong]}. Correct `units` in dataset.yaml."
            )
        return self.entry.rows(len(self.channels))[:, columns] * np.array(factors, np.float32)


def track_of(stream: Stream, rate: float) -> Track:
    """`rate` is the model's: the track keeps what lies below half of it."""

    def build(file: BinaryIO) -> Facts:
        signal = stream.load()
        stretches = merge_intervals(
            stretch
            for filled in _fill_patterns(signal.values)
            for stretch in covered(signal.times[filled])
        )
        grid = grid_range(stretches[0][0], stretches[-1][1], rate * OVERSAMPLING)
        write_rows(file, resample(signal.times, signal.values, grid, rate * OVERSAMPLING, rate / 2))
        return {
            "kind": signal.kind,
            "channels": signal.channels,
            "units": signal.units,
            "rate": rate * OVERSAMPLING,
            "first": grid.start,
            "length": len(grid),
            "covered": np.round(stretches, 6).tolist(),
        }

    entry = Entry(("track", stream.key, float(rate)), build)
    facts = entry.facts
    return Track(
        entry,
        facts["kind"],
        tuple(facts["channels"]),
        tuple(facts["units"]),
        facts["rate"],
        facts["first"],
        facts["length"],
        [(start, end) for start, end in facts["covered"]],
    )


def _fill_patterns(values: np.ndarray) -> list[np.ndarray]:
    """The rows that each channel fills; channels of one table may have their own rates."""
    return list({filled.tobytes(): filled for filled in ~np.isnan(values).T}.values())
