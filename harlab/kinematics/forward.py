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
"""Lengths between joint centres, as rough fractions of an adult's height."""
# A 17-sensor suit has no sensor on these segments. Each is interpolated: from, to, and fraction.
_INTERPOLATED = {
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
    """Removes sign flips: of q and -q, each frame takes the one nearer to the frame before."""
    flips = np.cumsum((quaternions[1:] * quaternions[:-1]).sum(-1) < 0, axis=0) % 2
    signs = np.concatenate([np.zeros_like(flips, shape=(1, *flips.shape[1:])), flips])
    return np.where(signs[..., None], -quaternions, quaternions)


@dataclass(frozen=True)
class Rig:
    """Each joint's parent, and its offset from it in the T-pose, in metres. Parents come first."""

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
        for side, sign in zip(SIDES, (1, -1), strict=True):
            half = sign * size["shoulder_width"] / 2
            rows += [
                (f"{side}_collar", "t8", (0, 0.17 * half, 0.14 * trunk)),
                (f"{side}_shoulder", f"{side}_collar", (0, 0.83 * half, 0)),
                (f"{side}_elbow", f"{side}_shoulder", (0, sign * size["upper_arm"], 0)),
                (f"{side}_wrist", f"{side}_elbow", (0, sign * size["forearm"], 0)),
                (f"{side}_hip", "pelvis", (0, sign * size["hip_width"] / 2, 0)),
                (f"{side}_knee", f"{side}_hip", (0, 0, -size["thigh"])),
                (f"{side}_ankle", f"{side}_knee", (0, 0, -size["shank"])),
                (f"{side}_toe", f"{side}_ankle", (0.09 * height, 0, -0.035 * height)),
            ]
        return cls({name: (parent, np.array(offset, float)) for name, parent, offset in rows})

    def positions(self, orientations: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """From each segment's world orientation, `[frame, 4]`, to joints relative to the root.

        A limb ends after its first segment without an orientation.
        """
        orientations = dict(orientations)
        if "chest" in orientations:
            orientations.setdefault("t8", orientations["chest"])
        for name, (one, other, share) in _INTERPOLATED.items():
            if name not in orientations and one in orientations:
                first, last = orientations[one], orientations.get(other, orientations[one])
                last = np.where((first * last).sum(-1, keepdims=True) < 0, -last, last)
                orientations[name] = unit(first + share * (last - first))
        positions: dict[str, np.ndarray] = {}
        for name, (parent, offset) in self.joints.items():
            if parent is None:
                if name not in orientations:
                    raise HarlabError(
                        f"The orientations of {listing(orientations)} lack the {name}."
                    )
                positions[name] = np.zeros((len(orientations[name]), 3), np.float32)
            elif parent in positions and parent in orientations:
                bone = rotate(unit(orientations[parent]), offset).astype(np.float32)
                positions[name] = positions[parent] + bone
        return positions
