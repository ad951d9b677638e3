"""The one frame into which a sensor of the training people is turned, and their motion in it."""

from collections.abc import Sequence

import numpy as np

from harlab.data.inheritance import Inheritance
from harlab.data.mounting import by_person, comparable
from harlab.data.signals import Part, Tracks
from harlab.data.spec import SensorMotion, Spec
from harlab.data.worn_sensors import WornSensor, sensors_of
from harlab.dsp.motion_density import MotionDensity, turned, without_rotation
from harlab.dsp.mounting import Mounting, Windows, find_mounting
from harlab.recording import Recording

_GROUPS, _ROUNDS = 3, 3
_FEWEST_WINDOWS = 10
_WINDOWS_FOR_SCALES = 16
"""Of each part."""


def motion_of(
    recordings: Sequence[Recording],
    tracks: Sequence[Tracks],
    parts: Sequence[Part],
    spec: Spec,
    inheritance: Inheritance | None,
) -> dict[str, SensorMotion]:
    """By sensor, from `parts` alone. A model that is fine-tuned on like work keeps its frame."""
    people = by_person(recordings, parts)
    motion: dict[str, SensorMotion] = {}
    for sensor in sensors_of(spec.inputs):
        inherited = _inherited(sensor, inheritance.start) if inheritance else None
        if inheritance and inheritance.is_correction and not (inherited and inheritance.added):
            # The motion of a few classes would turn the other classes into those.
            motion |= {sensor.name: inherited} if inherited else {}
            continue
        scales = inherited.scales if inherited else _scales(sensor, tracks, people)
        windows = [_windows(sensor, tracks, person, scales) for person in people if scales]
        if sum(len(rows) for person in windows for rows, _ in person) >= _FEWEST_WINDOWS:
            in_frame = _agreed([person for person in windows if person])
            density = _extended(inherited.density, in_frame) if inherited else _fitted(in_frame)
            scales = scales[: 1 + density.has_rotation]
            motion[sensor.name] = SensorMotion(scales=scales, density=density)
        elif inherited:
            motion[sensor.name] = inherited
    return motion


def _windows(
    sensor: WornSensor, tracks: Sequence[Tracks], person: Sequence[Part], scales: Sequence[float]
) -> list[Windows]:
    described = (sensor.described(tracks[part.recording], part, scales) for part in person)
    return comparable([windows for _, windows in filter(None, described)])


def _inherited(sensor: WornSensor, start: Spec) -> SensorMotion | None:
    units = {earlier.name: _units(earlier) for earlier in sensors_of(start.inputs)}
    return start.motion.get(sensor.name) if units.get(sensor.name) == _units(sensor) else None


def _units(sensor: WornSensor) -> list[str | None]:
    vectors = filter(None, (sensor.acceleration, sensor.rotation))
    return [stream.units[vector.columns[0]] for stream, vector in vectors]


def _scales(
    sensor: WornSensor, tracks: Sequence[Tracks], people: Sequence[Sequence[Part]]
) -> tuple[float, ...]:
    """The typical length of the acceleration and, where most windows have one, of the rotation."""
    samples = []
    for part in (part for person in people for part in person):
        starts, latest, _ = sensor.window_times(tracks[part.recording], part, on_grid=False)
        if len(starts):
            chosen = slice(0, None, len(starts) // _WINDOWS_FOR_SCALES + 1)
            samples.append(sensor.samples(tracks[part.recording], starts[chosen], latest[chosen]))
    scales = []
    for values in map(np.concatenate, zip(*samples, strict=True)):
        squares = np.square(values).sum(-1).mean(-1)
        if np.mean(squares > 0) < 0.5:
            break
        scales.append(float(np.sqrt(np.nanmean(squares))))
    return tuple(scales)


def _fitted(people: Sequence[np.ndarray]) -> MotionDensity:
    """On those who have a rotation rate, if anyone has."""
    widest = max(rows.shape[1] for rows in people)
    chosen = [rows for rows in people if rows.shape[1] == widest]
    return MotionDensity.fitted(np.concatenate(chosen), len(chosen))


def _mounting(density: MotionDensity, person: Sequence[Windows]) -> Mounting:
    if not density.has_rotation:
        person = [Windows(without_rotation(rows), after_break) for rows, after_break in person]
    return find_mounting(density, person)


def _extended(density: MotionDensity, people: Sequence[np.ndarray]) -> MotionDensity:
    """The new people share a frame already, so one turn brings them all into the density's."""
    mountings = [_mounting(density, [Windows(rows, np.zeros(len(rows), bool))]) for rows in people]
    turn = _commonest([mounting.turns[0] for mounting in mountings])
    added = _fitted([turned(rows, turn[None])[0] for rows in people])
    return density.joined(added) if added.has_rotation == density.has_rotation else density


def _commonest(turns: Sequence[np.ndarray]) -> np.ndarray:
    distinct, counts = np.unique(np.concatenate(turns), axis=0, return_counts=True)
    return distinct[counts.argmax()]


def _agreed(people: Sequence[Sequence[Windows]]) -> list[np.ndarray]:
    """Each group of people in turn is judged by the others, until nobody changes.

    The frame is then turned back to the commonest way of wearing the sensor.
    """
    as_worn = [np.concatenate([rows for rows, _ in person]) for person in people]
    in_frame = list(as_worn)
    turns = [np.tile(np.eye(3), (len(rows), 1, 1)) for rows in as_worn]
    groups = min(_GROUPS, len(people))
    for _ in range(_ROUNDS if groups > 1 else 0):
        has_changed = False
        for group in range(groups):
            others = [rows for index, rows in enumerate(in_frame) if index % groups != group]
            density = _fitted(others)
            for index in range(group, len(people), groups):
                mounting = _mounting(density, people[index])
                by_window = np.concatenate(mounting.turns)
                has_changed |= np.abs(by_window - turns[index]).mean() > 0.1
                turns[index], in_frame[index] = by_window, _turned_each(as_worn[index], by_window)
        if not has_changed:
            break
    back = _commonest(turns).T
    return [turned(rows, back[None])[0] for rows in in_frame]


def _turned_each(descriptions: np.ndarray, turns: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(np.diff(turns, axis=0, prepend=np.inf).any((1, 2)))
    stretches = zip(np.split(descriptions, starts[1:]), starts, strict=True)
    return np.concatenate([turned(rows, turns[[start]])[0] for rows, start in stretches])
