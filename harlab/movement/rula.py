"""RULA (McAtamney and Corlett, 1993) for every frame. It is a screening aid, not a diagnosis."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d
from scipy.signal import find_peaks

from harlab.kinematics.forward import unit
from harlab.kinematics.names import SIDES
from harlab.kinematics.skeleton import Skeleton
from harlab.recording import Attribute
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
HIGHEST = {"upper arm": 6, "lower arm": 3, "wrist": 4, "neck": 6, "trunk": 6, "legs": 2}
"""The top of each body part's scale."""
MEANINGS = {
    "acceptable": "acceptable, unless it is held or repeated for long",
    "investigate": "investigate; a change may be needed",
    "change soon": "investigate, and change it soon",
    "change now": "investigate, and change it now",
}
"""What the method advises for each band."""

# Thresholds in degrees, where the worksheet gives only a word.
NEUTRAL, TWISTED, ABDUCTED = 5, 15, 45
_SWING, _SWING_IN_A_REPETITION = 20, 10
REPEATS_A_MINUTE = 4
_STEADY_SECONDS = 0.5
"""A score is the median over this long, so that noise at a threshold does not make it flicker."""
_HELD_SECONDS = 0.3


class Assumptions(Settings):
    """What the sensors cannot see. Each may be an attribute in `dataset.yaml`."""

    load: float = Field(default=0.0, ge=0)
    """In kg."""
    shocks: bool = False
    wrist_twist: Literal["mid-range", "end-of-range"] = "mid-range"
    arms_supported: bool = False
    trunk_supported: bool = False

    @classmethod
    def of(
        cls, attributes: Mapping[str, Attribute], defaults: Mapping[str, Attribute], owner: object
    ) -> "Assumptions":
        """The `attributes` of `owner`, a subject or a recording, override the `defaults`."""
        stated = {name: value for name, value in attributes.items() if name in cls.model_fields}
        return cls.parse({**defaults, **stated}, f"The attributes of {owner}")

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
    muscle_use: dict[str, np.ndarray]
    """For each arm and for the `body`, the frames in which its work is repeated or static."""


def band_of(score: int) -> str:
    return next(band for band, (low, high) in BANDS.items() if low <= score <= high)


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
        peaks = find_peaks(angle, prominence=_SWING, wlen=minute)[0]
        first, stop = np.searchsorted(peaks, [frames - minute // 2, frames + minute // 2])
        repeated |= stop - first >= REPEATS_A_MINUTE
        if static.any():
            static &= maximum_filter1d(angle, minute) - minimum_filter1d(angle, minute) < 10
    return repeated | (maximum_filter1d(static, minute) & awkward)


def _moving_in(repetitions: Sequence[slice], angles: list[np.ndarray]) -> np.ndarray:
    """The frames of those `repetitions` in which one of the `angles` moves."""
    curves = np.stack(angles)
    moving = np.zeros(curves.shape[1], bool)
    for frames in repetitions:
        swings = np.fmax.reduce(curves[:, frames], 1) - np.fmin.reduce(curves[:, frames], 1)
        moving[frames] = (swings >= _SWING_IN_A_REPETITION).any()
    return moving


def _upper_arm(flexion: np.ndarray, abduction: np.ndarray) -> np.ndarray:
    """By its elevation in any plane. Swung backwards, it scores 2 at most."""
    elevation = np.hypot(flexion, abduction)
    score = 1 + np.digitize(elevation, [20, 45, 90], True)
    is_extended = (flexion < -np.abs(abduction)) & (elevation <= 90)
    return np.where(is_extended, score.clip(max=2), score) + (abduction > ABDUCTED)


def _load_score(assumptions: Assumptions, muscle_use: np.ndarray) -> np.ndarray:
    score = 2 if assumptions.load > 10 else 1 if assumptions.load >= 2 else 0
    return np.where(assumptions.shocks, 3, score + muscle_use if score else 0)


def rula(
    skeleton: Skeleton,
    angles: Mapping[str, np.ndarray],
    assumptions: Assumptions,
    repetitions: Sequence[slice] = (),
) -> Rula | None:
    """None without a trunk and an arm. Other joints that are missing count as neutral.

    `repetitions` has the frames of each counted one that is frequent enough to be muscle use.
    """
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

    muscle_use = {}

    def with_load(part: str, is_used: np.ndarray, joints: tuple[str, ...]) -> np.ndarray:
        """The muscle plus the load score."""
        moved = [curve for name, curve in angles.items() if name.startswith(joints)]
        muscle_use[part] = is_used | _moving_in(repetitions, moved)
        return muscle_use[part] + _load_score(assumptions, muscle_use[part])

    def steady(score: np.ndarray) -> np.ndarray:
        frames = round(_STEADY_SECONDS * skeleton.rate) // 2 * 2 + 1
        return median_filter(score.astype(np.int8), frames, mode="mirror")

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
    body_extra = with_load(
        "body",
        _muscle_use([neck_flexion, trunk_flexion], skeleton.rate, awkward),
        ("neck", "trunk", "left_knee", "right_knee"),
    )

    hips, shoulders = joints.get("pelvis", skeleton.middle("hip")), skeleton.across("shoulder")
    left = unit(skeleton.heading()[:, 1] if shoulders is None else shoulders)
    wrist_twist = 1 if assumptions.wrist_twist == "mid-range" else 2
    scores = []
    for side in arms:
        shoulder, elbow = angle(f"{side}_shoulder_flexion"), angle(f"{side}_elbow_flexion")
        height = ((joints[f"{side}_shoulder"] - hips) * unit(trunk)).sum(1)
        upper = _upper_arm(shoulder, abduction := angle(f"{side}_shoulder_abduction"))
        upper += height > np.nanmedian(height) + 0.05  # a raised shoulder
        leftwards = ((joints[f"{side}_wrist"] - hips - trunk) * left).sum(1)
        outwards = leftwards if side == "left" else -leftwards
        lower = np.where((elbow < 60) | (elbow > 100), 2, 1) + ((outwards < 0) | (outwards > 0.45))
        wrist = 1 + np.digitize(np.abs(angle(f"{side}_wrist_flexion")), [NEUTRAL, 15], True)
        wrist += np.abs(angle(f"{side}_wrist_abduction")) > TWISTED
        arm = (upper - assumptions.arms_supported, lower, wrist, wrist_twist)
        arm_extra = with_load(
            f"{side} arm",
            _muscle_use([shoulder, abduction, elbow], skeleton.rate, upper > 1),
            tuple(f"{side}_{joint}" for joint in ("shoulder", "elbow", "wrist")),
        )
        visible = np.isfinite(angles["trunk_flexion"] + angles[f"{side}_elbow_flexion"])
        for part, score in {"upper arm": upper, "lower arm": lower, "wrist": wrist}.items():
            parts[f"{side} {part}"] = score * visible
        scores.append(np.where(visible, grand_score(arm, body, arm_extra, body_extra), 0))
    parts = {name: steady(score) for name, score in parts.items()}
    return Rula(steady(np.max(scores, 0)), parts, list(missing), muscle_use)


def band_shares(seconds: np.ndarray) -> dict[str, float] | None:
    """From the seconds at each score to each band's share of the time. None if none was scored."""
    if not (total := seconds[1:].sum()):
        return None
    return {band: round(seconds[a : b + 1].sum() / total, 4) for band, (a, b) in BANDS.items()}


def worst_moments(posture: Rula, rate: float, count: int = 3) -> list[tuple[int, int, str]]:
    """Frame, score and causes of the worst postures that keep their score a while, 5 s apart."""
    frames = round(_HELD_SECONDS * rate) // 2 * 2 + 1
    lowest, highest = (f(posture.scores, frames) for f in (minimum_filter1d, maximum_filter1d))
    lasting = np.where(lowest == highest, posture.scores, 0)
    severity = lasting + np.sum(list(posture.parts.values()), 0) / 100  # the parts break ties
    moments: list[tuple[int, int, str]] = []
    while len(moments) < count and severity.max() >= BANDS["investigate"][0]:
        frame = int(severity.argmax())
        worst_parts = sorted(posture.parts, key=lambda name: -posture.parts[name][frame])[:2]
        causes = ", ".join(f"{name} {posture.parts[name][frame]}" for name in worst_parts)
        moments.append((frame, int(lasting[frame]), causes))
        severity[max(0, frame - round(5 * rate)) : frame + round(5 * rate)] = 0
    return moments
