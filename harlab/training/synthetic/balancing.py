"""GAN share, SMOTE and ENN on rows of features (DigitalUpSkilling, sections 4.3 to 4.5)."""

import numpy as np

Labelled = tuple[np.ndarray, np.ndarray]


def extra_labels(labels: np.ndarray, share: float) -> np.ndarray:
    """Labels for `share * len(labels)` extra rows, with the same proportion of each class."""
    counts = np.bincount(labels)
    return np.repeat(np.arange(len(counts)), np.round(share * counts).astype(int))


def smote(x: np.ndarray, y: np.ndarray, seed: int) -> Labelled:
    """Oversamples every class to the size of the largest. A class of one row stays as it is.

    A class of under six rows uses all of them as neighbours.
    """
    from imblearn.over_sampling import SMOTE

    counts = np.bincount(y)
    growing = np.flatnonzero((counts > 1) & (counts < counts.max()))
    for neighbours in np.unique(np.minimum(counts[growing] - 1, 5)):
        classes = growing[np.minimum(counts[growing] - 1, 5) == neighbours]
        sizes = dict.fromkeys(classes.tolist(), int(counts.max()))
        sampler = SMOTE(sampling_strategy=sizes, k_neighbors=int(neighbours), random_state=seed)
        x, y = sampler.fit_resample(x, y)
    return x, y


def enn(x: np.ndarray, y: np.ndarray) -> Labelled:
    """Drops the rows that most of their three neighbours disagree with, but never a whole class."""
    from imblearn.under_sampling import EditedNearestNeighbours

    if len(y) < 4:
        return x, y
    editor = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode", n_jobs=-1)
    editor.fit_resample(x, y)
    kept = ~np.isin(y, y[editor.sample_indices_])
    kept[editor.sample_indices_] = True
    return x[kept], y[kept]
