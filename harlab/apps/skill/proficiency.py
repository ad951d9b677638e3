"""One activity's model: how near a span is to the good references, or to those against the poor.

Both are closed-form, so the reference spans are all that a saved model needs.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from harlab.apps.skill.measures import mirror

LEAST_SPANS = 3
NEIGHBOURS = 5
_RIDGE, _KERNEL = 0.1, 0.3
_NOISE, _LEAST_DISTANCE = 0.01, 0.05
"""References that agree very closely do not make a few degrees a fault."""


class Proficiency:
    """`rows` are the references' features, and `good` tells the best-rated from the poor ones."""

    def __init__(
        self, names: tuple[str, ...], rows: np.ndarray, good: np.ndarray, workers: np.ndarray
    ) -> None:
        self._order, self._signs = mirror(names)
        self._sided = np.array([name.endswith(("spread", "size")) for name in names])
        rows = np.where(np.isnan(rows), np.nanmean(rows, 0), rows).astype(float)
        # The direction in which the good spans differ most from their own mirror images.
        self._side = np.linalg.svd(self._asymmetry(rows[good]), full_matrices=False)[2][0]
        self._side *= 1 if np.median(self._asymmetry(rows[good]) @ self._side) >= 0 else -1
        rows, self.mirrored = self._on_one_side(rows)
        self._mean, spread = rows[good].mean(0), rows[good].std(0)
        self.from_both = not good.all()
        self._scale = spread + (0.5 if self.from_both else 1) * max(spread.mean(), _NOISE)
        self._rows = self._scaled(rows)
        distances = cdist(self._rows, self._rows, "sqeuclidean")
        if self.from_both:
            self._width = _KERNEL / max(distances.mean(), 1e-9)
            kernel = np.exp(-self._width * distances) + _RIDGE * np.eye(len(rows))
            self._weights = np.linalg.solve(kernel, good.astype(float))
        else:  # how far a reference usually is from the other reference workers
            own = (
                workers[:, None] == workers
                if len(set(workers)) > 1
                else np.eye(len(rows), dtype=bool)
            )
            usual = float(np.median(_nearest(np.where(own, np.inf, distances))))
            self._usual = max(usual, _LEAST_DISTANCE * len(names))

    def _asymmetry(self, rows: np.ndarray) -> np.ndarray:
        return (rows - rows[:, self._order]) * self._sided

    def _on_one_side(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mirrored = self._asymmetry(rows) @ self._side < -1e-9
        return np.where(mirrored[:, None], rows[:, self._order] * self._signs, rows), mirrored

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        z = (rows - self._mean) / self._scale
        # A fault may lie to either side of the good spans.
        return np.hstack([3 * np.tanh(z / 3), np.log1p(z**2)]) if self.from_both else z

    def score(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From 0 to 100, where a good reference gets about 80; and which spans were mirrored."""
        rows, mirrored = self._on_one_side(rows.astype(float))
        distances = cdist(self._scaled(rows), self._rows, "sqeuclidean")
        if self.from_both:
            return 100 * expit(
                4 * (np.exp(-self._width * distances) @ self._weights - 0.5)
            ), mirrored
        return 100 / (1 + (_nearest(distances) / self._usual) ** 2 / 4), mirrored


def _nearest(distances: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(np.sort(distances, 1)[:, :NEIGHBOURS]).mean(1).filled(np.nan)
