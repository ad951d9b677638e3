"""A skeleton as the page's 3D figure takes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from harlab.apps.review.arrays import Arrays
from harlab.data.cache import Facts
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError
from harlab.kinematics.names import bones
from harlab.kinematics.skeleton import Skeleton
from harlab.recording import Attribute, Signal

RATE = 30.0
MAX_SECONDS = 30


def prepared(signal: Signal, body: Mapping[str, Attribute]) -> tuple[Facts, Arrays]:
    """From joint positions or a suit's orientations.

    The hips are over the origin and the lowest joint is on the floor. On average the body faces
    x, so that turning stays visible.
    """
    positions, orientations = (signal, None) if signal.kind == "skeleton" else (None, signal)
    skeleton = Skeleton.of(positions, orientations, body, RATE)
    links = bones(skeleton.joints)
    names = sorted({name for bone in links for name in bone})
    hips = skeleton.joints.get("pelvis", skeleton.middle("hip"))
    if not names or hips is None:
        raise HarlabError("Its joints make no figure.")
    points = np.stack([skeleton.joints[name] for name in names], 1).astype(np.float32)
    points[..., :2] -= hips[:, None, :2]
    points[..., 2] -= skeleton.floor()[:, None]
    x, y, _ = np.nansum(skeleton.heading()[:, 0], 0)
    cos, sin = np.cos(angle := np.arctan2(y, x)), np.sin(angle)
    points[..., :2] = points[..., :2] @ np.array([[cos, -sin], [sin, cos]], np.float32)
    facts = {
        "kind": "skeleton",
        "joints": names,
        "bones": [(names.index(parent), names.index(child)) for parent, child in links],
    }
    millimetres = (1000 * points).round().reshape(len(points), -1)
    return facts, {"points": millimetres, "first_frame": np.array([skeleton.grid.start])}


def between(arrays: Arrays, start: float, end: float) -> dict[str, Any]:
    if end - start > MAX_SECONDS + 1e-6:
        raise HarlabError(f"Ask for at most {MAX_SECONDS} s of poses at a time.")
    points, [first] = arrays["points"], arrays["first_frame"]
    wanted = grid_range(start, end, RATE)
    frames = np.arange(max(wanted.start, first), min(wanted.stop + 1, first + len(points)))
    return {"times": (frames / RATE).tolist(), "points": points[frames - first].tolist()}
