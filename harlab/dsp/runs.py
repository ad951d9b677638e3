"""Stretches of consecutive samples that share a property."""

import numpy as np


def runs_of(flags: np.ndarray) -> np.ndarray:
    """`[run, 2]`: the first index of each run of True, and the one after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
