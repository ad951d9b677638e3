"""RULA (McAtamney and Corlett, 1993) for every frame. It is a screening aid, not a diagnosis."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.signal import find_peaks

from harlab.kinematics.forward import unit
from harlab.kinematics.names import SIDES
from harlab.kinematics.skeleton import Skeleton
from harlab.settings import Settings


def _table(rows: str, *shape: int) -> np.ndarray:
    return np.array([int(digit) for digit in rows if digit.isdigit()]).reshape(shape)


TABLE_A = _table(
    """12222333 22223333 23333344  23333444 33333444 34444455  33444455 34444455 44444555
    44444555 44444555 44455566  55555667 56666777 66677778  77777889 88888999 99999999""",
    *(6, 3, 4, 2),
)
"""By upper arm, lower arm, wrist and wrist twist."""
TABLE_B = _table(
    "132334556677 232345556777 333445566777 555667777788 777778888888 888888899999", 6, 6, 2
)
"""By neck, trunk and legs."""
TABLE_C = _table("1233455 2234455 3334456 3334566 4445677 4456677 5566777 5567777", 8, 7)
BANDS = {"acceptable": (1, 2), "investigate": (3, 4), "change soon": (5, 6), "change now": (7, 7)}

# Degrees, for what the method names without a number.
NEUTRAL, TWISTED, ABDUCTED = 5, 15, 45


class Unseen(Settings):
    """What the sensors cannot see. Each may be an attribute in `dataset.yaml`."""

    load: float = Field(default=0.0, ge=0)
    """In kg."""
    shocks: bool = False
    wrist_twist: Literal["mid-range", "end-of-range"] = "mid-range"
    arms_supported: bool = False
    trunk_supported: bool = False

    def __str__(self) -> str:
        flags = [name.replace("_", " ") for name, own in self if own is True]
        return ", ".join(
            [
                f"a load of {self.load:g} kg",
                f"wrist twist {self.wrist_twist}",
                *(flags or ["no support", "no shocks"]),
            ]
        )


class Rula(NamedTuple):
    scores: np.ndarray
    """The worse side's, from 1 to 7; 0 where the body was not seen."""
    parts: dict[str, np.ndarray]
    assumed: list[str]


def grand_score(
    arm: tuple, body: tuple, arm_extra: np.ndarray | int, body_extra: np.ndarray | int
) -> np.ndarray:
    """`arm` and `body` index tables A and B, and the extras are muscle plus load."""
    a, b = (
        table[
            tuple(np.clip(own, 1, size) - 1 for own, size in zip(scores, table.shape, strict=True))
        ]
        for table, scores in ((TABLE_A, arm), (TABLE_B, body))
    )
    return np.asarray(TABLE_C[np.minimum(a + arm_extra, 8) - 1, np.minimum(b + body_extra, 7) - 1])


def _strained(angles: list[np.ndarray], rate: float, awkward: np.ndarray) -> np.ndarray:
    """Repeated four times in a minute, or an awkward posture held within 10 degrees for as long."""
    minute, frames = round(60 * rate), np.arange(len(awkward))
    repeated, held = np.zeros(len(frames), bool), np.full(len(frames), len(frames) >= minute)
    for own in map(np.nan_to_num, angles):
        peaks = find_peaks(own, prominence=20, wlen=minute)[0]
        near = np.searchsorted(peaks, frames + minute // 2) - np.searchsorted(
            peaks, frames - minute // 2
        )
        repeated |= near >= 4
        held &= maximum_filter1d(own, minute) - minimum_filter1d(own, minute) < 10
    return repeated | (maximum_filter1d(held, minute) & awkward)


def _load(unseen: Unseen, strained: np.ndarray) -> np.ndarray:
    weight = (unseen.load >= 2) + (unseen.load > 10) * 1
    return np.where(unseen.shocks, 3, weight + strained * bool(weight))


def rula(skeleton: Skeleton, angles: Mapping[str, np.ndarray], unseen: Unseen) -> Rula | None:
    """None without a trunk and an arm. Other joints that are missing count as neutral."""
    joints, trunk = skeleton.joints, skeleton.trunk()
    arms = [
        side
        for side in SIDES
        if {f"{side}_shoulder_flexion", f"{side}_elbow_flexion"} <= angles.keys()
    ]
    if trunk is None or "trunk_flexion" not in angles or not arms:
        return None
    assumed, zero = dict[str, None](), np.zeros(len(trunk))

    def angle(name: str) -> np.ndarray:
        if name not in angles:
            assumed[name.removeprefix("left_").removeprefix("right_").replace("_", " ")] = None
        return np.nan_to_num(angles.get(name, zero))

    def askew(part: str) -> np.ndarray:
        return np.sum(
            [np.abs(angle(f"{part}_{own}")) > TWISTED for own in ("rotation", "side_bend")], 0
        )

    nod, stoop = angle("neck_flexion"), angle("trunk_flexion")
    parts = {
        "neck": np.where(nod < -NEUTRAL, 4, 1 + np.digitize(nod, [10, 20], True)) + askew("neck"),
        "trunk": np.where(
            unseen.trunk_supported & (stoop <= 20),
            1,
            1 + np.digitize(np.abs(stoop), [NEUTRAL, 20, 60], True),
        )
        + askew("trunk"),
    }
    if (feet := skeleton.across("ankle")) is None:
        assumed["legs"] = None
    parts["legs"] = 1 + (np.abs(zero if feet is None else feet[:, 2]) > 0.1)
    body = tuple(parts.values())
    tired = _strained([nod, stoop], skeleton.rate, (parts["neck"] > 1) | (parts["trunk"] > 2))
    shoulders = skeleton.across("shoulder")
    left, scores = unit(skeleton.heading()[:, 1] if shoulders is None else shoulders), []
    for side in arms:
        lift, bend = angle(f"{side}_shoulder_flexion"), angle(f"{side}_elbow_flexion")
        hips = joints.get("pelvis", skeleton.middle("hip"))
        height = ((joints[f"{side}_shoulder"] - hips) * unit(trunk)).sum(1)
        upper = np.where(lift < -20, 2, 1 + np.digitize(lift, [20, 45, 90], True))
        upper += (angle(f"{side}_shoulder_abduction") > ABDUCTED) * 1 + (
            height > np.nanmedian(height) + 0.05
        )
        outwards = ((joints[f"{side}_wrist"] - hips - trunk) * left).sum(1) * (
            1 if side == "left" else -1
        )
        lower = 1 + ((bend < 60) | (bend > 100)) * 1 + ((outwards < 0) | (outwards > 0.45))
        wrist = 1 + np.digitize(np.abs(angle(f"{side}_wrist_flexion")), [NEUTRAL, 15], True)
        wrist += np.abs(angle(f"{side}_wrist_abduction")) > TWISTED
        arm = (upper - unseen.arms_supported, lower, wrist, 1 + (unseen.wrist_twist != "mid-range"))
        parts |= {f"{side} upper arm": upper, f"{side} wrist": wrist}
        busy = _strained([lift, bend], skeleton.rate, upper > 1)
        own = grand_score(arm, body, busy + _load(unseen, busy), tired + _load(unseen, tired))
        scores.append(own * np.isfinite(angles["trunk_flexion"] + angles[f"{side}_elbow_flexion"]))
    return Rula(
        np.max(scores, 0).astype(np.int8),
        {n: own.astype(np.int8) for n, own in parts.items()},
        list(assumed),
    )


def worst_moments(found: Rula, rate: float, count: int = 3) -> list[tuple[int, int, str]]:
    """Frame, score and causes, of postures that last half a second, at least 5 s apart."""
    lasting = minimum_filter1d(found.scores, max(1, round(rate / 2)))
    left = lasting + np.sum(list(found.parts.values()), 0) / 100
    moments: list[tuple[int, int, str]] = []
    while len(moments) < count and left[frame := int(left.argmax())] >= BANDS["investigate"][0]:
        causes = sorted(found.parts, key=lambda name: -found.parts[name][frame])[:2]
        words = ", ".join(f"{name} {found.parts[name][frame]}" for name in causes)
        moments.append((frame, int(lasting[frame]), words))
        left[max(0, frame - round(5 * rate)) : frame + round(5 * rate)] = 0
    return moments
