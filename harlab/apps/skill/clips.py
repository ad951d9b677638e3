"""Movement packed small, for the report to play."""

import base64
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from harlab.apps.skill.differences import spoken
from harlab.apps.skill.motion import RATE, UNITS, Motion
from harlab.kinematics.forward import unit
from harlab.kinematics.names import bones

STEP = 3
"""Frames of the motion in one of a clip."""
_UNSEEN = -32768


@dataclass(frozen=True)
class Clip:
    start: float
    rate: float
    joints: list[str]
    bones: list[tuple[int, int]]
    points: np.ndarray
    """`[frame, joint, 3]` in mm: over the hips, facing x, with the lowest joint on the floor."""
    curves: list[tuple[str, str, float, float]]
    """Name, unit, and the values that 0 and 254 stand for. 255 is a gap."""
    levels: np.ndarray
    """`[frame, curve]`."""

    @classmethod
    def of(cls, motion: Motion, rula: np.ndarray | None) -> "Clip":
        shown = {
            (spoken(part) + f" {kind}" * (kind != "angle"), UNITS[kind]): own[::STEP]
            for (part, kind), own in motion.curves.items()
            if (kind == "angle" or part in motion.hands) and np.isfinite(own[::STEP]).any()
        }
        if rula is not None and rula[::STEP].any():
            shown["RULA", ""] = np.where(rula[::STEP] > 0, rula[::STEP], np.nan)
        count = len(motion.grid[::STEP])
        curves, levels = [], np.zeros((count, len(shown)), np.uint8)
        for place, (name, own) in enumerate(shown.items()):
            low, high = float(np.nanmin(own)), float(np.nanmax(own)) + 1e-6
            curves.append((*name, round(low, 3), round(high, 3)))
            levels[:, place] = np.nan_to_num(((own - low) / (high - low) * 254).round(), nan=255)
        clip = cls(
            motion.seconds(0),
            RATE / STEP,
            [],
            [],
            np.zeros((count, 0, 3), np.int16),
            curves,
            levels,
        )
        if not (skeleton := motion.skeleton):
            return clip
        linked = bones(skeleton.joints)
        names = sorted({name for bone in linked for name in bone})
        points = np.stack([skeleton.joints[name][::STEP] for name in names], 1)
        hips = skeleton.joints.get("pelvis", skeleton.middle("hip"))
        assert hips is not None
        points[..., :2] -= hips[::STEP, None, :2]
        points[..., 2] -= np.fmin.reduce(points[..., 2], 1)[:, None]
        left = unit(uniform_filter1d(np.nan_to_num(skeleton.heading()[::STEP, 1]), 30, axis=0))[
            :, None
        ]
        x, y = points[..., 0].copy(), points[..., 1].copy()
        points[..., 0], points[..., 1] = (
            x * left[..., 1] - y * left[..., 0],
            x * left[..., 0] + y * left[..., 1],
        )
        packed = np.nan_to_num((1000 * points).clip(-30_000, 30_000), nan=_UNSEEN).astype("<i2")
        pairs = [(names.index(a), names.index(b)) for a, b in linked]
        return replace(clip, joints=names, bones=pairs, points=packed)

    @property
    def size(self) -> int:
        return self.points.nbytes + self.levels.nbytes + 2000

    def cut(self, start: float = -np.inf, end: float = np.inf, step: int = 1) -> "Clip":
        edges = (np.array([start, end]) - self.start) * self.rate
        first, stop = (
            np.clip(edges, 0, [len(self.levels) - 1, len(self.levels)]).round().astype(int)
        )
        own = slice(first, max(stop, first + 1), step)
        times = {"start": self.start + first / self.rate, "rate": self.rate / step}
        return replace(self, **times, points=self.points[own], levels=self.levels[own])

    def plain(self) -> dict[str, Any]:
        packed = {
            name: base64.b64encode(getattr(self, name).tobytes()).decode()
            for name in ("points", "levels")
        }
        return {**vars(self), **packed, "frames": len(self.levels)}
