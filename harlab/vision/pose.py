"""The stream `VIDEO.pose`: one person's skeleton, smooth and upright."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.ndimage import median_filter

from harlab.data.cache import Entry, Facts, write_rows
from harlab.dsp.smoothing import MOST_NEIGHBOURS, smoothed
from harlab.dsp.timing import covered
from harlab.io.archives import version_of
from harlab.io.description import StreamDescription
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
_MARGIN = MOST_NEIGHBOURS + 2
"""Frames on either side that the smoothing and the median read."""
_LEAST_MAPPED_ROWS = 8192
"""Shorter skeletons are read into memory, since each memory map holds a file open."""


def version(settings: StreamDescription) -> object:
    return REVISION, people.version(), settings.person, settings.tilt


def compute(paths: Sequence[Path], settings: StreamDescription) -> Signal:
    """Through the cache, and without the joints that are never seen, unless none ever is."""

    def build(file: BinaryIO) -> Facts:
        track = SkeletonTrack(people.people_in(paths), settings.person, settings.tilt)
        is_kept = np.repeat(track.is_ever_seen | ~track.is_ever_seen.any(), 3)
        file.write(track.times.data)
        for block in track.blocks:
            write_rows(file, track.values(block)[:, is_kept])
        return {"rows": len(track.times), "channels": np.array(CHANNELS)[is_kept].tolist()}

    entry = Entry(("pose", [*map(version_of, paths)], version(settings)), build)
    count, channels = entry.facts["rows"], tuple(entry.facts["channels"])
    stored = np.array(entry.rows(1), copy=count < _LEAST_MAPPED_ROWS).ravel()
    times, values = stored[: 2 * count].view(np.float64), stored[2 * count :].reshape(count, -1)
    return Signal(times, values, channels, ("m",) * len(channels), "skeleton", up="z", scale=1.0)


class SkeletonTrack:
    """One person's skeleton, computed for a few frames at a time.

    It has a row for each frame that shows the person, and `times` are the files' own.
    """

    def __init__(self, everybody: people.People, person: int | None, tilt: float | None) -> None:
        self._everybody, self._rows = everybody, everybody.rows_of(person)
        self.times = everybody.times[self._rows]
        self._returns = np.searchsorted(self.times, [start for start, _ in covered(self.times)[1:]])
        size = people.ROWS_AT_ONCE
        self.blocks = [slice(first, first + size) for first in range(0, len(self.times), size)]
        self.is_ever_seen, samples = np.zeros(len(JOINTS), bool), []
        for block in self.blocks:
            points = self._smooth_points(block)
            self.is_ever_seen |= np.isfinite(points[..., 0]).any(0)
            samples.append(points[:: len(self.blocks)].copy())
        joints = dict(zip(JOINTS, np.concatenate(samples).swapaxes(0, 1), strict=True))
        self._rotation = upright.rotation(joints, tilt)

    def values(self, frames: slice) -> np.ndarray:
        """`CHANNELS` in metres: x to the picture's right, y away from the camera, z up.

        The pelvis stays put, and a hidden joint is NaN.
        """
        points = self._smooth_points(frames) @ self._rotation
        points[..., 2] += _PELVIS_HEIGHT
        return points.reshape(len(points), len(CHANNELS))

    def _smooth_points(self, frames: slice) -> np.ndarray:
        first, stop, _ = frames.indices(len(self.times))
        around = slice(max(0, first - _MARGIN), stop + _MARGIN)
        times, rows = self.times[around], self._rows[around]
        points, visibility = _joints(
            *(self._everybody.take(rows, field) for field in ("metres", "pixels", "visibility"))
        )
        returns = self._returns - around.start
        for stretch in np.split(points, returns[(returns > 0) & (returns < len(rows))]):
            usual = median_filter(stretch, (5, 1, 1), mode="nearest")
            is_glitch = np.linalg.norm(stretch - usual, axis=2) > _GLITCH
            stretch[is_glitch] = usual[is_glitch]
        points = smoothed(times, points, SMOOTHING_SECONDS)
        points[smoothed(times, visibility, SMOOTHING_SECONDS, degree=0) < 0.5] = np.nan
        return points[first - around.start : stop - around.start]


def _joints(
    metres: np.ndarray, pixels: np.ndarray, visibility: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Places `[frame, joint, 3]` from the pelvis, in the camera's axes, and visibilities."""
    metres, pixels = (x - x[:, HIPS].mean(1, keepdims=True) for x in (metres, pixels[..., :2]))
    # The network gives each place twice, in metres and in the picture. Their mean is the best.
    fit = (metres[:, _LONG_BONES, :2] * pixels[:, _LONG_BONES]).sum((1, 2))
    scales = fit / (pixels[:, _LONG_BONES] ** 2).sum((1, 2)).clip(min=1e-9)
    right, down = np.moveaxis(metres[..., :2] + scales[:, None, None] * pixels, 2, 0) / 2
    landmarks = np.stack([right, _DEPTH_GAIN * metres[..., 2], -down], 2)
    points = np.stack([landmarks[:, members].mean(1) for members in JOINTS.values()], 1)
    seen = np.stack([visibility[:, members].max(1) for members in JOINTS.values()], 1)
    # Behind a bench the hips are hidden, but the upper body still shows where the trunk ends.
    seen[:, 0] = seen[:, :2].max(1)
    points[:, 0] = 0  # without rounding noise, which would pass for movement
    return points, seen
