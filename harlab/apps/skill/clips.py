"""Quantised joint positions and curves, for the report's replay."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from harlab.kinematics.forward import unit
from harlab.kinematics.names import bones
from harlab.movement.differences import in_words, movement_of
from harlab.movement.motion import RATE, UNITS, Motion

STEP = 3
"""A clip keeps every third frame of the motion."""
_UNSEEN = -32768
_MEANINGS = {
    "speed": "How fast the {} moves through the room.",
    "acceleration": "How briskly the {} speeds up and slows down, without gravity.",
    "turning": "How fast the {} turns, about any axis.",
}


def curve_name(part: str, kind: str) -> str:
    """Saved references have these names too, so the page shows a title in their place."""
    return in_words(part) if kind == "angle" else f"{in_words(part)} {kind}"


def title_and_meaning(curve: str, sensors: Mapping[str, str]) -> tuple[str, str]:
    part, _, kind = curve.rpartition(" ")
    if kind in _MEANINGS:
        part = in_words(part.replace(" ", "_"), sensors)
        return f"{part}: {kind}", _MEANINGS[kind].format(part)
    movement = " ".join(movement_of(curve.replace(" ", "_")))
    zero = (
        "It includes the slope of the foot" if "ankle" in curve else "It is 0° in upright standing"
    )
    return movement, f"How far the {movement} ({curve}). {zero}."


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
    rula: np.ndarray
    """RULA's level in every frame of the motion, or 0. It is never thinned, so that the replay
    and the tables agree on each moment."""

    @classmethod
    def of(cls, motion: Motion, rula: np.ndarray | None) -> "Clip":
        plotted = {}
        for (part, kind), curve in motion.curves.items():
            if (kind == "angle" or part in motion.hands) and np.isfinite(curve[::STEP]).any():
                plotted[curve_name(part, kind), UNITS[kind]] = curve[::STEP]
        count = len(motion.grid[::STEP])
        values = np.array([*plotted.values()], float).reshape(-1, count).T
        lows, highs = np.fmin.reduce(values), np.fmax.reduce(values) + 1e-6
        ranges = zip(plotted, lows.round(3).tolist(), highs.round(3).tolist(), strict=True)
        curves = [(*name_and_unit, low, high) for name_and_unit, low, high in ranges]
        shares = (values - lows) / (highs - lows)
        levels = np.nan_to_num((254 * shares).round(), nan=255).astype(np.uint8, order="C")
        no_points = np.zeros((count, 0, 3), np.int16)
        rula = np.array(() if rula is None else rula, np.uint8)
        clip = cls(motion.seconds(0), RATE / STEP, [], [], no_points, curves, levels, rula)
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
    def end(self) -> float:
        return self.start + len(self.levels) / self.rate

    @property
    def nbytes(self) -> int:
        """With a guess at the names of its joints and curves."""
        names = 20 * len(self.joints) + 40 * len(self.curves)
        return self.points.nbytes + self.levels.nbytes + self.rula.nbytes + names

    def cut(self, start: float = -np.inf, end: float = np.inf, step: int = 1) -> "Clip":
        edges = (np.array([start, end]) - self.start) * self.rate
        first, stop = (
            np.clip(edges, 0, [len(self.levels) - 1, len(self.levels)]).round().astype(int)
        )
        stop = max(stop, first + 1)
        start, end = self.start + first / self.rate, self.start + stop / self.rate
        rula = slice(*(round((time - self.start) * RATE) for time in (start, end)))
        return replace(
            self,
            start=start,
            rate=self.rate / step,
            points=self.points[first:stop:step],
            levels=self.levels[first:stop:step],
            rula=self.rula[rula],
        )

    def plain(self) -> dict[str, Any]:
        packed = {
            name: base64.b64encode(getattr(self, name).tobytes()).decode()
            for name in ("points", "levels", "rula")
        }
        return {**vars(self), **packed, "frames": len(self.levels)}
