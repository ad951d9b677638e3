"""Smoothing without lag, for samples at any times."""

import numpy as np

MOST_NEIGHBOURS = 64
"""On either side."""
_ROWS_AT_ONCE = 4096


def smoothed(times: np.ndarray, values: np.ndarray, seconds: float, degree: int = 2) -> np.ndarray:
    """Local polynomial regression along the first axis, with Gaussian weights of that deviation.

    It looks as far ahead as back, and keeps any polynomial of that degree, even at the ends.
    """
    counts = np.searchsorted(times, times + 3 * seconds, "right") - np.arange(len(times)) - 1
    reach = min(MOST_NEIGHBOURS, int(counts.max()))
    flat = values.reshape(len(values), -1)
    result = np.zeros(flat.shape, np.float32)
    for first in range(0, len(times), _ROWS_AT_ONCE):
        rows = np.arange(first, min(first + _ROWS_AT_ONCE, len(times)))
        wanted = rows[:, None] + np.arange(-reach, reach + 1)
        neighbours = wanted.clip(0, len(times) - 1)
        offsets = (times[neighbours] - times[rows, None]) / seconds
        weights = np.exp(-(offsets**2) / 2) * (neighbours == wanted)
        powers = offsets[..., None] ** np.arange(degree + 1)
        weighted = powers.mT * weights[:, None]
        # A sample with too few neighbours to fix a slope or a curvature gets none.
        ridge = np.diag([0, *[1e-6] * degree])
        kernel = np.linalg.solve(weighted @ powers + ridge, weighted)[:, 0].astype(np.float32)
        for column in range(kernel.shape[1]):
            result[rows] += kernel[:, column, None] * flat[neighbours[:, column]]
    return result.reshape(values.shape)
