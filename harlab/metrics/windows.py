"""Scores over instants. `true` and `predicted` are boolean arrays `[instant, class]`."""

from typing import NamedTuple

import numpy as np


class Counts(NamedTuple):
    """The numbers of instants, by class."""

    hits: np.ndarray
    true: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, true: np.ndarray, predicted: np.ndarray) -> "Counts":
        return cls((true & predicted).sum(0), true.sum(0), predicted.sum(0))

    def per_class(self) -> dict[str, np.ndarray]:
        return {
            "precision": self.hits / np.maximum(self.predicted, 1),
            "recall": self.hits / np.maximum(self.true, 1),
            "f1": 2 * self.hits / np.maximum(self.true + self.predicted, 1),
        }

    def macro(self) -> dict[str, float]:
        """Means over the classes that occur in the truth, so unused classes change nothing."""
        occurs = self.true > 0
        return {
            f"macro_{name}": float(scores[occurs].sum() / max(1, occurs.sum()))
            for name, scores in self.per_class().items()
        }


def headline(true: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """An instant counts towards accuracy when exactly its classes are predicted."""
    correct = (true == predicted).all(1)
    return {
        "accuracy": float(correct.sum() / max(1, len(correct))),
        **Counts.of(true, predicted).macro(),
    }


def confusion(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Rows are true classes. A missed class is shared out among those wrongly predicted then.

    The extra last column is for a miss with nothing in its place.
    """
    wrong = predicted & ~true
    instead = np.column_stack([wrong, ~wrong.any(1)]).astype(np.float32)
    matrix = (true & ~predicted).T @ (instead / instead.sum(1, keepdims=True))
    matrix[np.diag_indices(len(matrix))] = (true & predicted).sum(0)
    return matrix
