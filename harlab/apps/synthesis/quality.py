"""How like the real rows the synthetic ones are, and whether a model learns anything from them."""

import numpy as np
from scipy.signal import welch
from scipy.stats import wasserstein_distance

from harlab.dsp.features import window_features
from harlab.metrics.windows import Counts
from harlab.models import classical
from harlab.training.synthetic.rows import LabelledRows

_MOST_ROWS = 20_000
_TREES = 30


def _random_subset(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:_MOST_ROWS]


def distances(real: LabelledRows, synthetic: LabelledRows) -> dict[str, float]:
    """By class, the mean Wasserstein distance of the columns, in standard deviations."""
    scale, by_class = real.values.std(0).clip(min=1e-9), {}
    for label in np.intersect1d(real.labels, synthetic.labels):
        one, other = (
            rows.values[rows.labels == label].T / scale[:, None] for rows in (real, synthetic)
        )
        by_class[real.classes[label]] = float(np.mean([*map(wasserstein_distance, one, other)]))
    return by_class


def spectrum(rows: LabelledRows) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the power density `[frequency, column]`."""
    return welch(rows.values, rows.streams[0].rate, nperseg=min(128, len(rows.values)), axis=0)


def _examples(rows: LabelledRows, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Single rows, or the features and commonest label of windows."""
    windows = _random_subset(len(rows.labels) // samples)[:, None] * samples + np.arange(samples)
    if samples == 1:
        return rows.values[windows[:, 0]], rows.labels[windows[:, 0]]
    labels = (rows.labels[windows][..., None] == np.arange(len(rows.classes))).sum(1).argmax(1)
    features = window_features(rows.values[windows], rows.streams[0].rate)
    return features.reshape(len(windows), 10 * rows.values.shape[1]).astype(np.float32), labels


def usefulness(
    real: LabelledRows, synthetic: LabelledRows, held_out: LabelledRows, samples: int
) -> dict[str, float]:
    """Macro F1 on `held_out` of a forest trained on the real rows, the synthetic ones, and both."""
    (x, y), one, other = (_examples(rows, samples) for rows in (held_out, real, synthetic))
    if not min(len(y), len(one[1]), len(other[1])):
        return {}
    both = tuple(map(np.concatenate, zip(one, other, strict=True)))
    classes, macro_f1 = np.arange(len(real.classes)), {}
    for name, (rows, labels) in {"real": one, "synthetic": other, "both": both}.items():
        forest = classical.fit("forest", rows, labels, _TREES, 0)
        predicted = classical.votes(forest, x, len(classes)).argmax(1)
        counts = Counts.of(y[:, None] == classes, predicted[:, None] == classes)
        macro_f1[name] = counts.macro()["macro_f1"]
    return macro_f1
