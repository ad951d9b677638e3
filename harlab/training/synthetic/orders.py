"""The orders of SOS (its section III-D)."""

import numpy as np

from harlab.training.synthetic.settings import Order

GROUPS = 16


def arranged(
    labels: np.ndarray, units: np.ndarray, order: Order, count: int, random: np.random.Generator
) -> np.ndarray:
    """The indices of about `count` rows. Neighbouring rows with equal `units` stay together.

    RS shuffles the units. AS then sorts them by label, and RDSS does so within each of 16 groups.
    """
    starts = np.flatnonzero(np.diff(units, prepend=units[0] - 1))
    lengths = np.diff(starts, append=len(units))
    shuffled = random.permutation(len(starts))
    starts, lengths = starts[shuffled], lengths[shuffled]
    # A smaller amount takes the same share of each class, so that none is lost.
    kept = np.zeros_like(lengths)
    for label in np.unique(labels):
        members = np.flatnonzero(labels[starts] == label)
        quota = -(-lengths[members].sum() * count // len(labels))
        kept[members] = np.diff(lengths[members].cumsum().clip(max=quota), prepend=0)
    reshuffled = random.permutation(np.flatnonzero(kept))
    starts, lengths = starts[reshuffled], kept[reshuffled]
    if order != "rs":
        groups = np.arange(len(starts)) * (GROUPS if order == "rdss" else 1) // len(starts)
        by_label = np.lexsort((labels[starts], groups))
        starts, lengths = starts[by_label], lengths[by_label]
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
