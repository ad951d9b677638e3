"""The latest row as a figure for the page."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from harlab.dsp.channels import triples
from harlab.kinematics.forward import unit
from harlab.kinematics.names import bones, canonical
from harlab.kinematics.skeleton import Axes, Skeleton, is_suit, quaternions, rig_of
from harlab.recording import Attribute, Signal

_TURNING = 0.03
"""The share by which each frame turns the view toward the worker's front."""


class Figure:
    """Of the first skeleton among `streams`, or else the first suit. `stream` is None without."""

    def __init__(self, streams: Mapping[str, Signal], body: Mapping[str, Attribute]) -> None:
        skeletons = [name for name, signal in streams.items() if signal.kind == "skeleton"]
        suits = [name for name, signal in streams.items() if is_suit(signal)]
        self.stream = next(iter(skeletons + suits), None)
        self._rig = rig_of(body) if suits and not skeletons else None
        channels = streams[self.stream].channels if self.stream else ()
        joints = triples(channels)
        self._columns: Mapping[str, Any] = quaternions(channels)
        if skeletons:
            self._columns = dict(
                zip(canonical(list(joints)), map(list, joints.values()), strict=True)
            )
        self._left = np.zeros(2)

    def of(self, row: np.ndarray, axes: Axes | None) -> dict[str, Any] | None:
        """Points in mm. The hips are over the origin, and the lowest joint is on the floor."""
        parts = {name: row[None, columns] for name, columns in self._columns.items()}
        if self._rig:
            joints = self._rig.positions(parts)
        elif axes:
            joints = {
                name: axes.upright(xyz) if xyz.any() or name == "pelvis" else xyz * np.nan
                for name, xyz in parts.items()
            }
        else:
            return None
        skeleton, links = Skeleton(range(1), 1, joints), bones(joints)
        names = sorted({name for bone in links for name in bone})
        hips = joints.get("pelvis", skeleton.middle("hip"))
        assert hips is not None
        if np.isfinite(left := skeleton.heading()[0, 1, :2]).all():
            self._left += _TURNING * (left - self._left)
        left_x, left_y = unit(self._left)
        points = np.concatenate([joints[name] for name in names])
        points = points - [*hips[0, :2], skeleton.floor()[0]]
        points = points @ np.array([[left_y, left_x, 0], [-left_x, left_y, 0], [0, 0, 1]])
        return {
            "joints": names,
            "bones": [(names.index(parent), names.index(child)) for parent, child in links],
            "points": (1000 * points).round().tolist(),
        }
