"""A model's motion sensors, and their windows as `MotionDensity` describes them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harlab.data.sensor_stream import vectors_of
from harlab.data.signals import Part, Tracks
from harlab.data.spec import InputSpec, SensorMotion
from harlab.dsp.channels import Vector, conversion
from harlab.dsp.faults import within
from harlab.dsp.motion_density import RATE, SECONDS, describe, without_rotation
from harlab.dsp.mounting import Windows

OFFSETS = np.arange(round(SECONDS * RATE)) / RATE
"""Of a described window's samples, in seconds."""
_WINDOWS_AT_ONCE = 2048


class StreamVector(NamedTuple):
    stream: InputSpec
    vector: Vector

    @property
    def channels(self) -> list[str]:
        return [self.stream.channels[column] for column in self.vector.columns]

    def values(self, tracks: Tracks, times: np.ndarray) -> np.ndarray:
        """`[*times.shape, 3]`, in the model's units. NaN where it is masked or missing."""
        track = tracks.get(self.stream.name)
        if not track or not set(self.channels) <= set(track.channels):
            return np.full((*times.shape, 3), np.nan, np.float32)
        columns = list(map(track.channels.index, self.channels))
        factor = conversion(track.units[columns[0]], self.stream.units[self.vector.columns[0]])
        values = track.at(times.ravel(), columns).reshape(*times.shape, 3) * np.float32(factor or 1)
        begun = np.searchsorted(np.ravel(track.covered), times[:, 0] + 1e-6, "right")
        values[begun % 2 == 0] = np.nan
        return values


class WornSensor(NamedTuple):
    """The vectors that turn together. They may be in several streams."""

    name: str
    vectors: list[StreamVector]

    def _all(self, quantity: str) -> list[StreamVector]:
        return [one for one in self.vectors if one.vector.quantity == quantity]

    @property
    def acceleration(self) -> StreamVector:
        """Of several, one that has gravity by its name."""
        without_gravity = ("lin", "user", "free", "body")
        return min(
            self._all("acceleration"),
            key=lambda one: any(w in one.stream.name + one.channels[0] for w in without_gravity),
        )

    @property
    def rotation(self) -> StreamVector | None:
        return next(iter(self._all("rotation")), None)

    def matrix(self, stream: InputSpec, turn: np.ndarray) -> np.ndarray:
        """`turn` as a map of the stream's rows. A mirror reverses rotations and magnetic fields."""
        matrix = np.eye(len(stream.channels))
        for one in self.vectors:
            if one.stream.name == stream.name:
                is_polar = one.vector.quantity == "acceleration" or "grav" in (
                    stream.name + one.channels[0]
                )
                sign = 1 if is_polar else np.sign(np.linalg.det(turn))
                matrix[np.ix_(one.vector.columns, one.vector.columns)] = sign * turn.T
        return matrix

    def window_times(self, tracks: Tracks, part: Part, on_grid: bool) -> tuple[np.ndarray, ...]:
        """Each window's start and latest sample, and whether a break comes before it.

        `on_grid` takes only whole windows at multiples of their length, as live use does.
        """
        track, pieces = tracks.get(self.acceleration.stream.name), [np.empty((0, 3))]
        for start, end in within(track.covered, [part[1:]]) if track else ():
            starts = np.linspace(start, max(start, end - SECONDS), -int((start - end) // SECONDS))
            if on_grid:
                starts = np.arange(np.ceil(start / SECONDS), end // SECONDS) * SECONDS
            pieces.append(np.column_stack(np.broadcast_arrays(starts, end, starts == starts[:1])))
        starts, ends, after_break = np.concatenate(pieces).T
        return starts, ends - 1 / RATE, after_break.astype(bool)

    def samples(self, tracks: Tracks, starts: np.ndarray, latest: np.ndarray) -> list[np.ndarray]:
        """Of the acceleration and, if the model has one, the rotation rate."""
        times = np.minimum(starts[:, None] + OFFSETS, np.maximum(starts, latest)[:, None])
        return [one.values(tracks, times) for one in (self.acceleration, self.rotation) if one]

    def described(
        self, tracks: Tracks, part: Part, scales: Sequence[float], on_grid: bool = False
    ) -> tuple[np.ndarray, Windows] | None:
        """The windows' starts and descriptions. Features of a missing rotation rate are NaN."""
        starts, latest, after_break = self.window_times(tracks, part, on_grid)
        blocks = [
            describe_scaled(self.samples(tracks, starts[at], latest[at]), scales)
            for first in range(0, len(starts), _WINDOWS_AT_ONCE)
            for at in [slice(first, first + _WINDOWS_AT_ONCE)]
        ]
        if not blocks:
            return None
        descriptions = np.concatenate(blocks)
        kept = np.isfinite(without_rotation(descriptions)).all(1)
        windows = Windows(descriptions[kept], after_break[kept])
        return (starts[kept], windows) if kept.any() else None


def describe_scaled(samples: Sequence[np.ndarray], scales: Sequence[float]) -> np.ndarray:
    """A density without rotation has one scale only."""
    return describe(*(values / scale for values, scale in zip(samples, scales, strict=False)))


def sensors_of(inputs: Sequence[InputSpec]) -> list[WornSensor]:
    """Those that have an accelerometer."""
    by_name: dict[str, list[StreamVector]] = {}
    for stream in inputs:
        for vector in vectors_of(stream) if stream.kind == "sensor" else ():
            by_name.setdefault(vector.sensor, []).append(StreamVector(stream, vector))
    return [
        WornSensor(name, vectors)
        for name, vectors in by_name.items()
        if any(one.vector.quantity == "acceleration" for one in vectors)
    ]


def known_sensors(
    inputs: Sequence[InputSpec], motion: Mapping[str, SensorMotion]
) -> list[tuple[WornSensor, SensorMotion]]:
    return [(sensor, motion[sensor.name]) for sensor in sensors_of(inputs) if sensor.name in motion]
