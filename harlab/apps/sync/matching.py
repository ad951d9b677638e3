"""One clock's offset and drift against another, from the events that both streams saw."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate

from harlab.dsp.motion_energy import RATE, MotionEnergy

MAX_DRIFT = 500e-6
MIN_DRIFT = 0.03
"""Seconds over the whole stream. Less cannot be told from the lag between two limbs."""
# A match must score this many times any distant lag, and any neighbouring jump or step.
_OVER_DISTANT, _OVER_NEAR = 1.7, 1.03
_MIN_SECONDS = 3


class Match(NamedTuple):
    """A stream's time `t` is the reference's `t + offset + drift * (t - start)`."""

    start: float
    offset: float
    drift: float = 0.0
    margin: float = np.inf
    """How many times better it fits than the best distant lag."""

    def __call__(self, times: np.ndarray | float) -> np.ndarray:
        return np.asarray(times + self.offset + self.drift * (times - self.start))

    def then(self, other: "Match") -> "Match":
        drift = (1 + self.drift) * (1 + other.drift) - 1
        offset = float(other(self(self.start))) - self.start
        return Match(self.start, offset, drift, min(self.margin, other.margin))

    def inverse(self) -> "Match":
        return Match(self.start + self.offset, -self.offset, 1 / (1 + self.drift) - 1, self.margin)


def _feature(curve: np.ndarray, peaks: bool) -> np.ndarray:
    """The curve, high-passed and of unit norm: log-compressed or, with `peaks`, squared."""
    known = ~np.isnan(curve)
    floor = max(float(np.median(curve[known])), float(curve[known].max()) * 1e-3, 1e-12)
    x = np.where(known, curve / floor, 1)
    x = uniform_filter1d(x**2, 7) if peaks else np.log1p(x)
    x = (x - uniform_filter1d(x, RATE if peaks else RATE // 2, mode="nearest")) * known
    return x / max(float(np.linalg.norm(x)), 1e-9) * (np.ptp(curve[known]) > 1e-6 * floor)


def _correlations(
    fixed: np.ndarray, moving: np.ndarray, ahead: int, max_lag: int, blocks: int
) -> tuple[np.ndarray, np.ndarray]:
    """`[block, lag]` for lags within `max_lag` of `ahead`, and the middle of each block."""
    edges = np.linspace(0, moving.shape[1], blocks + 1).astype(int)
    correlations = np.zeros((blocks, 2 * max_lag + 1))
    for row, first, stop in zip(correlations, edges, edges[1:], strict=False):
        places = np.arange(first + ahead - max_lag, stop + ahead + max_lag)
        inside = (places >= 0) & (places < fixed.shape[1])
        for one, other in zip(fixed, moving, strict=True) if inside.any() else ():
            row += correlate(
                one.take(places, mode="clip") * inside, other[first:stop], "valid", "fft"
            )
    return correlations / len(fixed), (edges[:-1] + edges[1:]) / 2


def _summed_with_drift(correlations: np.ndarray, middles: np.ndarray, drift: float) -> np.ndarray:
    """The sum over blocks, by lag in the middle of the stream, for a clock with this drift."""
    shifts = np.round(drift * (middles - middles.mean())).astype(int)
    side = int(np.abs(shifts).max())
    padded, size = np.pad(correlations, ((0, 0), (side, side))), correlations.shape[1]
    return np.sum([row[side + s :][:size] for row, s in zip(padded, shifts, strict=True)], 0)


def _margins(scores: np.ndarray, distant: int) -> tuple[float, float]:
    """The peak's ratio to the best distant lag, and to the second highest peak."""
    peak = int(scores.argmax())
    away = np.abs(np.arange(len(scores)) - peak)
    is_peak = (scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
    best_distant = scores[away > distant].max(initial=1e-9)
    best_near = scores[is_peak & (away > RATE // 5)].max(initial=1e-9)
    return float(scores[peak] / best_distant), float(scores[peak] / best_near)


def _fit(
    fixed: np.ndarray, moving: np.ndarray, ahead: int, max_lag: int
) -> tuple[float, float, float]:
    """The lag in the middle of `moving` in steps, the drift, and the margin; 0 where it fails."""
    length = moving.shape[1]
    blocks = int(np.clip(length // (10 * RATE), 1, 60))
    correlations, middles = _correlations(fixed, moving, ahead, max_lag, blocks)
    count = min(60, int(MAX_DRIFT * length / 2))
    drifts = np.arange(-count, count + 1) * MAX_DRIFT / max(1, count)
    sums = np.array([_summed_with_drift(correlations, middles, drift) for drift in drifts])
    distant = min(8 * RATE, min(length, fixed.shape[1]) // 4)
    margin, _ = _margins(sums.max(0), distant + round(MAX_DRIFT * length))
    row, lag = np.unravel_index(sums.argmax(), sums.shape)
    if (
        margin < _OVER_DISTANT
        or _margins(sums[row], distant)[1] < _OVER_NEAR
        or lag in (0, 2 * max_lag)
    ):
        return 0, 0, 0
    if sums[row, lag] < _min_correlation(fixed, moving):
        return 0, 0, 0

    # Drift counts only where each end of the stream finds the lag that the drift predicts.
    ends = []
    for third in (slice(blocks // 3), slice(blocks - blocks // 3, None)) if blocks >= 3 else ():
        expected = round(lag + drifts[row] * (middles[third].mean() - length / 2))
        scores = _summed_with_drift(correlations[third], middles[third], drifts[row])
        ends.append(
            abs(scores.argmax() - expected) <= 10 + count and _margins(scores, distant)[0] > 1.2
        )
    if not ends or not all(ends) or abs(drifts[row]) * length < MIN_DRIFT * RATE:
        if (ends and all(ends)) or sums[count].max() > 0.7 * sums[row, lag]:
            return int(sums[count].argmax()) - max_lag + ahead, 0, margin
        return 0, 0, 0
    step = MAX_DRIFT / count
    finer = drifts[row] + np.linspace(-step, step, 21)
    close = max(0, int(lag) - 5 * count - 50)
    sums = np.array(
        [
            _summed_with_drift(correlations[:, close : lag + 5 * count + 50], middles, d)
            for d in finer
        ]
    )
    row, lag = np.unravel_index(sums.argmax(), sums.shape)
    return int(lag) + close - max_lag + ahead, float(finer[row]), margin


def _min_correlation(fixed: np.ndarray, moving: np.ndarray) -> float:
    """Curves of a few bumps fit each other by chance, so those must fit closely."""
    effective_samples = min(1 / (curves**4).sum(1).max() for curves in (fixed, moving))
    return min(0.7, 7 / np.sqrt(effective_samples))


def match(reference: MotionEnergy, other: MotionEnergy, search: float) -> Match | None:
    """None where no lag within `search` seconds stands out."""
    kinds = sorted(reference.curves.keys() & other.curves.keys())
    pair = (reference, other)
    if min(np.isfinite(energy.curves["shaking"]).sum() for energy in pair) < _MIN_SECONDS * RATE:
        return None
    ahead, fits = other.first - reference.first, []
    for peaks in (False, True):
        fixed, moving = (
            np.array([_feature(energy.curves[kind], peaks) for kind in kinds]) for energy in pair
        )
        if not fixed.any() or not moving.any():
            return None
        max_lag = min(round(search * RATE), abs(ahead) + fixed.shape[1] + moving.shape[1])
        fits.append(_fit(fixed, moving, ahead, max_lag))
    lag, drift, margin = max(fits, key=lambda fit: fit[2])
    offset = (lag - ahead - drift * moving.shape[1] / 2) / RATE
    return Match(other.first / RATE, float(offset), drift, margin) if margin else None
