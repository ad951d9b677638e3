"""Tasks cut from vertical acceleration, as in the office clustering paper (section 3.3.2)."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from harlab.dsp.filters import Filters
from harlab.dsp.runs import runs_of
from harlab.recording import Interval, merge_intervals

ONSET = 0.01
"""The envelope's threshold for movement, as a fraction of the largest acceleration."""
JUMP = 7.0
"""m/s² above gravity."""
_STOP = 5.0
"""Seconds of standing still on either side of a jump between two tasks."""
_AFTER_OPENING = 15.0
_PAUSE = 2.0


def vertical(acceleration: np.ndarray, rate: float) -> np.ndarray:
    """Linear acceleration along gravity. If the device has removed gravity, its magnitude."""
    linear = Filters(gravity=0.3).zero_phase(acceleration.astype(float), rate, [0, 1, 2])
    gravity = acceleration - linear
    size = np.linalg.norm(gravity, axis=1)
    if np.median(size) < 0.5 * np.median(np.linalg.norm(acceleration, axis=1)):
        return np.linalg.norm(acceleration, axis=1)
    return (linear * gravity).sum(1) / size.clip(min=1e-9)


def by_onsets(
    up: np.ndarray, rate: float, shortest: float, threshold: float | None
) -> list[Interval]:
    """Stretches of movement of at least `shortest` seconds, which leaves the opening jumps out."""
    envelope = np.sqrt(uniform_filter1d(up**2, round(rate)).clip(min=0)) / np.abs(up).max()
    # A noisy sensor at rest would be above the paper's threshold throughout.
    rest = 3 * np.quantile(envelope, 0.02)
    threshold = threshold or max(ONSET, rest if rest < np.quantile(envelope, 0.9) / 3 else 0)
    edges = runs_of(envelope > threshold).ravel() / rate
    bridged = merge_intervals((start, end + _PAUSE) for start, end in edges.reshape(-1, 2))
    return [(start, end - _PAUSE) for start, end in bridged if end - _PAUSE - start >= shortest]


def by_jumps(
    up: np.ndarray, rate: float, shortest: float, threshold: float | None
) -> list[Interval]:
    """The time between jumps. Peaks less than `shortest` apart belong together."""
    peaks = find_peaks(up, height=threshold or JUMP, distance=max(1, rate / 4))[0] / rate
    groups = [(a, b - shortest) for a, b in merge_intervals((at, at + shortest) for at in peaks)]
    if not groups:
        return []
    starts = [last + _STOP for _, last in groups]
    starts[0] = max(starts[0], groups[0][0] + _AFTER_OPENING)
    ends = [*(first - _STOP for first, _ in groups[1:]), len(up) / rate]
    return [
        (start, end) for start, end in zip(starts, ends, strict=True) if end - start >= shortest
    ]
