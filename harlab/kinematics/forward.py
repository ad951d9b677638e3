"""Forward kinematics. Quaternions are w, x, y, z; in the T-pose x is forwards, y left and z up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harlab.errors import HarlabError, listing
from harlab.kinematics.names import SIDES

PROPORTIONS = {
    "trunk": 0.3,
    "shoulder_width": 0.2,
    "hip_width": 0.1,
    "upper_arm": 0.17,
    "forearm": 0.146,
    "thigh": 0.245,
    "shank": 0.246,
}
"""Between joint centres, as rough shares of an adult's height."""
# Segments that a 17-sensor suit has no sensor on: between which two they lie, and how far along.
_BETWEEN = {
    "l5": ("pelvis", "t8", 0.3),
    "l3": ("pelvis", "t8", 0.55),
    "t12": ("pelvis", "t8", 0.8),
    "neck": ("t8", "head", 0.5),
    **{f"{side}_toe": (f"{side}_ankle", f"{side}_ankle", 0.0) for side in SIDES},
    **{f"{side}_collar": ("t8", "t8", 0.0) for side in SIDES},
}


def rotate(quaternions: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    twice = 2 * np.cross(quaternions[..., 1:], vectors)
    return vectors + quaternions[..., :1] * twice + np.cross(quaternions[..., 1:], twice)


def inverse(quaternions: np.ndarray) -> np.ndarray:
    return quaternions * np.array([1, -1, -1, -1], quaternions.dtype)


def unit(vectors: np.ndarray) -> np.ndarray:
    """NaN where the length is zero."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(length > 1e-9, length, np.nan)


def continuous(quaternions: np.ndarray) -> np.ndarray:
    """q and -q are one orientation. This takes the one nearer to the frame before."""
    flips = np.cumsum((quaternions[1:] * quaternions[:-1]).sum(-1) < 0, axis=0) % 2
    signs = np.concatenate([np.zeros_like(flips, shape=(1, *flips.shape[1:])), flips])
    return np.where(signs[..., None], -quaternions, quaternions)


@dataclass(frozen=True)
class Rig:
    """Each joint after its parent, with its offset from that parent in the T-pose, in metres."""

    joints: Mapping[str, tuple[str | None, np.ndarray]]

    @classmethod
    def of_body(cls, height: float, **measured: float) -> "Rig":
        """23 segments. What is not `measured` follows from `PROPORTIONS`."""
        size = {name: measured.get(name, share * height) for name, share in PROPORTIONS.items()}
        trunk = size["trunk"]
        rows: list[tuple[str, str | None, tuple[float, float, float]]] = [
            ("pelvis", None, (0, 0, 0)),
            ("l5", "pelvis", (0, 0, 0.22 * trunk)),
            ("l3", "l5", (0, 0, 0.19 * trunk)),
            ("t12", "l3", (0, 0, 0.17 * trunk)),
            ("t8", "t12", (0, 0, 0.17 * trunk)),
            ("neck", "t8", (0, 0, 0.25 * trunk)),
            ("head", "neck", (0, 0, 0.053 * height)),
        ]
        for side, out in zip(SIDES, (1, -1), strict=True):
            half = out * size["shoulder_width"] / 2
            rows += [
                (f"{side}_collar", "t8", (0, 0.17 * half, 0.14 * trunk)),
                (f"{side}_shoulder", f"{side}_collar", (0, 0.83 * half, 0)),
                (f"{side}_elbow", f"{side}_shoulder", (0, out * size["upper_arm"], 0)),
                (f"{side}_wrist", f"{side}_elbow", (0, out * size["forearm"], 0)),
                (f"{side}_hip", "pelvis", (0, out * size["hip_width"] / 2, 0)),
                (f"{side}_knee", f"{side}_hip", (0, 0, -size["thigh"])),
                (f"{side}_ankle", f"{side}_knee", (0, 0, -size["shank"])),
                (f"{side}_toe", f"{side}_ankle", (0.09 * height, 0, -0.035 * height)),
            ]
        return cls({name: (parent, np.array(offset, float)) for name, parent, offset in rows})

    def positions(self, orientations: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """From each segment's orientation in the world, `[frame, 4]`, to joints about the root.

        A limb ends after its first segment without an orientation.
        """
        turned = dict(orientations)
        if "chest" in turned:
            turned.setdefault("t8", turned["chest"])
        for name, (one, other, share) in _BETWEEN.items():
            if name not in turned and one in turned:
                first, last = turned[one], turned.get(other, turned[one])
                last = np.where((first * last).sum(-1, keepdims=True) < 0, -last, last)
                turned[name] = unit(first + share * (last - first))
        found: dict[str, np.ndarray] = {}
        for name, (parent, offset) in self.joints.items():
            if parent is None:
                if name not in turned:
                    raise HarlabError(f"The orientations of {listing(turned)} lack the {name}.")
                found[name] = np.zeros((len(turned[name]), 3), np.float32)
            elif parent in found and parent in turned:
                found[name] = found[parent] + rotate(unit(turned[parent]), offset).astype(
                    np.float32
                )
        return found
