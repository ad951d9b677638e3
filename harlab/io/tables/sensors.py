"""A table with a time column and channels, to samples on the device's own clock."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from harlab.dsp.channels import vectors
from harlab.errors import HarlabError, unknown
from harlab.io import devices
from harlab.io.annotations.labels import LABEL_COLUMNS
from harlab.io.description import StreamDescription
from harlab.io.devices import Device
from harlab.io.tables.table import Table, head_of, read_table, split_header
from harlab.io.tables.times import (
    NS,
    UNIT_NS,
    UNIT_OF_WORD,
    Instants,
    Uptime,
    from_counter,
    parse_times,
    without_unit_row,
)
from harlab.recording import LeftOut, label_key

# In order of preference: absolute times keep streams in step, elapsed ones may restart.
_TIME_WORDS = ["epoch", "unixtime", "unix", "timestamp", "datetime", "time", "elapsed", "ts", "t"]
_TIME_FILLERS = {*_TIME_WORDS, *UNIT_OF_WORD, "stamp", "utc", "local", "date", "iso"}
_ANNOTATIONS = {*LABEL_COLUMNS, "rating"}
SUBJECTS = ("subject", "subject_id", "participant", "participant_id", "user", "user_id", "worker")
RECORDINGS = ("recording", "session", "trial")
# Counters, and ids or annotations that would leak the label to the model.
_NOT_SIGNAL = {
    *("index", "sample", "frame", "counter", "packet", "packetcounter", "packet_counter", "nseq"),
    *("id", "sampletimefine", "seq", "sequence", "sample_index", "sample_number", "frame_number"),
    *SUBJECTS,
    *RECORDINGS,
    *_ANNOTATIONS,
}
MAX_EVENT_RATE = 2
"""In Hz. A denser table without numbers is a sensor whose values were not understood."""


@dataclass(frozen=True)
class Samples:
    instants: Instants
    values: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    events: bool = False
    up: str | None = None
    left_out: LeftOut = field(default_factory=dict)


SensorReader = Callable[[StreamDescription, str | None], Samples]
"""Takes the stream's settings and the time zone."""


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


def _yaml_template(stream: str) -> str:
    """The stream's entry in `dataset.yaml` for a message, with `{}` for the setting."""
    name = stream.replace("{", "{{").replace("}", "}}")
    return f"`streams: {{{{{name}: {{{{{{}}}}}}}}}}`"


@dataclass(frozen=True)
class SensorTable:
    """Rows with the name of their time column, and the device that wrote them."""

    table: Table
    time: str | None
    device: Device

    @classmethod
    def read(
        cls, path: Path, stream: str, settings: StreamDescription, ends_only: bool = False
    ) -> "SensorTable":
        device, template = devices.describe_device(path, head_of(path)), _yaml_template(stream)
        stated_time = split_header(settings.time)[0] if settings.time else device.time

        def is_header(names: list[str]) -> bool:
            if stated_time:
                return stated_time in names
            return bool(settings.rate or time_column(map(device.rename, names)))

        table = read_table(
            path,
            is_header,
            f"column {settings.time!r}, which dataset.yaml names."
            if settings.time
            else "time column. Call one `time`, or name it in dataset.yaml: "
            f"{template.format('time: NAME')}; for evenly spaced rows, "
            f"{template.format('rate: 50')}.",
            as_text={*LABEL_COLUMNS, *SUBJECTS, *RECORDINGS},
            header=device.header,
            ends_only=ends_only,
            encoding=settings.encoding,
        )
        # A column that dataset.yaml names as the file does is not renamed.
        described = {stated_time, *(split_header(name)[0] for name in settings.columns or ())}
        names = {name: name if name in described else device.rename(name) for name in table.cells}
        names = {old: new for old, new in names.items() if new}
        if device.renamed and len(set(names.values())) == len(names):
            units = {new: table.units[old] for old, new in names.items()}
            table = replace(table, cells=table.cells[[*names]].rename(columns=names), units=units)
        if stated_time and stated_time not in table.cells:
            raise HarlabError(f"{path}: {unknown('column', stated_time, table.cells)}")
        if time := stated_time or time_column(table.cells):
            table = without_unit_row(table, time)
        if table.cells.empty:
            raise HarlabError(f"{path} has a header but no samples. Remove it or export it again.")
        if time == "time" and "date" in table.cells and ":" in table.text("time").iloc[0]:
            cells = table.cells.assign(time=table.text("date") + " " + table.text("time"))
            table = replace(table, cells=cells)
        return cls(table, time, device)

    def rows(self, indices: np.ndarray) -> "SensorTable":
        return replace(self, table=replace(self.table, cells=self.table.cells.iloc[indices]))

    def instants(self, stream: str, settings: StreamDescription, timezone: str | None) -> Instants:
        table, device, template = self.table, self.device, _yaml_template(stream)
        if not self.time:
            return evenly_spaced(len(table.cells), settings.rate or 1.0)
        if self.time != device.time:
            return parse_times(table, self.time, settings, timezone, template)
        if device.rate is None and not device.wraps:
            time_unit = settings.time_unit or device.time_unit
            settings = settings.model_copy(update={"time_unit": time_unit})
            instants = parse_times(table, self.time, settings, timezone, template)
            shared = device.uptime and instants.basis == "elapsed"
            return replace(instants, uptime=Uptime(device.name, None)) if shared else instants
        if device.rate is not None and not 1e-3 < (settings.rate or device.rate) < 1e9:
            fix = template.format("rate: 60")
            raise HarlabError(f"{table.path} does not state its rate. Do so in dataset.yaml: {fix}")
        rate = settings.rate or device.rate or 1
        tick = UNIT_NS[device.time_unit] if device.time_unit else NS / rate
        ns = from_counter(table, self.time, tick, device.wraps)
        if device.uptime and device.wraps:
            return Instants(ns, "elapsed", uptime=Uptime(device.name, round(device.wraps * tick)))
        return Instants(ns - ns.min(), "elapsed")

    def samples(self, stream: str, settings: StreamDescription, timezone: str | None) -> Samples:
        table, path = self.table, self.table.path
        for name in set(SUBJECTS) & set(table.cells):
            if len(set(map(label_key, table.cells[name].dropna().astype("str").unique()))) > 1:
                raise HarlabError(
                    f"{path} holds several people, by its column {name}. Give the file itself as "
                    "DATA, or split it into a folder for each."
                )
        instants, columns = self.instants(stream, settings, timezone), self._channels(settings)
        if not columns and _are_events(table, instants):
            ones = np.ones((len(instants.ns), 1), np.float32)
            return Samples(instants, ones, ("events",), (None,), True)
        if not columns:
            raise HarlabError(f"{path} has no column of numbers beside its time.")
        units = tuple(table.units[name] or self.device.unit_of(stream, name) for name in columns)
        values = np.stack(list(columns.values()), axis=1)
        values[np.isinf(values)] = np.nan
        samples = Samples(instants, values, tuple(columns), units)
        self._check_times(stream, samples)
        return samples

    def _channels(self, settings: StreamDescription) -> dict[str, np.ndarray]:
        table, columns = self.table, {}
        if settings.columns:
            names = [split_header(name)[0] for name in settings.columns]
            for name in set(names) - set(table.cells):
                raise HarlabError(f"{table.path}: {unknown('column', name, table.cells)}")
        else:
            names = [name for name in table.cells if name != self.time and name not in _NOT_SIGNAL]
            names = [name for name in names if _time_rank(name) is None]
        for name in names:
            if (numbers := table.numbers(name)) is not None:
                zero, gain = self.device.calibration.get(name, (0, 1))
                with np.errstate(over="ignore"):
                    values = (numbers.to_numpy(np.float32, na_value=np.nan) - zero) / gain
                if (huge := np.isfinite(values) & (np.abs(values) > 1e19)).any():
                    raise table.error(name, huge, "is too large to measure. Empty the cell.")
                if np.isfinite(values).any():
                    columns[name] = values
        return columns

    def _check_times(self, stream: str, samples: Samples) -> None:
        ns = samples.instants.ns
        ordered = np.sort(ns)
        if not self.time or len(ns) < 3 or not (steps := np.diff(ordered)).any():
            return
        period, before = np.median(steps[steps > 0]), int(steps.argmax()) + 1
        too_sparse = samples.instants.unit_assumed and period > 1.5 * NS
        if too_sparse and vectors(stream, samples.channels):
            raise HarlabError(
                f"{self.table.path}: read as seconds, column {self.time} has {period / NS:g} s "
                "between motion samples. State its unit in dataset.yaml: "
                + _yaml_template(stream).format("time_unit: ms")
            )
        gap, outliers = int(steps[before - 1]), min(before, len(ns) - before)
        rest = int(ordered[-1]) - int(ordered[0]) - gap
        if gap > max(3600 * NS, 10 * rest) and outliers <= min(100, len(ns) / 5):
            raise self.table.error(
                self.time,
                (ns < ordered[before]) == (outliers == before),
                f"lies {gap / 3600 / NS:,.0f} hours from the other rows. Correct or remove it.",
            )


def read_sensor_table(
    path: Path, stream: str, settings: StreamDescription, timezone: str | None
) -> Samples:
    return SensorTable.read(path, stream, settings).samples(stream, settings, timezone)


def _are_events(table: Table, instants: Instants) -> bool:
    """Sparse times without numbers, as from a scanner; never annotations, which would leak."""
    seconds = np.ptp(instants.ns) / NS
    return not _ANNOTATIONS & {*table.cells} and len(instants.ns) <= 1 + MAX_EVENT_RATE * seconds


def evenly_spaced(count: int, rate: float) -> Instants:
    if count / rate > 4e9:
        raise HarlabError(f"At a rate of {rate:g} Hz, {count} rows would last for centuries.")
    return Instants(np.round(np.arange(count) * (NS / rate)).astype(np.int64), "elapsed")
