"""Timestamps as devices deliver them, and exact sample grids."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from harlab.recording import Interval

Seconds = TypeVar("Seconds", float, np.ndarray)

LONGEST_BRIDGED_GAP = 0.5
"""Seconds. A slower sensor may miss up to two samples instead."""
LONGEST_BURST_PAUSE = 2.0
_LOW_QUANTILE, _BURST_SHARE = 0.4, 0.25
"""Samples come in bursts if that quantile of their steps is below this share of the mean step."""
_GAP_STEPS = 3.5


def sample_position(seconds: Seconds, rate: float | np.ndarray) -> np.ndarray:
    """Where `seconds` fall on the grid whose sample `i` is at `i / rate`; may be fractional.

    This is the one place where seconds become samples. Rounding removes the float error that
    would put 0.29 s at 100 Hz just below sample 29.
    """
    return np.round(np.asarray(seconds, dtype=np.float64) * rate, 5)


def grid_range(start: float, end: float, rate: float) -> range:
    """The steps `[i, i + 1) / rate` that `[start, end)` touches."""
    first = math.floor(sample_position(start, rate))
    return range(first, max(first + 1, math.ceil(sample_position(end, rate))))


def tidy(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Put rows in strictly rising order of time.

    Rows that were logged twice are dropped. Where samples come in bursts, from a radio or under a
    coarse clock, each burst is spread evenly up to the next. Where times tie only occasionally,
    the first row is kept.
    """
    if (np.diff(times) < 0).any():
        order = np.argsort(times, kind="stable")
        times, values = times[order], values[order]
    ties = np.flatnonzero(np.diff(times) == 0) + 1
    if len(ties):
        after, before = values[ties], values[ties - 1]
        repeats = ties[((after == before) | (np.isnan(after) & np.isnan(before))).all(axis=1)]
        # A quiet sensor under a coarse clock repeats itself too, but not on most of its ties.
        if len(repeats) > len(ties) / 2:
            times, values = np.delete(times, repeats), np.delete(values, repeats, axis=0)
    if not np.isnan(values).any(axis=1).all():
        times = _spread_bursts(times)
    first = np.flatnonzero(np.diff(times, prepend=-np.inf) > 0)
    if len(first) == len(times):
        return times, values
    # Tied rows may each fill other columns, as when two sensors log into one table.
    rows = np.where(np.isnan(values), len(values) - 1, np.arange(len(values))[:, None])
    source = np.minimum.reduceat(rows, first)
    merged = np.take_along_axis(values, source, axis=0)
    merged[source >= np.append(first[1:], len(values))[:, None]] = np.nan
    return times[first], merged


class Steadiness(NamedTuple):
    """Of the steps between some rising times. Only the median counts those across a pause."""

    median: float
    low: float
    mean: float


def steadiness(times: np.ndarray) -> Steadiness:
    steps = np.diff(times)
    if not len(short := steps[steps <= LONGEST_BURST_PAUSE]):
        return Steadiness(np.inf, 0, np.inf)
    return Steadiness(float(np.median(steps)), np.quantile(short, _LOW_QUANTILE), short.mean())


def are_steady(pieces: Sequence[Steadiness]) -> bool:
    """Whether, joined, they have no bursts, and a gap is any step past `LONGEST_BRIDGED_GAP`."""
    medians, lows, means = zip(*pieces, strict=True)
    is_fast = _GAP_STEPS * max(medians) <= LONGEST_BRIDGED_GAP
    return bool(is_fast and min(lows) >= _BURST_SHARE * max(means))


def _spread_bursts(times: np.ndarray) -> np.ndarray:
    steps = np.diff(times)
    short = steps[steps <= LONGEST_BURST_PAUSE]
    if not short.any() or np.quantile(short, _LOW_QUANTILE) >= _BURST_SHARE * short.mean():
        return times
    first = np.flatnonzero(np.append(True, steps > short.mean() / 2))
    sizes = np.diff(first, append=len(times))
    to_next = np.diff(times[first], append=np.inf)
    regular = to_next <= LONGEST_BURST_PAUSE
    if not regular.any():
        return times
    mean_period = to_next[regular].sum() / sizes[regular].sum()
    # A burst before a gap keeps the spacing of the one before it.
    no_gap = to_next < 2 * mean_period * sizes
    latest = np.maximum.accumulate(np.where(no_gap, np.arange(1, len(sizes) + 1), 0))
    period = np.append(mean_period, to_next / sizes)[latest]
    index_in_burst = np.arange(len(times)) - np.repeat(first, sizes)
    return np.repeat(times[first], sizes) + index_in_burst * np.repeat(period, sizes)


def _is_gap(steps: np.ndarray) -> np.ndarray:
    is_long = steps > LONGEST_BRIDGED_GAP
    return is_long & (steps > _GAP_STEPS * float(np.median(steps))) if is_long.any() else is_long


def measured_rate(times: np.ndarray) -> float:
    """Samples a second outside gaps. It uses the mean step, since timestamps are often rounded."""
    if len(times) < 2:
        return 1.0
    steps = np.diff(times)
    return float(1 / steps[~_is_gap(steps)].mean())


def nominal_rate(times: np.ndarray) -> tuple[float, float]:
    """The rate that the sensor ran at, and the share of its samples that were lost outside gaps.

    Losses show as steps that are whole multiples of the shortest. Other unevenness is no loss.
    """
    if len(times) < 20:
        return measured_rate(times), 0.0
    steps = np.diff(times)
    steps = steps[~_is_gap(steps)]
    periods = steps / steps[steps < 1.4 * np.quantile(steps, 0.1)].mean()
    whole = periods.round().clip(min=1)
    if (np.abs(periods - whole) < 0.2).mean() < 0.95:
        return measured_rate(times), 0.0
    return float(whole.sum() / steps.sum()), float(1 - len(steps) / whole.sum())


def covered(times: np.ndarray) -> list[Interval]:
    """The stretches without a gap; each sample lasts one period."""
    gaps = np.flatnonzero(_is_gap(np.diff(times))) if len(times) > 1 else np.empty(0, int)
    starts = times[np.append(0, gaps + 1)]
    ends = times[np.append(gaps, len(times) - 1)] + 1 / measured_rate(times)
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
