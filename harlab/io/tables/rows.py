"""A sensor table that arrives line by line."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError
from harlab.io.description import Description, StreamDescription
from harlab.io.tables.table import (
    ACCOUNTING,
    Table,
    split_header,
)
from harlab.io.tables.text import MAX_TITLE_LINES, NO_VALUE, SEPARATORS
from harlab.io.tables.time_names import time_column
from harlab.io.tables.times import NS, UNIT_OF_WORD, parse_times

_SOURCE = Path("standard input")


class IncomingRows:
    """`columns` is the header. Iterating gives each row's seconds and values, NaN for text.

    Elapsed times stay as they are, and dates count from the first row.
    """

    def __init__(
        self, lines: Iterable[str], settings: StreamDescription, timezone: str | None
    ) -> None:
        self._lines: Iterator[tuple[int, str]] = enumerate(lines, 1)
        self._settings, self._timezone = settings, timezone
        self._zero: int | None = None
        self._scale: int | None = None
        self._numeric: set[int] = set()
        for _, line in islice(self._lines, MAX_TITLE_LINES + 1):
            self._separator = max(SEPARATORS, key=line.count)
            self.columns = self._header = self._cells(line.lstrip("\ufeff#"))
            names = [split_header(cell)[0] for cell in self.columns]
            time = split_header(settings.time)[0] if settings.time else time_column(names)
            if time in names and len(names) > 1 and not any(name[:1].isdigit() for name in names):
                self.time_column = names.index(time)
                self._read_unit_row()
                return
        raise HarlabError(f"{_SOURCE} has no header with a time column, such as time,acc_x,acc_y.")

    @classmethod
    def described(
        cls, lines: Iterable[str], description: Description, streams: Sequence[str]
    ) -> "IncomingRows":
        """All rows share one time column, which any of the `streams` may describe."""
        timed = (
            options
            for name, options in description.streams.items()
            if (not streams or name in streams)
            and (options.time or options.time_unit or options.date_order)
        )
        return cls(lines, next(timed, StreamDescription()), description.timezone)

    def _read_unit_row(self) -> None:
        for line, text in islice(self._lines, 1):
            units = [cell.strip("[]() ") for cell in self._cells(text)]
            if len(units) >= len(self.columns) and units[self.time_column] in UNIT_OF_WORD:
                pairs = zip(self.columns, units, strict=False)
                self.columns = [f"{name} ({unit})" if unit else name for name, unit in pairs]
            else:
                self._lines = chain([(line, text)], self._lines)

    def _cells(self, line: str) -> list[str]:
        try:
            return [
                cell.strip() for cell in next(csv.reader([line], delimiter=self._separator), [])
            ]
        except csv.Error as error:
            raise HarlabError(f"{_SOURCE} cannot be read as a table: {error}.") from None

    def _instant(self, cell: str, line: int) -> tuple[int, bool]:
        """Nanoseconds, by the rules for files, and whether they are elapsed time."""
        name, unit = split_header(self.columns[self.time_column])
        table = Table(
            _SOURCE, pd.DataFrame({name: [cell or None]}, [line], dtype="str"), {name: unit}
        )
        instants = parse_times(
            table, name, self._settings, self._timezone, "`streams: {{NAME: {{{}}}}}`"
        )
        return int(instants.ns[0]), instants.basis == "elapsed"

    def __iter__(self) -> Iterator[tuple[float, list[float]]]:
        return self.rows()

    def rows(
        self, skip: Callable[[HarlabError], None] | None = None
    ) -> Iterator[tuple[float, list[float]]]:
        """Once a row has been good, `skip` is told of each bad line in place of a refusal."""
        for line, text in self._lines:
            if self._header[self.time_column] in text:  # a sender that starts again
                if (cells := self._cells(text.lstrip("\ufeff#"))) == self._header:
                    continue
                if sorted(cells) == sorted(self._header):
                    raise HarlabError(f"{_SOURCE}, line {line}: the columns change their order.")
            try:
                row = self._row(line, cells) if any(cells := self._cells(text)) else None
            except HarlabError as error:
                if not skip or self._zero is None:
                    raise
                skip(error)
                continue
            if row:
                yield row

    def _row(self, line: int, cells: list[str]) -> tuple[float, list[float]]:
        if any(cells[len(self.columns) :]) or len(cells) < len(self.columns):
            raise HarlabError(f"{_SOURCE}, line {line}: the header has {len(self.columns)} cells.")
        values = [_number(cell) for cell in cells[: len(self.columns)]]
        for column, value in enumerate(values):
            if not math.isnan(value):
                self._numeric.add(column)
            elif cells[column] not in NO_VALUE and (
                column in self._numeric or re.fullmatch(ACCOUNTING, cells[column])
            ):
                raise HarlabError(
                    f"{_SOURCE}, line {line}: {cells[column][:60]!r} is not a number."
                )
        # One row is parsed in full to learn the time's unit; later ones are only scaled.
        cell, time = _normalised(cells[self.time_column]), values[self.time_column]
        if self._scale and math.isfinite(time):
            ns = round(Decimal(cell) * self._scale)
        else:
            ns, elapsed = self._instant(cells[self.time_column], line)
            self._zero = (0 if elapsed else ns) if self._zero is None else self._zero
            self._scale = round(ns / time) if math.isfinite(time) and abs(ns) > NS / 100 else None
        return (ns - (self._zero or 0)) / NS, values


def _normalised(cell: str) -> str:
    return cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def _number(cell: str) -> float:
    try:
        return float(_normalised(cell))
    except ValueError:
        return math.nan
