"""Which way is up, for a camera that is tilted."""

from collections.abc import Mapping

import numpy as np

from harlab.kinematics.forward import unit
from harlab.kinematics.names import SIDES

_NEEDED = {"pelvis", "neck", *(f"{s}_{joint}" for s in SIDES for joint in ("hip", "knee", "ankle"))}
_STRAIGHT_KNEE = np.cos(np.radians(40))
_LEAST_STANDING_SHARE = 0.1
_UPPER_BODY_SHARE = 0.3
"""The centre of mass lies this far from the pelvis towards the neck."""
_LEAN = 12
"""Degrees by which the network leans an upright trunk towards a level camera."""


def standing_axes(joints: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """Unit vectors from the feet to the centre of mass, in the frames with two straight legs.

    Whoever stands has their weight above their feet, however far they stoop. None if there are
    too few such frames, or `joints` lacks a leg.
    """
    if not joints.keys() >= _NEEDED:
        return None
    ankles = [joints[f"{side}_ankle"] for side in SIDES]
    is_standing = np.isfinite(joints["neck"][:, 0])
    for side, ankle in zip(SIDES, ankles, strict=True):
        hip, knee = joints[f"{side}_hip"], joints[f"{side}_knee"]
        is_standing &= (unit(knee - hip) * unit(ankle - knee)).sum(1) > _STRAIGHT_KNEE
    if is_standing.mean() < _LEAST_STANDING_SHARE:
        return None
    centre = joints["pelvis"] + _UPPER_BODY_SHARE * (joints["neck"] - joints["pelvis"])
    return unit(centre - np.mean(ankles, 0))[is_standing]


def rotation(joints: Mapping[str, np.ndarray], tilt: float | None) -> np.ndarray:
    """`points @ rotation` has z up, for points with x right, y away and z up in the picture.

    `tilt` is the degrees by which the camera looks down, if that is stated. Without it and
    without legs, the camera counts as level: to take the trunk as upright would hide a worker
    who stoops throughout.
    """
    axes = standing_axes(joints) if tilt is None else None
    up = np.zeros(3) if axes is None else np.median(axes, 0)
    if up[2] < 0.5:  # more than 60 degrees from the picture's top, the person is rather lying
        pitch = np.radians((tilt or 0) + _LEAN)
        up = np.array([0, -np.sin(pitch), np.cos(pitch)])
    right = unit(np.cross([0, 1, 0], up))
    return np.column_stack([right, np.cross(unit(up), right), unit(up)]).astype(np.float32)
