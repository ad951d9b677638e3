"""How smooth one movement is, from its speed (Balasubramanian et al., 2015). Higher is smoother."""

import math

import numpy as np
from scipy.fft import rfft, rfftfreq

from harlab.dsp.runs import runs_of

_AT_REST = 0.15
"""A stroke ends where the speed falls below this share of the span's peak."""
STROKE_SECONDS = (0.25, 10.0)


def sparc(speed: np.ndarray, rate: float) -> float:
    """Spectral arc length, with pad level 4, a cut-off of 10 Hz and a threshold of 0.05."""
    size = 2 ** (math.ceil(math.log2(len(speed))) + 4)
    spectrum = np.abs(rfft(speed, size))[rfftfreq(size, 1 / rate) <= 10]
    spectrum /= spectrum.max()
    above = np.flatnonzero(spectrum >= 0.05)
    steps = np.diff(spectrum[above[0] : above[-1] + 1])
    return -float(np.hypot(1 / max(1, len(steps)), steps).sum())


def dimensionless_jerk(speed: np.ndarray, rate: float) -> float:
    jerk = np.diff(speed, 2) * rate**2
    return -float((len(speed) / rate) ** 3 / speed.max() ** 2 * (jerk**2).sum() / rate)


def log_dimensionless_jerk(speed: np.ndarray, rate: float) -> float:
    return -math.log(max(1e-12, -dimensionless_jerk(speed, rate)))


def strokes(speed: np.ndarray, rate: float, min_peak: float) -> list[np.ndarray]:
    """Both measures are meant for one movement, so a span is cut where the speed nearly stops."""
    if not (peak := np.fmax.reduce(speed)) > min_peak:
        return []
    shortest, longest = (seconds * rate for seconds in STROKE_SECONDS)
    pieces = (
        speed[max(0, a - 1) : b + 1]
        for a, b in runs_of(speed > _AT_REST * peak)
        if shortest <= b - a <= longest
    )
    return [piece.astype(float) for piece in pieces if np.isfinite(piece).all()]
