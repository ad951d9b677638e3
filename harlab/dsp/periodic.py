"""Finds the cycles of a signal that repeats, though its tempo drifts and it pauses between them.

The signal is compared with itself to propose a few periods. For each, a template is learnt from
the signal, and dynamic programming lays stretched copies of it end to end, with gaps where none
fits. The period whose copies explain the signal best wins.

Values are in units of the least movement that counts, so that faint signal resembles nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks

from harlab.dsp.runs import runs_of

_STEPS = 20
"""A signal is resampled to this many steps for each period that is tried."""
_LAGS = np.arange(15, 22)
"""The periods that one resampling tries, in its steps. The next goes on from there."""
_LENGTHS = np.arange(13, 31)
"""The steps that a cycle may take."""
_OVERHANG = 2
"""Steps by which a cycle may pass either end of the signal."""
_PROPOSALS, _LEAST_PROPOSED = 4, 0.1
_LEAST_MATCH, _STRETCH_COST = 0.3, 1.0
_NEARLY_AS_GOOD = 0.8
"""Pairs of cycles repeat too, so the shortest period wins that has this share of the best score."""
_MOST_SEEDS, _CYCLES_FOR_PHASE = 100, 30
_AT_REST = 0.2
"""Of the speed of the faster movements."""
_LEAST_MOVING = 0.4
"""The share of a cycle that is not at rest."""


class Cycles(NamedTuple):
    bounds: np.ndarray
    """`[cycle, 2]`: where each starts and ends, in samples."""
    similarity: float
    """Of a cycle with the mean of the others: 1 for copies, and about 0 for noise."""
    explained: float
    """The signal's length, times the share of its movement that they cover, times `similarity`."""

    @property
    def period(self) -> float:
        return float(np.diff(self.bounds).mean())


def cycles_in(values: np.ndarray, shortest: float, longest: float) -> Cycles | None:
    """The best that `values` `[sample, channel]` offers. The period's limits are in samples."""
    if not (periods := _proposed_periods(values, shortest, longest)):
        return None
    speed = np.linalg.norm(gaussian_filter1d(values, shortest / 4, axis=0, order=1), axis=1)
    speed = gaussian_filter1d(speed, shortest / 2)
    is_moving = speed >= _AT_REST * np.quantile(speed, 0.9)
    # Where uneven pauses part the movements, no lag fits them all, but their own length does.
    bursts = np.diff(runs_of(is_moving))[:, 0]
    if is_moving.mean() < 0.8 and len(bursts) >= 3 and np.median(bursts) >= shortest:
        periods = sorted([*periods, float(np.median(bursts))])
    tilings = [_Tiling(values, is_moving, period) for period in periods]
    scores = [tiling.score() for tiling in tilings]
    if max(scores) <= 0:
        return None
    best = tilings[np.flatnonzero(np.array(scores) >= _NEARLY_AS_GOOD * max(scores))[0]]
    best.start_with_the_work()
    return best.cycles()


def _rows_at(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    positions = positions.clip(0, len(values) - 1)
    below = positions.astype(int)
    above, weight = np.minimum(below + 1, len(values) - 1), (positions - below)[..., None]
    return values[below] + weight * (values[above] - values[below])


def _at_period(values: np.ndarray, period: float) -> np.ndarray:
    """In `_STEPS` a period, without what is much faster or slower."""
    step = period / _STEPS
    smooth = gaussian_filter1d(values, step, axis=0, mode="nearest")
    rows = _rows_at(smooth, np.arange(0, len(values) - 0.999, step))
    return rows - uniform_filter1d(rows, 2 * _STEPS, axis=0)


def _similarity(products: np.ndarray, energies: np.ndarray, steps: int) -> np.ndarray:
    """Like a correlation, but lower for signals that are faint or of unlike size.

    `energies` is the sum of both signals' squares.
    """
    return 2 * products / (energies + 2 * steps)


def _proposed_periods(values: np.ndarray, shortest: float, longest: float) -> list[float]:
    """The lags at which the signal is most like itself, the shortest first."""
    periods, strengths, step = [], [], shortest / _LAGS[0]
    while step * _LAGS[0] <= min(longest, len(values) / 2):
        rows = _at_period(values, step * _STEPS)
        lags = _LAGS[: max(1, len(rows) // 2 - _LAGS[0] + 1)]
        ahead = sliding_window_view(rows, lags[-1] + 1, axis=0)
        power = (rows**2).sum(1)
        products = np.einsum("tc,tcl->tl", ahead[..., 0], ahead)
        energies = power[: len(ahead), None] + sliding_window_view(power, lags[-1] + 1)
        products, energies = uniform_filter1d([products, energies], _STEPS, axis=1)
        alike = _similarity(products, energies, 1)
        # A slow movement is like itself at every short lag, and a cycle only a period later.
        alike -= (alike.cumsum(1) / np.arange(1, lags[-1] + 2)).clip(min=0)
        strengths += (alike[:, lags].clip(min=0) ** 2).mean(0).tolist()
        periods += (step * lags).tolist()
        step *= (_LAGS[-1] + 1) / _LAGS[0]
    least = max(_LEAST_PROPOSED, 0.3 * max(strengths, default=0))
    peaks = find_peaks([0, *strengths, 0], height=least, distance=3)[0] - 1
    return sorted(periods[peak] for peak in sorted(peaks, key=strengths.__getitem__)[-_PROPOSALS:])


def _stretched(rows: np.ndarray, bounds: np.ndarray, steps: int) -> np.ndarray:
    """`[piece, step, channel]`: the pieces between `bounds`, each in that many `steps`."""
    shares = (np.arange(steps) + 0.5) / steps
    return _rows_at(rows, bounds[:, :1] + np.diff(bounds) * shares - 0.5)


class _Tiling:
    """The cycles of about one `period`."""

    def __init__(self, values: np.ndarray, is_moving: np.ndarray, period: float) -> None:
        self._period, self._moved = period, np.append(0, is_moving.cumsum())
        rows = _at_period(values, period)
        self._rows = rows = np.pad(rows, ((_OVERHANG, _OVERHANG), (0, 0)), "edge")
        # By where a piece ends and by its length, its sum of squares about its mean. NaN for
        # a piece that cannot be a cycle.
        sums = np.pad(np.column_stack([rows, (rows**2).sum(1)]).cumsum(0), ((1, 0), (0, 0)))
        samples = (np.arange(len(sums)) - _OVERHANG) * period / _STEPS
        moved = np.interp(samples, np.arange(len(self._moved)), self._moved)
        self._energies = np.full((len(sums), len(_LENGTHS)), np.nan)
        for column, steps in enumerate(_LENGTHS):
            inside = sums[steps:] - sums[:-steps]
            self._energies[steps:, column] = inside[:, -1] - (inside[:, :-1] ** 2).sum(1) / steps
            moving = (moved[steps:] - moved[:-steps]) / (steps * period / _STEPS)
            self._energies[steps:, column][moving < _LEAST_MOVING] = np.nan
        self._bounds = self._laid(self._typical_piece())
        for _ in range(2):
            if len(self._bounds):
                self._bounds = self._laid(self._template())

    def _typical_piece(self) -> np.ndarray:
        """The one that most others resemble."""
        pieces = sliding_window_view(self._rows, _STEPS, axis=0)[: 200 * _MOST_SEEDS]
        pieces = pieces - pieces.mean(2, keepdims=True)
        flat, every = pieces.reshape(len(pieces), -1), len(pieces) // _MOST_SEEDS + 1
        energies = (flat**2).sum(1)
        alike = _similarity(flat[::every] @ flat.T, energies[::every, None] + energies, _STEPS)
        nearest = np.sort(alike)[:, -max(1, len(self._rows) // 8) :]
        is_cycle = np.isfinite(self._energies[_STEPS:, _STEPS - _LENGTHS[0]][: len(flat) : every])
        return pieces[::every][(nearest.mean(1) + 2 * is_cycle).argmax()].T

    def _template(self) -> np.ndarray:
        return _stretched(self._rows, self._bounds, _STEPS).mean(0)

    def _gains(self, template: np.ndarray, stop: int | None) -> np.ndarray:
        """By where a cycle would end and by its length, what it adds to a tiling."""
        rows = self._rows[:stop]
        shares = (np.arange(_LENGTHS[-1])[::-1] + 0.5) / _LENGTHS[:, None]  # back from the end
        copies, inside = _rows_at(template, (1 - shares) * _STEPS - 0.5), (shares < 1)[..., None]
        copies -= (copies * inside).sum(1, keepdims=True) / _LENGTHS[:, None, None]
        copies *= inside
        before = sliding_window_view(np.pad(rows, ((_LENGTHS[-1], 0), (0, 0))), _LENGTHS[-1], 0)
        products = np.einsum("tcs,lsc->tl", before, copies, optimize=len(rows) < 20_000)
        energies = self._energies[: len(products)] + (copies**2).sum((1, 2))
        alike, stretch = 2 * products / (energies + 2 * _LENGTHS), _LENGTHS / _STEPS
        gains = (alike - _LEAST_MATCH - _STRETCH_COST * np.log(stretch) ** 2) * stretch
        return np.nan_to_num(gains, nan=-np.inf)

    def _laid(self, template: np.ndarray, stop: int | None = None) -> np.ndarray:
        """The cycles before row `stop` that do not overlap and gain most in all."""
        gains = self._gains(template, stop)
        totals, last_length = np.zeros(len(gains)), np.zeros(len(gains), int)
        # No cycle that ends within a block can start in it, so a block is filled at once.
        for first in range(_LENGTHS[0], len(gains), _LENGTHS[0]):
            ends = np.arange(first, min(first + _LENGTHS[0], len(gains)))
            options = totals[(ends[:, None] - _LENGTHS).clip(0)] + gains[ends]
            best = options.max(1)
            totals[ends] = np.maximum(np.maximum.accumulate(best), totals[first - 1])
            last_length[ends] = _LENGTHS[options.argmax(1)] * (best >= totals[ends])
        bounds, end = [], len(gains) - 1
        while end > 0:
            if length := last_length[end]:
                bounds.append((end - length, end))
            end -= length or 1
        return np.array(bounds[::-1]).reshape(-1, 2)

    def start_with_the_work(self) -> None:
        """Shifts the template to begin where the movement does, so that no cycle is cut in two."""
        template, stop = self._template(), self._bounds[0, 0] + _CYCLES_FOR_PHASE * _STEPS
        shifted = (np.roll(template, steps, 0) for steps in range(0, _STEPS, 2))
        self._bounds = self._laid(max(shifted, key=lambda copy: self.score(self._laid(copy, stop))))

    def score(self, bounds: np.ndarray | None = None) -> float:
        return cycles.explained if (cycles := self.cycles(bounds)) else 0.0

    def cycles(self, bounds: np.ndarray | None = None) -> Cycles | None:
        """Those that it has laid, or those between other `bounds`."""
        bounds = self._bounds if bounds is None else bounds
        if (count := len(bounds)) < 2:
            return None
        pieces = _stretched(self._rows, bounds, _STEPS).reshape(count, -1)
        others = (pieces.sum(0) - pieces) / (count - 1)
        alike = _similarity((pieces * others).sum(1), (pieces**2 + others**2).sum(1), _STEPS)
        samples, similarity = len(self._moved) - 1, float(alike.mean())
        bounds = ((bounds - _OVERHANG) * self._period / _STEPS).clip(0, samples)
        covered = np.diff(self._moved[bounds.astype(int)]).sum() / self._moved[-1]
        return Cycles(bounds, similarity, samples * covered * similarity)
