"""A sensor's raw samples, summarised second by second. The checks of the input work on these."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harlab.recording import Interval

SLICES = 5
"""A second is cut into this many, to measure the noise between 1 and 2.5 Hz."""


class Seconds(NamedTuple):
    """One row for each second that has a sample. All but `start` are `[second, channel]`.

    Where a channel has no sample, its `count` is 0 and its statistics are NaN.
    """

    start: np.ndarray
    samples: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    slice_variance: np.ndarray
    """The variance among the means of the second's `SLICES`."""
    changes: np.ndarray
    """How many samples differ from the one before."""
    smallest_change: np.ndarray
    at_limit: np.ndarray
    """How many samples have the channel's highest or lowest value of all."""

    def rows(self, chosen: np.ndarray | slice) -> "Seconds":
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool and chosen.all():
            return self  # a week's seconds take 100 MB, so they are copied only where need be
        return Seconds(*(values[chosen] for values in self))

    def columns(self, chosen: Sequence[int]) -> "Seconds":
        """Neighbouring columns are not copied."""
        index: list[int] | slice = list(chosen)
        if chosen and chosen[0] >= 0 and index == [*range(chosen[0], chosen[-1] + 1)]:
            index = slice(chosen[0], chosen[-1] + 1)
        return Seconds(self.start, *(values[:, index] for values in self[1:]))

    def scaled(self, gain: float, offset: np.ndarray | float = 0.0) -> "Seconds":
        """Those of `(samples - offset) * gain`."""
        return self._replace(
            mean=(self.mean - offset) * gain,
            deviation=self.deviation * gain,
            slice_variance=self.slice_variance * gain**2,
            smallest_change=self.smallest_change * gain,
        )

    def during(self, stretches: Sequence[Interval]) -> np.ndarray:
        """Whether each second touches one of `stretches`, which are sorted and apart."""
        starts, ends = np.reshape(stretches, (-1, 2)).T
        return np.searchsorted(starts, self.start + 1) > np.searchsorted(ends, self.start, "right")

    def runs(self, flags: np.ndarray) -> list[slice]:
        """The rows of each run of flagged seconds. A gap in time ends a run."""
        joined = flags[:-1] & flags[1:] & (np.diff(self.start) == 1)
        firsts = np.flatnonzero(flags & ~np.append(False, joined))
        lasts = np.flatnonzero(flags & ~np.append(joined, False))
        return list(map(slice, firsts.tolist(), (lasts + 1).tolist()))

    def stretch(self, run: slice) -> Interval:
        return float(self.start[run.start]), float(self.start[run.stop - 1] + 1)

    @property
    def length(self) -> np.ndarray:
        """Of a vector's mean."""
        return np.linalg.norm(self.mean, axis=1)

    @property
    def movement(self) -> np.ndarray:
        """The root mean square of a vector's distance from its mean."""
        return np.linalg.norm(self.deviation, axis=1)


def joined(tables: Sequence[Seconds]) -> Seconds:
    if len(tables) == 1:
        return tables[0]
    return Seconds(*map(np.concatenate, zip(*tables, strict=True)))


def seconds_of(times: np.ndarray, values: np.ndarray, limits: np.ndarray | None = None) -> Seconds:
    """`times` rise, and `values` is `[sample, channel]` with NaN for an empty cell.

    For a section of a signal, `limits` has the lowest and highest values of all, as `[2, channel]`.
    """
    slices = np.floor(times * SLICES + 1e-6).astype(np.int64)
    start = np.unique(slices[_firsts(slices)] // SLICES)
    table = np.full((len(Seconds._fields) - 1, len(start), values.shape[1]), np.nan, np.float32)
    table[0] = 0
    filled, by_pattern = np.isfinite(values), dict[bytes, list[int]]()
    for column, pattern in enumerate(filled.T):
        by_pattern.setdefault(np.packbits(pattern).tobytes(), []).append(column)
    at_once = 2**20 // max(len(times), 1) + 1
    for columns in by_pattern.values():
        rows = np.flatnonzero(filled[:, columns[0]])
        for first in range(0, len(columns) if len(rows) else 0, at_once):
            chosen = columns[first : first + at_once]
            by_channel = values.T[chosen].take(rows, axis=1)
            extremes = (
                [by_channel.min(1), by_channel.max(1)] if limits is None else limits[:, chosen]
            )
            seconds, statistics = _statistics(slices[rows], by_channel, *extremes)
            for field, statistic in zip(table, statistics, strict=True):
                field[np.ix_(np.searchsorted(start, seconds), np.array(chosen))] = statistic.T
    return Seconds(start, *table)


def _firsts(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))


def _statistics(
    slices: np.ndarray, values: np.ndarray, lowest: np.ndarray, highest: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The seconds, and the fields of `Seconds` as `[channel, second]`."""
    of_slice = _firsts(slices)
    of_second = _firsts(slices[of_slice] // SLICES)
    firsts = of_slice[of_second]

    def total(x: np.ndarray, starts: np.ndarray = firsts) -> np.ndarray:
        return np.add.reduceat(x, starts, axis=1, dtype=np.float64)

    samples = np.diff(firsts, append=len(slices))
    mean = total(values) / samples
    centred = values - np.repeat(mean.astype(values.dtype), samples, axis=1)
    slice_means = total(centred, of_slice) / np.diff(of_slice, append=len(slices))
    other_slices = np.diff(of_second, append=len(of_slice)) - 1.0
    steps = np.abs(np.diff(values, prepend=values[:, :1]))
    return slices[firsts] // SLICES, [
        samples[None],
        mean,
        np.sqrt(total(centred**2) / samples),
        total(slice_means**2, of_second) / np.where(other_slices > 0, other_slices, np.nan),
        total(steps > 0),
        np.fmin.reduceat(np.where(steps > 0, steps, np.nan), firsts, axis=1),
        total((values == lowest[:, None]) | (values == highest[:, None])),
    ]
