"""What is measured of one span: figures in units for the trainer, and features for the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from harlab.apps.skill import smoothness
from harlab.apps.skill.motion import RATE, Motion
from harlab.kinematics.forward import unit
from harlab.kinematics.names import bones, other_side
from harlab.kinematics.skeleton import Skeleton

SHORTEST = 0.5
"""Seconds."""
LEAST_SEEN = 0.8
PHASES = 5
OVERALL = {
    "duration": "seconds a repetition",
    "acceleration": "acceleration of the hands (m/s²)",
    "sparc": "SPARC",
    "jerk": "log dimensionless jerk",
    "rula": "RULA",
}
# Below these a part is at rest, and has no smoothness.
_MOVING = {"speed": 0.1, "turning": 10.0}
# How much each kind of feature counts. Where the body is differs more between people than how it
# moves, and says less about skill.
_COURSE, _POSTURE, _TEMPO = 0.5, 0.2, 0.15


@dataclass
class Measured:
    figures: dict[str, float] = field(default_factory=dict)
    """Under names such as `right_shoulder_flexion.angle.range`: part, kind and statistic."""
    peaks: dict[str, float] = field(default_factory=dict)
    """The second at which each `peak` figure occurs."""
    overall: dict[str, float] = field(default_factory=dict)
    """By the keys of `OVERALL`."""
    names: tuple[str, ...] = ()
    features: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    reason: str = ""
    """Why there are none."""


@cache
def _shared(names: tuple[str, ...]) -> tuple[str, ...]:
    return names


@cache
def mirror(names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`values[order] * signs` are those of the same movement with the other side."""
    places = {name: place for place, name in enumerate(names)}
    order = [places.get(other_side(name), place) for name, place in places.items()]
    lateral = (".y.", "side_bend", "trunk_rotation", "neck_rotation")
    signed = [
        any(own in name for own in lateral) and name.endswith(("mean", *"01234")) for name in names
    ]
    return np.array(order, int), np.where(signed, -1, 1)


def _seen(values: np.ndarray) -> np.ndarray:
    """`[frame, column]` with short holes bridged; NaN throughout where too little was seen."""
    values, frames = values.copy(), np.arange(len(values))
    for column in np.flatnonzero(np.isnan(values).any(0)):
        known = ~np.isnan(own := values[:, column])
        enough = known.mean() >= LEAST_SEEN
        values[:, column] = np.interp(frames, frames[known], own[known]) if enough else np.nan
    return values


def _shape(skeleton: Skeleton, frames: slice) -> tuple[list[str], np.ndarray]:
    """Joints about the hips in trunk lengths, and bone directions, facing as on average."""
    linked = bones(skeleton.joints)
    names = sorted({name for bone in linked for name in bone})
    points = np.stack([skeleton.joints[name][frames] for name in names], 1)
    points = _seen(points.reshape(len(points), -1)).reshape(points.shape)
    own = Skeleton(skeleton.grid, RATE, dict(zip(names, points.swapaxes(0, 1), strict=True)))
    left, trunk = unit(own.heading()[:, 1].mean(0)), own.trunk()
    hips = own.joints.get("pelvis", own.middle("hip"))
    assert trunk is not None and hips is not None
    size = np.linalg.norm(trunk, axis=1).mean()
    columns = {f"{n}.place": (own.joints[n] - hips) / size for n in names if n != "pelvis"}
    columns["pelvis.place"] = (hips - hips[0]) / size
    for parent, child in linked:
        if not child.endswith(("collar", "neck")):  # too short for a steady direction
            columns[f"{child}.bone"] = unit(own.joints[child] - own.joints[parent])
    facing = np.stack([np.cross(left, [0, 0, 1]), left, [0, 0, 1]])
    values = (np.stack(list(columns.values()), 1) @ facing.T).reshape(len(points), -1)
    return [f"{name}.{axis}" for name in columns for axis in "xyz"], values


def _course(names: Sequence[str], values: np.ndarray) -> tuple[list[str], np.ndarray]:
    mean = values.mean(0)
    phases = [own.mean(0) - mean for own in np.array_split(values, PHASES)]
    found = [np.sqrt(0.6 * values.std(0)), _POSTURE * mean, *(_COURSE * own for own in phases)]
    stats = ["spread", "mean", *map(str, range(PHASES))]
    return [f"{name}.{stat}" for stat in stats for name in names], np.concatenate(found)


def measure(motion: Motion | None, start: float, end: float) -> Measured:
    found = Measured({"span.time.duration": end - start}, overall={"duration": end - start})
    if motion is None or not motion.curves:
        found.reason = "there is no skeleton and no IMU with known units"
        return found
    frames, keys = motion.frames(start, end), list(motion.curves)
    count = frames.stop - frames.start
    if end - start < SHORTEST:
        found.reason = f"shorter than {SHORTEST:g} s"
        return found
    raw = np.column_stack([own[frames] for own in motion.curves.values()])
    if count < LEAST_SEEN * (end - start) * RATE or np.isnan(curves := _seen(raw)).all():
        found.reason = f"the sensors saw less than {LEAST_SEEN:.0%} of it"
        return found

    low, high = np.quantile(curves, [0.05, 0.95], axis=0)
    means, spreads = curves.mean(0), curves.std(0)
    tempo = {"span.time.duration": np.log(end - start)}
    for column, (part, kind) in enumerate(keys):
        if np.isnan(means[column]):
            continue
        name, curve = f"{part}.{kind}", curves[:, column]
        own = {"mean": means[column]}
        if kind == "angle":
            own |= {"range": high[column] - low[column], "variability": spreads[column]}
            curve = np.abs(curve) if mirror((f"{name}.mean",))[1][0] < 0 else curve
        elif part in motion.hands:
            tempo[f"{name}.size"] = np.log(means[column] + _MOVING.get(kind, 0.3))
        if kind in ("angle", "acceleration"):
            own["peak"] = curve.max()
            found.peaks[f"{name}.peak"] = motion.seconds(frames.start + int(curve.argmax()))
        if (
            part in motion.hands
            and kind in _MOVING
            and (strokes := smoothness.strokes(curve, RATE, _MOVING[kind]))
        ):
            strokes = strokes[:: len(strokes) // 50 + 1]
            own["sparc"] = np.median([smoothness.sparc(x, RATE) for x in strokes])
            own["jerk"] = np.median([smoothness.log_dimensionless_jerk(x, RATE) for x in strokes])
        found.figures |= {f"{name}.{stat}": float(value) for stat, value in own.items()}
    for key, ending in (
        ("acceleration", "acceleration.mean"),
        ("sparc", "sparc"),
        ("jerk", "jerk"),
    ):
        named = (
            (name.rsplit(".", 2)[0], own)
            for name, own in found.figures.items()
            if name.endswith(ending)
        )
        if of_hands := [own for part, own in named if part in motion.hands]:
            found.overall[key] = float(np.mean(of_hands))

    if motion.skeleton:
        names, values = _course(*_shape(motion.skeleton, frames))
    else:
        floors = [_MOVING.get(kind, 0.3) for _, kind in keys]
        names, values = _course([".".join(key) for key in keys], np.log(curves + floors) / 2)
    weight = _TEMPO * (1 if motion.skeleton else 3)
    found.names = _shared((*names, *tempo))
    found.features = np.append(values, weight * np.array(list(tempo.values()))).astype(np.float32)
    return found
