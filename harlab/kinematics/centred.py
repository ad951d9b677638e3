"""Normalises a skeleton for where the person stands, which way they face, and their size."""

import re
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse.csgraph import minimum_spanning_tree

from harlab.dsp.channels import triples
from harlab.dsp.timing import measured_rate
from harlab.recording import Signal

HEADING_SECONDS = 5
"""The facing direction is averaged over this long, so that a twist of the trunk stays visible."""


def body_centred(signal: Signal) -> Signal:
    """Joints relative to the hips, with x to the left and y up, in units of total bone length.

    The movement of the hips is kept as `travel`: their offset from their moving average.
    """
    joints = dict(sorted(triples(signal.channels).items()))
    filled = np.column_stack(
        [
            np.interp(signal.times, signal.times[~np.isnan(x)], x[~np.isnan(x)])
            for x in signal.values.T
        ]
    ).astype(np.float32)
    points = filled[:, list(joints.values())]

    def centre(*patterns: str) -> np.ndarray | None:
        """The mean of the joints whose names match all of `patterns`."""
        matches = [all(re.search(pattern, name) for pattern in patterns) for name in joints]
        return points[:, matches].mean(1) if any(matches) else None

    hips = centre("hip|pelvis")
    root = points.mean(1) if hips is None else hips
    up = _up(points - root[:, None], centre("head|neck|shoulder"), root, signal.up)
    left, right = (
        centre("hip|shoulder|upper_?leg", s) for s in (r"left|^l_|_l$", r"right|^r_|_r$")
    )
    steps = max(1, round(HEADING_SECONDS * measured_rate(signal.times)))
    across = np.tile(np.roll(np.abs(up), 2), (len(points), 1))
    if left is not None and right is not None:
        horizontal = uniform_filter1d(left - right, steps, axis=0) * (1 - np.abs(up))
        length = np.linalg.norm(horizontal, axis=1, keepdims=True)
        across = np.divide(horizontal, length, out=across, where=length > 0)
    frame = np.stack([across, np.broadcast_to(up, across.shape), np.cross(across, up)], -1)

    travel = root - uniform_filter1d(root, steps, axis=0, mode="nearest")
    offsets = np.concatenate([points - root[:, None], travel[:, None]], 1)
    centred = offsets @ frame / _bone_length(points)
    channels = tuple(f"{name}_{axis}" for name in [*joints, "travel"] for axis in "xyz")
    values = centred.reshape(len(points), -1).astype(np.float32)
    return replace(signal, values=values, channels=channels, units=(None,) * len(channels))


def _up(
    about_root: np.ndarray, top: np.ndarray | None, root: np.ndarray, stated: str | None
) -> np.ndarray:
    """The `stated` axis, or that from the hips to the head, or else the body's longest."""
    if stated:
        return np.eye(3)["xyz".index(stated)]
    rise = about_root.std(1).mean(0) if top is None else np.median(top - root, axis=0)
    axis = np.abs(rise).argmax()
    return np.eye(3)[axis] * (-1 if rise[axis] < 0 else 1)


def _bone_length(points: np.ndarray) -> float:
    """Total bone length, estimated as the minimum spanning tree of the distances between joints."""
    sample = points[:: max(1, len(points) // 200)]
    distances = np.linalg.norm(sample[:, :, None] - sample[:, None], axis=-1)
    return float(minimum_spanning_tree(np.quantile(distances, 0.9, axis=0)).sum()) or 1.0
