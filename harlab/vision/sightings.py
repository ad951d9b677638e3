"""A sighting is one person in one frame, as a row of the cache."""

import numpy as np

from harlab.kinematics.names import BLAZEPOSE
from harlab.vision.blazepose import JOINTS, Frame, Pose


def joints_named(*names: str) -> list[int]:
    """The left and the right landmark of each name."""
    return [BLAZEPOSE.index(f"{side}_{name}") for name in names for side in ("left", "right")]


SHOULDERS, HIPS, EARS = joints_named("shoulder"), joints_named("hip"), joints_named("ear")
FACE = slice(0, SHOULDERS[0])
_CLOTHES = (("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"))

SIGHTING = np.dtype(
    [
        ("time", "f8"),  # in the files' own time
        ("frame", "i4"),
        ("track", "i4"),  # changes whenever the person was lost
        ("score", "f4"),
        ("pixels", "f4", (JOINTS, 3)),
        ("visibility", "f4", (JOINTS,)),
        ("metres", "f4", (JOINTS, 3)),
        ("colours", "f4", (len(_CLOTHES), 3)),
    ]
)


def sighting(time: float, number: int, track: int, pose: Pose, frame: Frame) -> np.ndarray:
    colours = [_colour(frame, pose, joints_named(*part)) for part in _CLOTHES]
    values = (time, number, track, pose.score, pose.pixels, pose.visibility, pose.metres, colours)
    return np.array(values, SIGHTING)


def _colour(frame: Frame, pose: Pose, joints: list[int]) -> np.ndarray:
    """The median red, green and blue between two pairs of joints, from 0 to 1. NaN if hidden."""
    starts, ends = pose.pixels[joints, :2].reshape(2, 2, 2)
    is_seen = pose.visibility[joints].reshape(2, 2).min(0) > 0.5
    shares = np.linspace(0.2, 0.8, 5)[:, None, None]
    points = starts + shares * (ends - starts)
    if joints == SHOULDERS + HIPS:  # the trunk's edges may show the background
        points, is_seen = (
            (points + points.mean(1, keepdims=True)) / 2,
            pose.visibility[SHOULDERS] > 0.5,
        )
    points = points[:, is_seen].reshape(-1, 2).astype(int)
    points = points[((points >= 0) & (points < (frame.width, frame.height))).all(1)]
    if not len(points):
        return np.full(3, np.nan)
    return np.sort(frame.pixels[points[:, 1], points[:, 0]], 0)[len(points) // 2] / 255


def trunk_size(pixels: np.ndarray) -> np.ndarray:
    """The trunk's length in pixels; from its width, if it is foreshortened."""
    shoulders, hips = pixels[..., SHOULDERS, :2], pixels[..., HIPS, :2]
    length = np.linalg.norm(shoulders.mean(-2) - hips.mean(-2), axis=-1)
    width = np.linalg.norm(shoulders[..., 0, :] - shoulders[..., 1, :], axis=-1)
    return np.maximum(np.maximum(length, 1.3 * width), 1)
