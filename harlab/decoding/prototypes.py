"""A new worker's own way of doing each class, found in their unlabelled recordings.

The model's labels are mostly right, so they show where each class lies among this person's
embeddings. A window that the model was unsure of then follows the windows that are like it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from harlab.decoding.disk_rows import DiskRows

ROUNDS = 3
_WEIGHT = 4.5
"""Logits for a window that lies at its class's prototype."""
_RIDGE = 0.003
"""As a share of the embeddings' variance."""
_FEW_WINDOWS = 3
_MOST_FITTED = 20_000
_WINDOWS_AT_ONCE = 8192


def evidence_for_classes(
    embeddings: Sequence[np.ndarray | DiskRows], labels: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """By recording, what a ridge regression onto the `labels` adds to each window's logits.

    `labels` are `[window, class]`. Each class weighs the same, however long it lasts.
    """
    every = sum(map(len, labels)) // _MOST_FITTED + 1
    points, classes = (
        np.concatenate(
            [block for rows in arrays for block in _blocks(rows, every)], dtype=np.float64
        )
        for arrays in (embeddings, labels)
    )
    weights = 1 / (classes @ classes.sum(0) + _FEW_WINDOWS)[:, None]
    weights /= weights.sum()
    centre, variance = (points * weights).sum(0), max(points.var(0).sum(), 1e-12)
    points -= centre
    scatter = points.T @ (points * weights) + _RIDGE * variance * np.eye(points.shape[1])
    slopes = _WEIGHT * np.linalg.solve(scatter, points.T @ (classes * weights))
    slopes, at_centre = slopes.astype(np.float32), (centre @ slopes).astype(np.float32)
    return [
        np.concatenate([block @ slopes - at_centre for block in _blocks(rows)])
        for rows in embeddings
    ]


def _blocks(rows: np.ndarray | DiskRows, every: int = 1) -> Iterator[np.ndarray]:
    """`rows[::every]`, a block at a time."""
    size = (_WINDOWS_AT_ONCE // every + 1) * every
    return (rows[first : first + size : every] for first in range(0, len(rows), size))
