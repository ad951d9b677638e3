"""ELAN's tab-delimited export, whose columns depend on the boxes ticked in its dialog.

Without a header, a row is: tier, perhaps participant, start, end, perhaps duration, and value.
Each time may be written up to three times: as on a clock, in seconds and in milliseconds.
With a column for each tier, a header names the columns.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harlab.errors import HarlabError
from harlab.io.annotations.base import NUMBER, Tool, headerless_rows, is_headerless, split_row
from harlab.io.annotations.elan import tier_table
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table, headers_in, read_table

_CLOCK = r"\d{1,4}:\d\d:\d\d[.,]\d+"
_TIME = rf"(?:{_CLOCK}|{NUMBER})"
_NEXT = r'"?(?P=s) *"?'
_ROW = (
    rf'(?m)^(?! *"?{NUMBER}\W)"?(?=[^\t,;\n]{{0,200}}[^\W\d_])[^\t,;\n]{{1,200}}(?P<s>[\t,;]) *"?'
    rf"(?:[^\t,;\n]{{0,200}}(?P=s) *\"?)?{_TIME}{_NEXT}{_TIME}{_NEXT}"
)
# The header is in the user's language, but for these endings. In order of preference.
_SPELLINGS = {"_hh_mm_ss_ms": None, "_ss_msec": "s", "_msec": "ms"}
_TIME_COLUMN = re.compile(rf".*({'|'.join(_SPELLINGS)}|_pal|_ntsc)")
_PROBED_ROWS = 50


def _number(cell: str) -> float:
    """Seconds for a time on a clock; NaN for text."""
    if not re.fullmatch(_TIME, cell := cell.strip()):
        return float("nan")
    parts = map(float, reversed(cell.replace(",", ".").split(":")))
    return sum(part * 60**place for place, part in enumerate(parts))


class _Columns(NamedTuple):
    first: int
    """The column of the start."""
    spellings: int
    times: int
    """3 with a duration, and 2 without."""

    @property
    def value(self) -> int:
        return self.first + self.spellings * self.times

    def fit(self, cells: Sequence[str]) -> bool:
        """Whether a time's spellings agree, and the duration is the end less the start."""
        numbers = list(map(_number, cells[self.first : self.value]))
        if len(cells) < self.value:
            return False
        start, end, *duration = numbers[:: self.spellings]
        agree = all(
            min(
                abs(numbers[n] / per_second - numbers[n - n % self.spellings])
                for per_second in (1, 1000)
            )
            < 0.002
            for n in range(len(numbers))
        )
        return agree and 0 <= start <= end and all(abs(end - start - d) < 0.02 for d in duration)


def _columns_of(rows: Sequence[Sequence[str]]) -> _Columns | None:
    """The widest arrangement that most rows fit."""
    rows = rows[:_PROBED_ROWS]
    choices = map(_Columns._make, product((2, 1), (3, 2, 1), (3, 2)))
    fitting = (columns for columns in choices if 2 * sum(map(columns.fit, rows)) > len(rows))
    return max(fitting, key=lambda columns: columns.value, default=None)


def _is_headerless_export(path: Path, head: str) -> bool:
    """Two bare numbers and a third may as well be a sensor's, so text must follow them."""
    if not (match := re.search(_ROW, head)) or not is_headerless(_ROW, path, head):
        return False
    lines = head[match.start() :].split("\n")[:_PROBED_ROWS]
    rows = [split_row(line, match["s"]) for line in lines if re.match(_ROW, line)]
    if not (columns := _columns_of(rows)):
        return False
    values = ("".join(cells[columns.value : columns.value + 1]) for cells in rows)
    has_text = any(value.strip() and not re.fullmatch(NUMBER, value.strip()) for value in values)
    return has_text or columns.spellings > 1 or columns.times > 2 or ":" in rows[0][columns.first]


def _file_cells(tail: list[str]) -> list[str]:
    return [cell for cell in tail[1:] if cell.strip().casefold().endswith(".eaf")]


def _value(tail: list[str]) -> str:
    file_cells = set(_file_cells(tail))
    return " ".join(cell for cell in tail if cell not in file_cells)


def _read_headerless(path: Path, settings: TimeDescription) -> Table:
    rows = dict(headerless_rows(path, settings, _ROW))
    if not (columns := _columns_of(list(rows.values()))):
        raise HarlabError(f"{path}: expected rows of tier, start, end and value, as ELAN's are.")
    for line, cells in rows.items():
        if len(cells) < columns.value:
            raise HarlabError(f"{path}, line {line}: expected {columns.value + 1} cells, as above.")
    start, end = columns.first, columns.first + columns.spellings
    # An export of several files adds each one's name and path after the value.
    tails = {line: cells[columns.value :] for line, cells in rows.items()}
    if len({tail[-1] for tail in map(_file_cells, tails.values()) if tail}) > 1:
        raise HarlabError(f"{path} holds the annotations of several files. Export one.")
    spans = {
        line: (rows[line][0], rows[line][start], rows[line][end], _value(tail))
        for line, tail in tails.items()
    }
    times = " ".join(f"{cells[start]} {cells[end]}" for cells in rows.values())
    length = median(_number(cells[end]) - _number(cells[start]) for cells in rows.values())
    # Milliseconds are whole, and nobody marks spans of less than a tenth of a second.
    in_seconds = re.search(r":|[.,]0*[1-9]", times) or (re.search("[.,]", times) and length < 100)
    return tier_table(path, spans, "s" if in_seconds or columns.spellings > 1 else "ms")


def _time_columns(names: Sequence[str]) -> tuple[str, str, str | None] | None:
    """The columns of the start and the end, and their unit."""
    for ending, unit in _SPELLINGS.items():
        if len(spelt := [name for name in names if name.endswith(ending)]) > 1:
            spelt.sort(key=lambda name: (name.startswith("duration"), name.startswith("end")))
            return spelt[0], spelt[1], unit
    return None


def _has_tier_header(path: Path, head: str) -> bool:
    spelling = re.search(r"hh.mm.ss.ms|ss.msec| - msec", head, re.IGNORECASE)
    return bool(spelling) and any(map(_time_columns, headers_in(head)))


def _read_tier_columns(path: Path, settings: TimeDescription) -> Table:
    table = read_table(
        path,
        lambda names: bool(_time_columns(names)),
        "Begin Time and End Time.",
        as_text=True,
        encoding=settings.encoding,
    )
    start, end, unit = _time_columns(list(table.cells)) or ("", "", None)
    others = [name for name in table.cells if not _TIME_COLUMN.fullmatch(name)]
    if "file" in others and table.text("file").nunique() > 1:
        raise HarlabError(f"{path} holds the annotations of several files. Export one.")
    tiers = [name for name in others if name not in ("file", "file_path", "tier", "participant")]
    texts = {name: table.text(name) for name in (start, end, *others)}
    spans = [
        (
            texts["tier"][line] if "tier" in texts else tier,
            texts[start][line],
            texts[end][line],
            value,
        )
        for tier in tiers
        for line, value in texts[tier].items()
        if value
    ]
    spans_table = tier_table(path, dict(enumerate(spans, 1)), unit or "s")
    return replace(spans_table, left_out=table.left_out)


HEADERLESS = Tool("ELAN's tab export", _is_headerless_export, _read_headerless)
TIER_COLUMNS = Tool("ELAN's tab export", _has_tier_header, _read_tier_columns)
