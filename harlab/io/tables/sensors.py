"""A table with a time column and channels, to samples on the device's own clock."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError, listing, unknown
from harlab.io import archives, devices
from harlab.io.annotations.labels import LABEL_COLUMNS
from harlab.io.description import AsWritten, StreamDescription
from harlab.io.devices import Device
from harlab.io.tables import columns, headerless
from harlab.io.tables.clock import TableClock, yaml_template
from harlab.io.tables.columns import ANNOTATIONS, RECORDINGS, SUBJECTS
from harlab.io.tables.table import Table, head_of, read_table, split_header
from harlab.io.tables.time_names import time_column, time_columns
from harlab.io.tables.times import (
    NS,
    Instants,
    evenly_spaced,
    without_unit_row,
    without_unset_times,
)
from harlab.recording import LeftOut, label_key

__all__ = [
    "RECORDINGS",
    "SUBJECTS",
    "Samples",
    "SensorReader",
    "SensorTable",
    "evenly_spaced",
    "read_sensor_table",
    "time_column",
]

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


@dataclass(frozen=True)
class SensorTable:
    """Rows, the columns that may be their time, and the device that wrote them."""

    table: Table
    times: tuple[str, ...]
    device: Device

    @classmethod
    def read(
        cls, path: Path, stream: str, settings: StreamDescription, part: bytes | None = None
    ) -> "SensorTable":
        """`part` is some of a text file's lines with its header, to be read in its place."""
        head, template = head_of(path), yaml_template(stream)
        device = devices.describe_device(path, head)
        if settings.names and not device.header:
            device = replace(devices.GENERIC, stated_rate=device.stated_rate, start=device.start)
        if isinstance(settings, AsWritten) and device.converts:
            device = replace(device, renamed={}, calibration={}, sums={})
        stated_time = split_header(settings.time)[0] if settings.time else device.time
        has_rate = bool(settings.rate or device.rate or device.stated_rate)
        header = settings.names or device.header
        is_text = archives.suffix_of(path) != ".parquet"
        if not header and is_text and (row := headerless.row_without_header(head)):
            header = headerless.evident_names(path, row, has_rate, template)

        def is_header(names: list[str]) -> bool:
            if stated_time:
                return stated_time in names
            renamed = list(map(device.rename, names))
            if time_column(renamed) or {*renamed} & {*device.clocks}:
                return True
            return has_rate and sum(name[0].isdigit() for name in names) < len(names) / 2

        table = read_table(
            path,
            is_header,
            f"column {settings.time!r}, which dataset.yaml names."
            if settings.time
            else "time column. Call one `time`, or name it in dataset.yaml: "
            f"{template.format('time: NAME')}; for evenly spaced rows, "
            f"{template.format('rate: 50')}.",
            as_text={*LABEL_COLUMNS, *SUBJECTS, *RECORDINGS},
            header=header,
            part=part,
            encoding=settings.encoding,
        )
        described = {stated_time, *(split_header(name)[0] for name in settings.columns or ())}
        return cls.of(_renamed(table, device, described), stream, settings, device)

    @classmethod
    def of(
        cls, table: Table, stream: str, settings: StreamDescription, device: Device
    ) -> "SensorTable":
        path = table.path
        if time := split_header(settings.time)[0] if settings.time else device.time:
            if time not in table.cells:
                raise HarlabError(f"{path}: {unknown('column', time, table.cells)}")
            times = [time]
        else:
            known = [name for name in device.clocks if name in table.cells]
            times = list(dict.fromkeys([*known, *time_columns(table.cells)]))
        if not times and not (settings.rate or device.rate or device.stated_rate):
            raise HarlabError(
                f"{path} has no time column. Call one `time` or, for evenly spaced rows, state "
                f"their rate in dataset.yaml: {yaml_template(stream).format('rate: 50')}."
            )
        table = without_unit_row(table, next(iter(times or table.cells), ""))
        if table.cells.empty:
            raise HarlabError(f"{path} has a header but no samples. Remove it or export it again.")
        table = columns.with_units_from_cells(table)
        if "time" in times and "date" in table.cells and ":" in table.text("time").iloc[0]:
            cells = table.cells.assign(time=table.text("date") + " " + table.text("time"))
            table = replace(table, cells=cells.drop(columns="date"))
        if len(times) == 1:
            table = without_unset_times(table, times[0])
        return cls(table, tuple(name for name in times if name in table.cells), device)

    @property
    def time(self) -> str | None:
        return next(iter(self.times), None)

    def rows(self, indices: np.ndarray) -> "SensorTable":
        return replace(self, table=replace(self.table, cells=self.table.cells.iloc[indices]))

    def instants(self, stream: str, settings: StreamDescription, timezone: str | None) -> Instants:
        """The time of every row. It may still restart or step back: see `settled`."""
        return self._clock(stream, settings, timezone).reading.instants

    def settled(
        self, stream: str, settings: StreamDescription, timezone: str | None
    ) -> tuple[Table, Instants]:
        """The rows that belong to this stream, with times that are safe to sort."""
        sensor = self._of_device(settings)._of_person(stream, settings)
        clock, table = sensor._clock(stream, settings, timezone), sensor.table
        if not (len(table.cells) < 3 or _are_events(table, clock.reading.instants, clock.signals)):
            ns, template = clock.reading.instants.ns, yaml_template(stream)
            columns.refuse_mixed_devices(table, ns, clock.signals, template)
        instants, kept, left_out = clock.settled()
        for name in table.cells:
            if name != clock.reading.column and name not in clock.signals:
                reason = "it is a further time" if name in self.times else None
                reason = reason or columns.reason_by_name(name)
                left_out[f"column {name}"] = reason or "`columns` in dataset.yaml does not name it"
        cells = table.cells if kept.all() else table.cells[kept]
        return replace(table, cells=cells, left_out={**table.left_out, **left_out}), instants

    def samples(self, stream: str, settings: StreamDescription, timezone: str | None) -> Samples:
        path = self.table.path
        for name in set(SUBJECTS) & set(self.table.cells):
            people = self.table.cells[name].dropna().astype("str").unique()
            if len(set(map(label_key, people))) > 1:
                raise HarlabError(
                    f"{path} holds several people, by its column {name}. Give the file itself as "
                    "DATA, or split it into a folder for each."
                )
        table, instants = self.settled(stream, settings, timezone)
        names = [name for name in self._signals(settings) if name in table.cells]
        chosen = bool(settings.columns) or isinstance(settings, AsWritten)
        channels, reasons = columns.read_channels(table, names, self.device, chosen)
        left_out = {**table.left_out, **{f"column {name}": why for name, why in reasons.items()}}
        if not channels and _are_events(table, instants, ()):
            ones = np.ones((len(instants.ns), 1), np.float32)
            return Samples(instants, ones, ("events",), (None,), True, left_out=left_out)
        if not channels:
            raise HarlabError(f"{path} has no column of numbers beside its time.")
        units = (table.units.get(name) or self.device.unit_of(stream, name) for name in channels)
        values = np.stack(list(channels.values()), axis=1)
        values[np.isinf(values)] = np.nan
        return Samples(instants, values, tuple(channels), tuple(units), left_out=left_out)

    def _signals(self, settings: StreamDescription) -> tuple[str, ...]:
        """The columns that are channels if they hold numbers."""
        cells = self.table.cells
        if not settings.columns:
            as_written = isinstance(settings, AsWritten)
            others = (
                name
                for name in cells
                if name not in self.times or (as_written and name in self.device.clocks)
            )
            return tuple(name for name in others if not columns.reason_by_name(name, as_written))
        names = tuple(dict.fromkeys(split_header(name)[0] for name in settings.columns))
        for name in set(names) - set(cells):
            raise HarlabError(f"{self.table.path}: {unknown('column', name, cells)}")
        return names

    def _clock(self, stream: str, settings: StreamDescription, timezone: str | None) -> TableClock:
        signals = self._signals(settings)
        return TableClock(self.table, self.times, signals, self.device, stream, settings, timezone)

    def _of_person(self, stream: str, settings: StreamDescription) -> "SensorTable":
        """Of the skeletons that `harlab pose` writes, the stated one or else the first."""
        cells = self.table.cells
        has_people = {columns.PERSON, "pelvis_x", "neck_x"} <= {*cells}
        if not has_people or isinstance(settings, AsWritten):
            return self
        numbers = self.table.numbers(columns.PERSON)
        if numbers is None or numbers.isna().all():
            return self
        wanted = (numbers == (settings.person or numbers.min())).to_numpy(bool, na_value=False)
        if not wanted.any():
            raise HarlabError(
                f"{self.table.path} has no person {settings.person}, only "
                f"{listing(f'{number:g}' for number in sorted(numbers.dropna().unique()))}. "
                f"Correct it in dataset.yaml: {yaml_template(stream).format('person: N')}."
            )
        others = {} if wanted.all() else {f"{(~wanted).sum()} rows": "they are another person's"}
        kept = cells[wanted].drop(columns=columns.PERSON)
        table = replace(self.table, cells=kept, left_out={**self.table.left_out, **others})
        return replace(self, table=table)

    def _of_device(self, settings: StreamDescription) -> "SensorTable":
        if not (names := list(settings.devices.values())):
            return self
        if (column := columns.device_column(self.table, names)) is None:
            raise HarlabError(
                f"{self.table.path} has no rows of the device {names[0]!r}. Correct `devices` in "
                "dataset.yaml."
            )
        wanted = self.table.text(column).isin(names).to_numpy()
        left_out = (
            {f"{(~wanted).sum()} rows": "they are another device's"} if not wanted.all() else {}
        )
        cells = self.table.cells[wanted].drop(columns=column)
        table = replace(self.table, cells=cells, left_out={**self.table.left_out, **left_out})
        return replace(self, table=table)


def read_sensor_table(
    path: Path, stream: str, settings: StreamDescription, timezone: str | None
) -> Samples:
    return SensorTable.read(path, stream, settings).samples(stream, settings, timezone)


def _renamed(table: Table, device: Device, described: set[str | None]) -> Table:
    """With the device's names. A column that dataset.yaml names as the file does keeps its own."""
    names = {name: name if name in described else device.rename(name) for name in table.cells}
    kept = {old: new for old, new in names.items() if new}
    if not device.renamed or len(set(kept.values())) < len(kept):
        return table
    dropped = {
        f"column {old}": f"it is no signal of {device.name}" for old in names if old not in kept
    }
    return replace(
        table,
        cells=table.cells[[*kept]].rename(columns=kept),
        units={new: table.units[old] for old, new in kept.items()},
        left_out={**table.left_out, **dropped},
    )


def _are_events(table: Table, instants: Instants, signals: tuple[str, ...]) -> bool:
    """Sparse times without numbers, as from a scanner; never annotations, which would leak."""
    sparse = len(instants.ns) <= 1 + MAX_EVENT_RATE * np.ptp(instants.ns) / NS
    return (
        sparse
        and not ANNOTATIONS & {*table.cells}
        and all(table.numbers(name) is None for name in signals)
    )
