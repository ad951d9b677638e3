"""A simulated person who turns about and waves the right arm, in metres with y up."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from harlab.recording import Signal

RATE = 30
_MIDDLE = {"pelvis": (0, 1.0, 0), "neck": (0, 1.5, 0), "head": (0, 1.7, 0)}
_LEFT = {
    "shoulder": (0.2, 1.5, 0),
    "elbow": (0.2, 1.2, 0),
    "wrist": (0.2, 1.2, 0.25),
    "hip": (0.1, 0.95, 0),
    "knee": (0.1, 0.5, 0),
    "ankle": (0.1, 0.08, 0),
    "foot": (0.1, 0.02, 0.14),
}
POSE = _MIDDLE | {
    f"{side}_{name}": (sign * x, y, z)
    for side, sign in (("left", 1), ("right", -1))
    for name, (x, y, z) in _LEFT.items()
}
JOINTS = list(POSE)
CHANNELS = tuple(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz")


def waving(seconds=30, seed=0, noise=0.002, speed=0.05):
    """`[frame, joint, 3]`, 3 m from the camera and drifting sideways at `speed`."""
    times = np.arange(seconds * RATE) / RATE
    points = np.tile(np.array(list(POSE.values()), float), (len(times), 1, 1))
    swing = np.column_stack([0 * times, np.sin(3 * times), np.cos(3 * times)])
    points[:, JOINTS.index("right_wrist")] = POSE["right_elbow"] + 0.25 * swing
    points = points @ Rotation.from_euler("y", 40, degrees=True).as_matrix().T
    points += np.column_stack([speed * times, 0 * times, 3 + 0 * times])[:, None]
    return points + np.random.default_rng(seed).normal(0, noise, points.shape)


def losing(points, joints, start=0, end=None, written=np.nan):
    """`written` is what the tracker writes meanwhile; `"last"` freezes the joints."""
    points, frames = points.copy(), slice(round(start * RATE), end and round(end * RATE))
    columns = [JOINTS.index(joint) for joint in joints]
    points[frames, columns] = points[frames.start - 1, columns] if written == "last" else written
    return points


def signal_of(points):
    times, values = np.arange(len(points)) / RATE, points.reshape(len(points), -1)
    return Signal(times, values.astype(np.float32), CHANNELS, (None,) * len(CHANNELS), "skeleton")


def table_of(points):
    signal = signal_of(points)
    return pd.DataFrame(signal.values, columns=CHANNELS).assign(time=signal.times)
