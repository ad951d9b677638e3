"""Resampling with a fixed look-ahead, so that a live stream gives the same rows as its file."""

import math
from functools import cache

import numpy as np
from scipy.signal import firwin, upfirdn

from harlab.dsp.filters import Filters
from harlab.dsp.resample import FILTER_HALF_WIDTH
from harlab.dsp.timing import LONGEST_BRIDGED_GAP
from harlab.recording import Interval

UPSAMPLING = 4
"""The filter works at this multiple of the grid's rate, whatever the rate of the sensor."""


def margin(rate: float, bandwidth: float) -> int:
    """Steps of the grid that the filter reads on either side."""
    return math.ceil(FILTER_HALF_WIDTH * rate / (2 * bandwidth))


def completed(
    times: np.ndarray, values: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Forward-fills NaN, starting from the row `before`. Rows that still have a NaN are dropped."""
    rows = np.vstack([before, values])
    latest = np.maximum.accumulate(~np.isnan(rows) * np.arange(len(rows))[:, None])
    rows = np.take_along_axis(rows, latest, 0)[1:]
    complete = ~np.isnan(rows).any(1)
    return times[complete], rows[complete]


def covered(times: np.ndarray, period: float) -> list[Interval]:
    gaps = np.flatnonzero(np.diff(times) > LONGEST_BRIDGED_GAP)
    starts, ends = times[np.append(0, gaps + 1)], times[np.append(gaps, -1)] + period
    return list(zip(starts.round(6).tolist(), ends.round(6).tolist(), strict=True))


@cache
def _taps(rate: float, bandwidth: float) -> np.ndarray:
    return firwin(2 * margin(rate, bandwidth) * UPSAMPLING + 1, bandwidth, fs=rate * UPSAMPLING)


def resample(
    times: np.ndarray,
    values: np.ndarray,
    grid: range,
    rate: float,
    bandwidth: float,
    filters: Filters | None,
    accelerations: list[int],
) -> np.ndarray:
    """As `dsp.resample`, but the last sample before a gap is held until the gap ends."""
    if filters:
        longer = range(grid.start - filters.past(rate), grid.stop)
        rows = resample(times, values, longer, rate, bandwidth, None, [])
        return filters.causally(rows, rate, accelerations)
    side = margin(rate, bandwidth)
    ticks = np.arange((grid.start - side) * UPSAMPLING, (grid.stop + side) * UPSAMPLING)
    instants = ticks / (rate * UPSAMPLING)
    position = np.interp(instants, times, np.arange(len(times)))
    before = position.astype(int)
    after = np.minimum(before + 1, len(times) - 1)
    fraction = (position - before) * (times[after] - times[before] <= LONGEST_BRIDGED_GAP)
    fine = values[before] + fraction[:, None] * (values[after] - values[before])
    rows = upfirdn(_taps(rate, bandwidth), fine, down=UPSAMPLING, axis=0)
    return rows[2 * side :][: len(grid)].astype(np.float32)
