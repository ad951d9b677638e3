"""Measures one span: values in physical units for the trainer, and features for the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from harlab.kinematics.forward import unit
from harlab.kinematics.names import bones, other_side
from harlab.kinematics.skeleton import Skeleton
from harlab.movement import smoothness
from harlab.movement.motion import RATE, Motion
from harlab.movement.repetitions import Repetitions, repetitions_in

MIN_SECONDS = 0.5
MIN_COVERAGE = 0.8
"""The share of a span's frames in which a curve must have a value."""
PHASES = 5
OVERALL = ("duration", "acceleration", "sparc", "jerk", "rula")
"""What sums a span up. Saved references of format 1 have a column for each."""
# Below these speeds a body part is at rest, and its smoothness is not measured.
_MOVING = {"speed": 0.1, "turning": 10.0}
# Posture gets a low weight: it differs more between people than movement does, and says less
# about skill.
_PHASE_WEIGHT, _POSTURE_WEIGHT, _TEMPO_WEIGHT = 0.5, 0.2, 0.15
_LATERAL = (".y.", "side_bend", "trunk_rotation", "neck_rotation")


@dataclass
class Measurement:
    measures: dict[str, float] = field(default_factory=dict)
    """Under names such as `right_shoulder_flexion.angle.range`: part, kind and statistic."""
    peak_times: dict[str, float] = field(default_factory=dict)
    """The second at which each `peak` measure occurs."""
    overall: dict[str, float] = field(default_factory=dict)
    """By the names in `OVERALL`."""
    feature_names: tuple[str, ...] = ()
    features: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    reason: str = ""
    """Why the span has no features. Empty if it has them."""
    repetitions: Repetitions | None = None


@cache
def _interned(names: tuple[str, ...]) -> tuple[str, ...]:
    """Spans with the same features share one tuple of names."""
    return names


def is_lateral(name: str) -> bool:
    """Whether the quantity points to the left, so that mirroring changes its sign."""
    return any(word in name for word in _LATERAL)


@cache
def mirror(names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`order` and `signs`, such that `values[order] * signs` describes the mirrored movement."""
    columns = {name: column for column, name in enumerate(names)}
    order = [columns.get(other_side(name), column) for name, column in columns.items()]
    signed = [is_lateral(name) and name.endswith(("mean", *"01234")) for name in names]
    return np.array(order, int), np.where(signed, -1, 1)


def _fill_gaps(values: np.ndarray) -> np.ndarray:
    """Interpolates NaN in `[frame, column]`. A column below `MIN_COVERAGE` becomes all NaN."""
    values, frames = values.copy(), np.arange(len(values))
    for column in np.flatnonzero(np.isnan(values).any(0)):
        known = ~np.isnan(values[:, column])
        if known.mean() < MIN_COVERAGE:
            values[:, column] = np.nan
        else:
            values[:, column] = np.interp(frames, frames[known], values[known, column])
    return values


def _pose(skeleton: Skeleton, frames: slice) -> tuple[list[str], np.ndarray]:
    """Names and `[frame, name]` of joint positions and bone directions.

    Positions are relative to the hips, in trunk lengths. x is the span's mean heading.
    """
    links = bones(skeleton.joints)
    names = sorted({name for bone in links for name in bone})
    points = np.stack([skeleton.joints[name][frames] for name in names], 1)
    points = _fill_gaps(points.reshape(len(points), -1)).reshape(points.shape)
    joints = dict(zip(names, points.swapaxes(0, 1), strict=True))
    body = Skeleton(skeleton.grid, RATE, joints)
    left, trunk = unit(body.heading()[:, 1].mean(0)), body.trunk()
    hips = joints.get("pelvis", body.middle("hip"))
    assert trunk is not None and hips is not None
    size = np.linalg.norm(trunk, axis=1).mean()
    columns = {f"{name}.place": (joints[name] - hips) / size for name in names if name != "pelvis"}
    columns["pelvis.place"] = (hips - hips[0]) / size
    for parent, child in links:
        if not child.endswith(("collar", "neck")):  # too short for a steady direction
            columns[f"{child}.bone"] = unit(joints[child] - joints[parent])
    facing = np.stack([np.cross(left, [0, 0, 1]), left, [0, 0, 1]])
    values = (np.stack(list(columns.values()), 1) @ facing.T).reshape(len(points), -1)
    return [f"{name}.{axis}" for name in columns for axis in "xyz"], values


def _trajectory_features(names: Sequence[str], values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Each column's spread, its mean, and how far each phase's mean is from that."""
    mean = values.mean(0)
    phases = [_PHASE_WEIGHT * (phase.mean(0) - mean) for phase in np.array_split(values, PHASES)]
    features = np.concatenate([np.sqrt(0.6 * values.std(0)), _POSTURE_WEIGHT * mean, *phases])
    stats = ["spread", "mean", *map(str, range(PHASES))]
    return [f"{name}.{stat}" for stat in stats for name in names], features


def _smoothness(speed: np.ndarray, min_peak: float) -> dict[str, float]:
    """The medians over at most 50 strokes. Empty if there is no stroke."""
    if not (strokes := smoothness.strokes(speed, RATE, min_peak)):
        return {}
    strokes = strokes[:: len(strokes) // 50 + 1]
    return {
        "sparc": np.median([smoothness.sparc(stroke, RATE) for stroke in strokes]),
        "jerk": np.median([smoothness.log_dimensionless_jerk(stroke, RATE) for stroke in strokes]),
    }


def measure(motion: Motion | None, start: float, end: float) -> Measurement:
    duration = end - start
    measures, overall = {"span.time.duration": duration}, {"duration": duration}

    def without_features(reason: str) -> Measurement:
        return Measurement(measures, overall=overall, reason=reason)

    if motion is None or not motion.curves:
        return without_features("there is no skeleton and no IMU with known units")
    if duration < MIN_SECONDS:
        return without_features(f"shorter than {MIN_SECONDS:g} s")
    frames, keys = motion.frames(start, end), list(motion.curves)
    raw = np.column_stack([curve[frames] for curve in motion.curves.values()])
    if len(raw) < MIN_COVERAGE * duration * RATE or np.isnan(curves := _fill_gaps(raw)).all():
        return without_features(f"the sensors saw less than {MIN_COVERAGE:.0%} of it")

    low, high = np.quantile(curves, [0.05, 0.95], axis=0)
    means, deviations = curves.mean(0), curves.std(0)
    tempo, peak_times = {"span.time.duration": np.log(duration)}, {}
    for column, (part, kind) in enumerate(keys):
        if np.isnan(means[column]):
            continue
        name, curve = f"{part}.{kind}", curves[:, column]
        stats = {"mean": means[column]}
        if kind == "angle":
            stats |= {"range": high[column] - low[column], "variability": deviations[column]}
            curve = np.abs(curve) if is_lateral(name) else curve
        elif part in motion.hands:
            tempo[f"{name}.size"] = np.log(means[column] + _MOVING.get(kind, 0.3))
        if kind in ("angle", "acceleration"):
            stats["peak"] = curve.max()
            peak_times[f"{name}.peak"] = motion.seconds(frames.start + int(curve.argmax()))
        if part in motion.hands and kind in _MOVING:
            stats |= _smoothness(curve, _MOVING[kind])
        measures |= {f"{name}.{stat}": float(value) for stat, value in stats.items()}
    of_hands = [name for name in measures if name.rsplit(".", 2)[0] in motion.hands]
    endings = {"acceleration": "acceleration.mean", "sparc": "sparc", "jerk": "jerk"}
    for key, ending in endings.items():
        if per_hand := [measures[name] for name in of_hands if name.endswith(ending)]:
            overall[key] = float(np.mean(per_hand))

    if motion.skeleton:
        names, values = _pose(motion.skeleton, frames)
    else:
        floors = [_MOVING.get(kind, 0.3) for _, kind in keys]
        names, values = [".".join(key) for key in keys], np.log(curves + floors) / 2
    names, features = _trajectory_features(names, values)
    weight = _TEMPO_WEIGHT * (1 if motion.skeleton else 3)
    features = np.append(features, weight * np.array(list(tempo.values()))).astype(np.float32)
    all_names, repetitions = _interned((*names, *tempo)), repetitions_in(motion, start, end)
    return Measurement(measures, peak_times, overall, all_names, features, repetitions=repetitions)
