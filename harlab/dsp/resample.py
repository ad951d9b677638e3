"""Irregular samples onto an exact grid."""

import math

import numpy as np
from scipy.signal import firwin, upfirdn

from harlab.dsp.timing import covered, measured_rate

FILTER_HALF_WIDTH = 8
"""In periods of the band-limited signal."""


def resample(
    times: np.ndarray, values: np.ndarray, grid: range, rate: float, bandwidth: float
) -> np.ndarray:
    """`values` at the instants `grid / rate`, without what lies above `bandwidth` Hz.

    Nothing is interpolated across a gap: the nearest sample is held there, for callers to mask.
    """
    out = np.empty((len(grid), values.shape[1]), np.float32)
    empty = np.isnan(values)
    shared = None if empty.any() else _Plan(times, grid, rate, bandwidth)
    for channel, filled in enumerate(~empty.T):
        plan = shared or _Plan(times[filled], grid, rate, bandwidth)
        out[:, channel] = plan.apply(values[filled, channel])
    return out


class _Plan:
    """Interpolate onto a multiple of the rate, then filter and decimate with no delay."""

    def __init__(self, times: np.ndarray, grid: range, rate: float, bandwidth: float) -> None:
        source_rate = measured_rate(times)
        self.length = len(grid)
        self.factor, self.margin, self.taps = 1, 0, np.ones(1)
        if source_rate > 2.2 * bandwidth:
            self.factor = math.ceil(source_rate / rate - 0.1) or 1
            self.margin = math.ceil(FILTER_HALF_WIDTH * rate / (2 * bandwidth))
            fine_rate = rate * self.factor
            if bandwidth < fine_rate / 2:
                self.taps = firwin(2 * self.margin * self.factor + 1, bandwidth, fs=fine_rate)
            else:
                self.margin = 0
        fine = np.arange(
            (grid.start - self.margin) * self.factor, (grid.stop + self.margin) * self.factor
        )
        # Two extra knots in the middle of each gap turn the ramp across it into a step.
        after_gap = np.searchsorted(times, [start for start, _ in covered(times)[1:]]).astype(int)
        middle = (times[after_gap - 1] + times[after_gap]) / 2
        where = np.repeat(after_gap, 2)
        self.rows = np.insert(
            np.arange(len(times)), where, np.ravel([after_gap - 1, after_gap], "F")
        )
        self.knots = np.insert(times, where, np.ravel([middle - 1e-9, middle], "F"))
        self.instants = fine / (rate * self.factor)

    def apply(self, values: np.ndarray) -> np.ndarray:
        fine = np.interp(self.instants, self.knots, values[self.rows])
        return upfirdn(self.taps, fine, down=self.factor)[2 * self.margin :][: self.length]
