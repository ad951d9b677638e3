"""The ten window features of the office clustering paper, as TSFEL defines them, vectorised."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from scipy.fft import rfft, rfftfreq
from scipy.special import entr

Feature = Literal[
    "max",
    "min",
    "mean",
    "median",
    "variance",
    "deviation",
    "interquartile_range",
    "median_frequency",
    "spectral_centroid",
    "spectral_entropy",
]
FEATURES: tuple[Feature, ...] = get_args(Feature)


def window_features(
    windows: np.ndarray, rate: float, names: Sequence[Feature] = FEATURES
) -> np.ndarray:
    """`[..., sample, channel]` to `[..., channel, feature]`."""
    x = np.ascontiguousarray(np.swapaxes(windows, -1, -2), np.float64)
    ordered, mean = np.sort(x), x.mean(-1)

    def quantile(share: float) -> np.ndarray:
        below, rest = divmod(share * (x.shape[-1] - 1), 1)
        low, high = (ordered[..., min(int(below) + n, x.shape[-1] - 1)] for n in (0, 1))
        return low + rest * (high - low)

    centred = (x - mean[..., None]) * (ordered[..., -1:] > ordered[..., :1])
    variance = np.einsum("...t,...t->...", centred, centred) / x.shape[-1]
    features = {
        "max": ordered[..., -1],
        "min": ordered[..., 0],
        "mean": mean,
        "median": quantile(0.5),
        "variance": variance,
        "deviation": np.sqrt(variance),
        "interquartile_range": quantile(0.75) - quantile(0.25),
    }
    if set(names) - features.keys():
        features |= _spectral(centred, mean, rate)
    return np.stack([features[name] for name in names], -1)


def _spectral(centred: np.ndarray, mean: np.ndarray, rate: float) -> dict[str, np.ndarray]:
    """The entropy ignores the 0 Hz bin, and the other two features include it."""
    count, tiny = centred.shape[-1], np.finfo(np.float64).tiny
    magnitude, frequencies = np.abs(rfft(centred)), rfftfreq(count, 1 / rate)
    power = magnitude**2
    shares = power / power.sum(-1, keepdims=True).clip(min=tiny)
    entropy = entr(shares).sum(-1) / np.log(np.count_nonzero(shares, axis=-1).clip(min=2))
    magnitude[..., 0] = count * np.abs(mean)
    cumulative = magnitude.cumsum(-1)
    return {
        "median_frequency": frequencies[(cumulative > cumulative[..., -1:] / 2).argmax(-1)],
        "spectral_centroid": magnitude @ frequencies / cumulative[..., -1].clip(min=tiny),
        "spectral_entropy": entropy,
    }
