"""Clusters that hold up under imbalance: many small states, continuous in time, then merged."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

from harlab.apps.clustering.space import Space
from harlab.dsp.viterbi import viterbi

STATES = 24
MAX_PROPOSED = 8
SWITCH_COST = 0.5
"""In squared distance times seconds."""
_MIN_DISTANCE, _MIN_SHARE = 0.35, 0.01
_FITTED_WINDOWS = 20_000


def _merged(centres: np.ndarray, sizes: np.ndarray, count: int, seed: int) -> KMeans:
    """Each state has the weight `sqrt(windows)`, so that sitting cannot claim every centre."""
    return KMeans(count, n_init=10, random_state=seed).fit(centres, sample_weight=np.sqrt(sizes))


def _proposed(centres: np.ndarray, sizes: np.ndarray, seed: int) -> int:
    """The most clusters that are all well apart and each take some time."""
    for count in range(min(MAX_PROPOSED, len(centres)), 1, -1):
        merged = _merged(centres, sizes, count, seed)
        shares = np.bincount(merged.labels_, sizes, count) / sizes.sum()
        if pdist(merged.cluster_centers_).min() >= _MIN_DISTANCE and shares.min() >= _MIN_SHARE:
            return count
    return 1


def cluster(
    space: Space, breaks: Sequence[int], hop: float, count: int | None = None, seed: int = 0
) -> np.ndarray:
    """`[window, cluster]`: minus the squared distance to the cluster's nearest state.

    `breaks` are the windows that start a recording. Fewer than `count` clusters may be found.
    """
    detailed = np.hstack(space)
    pieces = np.split(detailed, breaks)
    smooth = np.vstack([median_filter(piece, (5, 1)) for piece in pieces])
    sample = smooth[:: len(smooth) // _FITTED_WINDOWS + 1]
    states = min(max(STATES, 3 * (count or 0)), len(np.unique(sample.round(4), axis=0)))
    fitted = KMeans(states, n_init=1, random_state=seed).fit(sample)
    scores = -cdist(detailed, fitted.cluster_centers_, "sqeuclidean")
    for cost in (0.3 * SWITCH_COST / hop, 0):  # without continuity where that leaves too few
        path = np.concatenate([viterbi(piece, cost) for piece in np.split(scores, breaks)])
        used, sizes = np.unique(path, return_counts=True)
        if len(used) >= (count or 1):
            break
    centres = np.array([space.points[path == state].mean(0) for state in used])
    distinct = len(np.unique(centres.round(6), axis=0))
    merged = _merged(centres, sizes, min(count or _proposed(centres, sizes, seed), distinct), seed)
    groups = range(merged.n_clusters)
    return np.column_stack([scores[:, used[merged.labels_ == group]].max(1) for group in groups])
