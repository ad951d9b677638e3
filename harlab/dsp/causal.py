"""Resampling by rules that look a fixed time ahead, so that a live stream equals its file."""

import math
from functools import cache

import numpy as np
from scipy.signal import firwin, upfirdn

from harlab.dsp.filters import Filters
from harlab.dsp.resample import FILTER_HALF_WIDTH
from harlab.dsp.timing import LONGEST_BRIDGED_GAP
from harlab.recording import Interval

FINER = 4
"""The filter works at this multiple of the grid's rate, whatever the rate of the sensor."""


def margin(rate: float, bandwidth: float) -> int:
    """Steps of the grid that the filter reads on either side."""
    return math.ceil(FILTER_HALF_WIDTH * rate / (2 * bandwidth))


def completed(
    times: np.ndarray, values: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An empty cell takes its channel's last value; rows go until every channel has had one."""
    rows = np.vstack([before, values])
    latest = np.maximum.accumulate(~np.isnan(rows) * np.arange(len(rows))[:, None])
    rows = np.take_along_axis(rows, latest, 0)[1:]
    whole = ~np.isnan(rows).any(1)
    return times[whole], rows[whole]


def covered(times: np.ndarray, period: float) -> list[Interval]:
    gaps = np.flatnonzero(np.diff(times) > LONGEST_BRIDGED_GAP)
    starts, ends = times[np.append(0, gaps + 1)], times[np.append(gaps, -1)] + period
    return list(zip(starts.round(6).tolist(), ends.round(6).tolist(), strict=True))


@cache
def _taps(rate: float, bandwidth: float) -> np.ndarray:
    return firwin(2 * margin(rate, bandwidth) * FINER + 1, bandwidth, fs=rate * FINER)


def resample(
    times: np.ndarray,
    values: np.ndarray,
    grid: range,
    rate: float,
    bandwidth: float,
    filters: Filters | None,
    accelerations: list[int],
) -> np.ndarray:
    """As `dsp.resample`, but the sample before a gap holds until the one after it."""
    if filters:
        longer = range(grid.start - filters.past(rate), grid.stop)
        rows = resample(times, values, longer, rate, bandwidth, None, [])
        return filters.causally(rows, rate, accelerations)
    side = margin(rate, bandwidth)
    instants = np.arange((grid.start - side) * FINER, (grid.stop + side) * FINER) / (rate * FINER)
    place = np.interp(instants, times, np.arange(len(times)))
    before = place.astype(int)
    after = np.minimum(before + 1, len(times) - 1)
    share = (place - before) * (times[after] - times[before] <= LONGEST_BRIDGED_GAP)
    fine = values[before] + share[:, None] * (values[after] - values[before])
    rows = upfirdn(_taps(rate, bandwidth), fine, down=FINER, axis=0)
    return rows[2 * side :][: len(grid)].astype(np.float32)
