"""Turns each person's sensors into the training people's frame, and measures the person's pace."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from harlab.data.signals import Part, Tracks
from harlab.data.spec import SensorMotion, Spec
from harlab.data.tracks import Track
from harlab.data.worn_sensors import WornSensor, known_sensors
from harlab.dsp import turns
from harlab.dsp.motion_density import SECONDS, without_rotation
from harlab.dsp.mounting import OnlineMounting, Windows, find_mounting
from harlab.recording import Recording

USUAL_PACES = 1.2
"""A person within this factor of the training people's pace is played as recorded."""
MOST_PACE = 1.7

Turns = Sequence[tuple[float, np.ndarray]]


def by_person(recordings: Sequence[Recording], parts: Sequence[Part]) -> list[list[Part]]:
    """Without synthetic recordings, which are made in the training frame."""
    people: dict[str, list[Part]] = {}
    for part in parts:
        if not recordings[part.recording].source_subjects:
            people.setdefault(recordings[part.recording].subject, []).append(part)
    return list(people.values())


def comparable(recordings: Sequence[Windows]) -> list[Windows]:
    """Without the rotation rate, unless every window has one."""
    if all(np.isfinite(windows.descriptions).all() for windows in recordings):
        return list(recordings)
    return [Windows(without_rotation(rows), after_break) for rows, after_break in recordings]


def aligned(
    recordings: Sequence[Recording],
    tracks: Sequence[Tracks],
    spec: Spec,
    paced: bool,
    trained_on: Collection[int] = (),
) -> list[Tracks]:
    """The tracks with their `turns`, and if `paced` with the `pace` that they are best played at.

    A causal model goes by the past alone, but for the recordings that it is `trained_on`.
    """
    turned = [dict(by_stream) for by_stream in tracks]
    parts = [Part(index, -np.inf, np.inf) for index, by_stream in enumerate(tracks) if by_stream]
    causal = any(stream.causal for stream in spec.inputs)
    for person in by_person(recordings, parts) if spec.motion else ():
        online = causal and not any(part.recording in trained_on for part in person)
        briskness = [
            _align(sensor, motion, turned, person, online)
            for sensor, motion in known_sensors(spec.inputs, spec.motion)
        ]
        measured = [value for value in briskness if value is not None]
        if paced and measured and abs(np.median(measured)) > np.log(USUAL_PACES):
            factor = round(float(np.exp(np.median(measured)).clip(1 / MOST_PACE, MOST_PACE)), 1)
            for index, *_ in person:
                turned[index] = _paced(turned[index], factor)
    return list(turned)


def _align(
    sensor: WornSensor,
    motion: SensorMotion,
    tracks: Sequence[dict[str, Track]],
    person: Sequence[Part],
    online: bool,
) -> float | None:
    """Changes `tracks`, and returns the person's briskness."""
    described = {
        part.recording: starts_and_windows
        for part in person
        if (
            starts_and_windows := sensor.described(
                tracks[part.recording], part, motion.scales, online
            )
        )
    }
    if online:
        for index, (starts, windows) in described.items():
            steps = map(OnlineMounting(motion.density).step, windows.descriptions, starts)
            seconds = np.append(-np.inf, starts + SECONDS)
            _turn(sensor, tracks[index], seconds, np.array([np.eye(3), *steps]))
    if online or not described:
        return None
    mounting = find_mounting(motion.density, comparable([w for _, w in described.values()]))
    for (index, (starts, _)), by_window in zip(described.items(), mounting.turns, strict=True):
        _turn(sensor, tracks[index], np.append(-np.inf, starts[1:]), by_window)
    return mounting.briskness(motion.density)


def _turn(
    sensor: WornSensor, tracks: dict[str, Track], seconds: np.ndarray, by_window: np.ndarray
) -> None:
    """`by_window` has the turn that holds from each of `seconds` on."""
    before = np.concatenate([np.eye(3)[None], by_window[:-1]])
    changes = np.flatnonzero((by_window != before).any((1, 2)))
    if not len(changes):
        return
    streams = {one.stream.name: one.stream for one in sensor.vectors if one.stream.name in tracks}
    for name, stream in streams.items():
        matrices = [(seconds[at], sensor.matrix(stream, by_window[at])) for at in changes]
        tracks[name] = replace(tracks[name], turns=_combined(tracks[name].turns, matrices))
    name = sensor.acceleration.stream.name
    notes = [note_on(sensor, by_window[at], seconds[at]) for at in changes]
    tracks[name] = replace(tracks[name], notes=(*tracks[name].notes, *notes))


def note_on(sensor: WornSensor, turn: np.ndarray, second: float) -> str:
    """How the sensor was worn from that second on."""
    which = "" if sensor.name in ("", sensor.acceleration.stream.name) else f"{sensor.name} "
    return which + turns.in_words(turn.T) + (f" from {second:.0f} s" if second > -np.inf else "")


def _combined(earlier: Turns, added: Turns) -> tuple[tuple[float, np.ndarray], ...]:
    """The turns of two sensors that share a stream."""

    def matrix_at(changes: Turns, second: float) -> np.ndarray:
        begun = [matrix for start, matrix in changes if start <= second]
        return begun[-1] if begun else np.eye(len(added[0][1]))

    seconds = sorted({float(second) for second, _ in (*earlier, *added)})
    return tuple((at, matrix_at(earlier, at) @ matrix_at(added, at)) for at in seconds)


def _paced(tracks: dict[str, Track], factor: float) -> dict[str, Track]:
    first, note = next(iter(tracks)), f"work at {factor:g} times the training people's pace"
    return {
        name: replace(track, pace=1 / factor, notes=track.notes + (note,) * (name == first))
        for name, track in tracks.items()
    }
