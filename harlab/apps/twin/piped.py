"""Rows of CSV on standard input, as `harlab stream` takes them."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from harlab.apps.twin.source import Block, Source, without_rows
from harlab.errors import HarlabError, unknown
from harlab.io.description import Description
from harlab.io.tables.columns import reason_by_name
from harlab.io.tables.rows import IncomingRows
from harlab.io.tables.table import split_header
from harlab.io.tables.units import kind_of

_RESTART = 4.0
"""A time that goes back by more seconds than this begins a new take, a second after the last."""
_MOST_ROWS_AT_ONE_TIME = 10_000


class Piped(Source):
    """Columns that name no stream belong to `stream`. With `chosen` ones, no other is read."""

    is_in_order = False

    def __init__(
        self, lines: Iterable[str], stream: str, chosen: Sequence[str], description: Description
    ) -> None:
        super().__init__("standard input")
        self._lines, self._stream, self._chosen = lines, stream, chosen
        self._description = description

    def open(self) -> None:
        self._rows = IncomingRows.described(self._lines, self._description, self._chosen)
        found: dict[str, dict[str, tuple[int, str | None]]] = defaultdict(dict)
        for column, cell in enumerate(self._rows.columns):
            stream, channel, unit = _parts_of(cell)
            if channel and column != self._rows.time_column and not reason_by_name(channel):
                found[stream or self._stream][channel] = column, unit
        for name in set(self._chosen) - found.keys():
            raise unknown("stream on standard input", name, found)
        self._columns = {}
        for name in self._chosen or found:
            columns, units = zip(*found[name].values(), strict=True)
            stated, channels = self._description.of_stream(name), tuple(found[name])
            self._columns[name] = list(columns)
            self.streams[name] = replace(
                without_rows(channels, units),
                kind=kind_of(name, channels),
                up=stated.up,
                scale=stated.scale,
            )

    def blocks(self, stopping: threading.Event) -> Iterator[Block]:
        offset, newest, rows_at_newest = 0.0, -math.inf, 0
        for time, cells in self._rows:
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


def _parts_of(cell: str) -> tuple[str, str, str | None]:
    """`wrist.acc_x (g)` gives its stream, channel and unit. `acc.x` names no stream."""
    whole, unit = split_header(cell)
    *stream, channel = (split_header(part)[0] for part in cell.partition("(")[0].split("."))
    if len(channel) <= 1 and stream:
        channel = f"{stream.pop()}_{channel}"
    return (".".join(stream), channel, unit) if stream and all(stream) else ("", whole, unit)
