"""The one frame into which a sensor of the training people is turned, and their motion in it."""

from collections.abc import Sequence

import numpy as np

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
    start: Spec | None,
) -> dict[str, SensorMotion]:
    """By sensor, from `parts` alone. A model that is fine-tuned from `start` keeps its frame."""
    people, motion = by_person(recordings, parts), {}
    earlier = {sensor.name: sensor for sensor in sensors_of(start.inputs)} if start else {}
    for sensor in sensors_of(spec.inputs):
        inherited = start.motion.get(sensor.name) if start else None
        if inherited and _units(earlier[sensor.name]) != _units(sensor):
            inherited = None
        scales = inherited.scales if inherited else _scales(sensor, tracks, people)
        described = (
            [
                found[1]
                for p in person
                if (found := sensor.described(tracks[p.recording], p, scales))
            ]
            for person in (people if scales else ())
        )
        windows = [comparable(person) for person in described if person]
        if inherited:
            density = _extended(inherited.density, windows)
            motion[sensor.name] = SensorMotion(scales=scales, density=density)
        elif sum(len(rows) for person in windows for rows, _ in person) >= _FEWEST_WINDOWS:
            density = _agreed(windows)
            scales = scales[: 1 + density.has_rotation]
            motion[sensor.name] = SensorMotion(scales=scales, density=density)
    return motion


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


def _extended(density: MotionDensity, people: Sequence[Sequence[Windows]]) -> MotionDensity:
    in_frame = [_mounting(density, person).descriptions for person in people]
    if sum(map(len, in_frame)) < _FEWEST_WINDOWS:
        return density
    added = _fitted(in_frame)
    return density.joined(added) if added.has_rotation == density.has_rotation else density


def _agreed(people: Sequence[Sequence[Windows]]) -> MotionDensity:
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
                found = np.concatenate(mounting.turns)
                has_changed |= np.abs(found - turns[index]).mean() > 0.1
                turns[index], in_frame[index] = found, _turned_each(as_worn[index], found)
        if not has_changed:
            break
    distinct, counts = np.unique(np.concatenate(turns), axis=0, return_counts=True)
    back = distinct[counts.argmax()].T
    return _fitted([turned(rows, back[None])[0] for rows in in_frame])


def _turned_each(descriptions: np.ndarray, turns: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(np.diff(turns, axis=0, prepend=np.inf).any((1, 2)))
    stretches = zip(np.split(descriptions, starts[1:]), starts, strict=True)
    return np.concatenate([turned(rows, turns[[start]])[0] for rows, start in stretches])
