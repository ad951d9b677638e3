"""Scores from a confusion matrix, whose rows are true and whose columns are predicted classes.

Macro scores average over the classes that occur in the truth, so unused classes change nothing.
A class that is only ever predicted costs the true classes their recall.
"""

import numpy as np


def confusion_of(true: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def per_class(confusion: np.ndarray) -> dict[str, np.ndarray]:
    hits, true, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    return {
        "precision": hits / np.maximum(predicted, 1),
        "recall": hits / np.maximum(true, 1),
        "f1": 2 * hits / np.maximum(true + predicted, 1),
    }


def headline(confusion: np.ndarray) -> dict[str, float]:
    occurs = confusion.sum(1) > 0
    macro = {
        f"macro_{name}": float(scores[occurs].sum() / max(1, occurs.sum()))
        for name, scores in per_class(confusion).items()
    }
    return {"accuracy": float(confusion.trace() / max(1, confusion.sum())), **macro}
