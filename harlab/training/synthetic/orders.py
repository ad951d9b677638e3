"""The orders of SOS (its section III-D)."""

import numpy as np

from harlab.training.synthetic.settings import Order

GROUPS = 16


def arranged(
    labels: np.ndarray, units: np.ndarray, order: Order, count: int, random: np.random.Generator
) -> np.ndarray:
    """The numbers of about `count` rows. Neighbours with one number in `units` stay together.

    RS shuffles the units. AS then sorts them by label, and RDSS does so within each of 16 groups.
    """
    starts = np.flatnonzero(np.diff(units, prepend=units[0] - 1))
    lengths = np.diff(starts, append=len(units))
    shuffled = random.permutation(len(starts))
    starts, lengths = starts[shuffled], lengths[shuffled]
    # A smaller amount takes the same share of each class, so that none is lost.
    kept = np.zeros_like(lengths)
    for label in np.unique(labels):
        own = np.flatnonzero(labels[starts] == label)
        share = -(-lengths[own].sum() * count // len(labels))
        kept[own] = np.diff(lengths[own].cumsum().clip(max=share), prepend=0)
    again = random.permutation(np.flatnonzero(kept))
    starts, lengths = starts[again], kept[again]
    if order != "rs":
        groups = np.arange(len(starts)) * (GROUPS if order == "rdss" else 1) // len(starts)
        by_label = np.lexsort((labels[starts], groups))
        starts, lengths = starts[by_label], lengths[by_label]
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
