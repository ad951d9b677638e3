"""Anatomical joint angles in degrees, zero when standing with the arms hanging.

A limb's swing from that pose is split into flexion (forwards) and abduction (outwards). This has no
gimbal lock below 180 degrees. A limb's rotation is positive inwards. For the trunk and the neck,
side bend and rotation are positive to the left.
"""

import numpy as np

from harlab.kinematics.forward import inverse, rotate, unit
from harlab.kinematics.names import SIDES
from harlab.kinematics.skeleton import Skeleton

MIN_BEND = 20
"""Without orientations, a limb's rotation shows only while its elbow or knee is bent this much."""
MAX_SWING = 120
"""Beyond this, a small error in a limb's direction is a large one in its rotation."""
_X, _Y, _Z = np.eye(3, dtype=np.float32)


def _frame(up: np.ndarray, left: np.ndarray) -> np.ndarray:
    """`[frame, axis, 3]`: orthonormal axes forwards, left and up."""
    forwards = unit(np.cross(left, up))
    return np.stack([forwards, np.cross(unit(up), forwards), unit(up)], 1)


def _in_frame(frame: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("fij,fj->fi", frame, unit(vectors))


def _angle_between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos((unit(one) * unit(other)).sum(1).clip(-1, 1)))


def _swing_twist(axis: np.ndarray, front: np.ndarray | None) -> list[np.ndarray]:
    """The swing of `axis` from z towards x and towards y, in degrees.

    With `front`, a third angle follows: its twist about `axis`, from x towards y.
    """
    x, y, z = axis.T
    horizontal = np.hypot(x, y)
    gain = np.degrees(np.arctan2(horizontal, z)) / horizontal.clip(min=1e-9)
    if front is None:
        return [gain * x, gain * y]
    unswung = front[:, :2] - axis[:, :2] * (front[:, 2] / (1 + z).clip(min=1e-3))[:, None]
    twist = np.degrees(np.arctan2(unswung[:, 1], unswung[:, 0]))
    return [gain * x, gain * y, np.where(z > np.cos(np.radians(MAX_SWING)), twist, np.nan)]


def joint_angles(skeleton: Skeleton) -> dict[str, np.ndarray]:
    """Every angle that the skeleton's joints give, under names like `right_shoulder_flexion`."""
    joints, orientations = skeleton.joints, skeleton.orientations
    angles: dict[str, np.ndarray] = {}

    def add(joint: str, motions: str, curves: list[np.ndarray]) -> None:
        for motion, curve in zip(motions.split(), curves, strict=False):
            angles[f"{joint}_{motion}"] = curve

    def bone(parent: str, child: str) -> np.ndarray | None:
        return joints[child] - joints[parent] if {parent, child} <= joints.keys() else None

    trunk, heading = skeleton.trunk(), skeleton.heading()
    if trunk is None:
        return angles
    shoulders, hips = skeleton.across("shoulder"), skeleton.across("hip")
    chest = _frame(trunk, heading[:, 1] if shoulders is None else shoulders)
    pelvis = _frame(trunk, heading[:, 1] if hips is None else hips)
    if "pelvis" in orientations and hips is not None:
        pelvis = _frame(rotate(orientations["pelvis"], _Z), hips)
    front = None if shoulders is None or hips is None else _in_frame(heading, chest[:, 0])
    add("trunk", "flexion side_bend rotation", _swing_twist(_in_frame(heading, trunk), front))
    if "head" in orientations:
        top, face = (_in_frame(chest, rotate(orientations["head"], axis)) for axis in (_Z, _X))
        add("neck", "flexion side_bend rotation", _swing_twist(top, face))
    elif (head := bone("neck", "head_tip" if "head_tip" in joints else "head")) is not None:
        add("neck", "flexion side_bend", _swing_twist(_in_frame(chest, head), None))

    for side, sign in zip(SIDES, (1, -1), strict=True):
        hanging = np.array([1, sign, -1], np.float32)  # forwards, outwards and down
        limbs = (chest, "shoulder elbow wrist", 1), (pelvis, "hip knee ankle", -1)
        for frame, limb, bend_direction in limbs:
            root, hinge, end = (f"{side}_{name}" for name in limb.split())
            upper, lower, front = bone(root, hinge), bone(hinge, end), None
            if upper is None:
                continue
            if lower is not None:
                angles[f"{hinge}_flexion"] = bend = _angle_between(upper, lower)
                normal = lower - unit(upper) * (lower * unit(upper)).sum(1, keepdims=True)
                front = np.where(bend[:, None] > MIN_BEND, bend_direction * normal, np.nan)
            front = rotate(orientations[root], _X) if root in orientations else front
            if front is not None:
                front = _in_frame(frame, front) * hanging
            flexion, abduction, *twist = _swing_twist(_in_frame(frame, upper) * hanging, front)
            add(root, "flexion abduction rotation", [flexion, abduction, *np.negative(twist)])

        elbow, wrist, knee, ankle = (f"{side}_{n}" for n in ("elbow", "wrist", "knee", "ankle"))
        forearm, hand = bone(elbow, wrist), bone(wrist, f"{side}_hand")
        if elbow in orientations and wrist in orientations:
            # In the T-pose the palm faces down and the thumb points forwards.
            x, y, z = rotate(inverse(orientations[elbow]), rotate(orientations[wrist], sign * _Y)).T
            add(wrist, "flexion abduction", _swing_twist(np.column_stack([-z, x, sign * y]), None))
        elif forearm is not None and hand is not None:
            angles[f"{wrist}_flexion"] = _angle_between(forearm, hand)
        shank, foot = bone(knee, ankle), bone(ankle, f"{side}_toe")
        foot = rotate(orientations[ankle], _X) if ankle in orientations else foot
        if shank is not None and foot is not None:
            angles[f"{ankle}_flexion"] = _angle_between(shank, foot) - 90
    return {
        name: angle.astype(np.float32) for name, angle in angles.items() if np.isfinite(angle).any()
    }
