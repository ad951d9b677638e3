"""One recording's stream of sensors while it is checked: what is wrong, and what will mend it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from harlab.data.raw_seconds import raw_seconds
from harlab.data.signals import Tracks
from harlab.data.spec import InputSpec
from harlab.data.tracks import Track
from harlab.dsp.channels import Vector, conversion, vectors
from harlab.dsp.faults import Fault, stuck_axes, stuck_channel
from harlab.dsp.seconds import Seconds
from harlab.recording import Interval, Recording, merge_intervals

Sensor = tuple[int, str]
"""A recording's index, and the name of a sensor in it."""

_MOVING = 0.05
"""Of gravity's length."""


class Term(NamedTuple):
    """Three columns of a track, times `gain`."""

    track: Track
    columns: list[int]
    gain: float


@dataclass
class SensorStream:
    """Columns are counted as in the model's `spec`. A channel that the file lacks has no sample."""

    index: int
    recording: Recording
    spec: InputSpec
    track: Track
    seconds: Seconds
    faults: list[Fault]
    is_noiseless: bool
    motions: list["Motion"] = field(default_factory=list)
    unworn: list[Interval] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.recording}, stream {self.spec.name}"

    @property
    def conversions(self) -> list[float]:
        """To the model's units, by the stated ones."""
        units = dict(zip(self.track.channels, self.track.units, strict=True))
        wanted = zip(self.spec.channels, self.spec.units, strict=True)
        return [conversion(units.get(channel), unit) or 1.0 for channel, unit in wanted]

    @property
    def samples_a_second(self) -> float | None:
        """Of its fastest vector, in its fullest seconds. None without a vector, or in a clip."""
        columns = [column for motion in self.motions for column in motion.vector.columns]
        samples = self.seconds.samples[:, columns]
        return float(np.quantile(samples.max(1), 0.9)) if columns and len(samples) > 2 else None

    def masked(self, columns: Sequence[int]) -> list[Interval]:
        """When any of them is faulty."""
        return merge_intervals(fault[2:] for fault in self.faults if fault.column in columns)


@dataclass(eq=False)
class Motion:
    """A vector that the file has. Its corrected rows are the sum of `terms`, less `offset`."""

    stream: SensorStream = field(repr=False)
    vector: Vector
    terms: list[Term] = field(default_factory=list)
    """Empty while the vector is right as it was read."""
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    size: float | None = None
    """What the file reads for 1 g or 1 rad/s, once that is known."""
    zero: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """What the file reads for nothing."""
    has_gravity: bool = False

    @property
    def channels(self) -> list[str]:
        return [self.stream.spec.channels[column] for column in self.vector.columns]

    @property
    def sensor(self) -> Sensor:
        return self.stream.index, self.vector.sensor

    @property
    def name(self) -> str:
        return name_of(self.stream.spec, self.vector)

    @property
    def track_columns(self) -> list[int]:
        return [self.stream.track.channels.index(name) for name in self.channels]

    @property
    def unit(self) -> str | None:
        return self.stream.track.units[self.track_columns[0]]

    @property
    def model_unit(self) -> str | None:
        return self.stream.spec.units[self.vector.columns[0]]

    @property
    def conversion(self) -> float:
        """To the model's unit, by the stated ones."""
        return conversion(self.unit, self.model_unit) or 1.0

    def sound_seconds(self) -> Seconds:
        """Those in which it has samples, has no fault, and is worn."""
        stream, columns = self.stream, self.vector.columns
        seconds = stream.seconds.columns(columns)
        left_out = seconds.during(merge_intervals(stream.masked(columns) + stream.unworn))
        return seconds.rows((seconds.samples > 0).all(1) & ~left_out)

    def in_g(self) -> Seconds:
        return self.sound_seconds().scaled(1 / (self.size or 1), self.zero)


def name_of(spec: InputSpec, vector: Vector) -> str:
    """What its channels' names share, such as `gyro`."""
    first, second = (spec.channels[column] for column in vector.columns[:2])
    shared = "".join(a for a, b in zip(first, second, strict=True) if a == b).strip("_")
    return shared if len(shared) > 1 else ", ".join(spec.channels[c] for c in vector.columns)


def vectors_of(spec: InputSpec) -> list[Vector]:
    """A bare x, y, z is an acceleration if it is in a unit of one."""
    return [
        replace(vector, quantity="acceleration")
        if not vector.named and spec.units[vector.columns[0]] in ("g", "mg", "m/s^2")
        else vector
        for vector in vectors(spec.name, spec.channels, spec.vocabulary)
    ]


def neutral_values(stream: InputSpec, means: Sequence[float]) -> tuple[float, ...]:
    """Augmentation hides a vector by setting it to zero."""
    hidden = {c for v in vectors_of(stream) if v.quantity != "acceleration" for c in v.columns}
    return tuple(0.0 if column in hidden else mean for column, mean in enumerate(means))


def streams_by_person(
    recordings: Sequence[Recording], tracks: Sequence[Tracks], inputs: Sequence[InputSpec]
) -> Iterator[list[SensorStream]]:
    """One person's at a time, as short recordings are judged together."""
    indices: dict[str, list[int]] = {}
    for index, recording in enumerate(recordings):
        if not recording.source_subjects:  # synthetic rows obey no physics
            indices.setdefault(recording.subject, []).append(index)
    sensors = [(spec, vectors_of(spec)) for spec in inputs if spec.kind == "sensor"]
    for person in indices.values():
        streams = (
            _opened(index, recordings[index], spec, tracks[index][spec.name], spec_vectors)
            for index in person
            for spec, spec_vectors in sensors
            if spec.name in tracks[index]
        )
        if opened := list(filter(None, streams)):
            yield opened


def _opened(
    index: int, recording: Recording, spec: InputSpec, track: Track, spec_vectors: list[Vector]
) -> SensorStream | None:
    if track.kind != "sensor" or not (
        raw := raw_seconds(spec.reading(recording.streams[spec.name]))
    ):
        return None
    has = np.array([name in track.channels for name in spec.channels])
    columns = [
        track.channels.index(name) if name in track.channels else -1 for name in spec.channels
    ]
    seconds = raw.seconds.columns(columns)
    seconds.samples[:, ~has] = 0
    empty = [f._replace(column=columns.index(f.column)) for f in raw.empty if f.column in columns]
    stream = SensorStream(index, recording, spec, track, seconds, empty, raw.is_noiseless)
    stream.motions = [Motion(stream, v) for v in spec_vectors if has[list(v.columns)].all()]
    return stream


def by_vector(
    streams: Sequence[SensorStream], quantity: str
) -> dict[tuple[str, str], list[Motion]]:
    """By stream and first channel."""
    motions: dict[tuple[str, str], list[Motion]] = {}
    for stream in streams:
        for motion in stream.motions:
            if motion.vector.quantity == quantity:
                motions.setdefault((stream.spec.name, motion.channels[0]), []).append(motion)
    return motions


def accelerometers_in(streams: Sequence[SensorStream]) -> dict[Sensor, Motion]:
    """By recording and sensor. Of several, one that is known to have gravity."""
    chosen: dict[Sensor, Motion] = {}
    for motion in (motion for stream in streams for motion in stream.motions):
        key = motion.sensor
        if motion.vector.quantity == "acceleration" and (key not in chosen or motion.has_gravity):
            chosen[key] = motion
    return chosen


def stuck_in(stream: SensorStream, accelerometers: dict[Sensor, Motion]) -> list[Fault]:
    """The dead and saturated stretches of every channel, whatever it did in training."""
    seconds, faults = stream.seconds, []
    for motion in stream.motions:
        is_accelerometer, is_moving = motion.vector.quantity == "acceleration", None
        witness = accelerometers.get(motion.sensor)
        if witness and not is_accelerometer:
            acceleration = witness.stream.seconds.columns(witness.vector.columns)
            moving = acceleration.start[acceleration.movement > _MOVING * acceleration.length]
            is_moving = np.isin(seconds.start, moving)
        faults += stuck_axes(seconds, motion.vector.columns, is_accelerometer, is_moving)
    for column in scalars_in(stream):
        faults += stuck_channel(seconds, column)
    return faults


def scalars_in(stream: SensorStream) -> list[int]:
    in_vectors = {column for motion in stream.motions for column in motion.vector.columns}
    return [column for column in range(len(stream.spec.channels)) if column not in in_vectors]
