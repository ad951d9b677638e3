"""Recall@k of paired items, with the gallery size and the chance level that it depends on."""

import numpy as np

GALLERY = 100
RANKS = (1, 5)


def recall(
    queries: np.ndarray, items: np.ndarray, ids: np.ndarray, distinct: bool = False
) -> dict[str, np.ndarray]:
    """For each query, whether its pair is among the k most similar items of its gallery.

    Row `i` of `queries` and of `items` are a pair, and any item with the same id counts as well.
    Pairs are split at random into galleries of `GALLERY`; with `distinct`, a gallery holds each id
    once. A tie counts against the query.
    """
    order, size = np.random.default_rng(0).permutation(len(ids)), min(GALLERY, len(ids))
    rivals, positives, sizes = np.zeros((3, len(ids)))
    for first in range(0, len(ids), max(1, size)):
        rows = order[first : first + size]
        gallery = order[min(first, len(ids) - size) :][:size]  # the last one is filled up
        if distinct:
            gallery = gallery[np.unique(ids[gallery], return_index=True)[1]]
        similarity, same = queries[rows] @ items[gallery].T, ids[rows, None] == ids[gallery]
        best = np.where(same, similarity, -np.inf).max(1, keepdims=True)
        rivals[rows], positives[rows] = ((similarity >= best) & ~same).sum(1), same.sum(1)
        sizes[rows] = len(gallery)
    metrics = {f"recall_at_{k}": rivals < k for k in RANKS}
    for k in RANKS:
        remaining = (sizes[:, None] - np.arange(k)).clip(min=1)
        metrics[f"chance_at_{k}"] = 1 - (1 - positives[:, None] / remaining).clip(min=0).prod(1)
    return metrics | {"gallery": sizes}
