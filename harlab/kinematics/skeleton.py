"""One skeleton model for suits, BVH files and cameras."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from harlab.dsp.channels import conversion, triples
from harlab.dsp.resample import resample
from harlab.dsp.timing import covered, grid_range
from harlab.errors import HarlabError, listing
from harlab.kinematics.forward import PROPORTIONS, Rig, continuous, inverse, rotate, unit
from harlab.kinematics.lost import emptied_where_lost, without_unseen_joints
from harlab.kinematics.mass import centre_of_mass
from harlab.kinematics.names import SIDES, bones, canonical, other_side
from harlab.recording import Attribute, Signal

LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_TRUNK = (0.25, 0.8)
"""The range of plausible distances from the hips to the shoulders, in metres."""
_RIGGED_TRUNK = (0.15, 1.0)
"""A wider range for when the unit is stated. Some rigs put the neck well below the shoulders."""
_MIN_SEGMENTS = 4
_LEG = 0.9
"""Metres."""


def quaternions(channels: Sequence[str]) -> dict[str, list[int]]:
    """The w, x, y, z columns by segment, from `right_hand_w` or `right_hand_q0`."""
    components: dict[str, dict[int, int]] = defaultdict(dict)
    for column, name in enumerate(channels):
        if match := re.fullmatch(r"(.+?)(?:_quat)?_(?:q?([wxyz])|q([0-3]))", name):
            segment, letter, digit = match.groups()
            components[segment]["wxyz".index(letter) if letter else int(digit)] = column
    complete = [segment for segment in components if len(components[segment]) == 4]
    columns = ([components[segment][i] for i in range(4)] for segment in complete)
    return dict(zip(canonical(complete), columns, strict=True))


def is_suit(signal: Signal) -> bool:
    segments = quaternions(signal.channels)
    return "pelvis" in segments and len(segments) >= _MIN_SEGMENTS


def on_grid(signal: Signal, grid: range, rate: float, bandwidth: float) -> np.ndarray:
    """As `resample`, with NaN wherever a channel has no signal."""
    rows = resample(signal.times, signal.values, grid, rate, bandwidth)
    instants, gaps = np.arange(grid.start, grid.stop) / rate, dict[bytes, np.ndarray]()
    for column, filled in enumerate(~np.isnan(signal.values).T):
        if (key := filled.tobytes()) not in gaps:
            edges = np.ravel(covered(signal.times[filled])) - 0.5 / rate
            gaps[key] = np.searchsorted(edges, instants, side="right") % 2 == 0
        rows[gaps[key], column] = np.nan
    return rows


def metres_in_unit(trunk: float) -> float | None:
    """That of the usual unit in which a trunk is this long."""
    least, most = _TRUNK
    return next((size for size in LENGTH_UNITS.values() if least < size * trunk < most), None)


class Axes(NamedTuple):
    """How a tracker's coordinates become metres, with z up and right-handed axes."""

    order: tuple[int, ...]
    factors: tuple[float, ...]

    def upright(self, points: np.ndarray) -> np.ndarray:
        return points[:, list(self.order)] * np.array(self.factors, np.float32)


STANDARD_AXES = Axes((0, 1, 2), (1.0, 1.0, 1.0))


@dataclass(frozen=True)
class Skeleton:
    """Frame `i` is at `grid[i] / rate` seconds. What was not seen is NaN."""

    grid: range
    rate: float
    joints: Mapping[str, np.ndarray]
    """`[frame, 3]` in metres, with z up, under the names of `kinematics.names`."""
    orientations: Mapping[str, np.ndarray] = field(default_factory=dict)
    """`[frame, 4]`, of the segment that each joint moves. A camera's skeleton has none."""
    axes: Axes | None = None
    """Of the positions that it was made from."""

    @classmethod
    def of(
        cls,
        positions: Signal | None,
        orientations: Signal | None = None,
        body: Mapping[str, Attribute] | None = None,
        rate: float = 30.0,
        axes: Axes | None = None,
    ) -> "Skeleton":
        """Without `positions`, the joints follow from `orientations` and the `body`'s sizes.

        Without `axes`, the body tells them.
        """
        first = positions or orientations
        assert first
        grid, rotations = grid_range(first.times[0], first.times[-1] + 1e-6, rate), {}
        if orientations:
            segments = quaternions(orientations.channels)
            unflipped = continuous(orientations.values[:, list(segments.values())])
            flat = replace(orientations, values=unflipped.reshape(len(unflipped), -1))
            rows = unit(on_grid(flat, grid, rate, rate / 3).reshape(len(grid), -1, 4))
            rotations = dict(zip(segments, rows.swapaxes(0, 1), strict=True))
        if positions is None:
            return cls(grid, rate, rig_of(body or {}).positions(rotations), rotations)
        positions = without_unseen_joints(emptied_where_lost(positions))
        if np.isnan(positions.values).all():
            raise HarlabError("No joint is seen in any frame.")
        columns, rows = triples(positions.channels), on_grid(positions, grid, rate, rate / 3)
        names = canonical(list(columns))
        joints = {name: rows[:, xyz] for name, xyz in zip(names, columns.values(), strict=True)}
        skeleton = cls(grid, rate, joints)
        skeleton._require_a_trunk()
        skeleton = skeleton._turned(axes or skeleton._axes(positions))
        return replace(skeleton, orientations=rotations if skeleton._agrees_with(rotations) else {})

    def middle(self, joint: str) -> np.ndarray | None:
        """Halfway between the left joint and the right one."""
        left, right = (self.joints.get(f"{side}_{joint}") for side in SIDES)
        return None if left is None or right is None else (left + right) / 2

    def trunk(self) -> np.ndarray | None:
        """From the hips to the shoulders."""
        bottom = self.joints.get("pelvis", self.middle("hip"))
        top = self.joints.get("neck", self.middle("shoulder"))
        return None if bottom is None or top is None else top - bottom

    def across(self, joint: str) -> np.ndarray | None:
        """From the right joint to the left one."""
        left, right = (self.joints.get(f"{side}_{joint}") for side in SIDES)
        return None if left is None or right is None else left - right

    def heading(self) -> np.ndarray:
        """`[frame, axis, 3]`: forwards, left and up, level with the floor."""
        axes = [axis for axis in map(self.across, ("hip", "shoulder")) if axis is not None]
        left = np.where(np.isnan(axes[0]), axes[-1], axes[0])  # a bench may hide the hips
        left = unit(left * np.array([1, 1, 0], np.float32))
        up = np.broadcast_to(np.array([0, 0, 1], np.float32), left.shape)
        return np.stack([np.cross(left, up), left, up], 1)

    def floor(self) -> np.ndarray:
        """Its height in each frame: that of the lowest joint, or a leg's length below the hips."""
        heights = {name: self.joints[name][:, 2] for bone in bones(self.joints) for name in bone}
        hips = self.joints.get("pelvis", self.middle("hip"))
        assert hips is not None
        has_feet = np.zeros(len(hips), bool)
        for name in heights.keys() & {"left_ankle", "right_ankle"}:
            has_feet |= np.isfinite(heights[name])
        return np.where(has_feet, np.fmin.reduce(list(heights.values())), hips[:, 2] - _LEG)

    def centre_of_mass(self) -> np.ndarray:
        names = sorted({name for bone in bones(self.joints) for name in bone})
        values = np.concatenate([self.joints[name] for name in names], 1)
        return centre_of_mass(values, [f"{name}_{axis}" for name in names for axis in "xyz"])

    def mirrored(self) -> "Skeleton":
        flip = np.array([1, -1, 1, -1], np.float32)
        return replace(
            self,
            joints={other_side(name): xyz * flip[:3] for name, xyz in self.joints.items()},
            orientations={other_side(name): q * flip for name, q in self.orientations.items()},
        )

    def _turned(self, axes: Axes) -> "Skeleton":
        joints = {name: axes.upright(xyz) for name, xyz in self.joints.items()}
        return replace(self, joints=joints, axes=axes)

    def _require_a_trunk(self) -> None:
        trunk = self.trunk()
        if trunk is None or all(self.across(joint) is None for joint in ("hip", "shoulder")):
            raise HarlabError(
                "harlab needs a pelvis or both hips, and a neck or both shoulders, with one of "
                f"these pairs, but finds the joints {listing(self.joints, 30)}. Name them as "
                "left_hip, right_shoulder and so on."
            )
        if np.isnan(trunk).any(1).all():
            raise HarlabError("No frame has both the hips and the shoulders.")

    def _axes(self, signal: Signal) -> Axes:
        trunk = self.trunk()
        assert trunk is not None
        length = np.nanmedian(np.linalg.norm(trunk, axis=1))
        stated = signal.scale or (signal.units[0] and conversion(signal.units[0], "m"))
        scale = stated or metres_in_unit(length)
        if not scale or not _RIGGED_TRUNK[0] < scale * length < _RIGGED_TRUNK[1]:
            raise HarlabError(
                f"Its trunk is {length:.3g} units long, which fits no stated or usual unit. State "
                "the metres in one unit in dataset.yaml, as in `streams: {NAME: {scale: 0.0254}}`."
            )
        # Legs stay upright where a trunk bends, so the whole body shows the axis best.
        feet, top = self.middle("ankle"), self.middle("shoulder")
        rises = unit(trunk)
        if feet is not None and top is not None and np.isfinite(top - feet).all(1).any():
            rises = unit(top - feet)
        rise = np.median(rises[np.isfinite(rises).all(1)], 0)
        axis = "xyz".index(signal.up) if signal.up else int(np.abs(rise).argmax())
        if not signal.up and abs(rise[axis]) < 0.8:
            raise HarlabError(
                "The body is upright along no axis. State which is up in dataset.yaml, as in "
                "`streams: {NAME: {up: y}}`."
            )
        sign = -1 if rise[axis] < -0.5 else 1
        order = tuple(np.roll([0, 1, 2], -axis - 1).tolist())
        upright = self._turned(axes := Axes(order, (scale, sign * scale, sign * scale)))
        toes, ankles = upright.middle("toe"), upright.middle("ankle")
        if toes is not None and ankles is not None:
            ahead = (unit(toes - ankles) * upright.heading()[:, 0]).sum(1)
            if (ahead < -0.3).mean() > 0.8:  # left-handed axes, as in game engines
                return Axes(order, (scale, -sign * scale, sign * scale))
        return axes

    def _agrees_with(self, orientations: Mapping[str, np.ndarray]) -> bool:
        """Whether `orientations` are relative to a T-pose in these axes, as joint angles assume."""
        for side, sign in zip(SIDES, (1, -1), strict=True):
            shoulder, elbow = f"{side}_shoulder", f"{side}_elbow"
            if shoulder not in orientations or not {shoulder, elbow} <= self.joints.keys():
                return False
            arm = unit(self.joints[elbow] - self.joints[shoulder])
            outwards = rotate(inverse(orientations[shoulder]), arm)[:, 1] * sign
            if not (outwards > 0.9).mean() > 0.5:
                return False
        return True


def rig_of(body: Mapping[str, Attribute]) -> Rig:
    sizes = {name: body[name] for name in ("height", *PROPORTIONS) if name in body}
    if "height" not in sizes:
        raise HarlabError(
            "It has orientations but no positions, so harlab needs the worker's height. State it "
            "in dataset.yaml, as in `subjects: {NAME: {height: 1.75}}`."
        )
    for name, size in sizes.items():
        if isinstance(size, str | bool) or not 0.3 < size / (1.7 * PROPORTIONS.get(name, 1)) < 3:
            raise HarlabError(
                f"The worker's {name} is {size!r} in dataset.yaml; give it in metres."
            )
    return Rig.of_body(**{name: float(size) for name, size in sizes.items()})
