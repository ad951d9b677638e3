"""The stream `VIDEO.pose`: one person's skeleton, smooth and upright."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

from harlab.dsp.smoothing import smoothed
from harlab.dsp.timing import covered
from harlab.io.description import StreamDescription
from harlab.kinematics.lost import without_unseen_joints
from harlab.kinematics.names import BLAZEPOSE, SIDES
from harlab.recording import Signal
from harlab.vision import people, upright
from harlab.vision.sightings import EARS, HIPS, SHOULDERS, joints_named

REVISION = 1
"""Raise this with any change from sightings to the skeleton."""
_LIMBS = {
    **{name: (name,) for name in ("shoulder", "elbow", "wrist")},
    "hand": ("index", "pinky"),
    **{name: (name,) for name in ("hip", "knee", "ankle")},
    "toe": ("foot_index",),
}
JOINTS = {"pelvis": HIPS, "neck": SHOULDERS, "head": EARS} | {
    f"{side}_{joint}": [BLAZEPOSE.index(f"{side}_{landmark}") for landmark in landmarks]
    for side in SIDES
    for joint, landmarks in _LIMBS.items()
}
"""Each is the mean of these landmarks."""
CHANNELS = tuple(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz")
SMOOTHING_SECONDS = 0.1
_DEPTH_GAIN = 0.8
"""The network overstates depth: it bends a straight arm towards the camera."""
_PELVIS_HEIGHT = 1.0
"""Metres. A joint at 0, 0, 0 would be taken for a lost one."""
_GLITCH = 0.25
"""Metres from the median of five frames."""
_LONG_BONES = joints_named("shoulder", "elbow", "wrist", "hip", "knee", "ankle")


def version(settings: StreamDescription) -> object:
    return REVISION, people.version(), settings.person, settings.tilt


def compute(paths: Sequence[Path], settings: StreamDescription) -> Signal:
    everybody = people.people_in(paths)
    return without_unseen_joints(skeleton_of(everybody, settings.person, settings.tilt))


def skeleton_of(everybody: people.People, person: int | None, tilt: float | None = None) -> Signal:
    """In metres: x to the picture's right, y away from the camera, z up. The pelvis stays put.

    A hidden joint is NaN, and a frame without the person has no row.
    """
    rows = everybody.rows_of(person)
    times = everybody.sightings["time"][rows]
    blocks = [_joints(everybody.sightings[b]) for b in np.split(rows, range(4096, len(rows), 4096))]
    points, visibility = map(np.concatenate, zip(*blocks, strict=True))
    starts = np.searchsorted(times, [start for start, _ in covered(times)[1:]])
    for stretch in np.split(points, starts):
        usual = median_filter(stretch, (5, 1, 1), mode="nearest")
        is_glitch = np.linalg.norm(stretch - usual, axis=2) > _GLITCH
        stretch[is_glitch] = usual[is_glitch]
    points = smoothed(times, points, SMOOTHING_SECONDS)
    points[smoothed(times, visibility, SMOOTHING_SECONDS, degree=0) < 0.5] = np.nan
    points = points @ upright.rotation(dict(zip(JOINTS, points.swapaxes(0, 1), strict=True)), tilt)
    points[..., 2] += _PELVIS_HEIGHT
    values, units = points.reshape(len(points), -1).astype(np.float32), ("m",) * len(CHANNELS)
    return Signal(times, values, CHANNELS, units, "skeleton", up="z", scale=1.0)


def _joints(sightings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places `[frame, joint, 3]` from the pelvis, in the camera's axes, and visibilities."""
    metres, pixels = sightings["metres"], sightings["pixels"][..., :2]
    metres, pixels = (x - x[:, HIPS].mean(1, keepdims=True) for x in (metres, pixels))
    # The network gives each place twice, in metres and in the picture. Their mean is the best.
    fit = (metres[:, _LONG_BONES, :2] * pixels[:, _LONG_BONES]).sum((1, 2))
    scales = fit / (pixels[:, _LONG_BONES] ** 2).sum((1, 2)).clip(min=1e-9)
    right, down = np.moveaxis(metres[..., :2] + scales[:, None, None] * pixels, 2, 0) / 2
    landmarks = np.stack([right, _DEPTH_GAIN * metres[..., 2], -down], 2)
    points = np.stack([landmarks[:, members].mean(1) for members in JOINTS.values()], 1)
    seen = np.stack([sightings["visibility"][:, members].max(1) for members in JOINTS.values()], 1)
    # Behind a bench the hips are hidden, but the upper body still shows where the trunk ends.
    seen[:, 0] = seen[:, :2].max(1)
    points[:, 0] = 0  # without rounding noise, which would pass for movement
    return points, seen
