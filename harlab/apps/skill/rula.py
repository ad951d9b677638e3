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

# Thresholds in degrees, where the worksheet gives only a word.
NEUTRAL, TWISTED, ABDUCTED = 5, 15, 45


class Assumptions(Settings):
    """What the sensors cannot see. Each may be an attribute in `dataset.yaml`."""

    load: float = Field(default=0.0, ge=0)
    """In kg."""
    shocks: bool = False
    wrist_twist: Literal["mid-range", "end-of-range"] = "mid-range"
    arms_supported: bool = False
    trunk_supported: bool = False

    def __str__(self) -> str:
        flags = [name.replace("_", " ") for name, value in self if value is True]
        return ", ".join(
            [
                f"a load of {self.load:g} kg",
                f"wrist twist {self.wrist_twist}",
                *(flags or ["no support", "no shocks"]),
            ]
        )


class Rula(NamedTuple):
    scores: np.ndarray
    """By frame, the worse side's score from 1 to 7; 0 where the body was not seen."""
    parts: dict[str, np.ndarray]
    """The score of each body part, by frame."""
    missing: list[str]
    """The angles that the skeleton lacks, which count as neutral."""


def _look_up(table: np.ndarray, scores: tuple) -> np.ndarray:
    limits = zip(scores, table.shape, strict=True)
    return table[tuple(np.clip(score, 1, limit) - 1 for score, limit in limits)]


def grand_score(
    arm: tuple, body: tuple, arm_extra: np.ndarray | int, body_extra: np.ndarray | int
) -> np.ndarray:
    """`arm` and `body` index tables A and B, and each extra is the muscle plus the load score."""
    a, b = _look_up(TABLE_A, arm), _look_up(TABLE_B, body)
    return np.asarray(TABLE_C[np.minimum(a + arm_extra, 8) - 1, np.minimum(b + body_extra, 7) - 1])


def _muscle_use(angles: list[np.ndarray], rate: float, awkward: np.ndarray) -> np.ndarray:
    """Frames where a movement repeats four times a minute, or an awkward posture is static.

    Static means that all `angles` stay within 10 degrees for a minute.
    """
    minute, frames = round(60 * rate), np.arange(len(awkward))
    repeated, static = np.zeros(len(frames), bool), np.full(len(frames), len(frames) >= minute)
    for angle in map(np.nan_to_num, angles):
        peaks = find_peaks(angle, prominence=20, wlen=minute)[0]
        first, stop = np.searchsorted(peaks, [frames - minute // 2, frames + minute // 2])
        repeated |= stop - first >= 4
        static &= maximum_filter1d(angle, minute) - minimum_filter1d(angle, minute) < 10
    return repeated | (maximum_filter1d(static, minute) & awkward)


def _load_score(assumptions: Assumptions, muscle_use: np.ndarray) -> np.ndarray:
    score = 2 if assumptions.load > 10 else 1 if assumptions.load >= 2 else 0
    return np.where(assumptions.shocks, 3, score + muscle_use if score else 0)


def rula(
    skeleton: Skeleton, angles: Mapping[str, np.ndarray], assumptions: Assumptions
) -> Rula | None:
    """None without a trunk and an arm. Other joints that are missing count as neutral."""
    joints, trunk = skeleton.joints, skeleton.trunk()
    arms = [
        side
        for side in SIDES
        if {f"{side}_shoulder_flexion", f"{side}_elbow_flexion"} <= angles.keys()
    ]
    if trunk is None or "trunk_flexion" not in angles or not arms:
        return None
    missing, zero = dict[str, None](), np.zeros(len(trunk))

    def angle(name: str) -> np.ndarray:
        if name not in angles:
            missing[name.removeprefix("left_").removeprefix("right_").replace("_", " ")] = None
        return np.nan_to_num(angles.get(name, zero))

    def twist_and_bend(part: str) -> np.ndarray:
        twist, bend = angle(f"{part}_rotation"), angle(f"{part}_side_bend")
        return np.sum(np.abs([twist, bend]) > TWISTED, 0)

    def with_load(muscle_use: np.ndarray) -> np.ndarray:
        return muscle_use + _load_score(assumptions, muscle_use)

    neck_flexion, trunk_flexion = angle("neck_flexion"), angle("trunk_flexion")
    neck = np.where(neck_flexion < -NEUTRAL, 4, 1 + np.digitize(neck_flexion, [10, 20], True))
    back = 1 + np.digitize(np.abs(trunk_flexion), [NEUTRAL, 20, 60], True)
    back[assumptions.trunk_supported & (trunk_flexion <= 20)] = 1
    parts = {"neck": neck + twist_and_bend("neck"), "trunk": back + twist_and_bend("trunk")}
    if (feet := skeleton.across("ankle")) is None:
        missing["legs"] = None
    parts["legs"] = 1 + (np.abs(zero if feet is None else feet[:, 2]) > 0.1)
    body = tuple(parts.values())
    awkward = (parts["neck"] > 1) | (parts["trunk"] > 2)
    body_extra = with_load(_muscle_use([neck_flexion, trunk_flexion], skeleton.rate, awkward))

    hips, shoulders = joints.get("pelvis", skeleton.middle("hip")), skeleton.across("shoulder")
    left = unit(skeleton.heading()[:, 1] if shoulders is None else shoulders)
    wrist_twist = 1 if assumptions.wrist_twist == "mid-range" else 2
    scores = []
    for side in arms:
        shoulder, elbow = angle(f"{side}_shoulder_flexion"), angle(f"{side}_elbow_flexion")
        height = ((joints[f"{side}_shoulder"] - hips) * unit(trunk)).sum(1)
        upper = np.where(shoulder < -20, 2, 1 + np.digitize(shoulder, [20, 45, 90], True))
        upper += angle(f"{side}_shoulder_abduction") > ABDUCTED
        upper += height > np.nanmedian(height) + 0.05  # a raised shoulder
        leftwards = ((joints[f"{side}_wrist"] - hips - trunk) * left).sum(1)
        outwards = leftwards if side == "left" else -leftwards
        lower = np.where((elbow < 60) | (elbow > 100), 2, 1) + ((outwards < 0) | (outwards > 0.45))
        wrist = 1 + np.digitize(np.abs(angle(f"{side}_wrist_flexion")), [NEUTRAL, 15], True)
        wrist += np.abs(angle(f"{side}_wrist_abduction")) > TWISTED
        arm = (upper - assumptions.arms_supported, lower, wrist, wrist_twist)
        arm_extra = with_load(_muscle_use([shoulder, elbow], skeleton.rate, upper > 1))
        visible = np.isfinite(angles["trunk_flexion"] + angles[f"{side}_elbow_flexion"])
        parts |= {f"{side} upper arm": upper * visible, f"{side} wrist": wrist * visible}
        scores.append(np.where(visible, grand_score(arm, body, arm_extra, body_extra), 0))
    parts = {name: score.astype(np.int8) for name, score in parts.items()}
    return Rula(np.max(scores, 0).astype(np.int8), parts, list(missing))


def band_shares(seconds: np.ndarray) -> dict[str, float] | None:
    """From the seconds at each score to each band's share of the time. None if none was scored."""
    if not (total := seconds[1:].sum()):
        return None
    return {band: round(seconds[a : b + 1].sum() / total, 4) for band, (a, b) in BANDS.items()}


def worst_moments(posture: Rula, rate: float, count: int = 3) -> list[tuple[int, int, str]]:
    """Frame, score and causes of the worst postures that last half a second, at least 5 s apart."""
    lasting = minimum_filter1d(posture.scores, max(1, round(rate / 2)))
    severity = lasting + np.sum(list(posture.parts.values()), 0) / 100  # the parts break ties
    moments: list[tuple[int, int, str]] = []
    while len(moments) < count and severity.max() >= BANDS["investigate"][0]:
        frame = int(severity.argmax())
        worst_parts = sorted(posture.parts, key=lambda name: -posture.parts[name][frame])[:2]
        causes = ", ".join(f"{name} {posture.parts[name][frame]}" for name in worst_parts)
        moments.append((frame, int(lasting[frame]), causes))
        severity[max(0, frame - round(5 * rate)) : frame + round(5 * rate)] = 0
    return moments
