"""Quantised joint positions and curves, for the report's replay."""

import base64
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from harlab.kinematics.forward import unit
from harlab.kinematics.names import bones
from harlab.movement.differences import in_words
from harlab.movement.motion import RATE, UNITS, Motion

STEP = 3
"""A clip keeps every third frame of the motion."""
_UNSEEN = -32768


@dataclass(frozen=True)
class Clip:
    start: float
    rate: float
    joints: list[str]
    bones: list[tuple[int, int]]
    points: np.ndarray
    """`[frame, joint, 3]` in mm. The hips are over the origin, the body faces x, and the lowest
    joint is on the floor."""
    curves: list[tuple[str, str, float, float]]
    """Name, unit, and the values that the levels 0 and 254 stand for."""
    levels: np.ndarray
    """`[frame, curve]`, one byte each. 255 is a gap."""

    @classmethod
    def of(cls, motion: Motion, rula: np.ndarray | None) -> "Clip":
        plotted = {}
        for (part, kind), curve in motion.curves.items():
            if (kind == "angle" or part in motion.hands) and np.isfinite(curve[::STEP]).any():
                name = in_words(part) if kind == "angle" else f"{in_words(part)} {kind}"
                plotted[name, UNITS[kind]] = curve[::STEP]
        if rula is not None and rula[::STEP].any():
            plotted["RULA", ""] = np.where(rula[::STEP] > 0, rula[::STEP], np.nan)
        count = len(motion.grid[::STEP])
        curves, levels = [], np.zeros((count, len(plotted)), np.uint8)
        for column, (name_and_unit, curve) in enumerate(plotted.items()):
            low, high = float(np.nanmin(curve)), float(np.nanmax(curve)) + 1e-6
            curves.append((*name_and_unit, round(low, 3), round(high, 3)))
            levels[:, column] = np.nan_to_num(((curve - low) / (high - low) * 254).round(), nan=255)
        no_points = np.zeros((count, 0, 3), np.int16)
        clip = cls(motion.seconds(0), RATE / STEP, [], [], no_points, curves, levels)
        if not (skeleton := motion.skeleton):
            return clip
        links = bones(skeleton.joints)
        names = sorted({name for bone in links for name in bone})
        points = np.stack([skeleton.joints[name][::STEP] for name in names], 1)
        hips = skeleton.joints.get("pelvis", skeleton.middle("hip"))
        assert hips is not None
        points[..., :2] -= hips[::STEP, None, :2]
        points[..., 2] -= skeleton.floor()[::STEP, None]
        left = unit(uniform_filter1d(np.nan_to_num(skeleton.heading()[::STEP, 1]), 30, axis=0))
        x, y, left_x, left_y = points[..., 0], points[..., 1], left[:, :1], left[:, 1:2]
        points[..., 0], points[..., 1] = x * left_y - y * left_x, x * left_x + y * left_y
        packed = np.nan_to_num((1000 * points).clip(-30_000, 30_000), nan=_UNSEEN).astype("<i2")
        pairs = [(names.index(parent), names.index(child)) for parent, child in links]
        return replace(clip, joints=names, bones=pairs, points=packed)

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.levels.nbytes + 2000

    def cut(self, start: float = -np.inf, end: float = np.inf, step: int = 1) -> "Clip":
        edges = (np.array([start, end]) - self.start) * self.rate
        first, stop = (
            np.clip(edges, 0, [len(self.levels) - 1, len(self.levels)]).round().astype(int)
        )
        frames = slice(first, max(stop, first + 1), step)
        times = {"start": self.start + first / self.rate, "rate": self.rate / step}
        return replace(self, **times, points=self.points[frames], levels=self.levels[frames])

    def plain(self) -> dict[str, Any]:
        packed = {
            name: base64.b64encode(getattr(self, name).tobytes()).decode()
            for name in ("points", "levels")
        }
        return {**vars(self), **packed, "frames": len(self.levels)}
