"""A table with a time column and channels, to samples on the device's own clock."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harlab.dsp.channels import canonical_unit, triples, vectors
from harlab.errors import HarlabError, unknown
from harlab.readers.description import StreamDescription
from harlab.readers.table import Table, read_table, split_header
from harlab.readers.times import NS, UNIT_OF_WORD, Instants, parse_times
from harlab.recording import Kind

# In order of preference: absolute times keep streams in step, elapsed ones may restart.
_TIME_WORDS = ["epoch", "unixtime", "unix", "timestamp", "datetime", "time", "elapsed", "ts", "t"]
_TIME_FILLERS = {*_TIME_WORDS, *UNIT_OF_WORD, "stamp", "utc", "local", "date", "iso"}
_ANNOTATIONS = {
    *("label", "label_id", "activity", "activity_id", "activityid", "class", "target", "rating"),
    *("operation", "action", "annotation"),
}
# Counters, and ids or annotations that would hand the answer to the model.
_NOT_SIGNAL = {
    *("index", "sample", "frame", "counter", "packet", "packetcounter", "packet_counter", "nseq"),
    *("id", "subject", "subject_id", "user", "user_id", "participant", "session", "recording"),
    *_ANNOTATIONS,
}
MOST_EVENTS = 2
"""A second. A denser table without numbers is a sensor whose values were not understood."""
STANDARD_GRAVITY = 9.80665


@dataclass(frozen=True)
class Samples:
    instants: Instants
    values: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    events: bool = False


SensorReader = Callable[[StreamDescription, str | None], Samples]
"""Takes the stream's description and the time zone."""


def _time_rank(name: str) -> int | None:
    words = name.split("_")
    if not set(words) <= _TIME_FILLERS:  # `sensor_time` is a time too, as a last resort
        return len(_TIME_WORDS) + 1 if "time" in words or "timestamp" in name else None
    ranks = [_TIME_WORDS.index(word) for word in words if word in _TIME_WORDS]
    spelled_out = name in ("seconds", "milliseconds", "millis", "date")
    return min(ranks, default=len(_TIME_WORDS) if spelled_out else None)


def time_column(names: Iterable[str]) -> str | None:
    ranks = {name: rank for name in names if (rank := _time_rank(name)) is not None}
    return min(ranks, key=ranks.__getitem__, default=None)


def read_sensor_table(
    path: Path, stream: str, given: StreamDescription, timezone: str | None
) -> Samples:
    section = f"`streams: {{{{{stream}: {{{{{{}}}}}}}}}}`"
    stated = given.time and split_header(given.time)[0]

    def is_header(names: list[str]) -> bool:
        if stated:
            return stated in names
        timed = any(_time_rank(name) is not None for name in names)
        return timed or bool(given.rate and names)

    table = read_table(
        path,
        is_header,
        f"column {given.time!r}, which dataset.yaml names."
        if stated
        else "time column. Call one `time`, or name it in dataset.yaml: "
        f"{section.format('time: NAME')}; for evenly spaced rows, {section.format('rate: 50')}.",
    )
    time = stated or time_column(table.cells)
    if time:
        table = _without_unit_row(table, time)
    if table.cells.empty:
        raise HarlabError(f"{path} has a header but no samples. Remove it or export it again.")
    if time == "time" and "date" in table.cells and ":" in table.text("time").iloc[0]:
        cells = table.cells.assign(time=table.text("date") + " " + table.text("time"))
        table = replace(table, cells=cells)
    if time:
        instants = parse_times(table, time, given, timezone, section)
    else:
        instants = evenly_spaced(len(table.cells), given.rate or 1.0)

    if given.columns:
        names = [split_header(name)[0] for name in given.columns]
        for name in set(names) - set(table.cells):
            raise HarlabError(f"{path}: {unknown('column', name, table.cells)}")
    else:
        names = [
            n for n in table.cells if n != time and _time_rank(n) is None and n not in _NOT_SIGNAL
        ]
    columns = {
        name: numbers.to_numpy(np.float32, na_value=np.nan)
        for name in names
        if (numbers := table.numbers(name)) is not None
    }
    columns = {name: values for name, values in columns.items() if np.isfinite(values).any()}
    if not columns and _are_events(table, instants):
        return Samples(
            instants, np.ones((len(instants.ns), 1), np.float32), ("events",), (None,), True
        )
    if not columns:
        raise HarlabError(f"{path} has no column of numbers beside its time.")
    values = np.stack(list(columns.values()), axis=1)
    values[np.isinf(values)] = np.nan
    samples = Samples(instants, values, tuple(columns), tuple(table.units[n] for n in columns))
    if instants.unit_assumed and len(values) > 2 and vectors(stream, samples.channels):
        steps = np.diff(np.unique(instants.ns))
        if len(steps) and np.median(steps) > 1.5 * NS:
            raise HarlabError(
                f"{path}: read as seconds, column {time} has {np.median(steps) / NS:g} s between "
                f"motion samples. State its unit in dataset.yaml: {section.format('time_unit: ms')}"
            )
    return samples


def _are_events(table: Table, instants: Instants) -> bool:
    """Sparse times without numbers, as from a scanner; never annotations, which would leak."""
    seconds = np.ptp(instants.ns) / NS
    return not _ANNOTATIONS & {*table.cells} and len(instants.ns) <= 1 + MOST_EVENTS * seconds


def evenly_spaced(count: int, rate: float) -> Instants:
    return Instants(np.round(np.arange(count) * (NS / rate)).astype(np.int64), "elapsed")


def _without_unit_row(table: Table, time: str) -> Table:
    if table.cells.empty or str(table.cells[time].iloc[0]).strip("[]() ") not in UNIT_OF_WORD:
        return table
    units = {name: table.text(name).iloc[0].strip("[]() ") or None for name in table.cells}
    return replace(table, cells=table.cells.iloc[1:], units=units)


def settle_units(stream: str, samples: Samples, given: StreamDescription) -> tuple[str | None, ...]:
    """Units from `dataset.yaml`, else from the header, else, for acceleration, from gravity."""
    units = list(samples.units)
    for name, unit in given.units.items():
        prefix = split_header(name)[0]
        named = [i for i, channel in enumerate(samples.channels) if channel.startswith(prefix)]
        if not named:
            raise HarlabError(
                f"dataset.yaml, {stream}: {unknown('channel', name, samples.channels)}"
            )
        for column in named:
            units[column] = unit
    for vector in vectors(stream, samples.channels):
        if vector.quantity == "acceleration" and not any(units[i] for i in vector.columns):
            measured = _unit_of_gravity(samples.values[:, vector.columns])
            for column in vector.columns:
                units[column] = measured
    return tuple(canonical_unit(unit) if unit else None for unit in units)


def _unit_of_gravity(acceleration: np.ndarray) -> str | None:
    """Gravity is what stays after averaging; movement alone averages to about nothing."""
    rows = acceleration[~np.isnan(acceleration).any(axis=1)]
    if len(rows) < 32:
        return None
    blocks = rows[: len(rows) // 32 * 32].reshape(-1, 32, 3)
    steady = np.median(np.linalg.norm(blocks.mean(axis=1), axis=-1))
    if steady < 0.7 * np.median(np.linalg.norm(rows, axis=-1)):
        return None
    sizes = {"g": 1.0, "m/s^2": STANDARD_GRAVITY, "mg": 1000.0}
    return next((unit for unit, size in sizes.items() if 0.8 < steady / size < 1.2), None)


def kind_of(stream: str, channels: tuple[str, ...]) -> Kind:
    """A skeleton is a table of joint positions and nothing else."""
    joints = triples(channels)
    positions_only = 3 * len(joints) == len(channels) and not vectors(stream, channels)
    named = stream.casefold().startswith("skeleton")
    return "skeleton" if positions_only and (named or len(joints) >= 5) else "sensor"
