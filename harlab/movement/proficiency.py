"""The proficiency model of one activity.

With good references alone, a span is scored by its distance to the nearest ones. With poor ones
too, it is scored by kernel ridge regression of good against poor. Both are closed-form, so a saved
model needs only the reference spans.
"""

import numpy as np
from scipy.special import expit

from harlab.movement.measures import mirror

MIN_SPANS = 3
NEIGHBOURS = 5
_RIDGE, _KERNEL = 0.1, 0.3
_MIN_DEVIATION, _MIN_DISTANCE = 0.01, 0.05
"""Without these floors, near-identical references would make a few degrees count as a fault."""


class Proficiency:
    """`rows` is `[span, feature]` of the references, and `good` is False for the poor ones."""

    def __init__(
        self, names: tuple[str, ...], rows: np.ndarray, good: np.ndarray, workers: np.ndarray
    ) -> None:
        self._order, self._signs = mirror(names)
        self._sided = np.array([name.endswith(("spread", "size")) for name in names])
        rows = np.where(np.isnan(rows), np.nanmean(rows, 0), rows).astype(float)
        # The direction in which the good spans differ most from their own mirror images.
        self._side = np.linalg.svd(self._asymmetry(rows[good]), full_matrices=False)[2][0]
        self._side *= 1 if np.median(self._asymmetry(rows[good]) @ self._side) >= 0 else -1
        rows, self.mirrored = self._to_same_side(rows)
        self._mean, std = rows[good].mean(0), rows[good].std(0)
        self.has_poor_spans = not good.all()
        self._scale = std + (0.5 if self.has_poor_spans else 1) * max(std.mean(), _MIN_DEVIATION)
        self._rows = self._scaled(rows)
        distances = _squared_distances(self._rows, self._rows)
        if self.has_poor_spans:
            self._gamma = _KERNEL / max(distances.mean(), 1e-9)
            kernel = np.exp(-self._gamma * distances) + _RIDGE * np.eye(len(rows))
            self._weights = np.linalg.solve(kernel, good.astype(float))
        else:  # the median distance from a reference span to those of the other workers
            excluded = workers[:, None] == workers
            if len(set(workers)) == 1:
                excluded = np.eye(len(rows), dtype=bool)
            median = float(np.median(_neighbour_distance(np.where(excluded, np.inf, distances))))
            self._typical_distance = max(median, _MIN_DISTANCE * len(names))

    def _asymmetry(self, rows: np.ndarray) -> np.ndarray:
        return (rows - rows[:, self._order]) * self._sided

    def _to_same_side(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mirrored = self._asymmetry(rows) @ self._side < -1e-9
        return np.where(mirrored[:, None], rows[:, self._order] * self._signs, rows), mirrored

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        z = (rows - self._mean) / self._scale
        # A fault may lie to either side of the good spans.
        return np.hstack([3 * np.tanh(z / 3), np.log1p(z**2)]) if self.has_poor_spans else z

    def score(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores from 0 to 100 (a good reference gets about 80), and which spans were mirrored."""
        rows, mirrored = self._to_same_side(rows.astype(float))
        distances = _squared_distances(self._scaled(rows), self._rows)
        if self.has_poor_spans:
            prediction = np.exp(-self._gamma * distances) @ self._weights
            return 100 * expit(4 * (prediction - 0.5)), mirrored
        ratio = _neighbour_distance(distances) / self._typical_distance
        return 100 / (1 + ratio**2 / 4), mirrored


def _squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """By a matrix product, which is many times as fast as SciPy's `cdist`."""
    return ((rows**2).sum(1)[:, None] + (others**2).sum(1) - 2 * rows @ others.T).clip(min=0)


def _neighbour_distance(distances: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(np.sort(distances, 1)[:, :NEIGHBOURS]).mean(1).filled(np.nan)
