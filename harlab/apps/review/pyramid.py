"""The exact minimum and maximum of any run of rows, in a time that hardly grows with its length."""

import numpy as np

from harlab.apps.review.arrays import Arrays

FACTOR = 4
"""Rows of one level that make a row of the next."""


def levels_above(low: np.ndarray, high: np.ndarray) -> dict[str, np.ndarray]:
    """`low1`, `high1`, `low2` and so on, from level 0. All are `[row, channel]`; NaN is ignored."""
    levels: dict[str, np.ndarray] = {}
    while len(low) >= FACTOR:
        rows, number = len(low) // FACTOR * FACTOR, len(levels) // 2 + 1
        lows, highs = ([side[i:rows:FACTOR] for i in range(FACTOR)] for side in (low, high))
        low, high = lows[0].copy(), highs[0].copy()
        for next_low, next_high in zip(lows[1:], highs[1:], strict=True):
            np.fmin(low, next_low, out=low)
            np.fmax(high, next_high, out=high)
        levels |= {f"low{number}": low, f"high{number}": high}
    return levels


def extremes(
    low: np.ndarray, high: np.ndarray, levels: Arrays, edges: np.ndarray, channels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`[run, channel]` for the rows `edges[i]:edges[i + 1]` of level 0; NaN where there are none.

    Each level gives the rows at a run's two ends that fill no row of the next level.
    """
    first, stop = edges[:-1].astype(np.int64), edges[1:].astype(np.int64)
    lowest, highest = np.full((2, len(first), len(channels)), np.nan, np.float32)

    def take(runs: np.ndarray, rows: np.ndarray) -> None:
        lowest[runs] = np.fmin(lowest[runs], low[rows][:, channels])
        highest[runs] = np.fmax(highest[runs], high[rows][:, channels])

    number = 0
    while True:
        for _ in range(FACTOR - 1):
            runs = np.flatnonzero((first < stop) & (first % FACTOR > 0))
            take(runs, first[runs])
            first[runs] += 1
            runs = np.flatnonzero((first < stop) & (stop % FACTOR > 0))
            stop[runs] -= 1
            take(runs, stop[runs])
        if not (first < stop).any():
            return lowest, highest
        first, stop, number = first // FACTOR, stop // FACTOR, number + 1
        low, high = levels[f"low{number}"], levels[f"high{number}"]
