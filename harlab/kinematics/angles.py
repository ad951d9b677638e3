"""Anatomical joint angles in degrees, zero when standing with the arms hanging.

A limb's swing from there is split into flexion (forwards) and abduction (outwards), which has no
gimbal lock below 180 degrees. Rotation is inwards about the limb. The trunk and the neck bend
sideways and rotate to the left.
"""

import numpy as np

from harlab.kinematics.forward import inverse, rotate, unit
from harlab.kinematics.names import SIDES
from harlab.kinematics.skeleton import Skeleton

LEAST_BEND = 20
"""Without orientations, a limb's rotation shows only while its elbow or knee is bent this much."""
MOST_SWING = 120
"""Beyond this, a small error in a limb's direction is a large one in its rotation."""
_X, _Y, _Z = np.eye(3, dtype=np.float32)


def _frame(up: np.ndarray, left: np.ndarray) -> np.ndarray:
    forwards = unit(np.cross(left, up))
    return np.stack([forwards, np.cross(unit(up), forwards), unit(up)], 1)


def _within(frame: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("fij,fj->fi", frame, unit(vectors))


def _between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos((unit(one) * unit(other)).sum(1).clip(-1, 1)))


def _swing(axis: np.ndarray, front: np.ndarray | None) -> list[np.ndarray]:
    """Of `axis` away from z, towards x and towards y; and the turn of `front` from x towards y."""
    x, y, z = axis.T
    level = np.hypot(x, y)
    gain = np.degrees(np.arctan2(level, z)) / level.clip(min=1e-9)
    if front is None:
        return [gain * x, gain * y]
    back = front[:, :2] - axis[:, :2] * (front[:, 2] / (1 + z).clip(min=1e-3))[:, None]
    turn = np.degrees(np.arctan2(back[:, 1], back[:, 0]))
    return [gain * x, gain * y, np.where(z > np.cos(np.radians(MOST_SWING)), turn, np.nan)]


def joint_angles(skeleton: Skeleton) -> dict[str, np.ndarray]:
    """Those that its joints allow, under names such as `right_shoulder_flexion`."""
    joints, turned, found = skeleton.joints, skeleton.orientations, dict[str, np.ndarray]()

    def keep(joint: str, motions: str, angles: list[np.ndarray]) -> None:
        found.update((f"{joint}_{m}", own) for m, own in zip(motions.split(), angles, strict=False))

    def bone(parent: str, child: str) -> np.ndarray | None:
        return joints[child] - joints[parent] if {parent, child} <= joints.keys() else None

    trunk, heading = skeleton.trunk(), skeleton.heading()
    if trunk is None:
        return found
    shoulders, hips = skeleton.across("shoulder"), skeleton.across("hip")
    chest = _frame(trunk, heading[:, 1] if shoulders is None else shoulders)
    pelvis = _frame(trunk, heading[:, 1] if hips is None else hips)
    if "pelvis" in turned and hips is not None:
        pelvis = _frame(rotate(turned["pelvis"], _Z), hips)
    front = None if shoulders is None or hips is None else _within(heading, chest[:, 0])
    keep("trunk", "flexion side_bend rotation", _swing(_within(heading, trunk), front))
    if "head" in turned:
        top, face = (_within(chest, rotate(turned["head"], axis)) for axis in (_Z, _X))
        keep("neck", "flexion side_bend rotation", _swing(top, face))
    elif (head := bone("neck", "head_tip" if "head_tip" in joints else "head")) is not None:
        keep("neck", "flexion side_bend", _swing(_within(chest, head), None))

    for side, out in zip(SIDES, (1, -1), strict=True):
        hanging = np.array([1, out, -1], np.float32)  # forwards, outwards and down
        for frame, limb, ahead in (
            (chest, "shoulder elbow wrist", 1),
            (pelvis, "hip knee ankle", -1),
        ):
            root, hinge, end = (f"{side}_{name}" for name in limb.split())
            upper, lower, front = bone(root, hinge), bone(hinge, end), None
            if upper is None:
                continue
            if lower is not None:
                found[f"{hinge}_flexion"] = bend = _between(upper, lower)
                square = lower - unit(upper) * (lower * unit(upper)).sum(1, keepdims=True)
                front = np.where(bend[:, None] > LEAST_BEND, ahead * square, np.nan)
            front = rotate(turned[root], _X) if root in turned else front
            axes = [
                None if own is None else _within(frame, own) * hanging for own in (upper, front)
            ]
            assert axes[0] is not None
            flexion, abduction, *outwards = _swing(axes[0], axes[1])
            keep(
                root,
                "flexion abduction rotation",
                [flexion, abduction, *(-own for own in outwards)],
            )

        elbow, wrist, knee, ankle = (f"{side}_{n}" for n in ("elbow", "wrist", "knee", "ankle"))
        forearm, hand = bone(elbow, wrist), bone(wrist, f"{side}_hand")
        if {elbow, wrist} <= turned.keys():  # in the T-pose the palm is down, the thumb forwards
            x, y, z = rotate(inverse(turned[elbow]), rotate(turned[wrist], out * _Y)).T
            keep(wrist, "flexion abduction", _swing(np.column_stack([-z, x, out * y]), None))
        elif forearm is not None and hand is not None:
            found[f"{wrist}_flexion"] = _between(forearm, hand)
        shank, foot = bone(knee, ankle), bone(ankle, f"{side}_toe")
        foot = rotate(turned[ankle], _X) if ankle in turned else foot
        if shank is not None and foot is not None:
            found[f"{ankle}_flexion"] = _between(shank, foot) - 90
    return {name: own.astype(np.float32) for name, own in found.items() if np.isfinite(own).any()}
