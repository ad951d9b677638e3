"""A recording's movement as named curves on one grid, from a skeleton or from IMUs alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from harlab.dsp.channels import conversion, vectors
from harlab.dsp.timing import grid_range
from harlab.errors import HarlabError
from harlab.kinematics.angles import joint_angles
from harlab.kinematics.skeleton import Skeleton, is_suit, on_grid
from harlab.recording import Attribute, Signal

RATE = 30.0
"""For everyone, since jerk depends on the rate. Movement above 10 Hz is filtered out."""
UNITS = {"angle": "degrees", "speed": "m/s", "acceleration": "m/s²", "turning": "degrees/s"}
_PARTS = ("wrist", "elbow", "shoulder", "ankle", "head", "pelvis")


@dataclass
class Motion:
    grid: range
    skeleton: Skeleton | None = None
    curves: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    """By body part or joint angle, and by a kind of `UNITS`. NaN where nothing was seen."""
    hands: list[str] = field(default_factory=list)
    """The wrists of a skeleton, or else all IMUs."""
    notes: list[str] = field(default_factory=list)

    def frames(self, start: float, end: float) -> slice:
        steps = grid_range(start, end, RATE)
        return slice(
            *(np.clip([steps.start, steps.stop], self.grid.start, self.grid.stop) - self.grid.start)
        )

    def seconds(self, frame: int) -> float:
        return (self.grid.start + frame) / RATE


def _derivative(x: np.ndarray) -> np.ndarray:
    return np.gradient(x, axis=0) * RATE if len(x) > 1 else np.full_like(x, np.nan)


def _length(x: np.ndarray) -> np.ndarray:
    return np.linalg.norm(x, axis=1)


def _skeleton(signals: Mapping[str, Signal], body: Mapping[str, Attribute]) -> Skeleton | None:
    placed = [name for name, own in signals.items() if own.kind == "skeleton"]
    for name in placed or [name for name, own in signals.items() if is_suit(own)]:
        turned = signals.get(f"{name}.quat") if placed else signals[name]
        try:
            return Skeleton.of(signals[name] if placed else None, turned, body, RATE)
        except HarlabError as error:
            raise HarlabError(
                f"stream {name}: {error}".replace("NAME: {scale", f"{name}: {{scale").replace(
                    "NAME: {up", f"{name}: {{up"
                )
            ) from None
    return None


def motion_of(signals: Mapping[str, Signal], body: Mapping[str, Attribute]) -> Motion | None:
    """None where there is neither a skeleton nor an IMU."""
    skeleton = _skeleton(signals, body)
    sensors = [
        (name, own, vector)
        for name, own in signals.items()
        for vector in vectors(name, own.channels)
        if vector.quantity in ("acceleration", "rotation")
    ]
    if not skeleton and not sensors:
        return None
    first = min((own.times[0] for _, own, _ in sensors), default=0.0)
    last = max((own.times[-1] for _, own, _ in sensors), default=0.0)
    motion = Motion(skeleton.grid if skeleton else grid_range(first, last + 1e-6, RATE), skeleton)
    if skeleton:
        motion.curves |= {(name, "angle"): own for name, own in joint_angles(skeleton).items()}
        parts = {name: own for name, own in skeleton.joints.items() if name.endswith(_PARTS)}
        for name, own in (parts | {"centre_of_mass": skeleton.centre_of_mass()}).items():
            velocity = _derivative(gaussian_filter1d(own, 0.7, axis=0, mode="nearest"))
            motion.curves[name, "speed"] = _length(velocity)
            motion.curves[name, "acceleration"] = _length(_derivative(velocity))
        motion.hands = [name for name in parts if name.endswith("wrist")]
    for name, signal, vector in sensors:
        part = (vector.sensor or "imu") + "_imu" * bool(
            skeleton and vector.sensor in skeleton.joints
        )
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
        rows = on_grid(
            replace(signal, values=signal.values[:, vector.columns]), motion.grid, RATE, RATE / 3
        )
        if kind == "acceleration":  # gravity is what lasts for a second
            seen = np.isfinite(rows)
            sums, counts = (
                uniform_filter1d(own, int(RATE), axis=0)
                for own in (np.nan_to_num(rows), 1.0 * seen)
            )
            rows = rows - sums / counts.clip(min=1e-6)
        motion.curves.setdefault((part, kind), (_length(rows) * factor).astype(np.float32))
        motion.hands += [part] * (not skeleton and part not in motion.hands)
    return motion
