"""A recording's movement as named curves on one grid, from a skeleton or from IMUs alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from harlab.dsp.channels import conversion, vectors
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError
from harlab.kinematics.angles import joint_angles
from harlab.kinematics.skeleton import Axes, Skeleton, is_suit, on_grid
from harlab.recording import Attribute, Signal

RATE = 30.0
"""The same for all devices, since jerk depends on it. Movement above 10 Hz is filtered out."""
UNITS = {"angle": "degrees", "speed": "m/s", "acceleration": "m/s²", "turning": "degrees/s"}
_PARTS = ("wrist", "elbow", "shoulder", "ankle", "head", "pelvis")
_TRACED = ("hand", "wrist", "elbow", "head", "knee", "ankle")
_LEAST_MOVEMENT = {"place": 0.015, "acceleration": 0.15, "turning": 5.0}
"""In metres and `UNITS`. Breathing and a tracker's noise stay below this."""


@dataclass
class Motion:
    grid: range
    skeleton: Skeleton | None = None
    curves: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    """By body part or joint angle, and kind (a key of `UNITS`). NaN where nothing was seen."""
    hands: list[str] = field(default_factory=list)
    """The wrists of a skeleton, or else all IMUs."""
    notes: list[str] = field(default_factory=list)
    traces: dict[str, np.ndarray] = field(default_factory=dict)
    """Each `[frame, axis]`: joints and sensors, in units of the least movement that counts."""

    @property
    def angles(self) -> dict[str, np.ndarray]:
        return {name: curve for (name, kind), curve in self.curves.items() if kind == "angle"}

    def frames(self, start: float, end: float) -> slice:
        steps = grid_range(start, end, RATE)
        edges = np.clip([steps.start, steps.stop], self.grid.start, self.grid.stop)
        return slice(*(edges - self.grid.start))

    def seconds(self, frame: int) -> float:
        return (self.grid.start + frame) / RATE


def _derivative(x: np.ndarray) -> np.ndarray:
    return np.gradient(x, axis=0) * RATE if len(x) > 1 else np.full_like(x, np.nan)


def _length(x: np.ndarray) -> np.ndarray:
    return np.linalg.norm(x, axis=-1)


def _skeleton(
    signals: Mapping[str, Signal], body: Mapping[str, Attribute], axes: Axes | None
) -> Skeleton | None:
    """From the first stream of joint positions, or else the first of a suit's orientations."""
    if name := next((name for name in signals if signals[name].kind == "skeleton"), None):
        positions, orientations = signals[name], signals.get(f"{name}.quat")
    elif name := next((name for name in signals if is_suit(signals[name])), None):
        positions, orientations = None, signals[name]
    else:
        return None
    try:
        return Skeleton.of(positions, orientations, body, RATE, axes)
    except HarlabError as error:
        message = str(error).replace("streams: {NAME:", f"streams: {{{name}:")
        raise HarlabError(f"stream {name}: {message}") from None


def _without_gravity(acceleration: np.ndarray) -> np.ndarray:
    """Subtracts the moving average over one second, ignoring NaN."""
    sums = uniform_filter1d(np.nan_to_num(acceleration), int(RATE), axis=0)
    counts = uniform_filter1d(np.isfinite(acceleration).astype(float), int(RATE), axis=0)
    return acceleration - sums / counts.clip(min=1e-6)


def _places(skeleton: Skeleton) -> dict[str, np.ndarray]:
    """The limbs' joints as seen from the hips, and the height of the hips."""
    hips, facing = skeleton.joints.get("pelvis", skeleton.middle("hip")), skeleton.heading()
    assert hips is not None
    return {"height": hips[:, 2:]} | {
        name: np.einsum("fij,fj->fi", facing, xyz - hips)
        for name, xyz in skeleton.joints.items()
        if name.endswith(_TRACED)
    }


def motion_of(
    signals: Mapping[str, Signal], body: Mapping[str, Attribute], axes: Axes | None = None
) -> Motion | None:
    """None where there is neither a skeleton nor an IMU."""
    skeleton = _skeleton(signals, body, axes)
    sensors = [
        (name, signal, vector)
        for name, signal in signals.items()
        for vector in vectors(name, signal.channels)
        if vector.quantity in ("acceleration", "rotation")
    ]
    if not skeleton and not sensors:
        return None
    first = min((signal.times[0] for _, signal, _ in sensors), default=0.0)
    last = max((signal.times[-1] for _, signal, _ in sensors), default=0.0)
    motion = Motion(skeleton.grid if skeleton else grid_range(first, last + 1e-6, RATE), skeleton)
    if skeleton:
        motion.traces = {
            name: xyz / _LEAST_MOVEMENT["place"] for name, xyz in _places(skeleton).items()
        }
        motion.curves |= {(name, "angle"): angle for name, angle in joint_angles(skeleton).items()}
        parts = {name: xyz for name, xyz in skeleton.joints.items() if name.endswith(_PARTS)}
        points = np.stack([*parts.values(), skeleton.centre_of_mass()], 1, dtype=np.float32)
        velocities = _derivative(gaussian_filter1d(points, 0.7, axis=0, mode="nearest"))
        speeds, accelerations = _length(velocities), _length(_derivative(velocities))
        for column, name in enumerate([*parts, "centre_of_mass"]):
            motion.curves[name, "speed"] = speeds[:, column]
            motion.curves[name, "acceleration"] = accelerations[:, column]
        motion.hands = [name for name in parts if name.endswith("wrist")]
    for name, signal, vector in sensors:
        part = vector.sensor or "imu"
        if skeleton and vector.sensor in skeleton.joints:
            part += "_imu"
        kind, target = (
            ("turning", "deg/s") if vector.quantity == "rotation" else ("acceleration", "m/s^2")
        )
        unit = signal.units[vector.columns[0]]
        if not (factor := unit and conversion(unit, target)):
            channel = signal.channels[vector.columns[0]]
            motion.notes.append(
                f"The unit of {name} ({channel}) is unknown, so it is left out. State `units` in "
                "dataset.yaml."
            )
            continue
        triple = replace(signal, values=signal.values[:, vector.columns])
        rows = on_grid(triple, motion.grid, RATE, RATE / 3)
        motion.traces[f"{name} {vector.columns}"] = rows * factor / _LEAST_MOVEMENT[kind]
        if kind == "acceleration":
            rows = _without_gravity(rows)
        motion.curves.setdefault((part, kind), (_length(rows) * factor).astype(np.float32))
        if not skeleton and part not in motion.hands:
            motion.hands.append(part)
    return motion
