"""The body's centre of mass."""

import re
from collections.abc import Sequence

import numpy as np

from harlab.dsp.channels import triples

# Rough shares of the body's mass, each spread over the joints whose names match.
_MASSES = {
    "head|neck": 0.08,
    "spine|chest|thorax|waist|shoulder|collar|^[lt]\\d": 0.33,
    "hip|pelvis|upper_?leg": 0.29,
    "knee|lower_?leg": 0.15,
    "ankle|foot|toe": 0.07,
    "elbow|arm": 0.05,
    "wrist|hand": 0.03,
}


def centre_of_mass(values: np.ndarray, channels: Sequence[str]) -> np.ndarray:
    """`[..., channel]` of a skeleton to `[..., 3]`. If no name is known, the joints' mean."""
    joints = {name: columns for name, columns in triples(channels).items() if name != "travel"}
    weights = np.zeros(len(joints))
    for pattern, share in _MASSES.items():
        matches = np.array([bool(re.search(pattern, name)) for name in joints]) & (weights == 0)
        weights[matches] = share / max(1, matches.sum())
    return np.average(
        values[..., list(joints.values())], axis=-2, weights=weights if weights.any() else None
    )
