"""Rows of CSV on standard input, as `harlab stream` takes them."""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from harlab.apps.twin.source import Block, Source, without_rows
from harlab.dsp.channels import triples, vectors
from harlab.errors import HarlabError, unknown
from harlab.io.description import Description
from harlab.io.tables.columns import reason_by_name
from harlab.io.tables.rows import IncomingRows
from harlab.io.tables.table import split_header
from harlab.io.tables.units import kind_of

log = logging.getLogger(__name__)

_OTHER_COLUMNS = "other"
_RESTART = 4.0
"""A time that goes back by more seconds than this begins a new take, a second after the last."""
_MOST_ROWS_AT_ONE_TIME = 10_000

Columns = dict[str, tuple[int, str | None]]
"""By channel, its place in a row and its unit."""


class Piped(Source):
    """Columns that name no stream belong to `stream`. With `chosen` ones, no other is read."""

    is_in_order = False

    def __init__(
        self,
        lines: Iterable[str],
        stream: str,
        chosen: Sequence[str],
        description: Description,
        sensors: Collection[str],
    ) -> None:
        """`sensors` are the streams that a model reads as such, even if they hold joints."""
        super().__init__("standard input")
        self._lines, self._stream, self._chosen = lines, stream, chosen
        self._description, self._sensors = description, sensors
        self._columns: dict[str, list[int]] = {}
        self._skipped, self._last_skipped = 0, ""

    def open(self) -> None:
        self._rows = IncomingRows.described(self._lines, self._description, self._chosen)
        by_stream: dict[str, Columns] = defaultdict(dict)
        for column, cell in enumerate(self._rows.columns):
            stream, channel, unit = _parts_of(cell)
            if channel and column != self._rows.time_column and not reason_by_name(channel):
                by_stream[stream or self._stream][channel] = column, unit
        for name in set(self._chosen) - by_stream.keys():
            raise unknown("stream on standard input", name, by_stream)
        for name in self._chosen or by_stream:
            columns = by_stream[name]
            joints = {} if name in self._sensors else _joints_among(name, columns)
            others = {channel: columns[channel] for channel in columns if channel not in joints}
            self._add(name, joints or others)
            if joints and others:
                self._add(f"{name}.{_OTHER_COLUMNS}", others)

    def _add(self, name: str, columns: Columns) -> None:
        places, units = zip(*columns.values(), strict=True)
        stated, self._columns[name] = self._description.of_stream(name), list(places)
        signal = without_rows(list(columns), units)
        kind = kind_of(name, signal.channels)
        self.streams[name] = replace(signal, kind=kind, up=stated.up, scale=stated.scale)

    def _skip(self, error: HarlabError) -> None:
        self._skipped, self._last_skipped = self._skipped + 1, str(error)
        if self._skipped == 1:
            log.warning("%s Such lines are left out.", error)

    def notes(self) -> list[str]:
        note = f"Lines left out: {self._skipped}. The latest: {self._last_skipped}"
        return [note] if self._skipped else []

    def blocks(self, stopping: threading.Event) -> Iterator[Block]:
        offset, newest, rows_at_newest = 0.0, -math.inf, 0
        for time, cells in self._rows.rows(self._skip):
            if stopping.is_set():
                return
            if time + offset < newest - _RESTART:
                offset = newest + 1 - time
            time += offset
            rows_at_newest, newest = (rows_at_newest + 1) * (time <= newest), max(newest, time)
            if rows_at_newest > _MOST_ROWS_AT_ONE_TIME:
                raise HarlabError(f"The time stands at {time:g} s for {rows_at_newest:,} rows.")
            values = np.array(cells, np.float32)
            values[np.isinf(values)] = np.nan
            rows = {name: values[columns] for name, columns in self._columns.items()}
            if rows := {name: row for name, row in rows.items() if not np.isnan(row).all()}:
                self._arrived(rows)
                yield {name: (np.array([time]), row[None]) for name, row in rows.items()}


def _joints_among(stream: str, columns: Columns) -> Columns:
    """Those of a skeleton, without a tracker's other columns. Empty if there is no skeleton."""
    channels = tuple(columns)
    places = {place for xyz in triples(channels).values() for place in xyz}
    places -= {place for vector in vectors(stream, channels) for place in vector.columns}
    joints = {channels[place]: columns[channels[place]] for place in sorted(places)}
    return joints if joints and kind_of(stream, tuple(joints)) == "skeleton" else {}


def _parts_of(cell: str) -> tuple[str, str, str | None]:
    """`wrist.acc_x (g)` gives its stream, channel and unit. `acc.x` names no stream."""
    whole, unit = split_header(cell)
    *stream, channel = (split_header(part)[0] for part in cell.partition("(")[0].split("."))
    if len(channel) <= 1 and stream:
        channel = f"{stream.pop()}_{channel}"
    return (".".join(stream), channel, unit) if stream and all(stream) else ("", whole, unit)
