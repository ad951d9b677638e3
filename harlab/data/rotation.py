"""Rotation rates brought to the model's scale.

There are two witnesses. The ratio of rotation to movement is always there, and good to a factor of
about three. The turning of gravity is good to a tenth, but only while the sensor tilts.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from harlab.data.acceleration import claimed_size
from harlab.data.sensor_stream import Motion, Sensor, Term
from harlab.data.spec import VectorStatistics
from harlab.dsp.scales import (
    HUMAN_ROTATION,
    ONE_RADIAN_A_SECOND,
    Rotation,
    is_near,
    radian_by_gravity,
    rotation_in,
)
from harlab.dsp.seconds import Seconds, joined
from harlab.errors import HarlabError

_AGREES = 2.5
"""A witness within this factor of a unit confirms it."""
_PIECE_SECONDS, _MOST_PIECES = 12, 30
_LOWEST_RATE = 10
_LONG_WORK = 240
"""Seconds of brisk work, whose ratio is close enough to the training people's to scale counts."""


class Pair(NamedTuple):
    """One recording of a gyroscope and its accelerometer, in the seconds that both have."""

    gyroscope: Motion
    accelerometer: Motion
    rotation: Seconds
    acceleration: Seconds


class Group(NamedTuple):
    """Recordings of one person that read alike."""

    pairs: list[Pair]
    rotation: Rotation


def measured(motions: Sequence[Motion], accelerometers: dict[Sensor, Motion]) -> list[Group]:
    ratios = []
    for motion in motions:
        accelerometer = accelerometers.get(motion.sensor)
        if accelerometer and accelerometer.size:
            turning, moving = motion.sound_seconds(), accelerometer.in_g()
            turning = turning.rows(np.isin(turning.start, moving.start))
            moving = moving.rows(np.isin(moving.start, turning.start))
            pair = Pair(motion, accelerometer, turning, moving)
            if rotation := rotation_in(pair.rotation, pair.acceleration):
                ratios.append((rotation.ratio, pair))
    groups: list[list[Pair]] = []
    before = 0.0
    for ratio, pair in sorted(ratios, key=lambda reading: reading[0]):
        if ratio > 6 * before:
            groups.append([])
        groups[-1].append(pair)
        before = ratio
    pooled = (
        rotation_in(joined([p.rotation for p in pairs]), joined([p.acceleration for p in pairs]))
        for pairs in groups
    )
    return [
        Group(pairs, rotation) for pairs, rotation in zip(groups, pooled, strict=True) if rotation
    ]


def by_physics(group: Group) -> float | None:
    """From the pieces in which the sensor tilts most, for the least other movement."""
    pieces = sorted(
        (piece for pair in group.pairs for piece in _pieces(pair)), key=lambda piece: -piece[0]
    )
    return radian_by_gravity(_rows(*piece[1:]) for piece in islice(pieces, _MOST_PIECES))


def _pieces(pair: Pair) -> Iterator[tuple[float, Pair, slice]]:
    stream = pair.accelerometer.stream
    is_filtered = stream.spec.filters and stream.spec.filters.gravity
    if is_filtered or not pair.accelerometer.has_gravity or stream.spec.rate < _LOWEST_RATE:
        return
    seconds, movement = pair.acceleration, pair.acceleration.movement
    tilts = np.linalg.norm(np.diff(seconds.mean, axis=0, prepend=seconds.mean[:1]), axis=1)
    for run in seconds.runs(np.ones(len(tilts), bool)):
        for first in range(run.start, run.stop - 1, _PIECE_SECONDS):
            rows = slice(first, min(first + _PIECE_SECONDS, run.stop))
            yield float(tilts[rows][1:].mean() / (movement[rows].mean() + 0.1)), pair, rows


def _rows(pair: Pair, rows: slice) -> tuple[np.ndarray, np.ndarray, float]:
    gyroscope, accelerometer = pair.gyroscope, pair.accelerometer
    track, (start, end) = accelerometer.stream.track, pair.acceleration.stretch(rows)
    times = np.arange(start, min(end, track.extent[1]), 1 / track.model_rate)
    acceleration, rotation = (
        motion.stream.track.at(times, motion.track_columns) for motion in (accelerometer, gyroscope)
    )
    return acceleration - accelerometer.zero, rotation - _zero(pair), track.model_rate


def _zero(pair: Pair) -> np.ndarray:
    """What it reads at rest, where that dwarfs the rotation, as with unsigned counts."""
    seconds = pair.rotation
    middle = np.median(seconds.mean, axis=0)
    spread = np.hypot(np.linalg.norm(seconds.mean - middle, axis=1), seconds.movement).mean()
    return middle * (np.linalg.norm(middle) > 3 * spread)


def one_radian(group: Group, claimed: float, is_stated: bool, usual: float | None) -> float | None:
    """What the gyroscope reads for 1 rad/s. None where `claimed` is wrong, and no more is known.

    `usual` is the training people's ratio of rotation to movement.
    """
    rotation = group.rotation
    by_ratio = rotation.ratio / (usual or HUMAN_ROTATION)
    if is_near(by_ratio, claimed, _AGREES):
        return claimed
    sizes = ONE_RADIAN_A_SECOND
    if (size := by_physics(group)) and is_near(size, by_ratio, 6):
        if is_near(size, claimed, _AGREES):
            return claimed
        factors = {"rad/s": 2.0, "deg/s": 2.0, "mrad/s": 1.3}
        return next((sizes[u] for u in sizes if is_near(size, sizes[u], factors[u])), size)
    is_close = usual and rotation.is_brisk and rotation.seconds >= _LONG_WORK
    if by_ratio > 7.5 * claimed:
        factors = {"rad/s": 3.0, "deg/s": 7.5 if by_ratio < 240 else 1, "mrad/s": 1.4}
    elif by_ratio < claimed / 12 and (rotation.is_brisk or not is_stated):
        # A vehicle or a machine shakes a sensor without turning it, so this needs more.
        factors = dict.fromkeys(sizes, 3.0 if is_stated or rotation.is_still else 5.0)
    else:
        return claimed
    named = next((sizes[u] for u in sizes if is_near(by_ratio, sizes[u], factors[u])), None)
    return named or (claimed if by_ratio < claimed else by_ratio if is_close else None)


def correct(
    motions: Sequence[Motion],
    accelerometers: dict[Sensor, Motion],
    learnt: VectorStatistics,
) -> None:
    """Sets the `size` and `terms` of one person's recordings of one vector."""
    if learnt.scale is None:
        return
    for motion in motions:
        motion.size = claimed_size(motion, learnt.scale, ONE_RADIAN_A_SECOND)
    for group in measured(motions, accelerometers):
        verdicts: dict[tuple[float, bool], float | None] = {}
        for pair in group.pairs:
            motion = pair.gyroscope
            claim = motion.size or 1.0, motion.unit is not None
            if claim not in verdicts:
                verdicts[claim] = one_radian(group, *claim, learnt.rotation_per_g)
            if verdicts[claim] != motion.size:
                _read_as(pair, verdicts[claim])
    for motion in motions:
        if not is_near(gain := learnt.scale / (motion.size or 1), motion.conversion, 1.001):
            motion.terms = [Term(motion.stream.track, motion.track_columns, gain)]
            motion.offset = motion.zero * gain


def _read_as(pair: Pair, size: float | None) -> None:
    motion = pair.gyroscope
    if size is None:
        raise HarlabError(
            f"{motion.stream}: {motion.name} is far too large for the movement beside it, as raw "
            "counts are, and the sensor tilts too little to find their scale. Convert it to deg/s."
        )
    unit = next((unit for unit, named in ONE_RADIAN_A_SECOND.items() if named == size), None)
    motion.size = size
    if unit in (None, "mrad/s"):
        motion.zero = _zero(pair)
    motion.stream.notes.append(f"{motion.name} read as {unit or 'raw counts'}")
