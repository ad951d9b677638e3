"""What the motion-capture readers share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io.tables.sensors import Samples
from harlab.io.tables.times import Instants
from harlab.kinematics.names import canonical

POSITION, ORIENTATION = "position", "quat"
MAX_JOINTS = 500
# Each view of the segments: the suffixes of its channel names, and its unit.
VIEWS = {
    POSITION: (("x", "y", "z"), "m"),
    ORIENTATION: (("w", "x", "y", "z"), None),
    "acc": (("free_acc_x", "free_acc_y", "free_acc_z"), "m/s^2"),
    "velocity": (("velocity_x", "velocity_y", "velocity_z"), "m/s"),
}


def segment_samples(
    path: Path, view: str, instants: Instants, segments: Sequence[str], values: np.ndarray
) -> Samples:
    """`values` is `[frame, segment, axis]`, in metres with z up."""
    axes, unit = VIEWS[view]
    names = canonical(segments)
    if len(set(names)) < len(names) or not all(names):
        raise HarlabError(f"{path} has segments without a name of their own.")
    if not np.isfinite(values).any(0).all():
        raise HarlabError(f"{path} has no frames, or a segment without a {view} in any of them.")
    channels = tuple(f"{name}_{axis}" for name in names for axis in axes)
    flat = values.reshape(len(values), -1).astype(np.float32, copy=False)
    flat[np.isinf(flat)] = np.nan
    up = "z" if view == POSITION else None
    return Samples(instants, flat, channels, (unit,) * len(channels), up=up)


def checked_rate(path: Path, rate: float | None) -> float:
    if rate is None or not 0.1 <= rate <= 10_000:
        raise HarlabError(
            f"{path} states no usable frame rate. Do so in dataset.yaml, as in "
            "`streams: {NAME: {rate: 60}}`."
        )
    return rate
