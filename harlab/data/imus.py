"""Each IMU of a data set as a stream `imu`, whatever its files and columns are called."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from harlab.data.cache import Entry, Facts, cache_folder
from harlab.data.spec import InputSpec, Spec, StreamStatistics, VectorStatistics
from harlab.dsp.channels import VOCABULARY, vectors
from harlab.dsp.scales import ONE_G
from harlab.errors import HarlabError, listing, unknown
from harlab.nn.motion_encoder import RATE
from harlab.recording import Recording, Signal, SignalPiece, Stream

STREAM = "imu"
CHANNELS = tuple(f"{name}_{axis}" for name in ("acc", "gyro") for axis in "xyz")
_IMU = InputSpec(
    name=STREAM,
    kind="sensor",
    channels=CHANNELS,
    units=("g",) * 3 + ("rad/s",) * 3,
    rate=RATE,
    vocabulary=VOCABULARY,
)
_PHYSICS = StreamStatistics(
    neutral=(0,) * 6,
    never_flat=CHANNELS,
    assumes_noise=True,
    samples_a_second=RATE,
    optional=(CHANNELS[3:],),
    vectors={
        "acc_x": VectorStatistics(scale=1, has_gravity=True, longest_stillness=60),
        "gyro_x": VectorStatistics(scale=1),
    },
)
SPEC = Spec(inputs=(_IMU,), window=1, hop=1, run=1, classes=(), statistics={STREAM: _PHYSICS})
"""Such a stream, as the motion encoder reads it."""
_WITHOUT_GRAVITY = ("lin", "user", "free", "body")
_OTHER_THAN_ACCELERATION = ("rad/s", "deg/s", "mrad/s", "m", "cm", "mm", "ut", "gauss")

Columns = tuple[Signal, list[int]]


def imus_of(
    recordings: Sequence[Recording], wanted: Sequence[str] = ()
) -> dict[str, list[Recording]]:
    """By sensor, the recordings that have it, each with that one stream.

    `wanted` names streams, or sensors within a table. A stream's sensors are those that it has in
    its first recording. A bare x, y, z counts if it is wanted, or if there is no acceleration.
    """
    wanted = [name.casefold() for name in wanted]
    first: dict[str, Stream] = {}
    for recording in recordings:
        for name, stream in recording.streams.items():
            if stream.medium == "table" and (name in wanted or not stream.extra):
                first.setdefault(name, stream)
    by_stream = {name: _roles_by_sensor(stream) for name, stream in first.items()}
    roles = [role for sensors in by_stream.values() for role in chain(*sensors.values())]
    sensors, imus = sorted(set(chain(*by_stream.values()))), {}
    for sensor in sensors:
        names = [name for name in by_stream if sensor in by_stream[name]]
        # A name that is both a table's and one of its sensors' means that sensor.
        is_named = sensor in wanted or any(n in wanted and n not in sensors for n in names)
        accepted = {"acc", "xyz"} if is_named or "acc" not in roles else {"acc"}
        sources = [name for name in names if accepted.intersection(by_stream[name][sensor])]
        chosen = [name for name in sources if name in wanted] or sources
        names = [name for name in names if name in chosen or name not in sources]
        if chosen and (is_named or not wanted):
            imus[sensor or chosen[0]] = [
                _with_only(recording, sensor, names)
                for recording in recordings
                if recording.streams.keys() & chosen
            ]
    return imus


def check_names(recordings: Sequence[Recording], wanted: Sequence[str]) -> None:
    """Refuses what is neither a stream nor an IMU."""
    wanted = [name.casefold() for name in wanted]
    streams = {name for recording in recordings for name in recording.stream_names(wanted)}
    for name in set(wanted) - streams:
        if name not in (imus := imus_of(recordings)):
            raise unknown("stream", name, sorted({*streams, *imus}))


def with_one_imu(recordings: Sequence[Recording], wanted: Sequence[str]) -> list[Recording]:
    """Each recording with its IMU alone, or with no stream where it has none."""
    check_names(recordings, wanted)
    imus = imus_of(recordings, wanted)
    if not imus:
        streams = sorted({name for recording in recordings for name in recording.streams})
        raise HarlabError(
            f"The model reads an IMU, and {listing(wanted or streams)} has no acceleration. Its "
            "columns need names such as acc_x, acc_y and acc_z."
        )
    by_recording: dict[str, dict[str, Recording]] = {}
    for sensor, with_sensor in imus.items():
        for recording in with_sensor:
            by_recording.setdefault(str(recording), {})[sensor] = recording
    for name, sensors in by_recording.items():
        if len(sensors) > 1:
            raise HarlabError(
                f"The model reads one IMU, and {name} has {listing(sensors)}. Choose one, as in "
                f"--streams {min(sensors)}."
            )
    chosen = {name: next(iter(sensors.values())) for name, sensors in by_recording.items()}
    return [chosen.get(str(r)) or replace(r, streams={}) for r in recordings]


def _roles_by_sensor(stream: Stream) -> dict[str, list[str]]:
    def facts(_: object) -> Facts:
        with _in_pieces(stream, cache_folder()) as pieces:
            by_sensor = _vectors_by_sensor(pieces[:1] or [stream])
        return {"sensors": {sensor: list(roles) for sensor, roles in by_sensor.items()}}

    key = "imu roles", stream.name, stream.key
    return (Entry(key, facts).facts if stream.key else facts(None))["sensors"]


@contextmanager
def _in_pieces(stream: Stream, folder: Path) -> Iterator[list[Stream]]:
    """A stream for each piece of `Stream.spooled`."""
    with stream.spooled(folder) if stream.spooled and stream.key else nullcontext([]) as pieces:
        yield [replace(stream, load=piece) for piece in pieces]


@contextmanager
def _spooled(
    recording: str, sensor: str, source: Stream, folder: Path
) -> Iterator[list[SignalPiece]]:
    with _in_pieces(source, folder) as pieces:
        yield [partial(_signal, recording, sensor, [piece]) for piece in pieces]


def _with_only(recording: Recording, sensor: str, names: Sequence[str]) -> Recording:
    sources = [recording.streams[name] for name in names if name in recording.streams]
    keys = [stream.key for stream in sources]
    spooled = partial(_spooled, str(recording), sensor, sources[0]) if len(sources) == 1 else None
    stream = Stream(
        STREAM,
        repr((STREAM, sensor, keys)) if all(keys) else None,
        partial(_signal, str(recording), sensor, sources),
        files=tuple(file for source in sources for file in source.files),
        spooled=spooled,
    )
    return replace(recording, streams={STREAM: stream})


def _vectors_by_sensor(streams: Sequence[Stream]) -> dict[str, dict[str, Columns]]:
    """Each sensor's `acc`, `gyro` and `gravity`, and as `xyz` what may be an acceleration."""
    candidates = []
    for stream in streams:
        signal = stream.load()
        if not isinstance(signal, Signal) or signal.kind != "sensor" or signal.events:
            continue
        for vector in vectors(stream.name, signal.channels):
            name = f"{stream.name} {signal.channels[vector.columns[0]]}".casefold()
            is_bare = not vector.named
            if vector.quantity == "rotation":
                role, rank = "gyro", 0
            elif vector.quantity == "acceleration":
                role, rank = (
                    "acc",
                    any(word in name for word in _WITHOUT_GRAVITY) - ("total" in name),
                )
            elif is_bare and signal.units[vector.columns[0]] in ONE_G:
                role, rank = "acc", 2
            elif is_bare and signal.units[vector.columns[0]] not in _OTHER_THAN_ACCELERATION:
                role, rank = "xyz", 0
            elif "grav" in name:
                role, rank = "gravity", 0
            else:
                continue
            candidates.append((rank, vector.sensor, role, (signal, list(vector.columns))))
    by_sensor: dict[str, dict[str, Columns]] = {}
    for _, sensor, role, columns in sorted(candidates, key=lambda candidate: candidate[0]):
        by_sensor.setdefault(sensor, {}).setdefault(role, columns)
    return by_sensor


def _signal(recording: str, sensor: str, sources: Sequence[Stream]) -> Signal:
    """Vectors of several files keep their own times, and are empty at the others'."""
    by_role = _vectors_by_sensor(sources).get(sensor, {})
    if bare := by_role.pop("xyz", None):
        by_role.setdefault("acc", bare)
    by_role = dict(sorted(by_role.items()))
    if "acc" not in by_role:
        raise HarlabError(
            f"{recording}: {sources[0].name} lacks the acceleration that it has in other "
            "recordings. Give the columns the same names in every recording."
        )
    times = np.unique(np.concatenate([signal.times for signal, _ in by_role.values()]))
    values = np.full((len(times), len(by_role), 3), np.nan, np.float32)
    for place, (signal, columns) in enumerate(by_role.values()):
        values[np.searchsorted(times, signal.times), place] = signal.values[:, columns]
    return replace(
        by_role["acc"][0],
        times=times,
        values=values.reshape(len(times), -1),
        channels=tuple(f"{role}_{axis}" for role in by_role for axis in "xyz"),
        units=tuple(signal.units[c] for signal, columns in by_role.values() for c in columns),
    )
