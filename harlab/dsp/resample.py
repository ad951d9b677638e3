"""Resamples irregular samples onto an exact grid."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.signal import firwin, upfirdn

from harlab.dsp.timing import covered, measured_rate, sample_position
from harlab.recording import Signal

FILTER_HALF_WIDTH = 8
"""In periods of the band-limited signal."""
_VALUES_AT_ONCE = 2**19


def resample(
    times: np.ndarray, values: np.ndarray, grid: range, rate: float, bandwidth: float
) -> np.ndarray:
    """`values` at the instants `grid / rate`, low-pass filtered at `bandwidth` Hz.

    Nothing is interpolated across a gap: the nearest sample is held there, for callers to mask.
    """
    return np.concatenate(list(resampled_blocks(times, values, grid, rate, bandwidth)))


def resampled_blocks(
    times: np.ndarray,
    values: np.ndarray,
    grid: range | Sequence[range],
    rate: float,
    bandwidth: float,
    source_rate: float | None = None,
) -> Iterator[np.ndarray]:
    """The rows of `resample` block by block, so that memory does not grow with the grid.

    Several grids give their rows in turn. For a section of a signal, `source_rate` is the whole's.
    """
    by_mask: dict[bytes, tuple[_Plan, list[int]]] = {}
    for channel, filled in enumerate(~np.isnan(values).T):
        if (key := filled.tobytes()) not in by_mask:
            by_mask[key] = _Plan(times, np.flatnonzero(filled), rate, bandwidth, source_rate), []
        by_mask[key][1].append(channel)
    size = _VALUES_AT_ONCE // (values.shape[1] * max(p.factor for p, _ in by_mask.values())) + 1
    grids = [grid] if isinstance(grid, range) else grid
    for block in (part[at : at + size] for part in grids for at in range(0, len(part), size)):
        out = np.empty((len(block), values.shape[1]), np.float32)
        for plan, channels in by_mask.values():
            out.T[channels] = plan.apply(values, channels, block)
        yield out


@lru_cache(maxsize=64)
def _low_pass(taps: int, bandwidth: float, rate: float) -> np.ndarray:
    return firwin(taps, bandwidth, fs=rate)


class _Plan:
    """Interpolate onto a multiple of the rate, then filter and decimate with no delay."""

    def __init__(
        self,
        times: np.ndarray,
        rows: np.ndarray,
        rate: float,
        bandwidth: float,
        source_rate: float | None,
    ) -> None:
        times = times[rows]
        source_rate, self.rate = source_rate or measured_rate(times), rate
        self.factor, self.margin, self.taps = 1, 0, np.ones(1)
        if source_rate > 2.2 * bandwidth:
            self.factor = math.ceil(source_rate / rate - 0.1) or 1
            self.margin = math.ceil(FILTER_HALF_WIDTH * rate / (2 * bandwidth))
            fine_rate = rate * self.factor
            if bandwidth < fine_rate / 2:
                self.taps = _low_pass(2 * self.margin * self.factor + 1, bandwidth, fine_rate)
            else:
                self.margin = 0
        # Two extra knots in the middle of each gap turn the ramp across it into a step.
        after_gap = np.searchsorted(times, [start for start, _ in covered(times)[1:]]).astype(int)
        middle = (times[after_gap - 1] + times[after_gap]) / 2
        where = np.repeat(after_gap, 2)
        self.rows = np.insert(rows, where, rows[np.ravel([after_gap - 1, after_gap], "F")])
        self.knots = np.insert(times, where, np.ravel([middle - 1e-9, middle], "F"))

    def apply(self, values: np.ndarray, channels: list[int], grid: range) -> np.ndarray:
        """`[channel, step]`."""
        first, stop = grid.start - self.margin, grid.stop + self.margin
        low, high = np.searchsorted(self.knots, [first / self.rate, stop / self.rate])
        near = slice(max(0, low - 1), high + 1)
        known = values.take(self.rows[near], 0).T[channels]
        out = np.repeat(known[:, :1].astype(np.float32), len(grid), 1)
        if not (varies := known.min(1) != known.max(1)).any():  # as in a long gap
            return out
        instants = np.arange(first * self.factor, stop * self.factor) / (self.rate * self.factor)
        fine = np.array([np.interp(instants, self.knots[near], row) for row in known[varies]])
        filtered = upfirdn(self.taps, fine, down=self.factor)
        out[varies] = filtered[:, 2 * self.margin :][:, : len(grid)]
        return out


def on_common_grid(signals: Sequence[Signal], rate: float) -> Iterator[tuple[range, np.ndarray]]:
    """The office paper's alignment: quadratic interpolation where every signal has samples.

    Yields each such stretch as a grid and its rows, with the channels of all signals side by side.
    """
    columns = [(s.times[~np.isnan(x)], x[~np.isnan(x)]) for s in signals for x in s.values.T]
    shared = [(-np.inf, np.inf)]
    for times, _ in columns:
        firsts = np.searchsorted(times, [start for start, _ in covered(times)])
        stretches = list(zip(times[firsts], times[np.append(firsts[1:], 0) - 1], strict=True))
        overlaps = ((max(a, c), min(b, d)) for a, b in shared for c, d in stretches)
        shared = [(start, end) for start, end in overlaps if start < end]
    for start, end in shared:
        grid = range(
            math.ceil(sample_position(start, rate)), math.floor(sample_position(end, rate)) + 1
        )
        rows = []
        for times, values in columns:
            near = slice(
                np.searchsorted(times, start, "right") - 1, np.searchsorted(times, end) + 1
            )
            spline = make_interp_spline(times[near], values[near], min(2, len(times[near]) - 1))
            rows.append(spline(np.arange(grid.start, grid.stop) / rate))
        if len(grid):
            yield grid, np.column_stack(rows)
