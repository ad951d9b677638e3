"""Delimited text: its encoding, where its rows begin, and their cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from charset_normalizer import from_bytes

from harlab.errors import HarlabError

MAX_LINE = 2**20
MAX_COLUMNS = 2048
MAX_TITLE_LINES = 100
SEPARATORS = ",;\t|"
NUMBER_CHARACTERS = "0123456789-.,;\t eE\n"
"""All that a row of plain numbers holds."""
NO_VALUE = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"]
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]
_CELLS_AT_ONCE = 2**22
_TOP_LINES = MAX_TITLE_LINES + 4
"""Titles, the header, a row of units and two rows."""
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_INTEGER = re.compile(rb"(?<![.0])0{16}")
_QUOTED_DECIMAL = re.compile(r'"([-+]?\d+),(\d+)"')
_NUMBER_OR_DATE = re.compile(
    r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|nan|"
    r"(?=\d)(\d{1,4}[-./]\d\d?[-./]\d{1,4}[t ]?)?(\d\d?(:\d\d?\d?){1,3}([.,]\d+)?)?"
    r" ?(z|[-+][\d:]+|[ap]m)?",
    re.IGNORECASE,
)


class Row(NamedTuple):
    """A line that holds mostly numbers."""

    line: int
    """Counted from 0."""
    separator: str
    cells: list[str]


def _is_utf8(content: bytes) -> bool:
    """No other encoding is valid UTF-8 by chance, but for UTF-16, which is half zero bytes."""
    if content.count(b"\0", 0, 2**16) > min(len(content), 2**16) / 4:
        return False
    try:
        return content.isascii() or bool(content.decode())
    except UnicodeError:
        return False


def as_utf8(path: Path, content: bytes, encoding: str | None) -> bytes:
    if encoding:
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError:
            raise HarlabError(
                f"{path} is not in {encoding}. Correct `encoding` in dataset.yaml, or remove it."
            ) from None
    elif _is_utf8(content):
        content = content.removeprefix(codecs.BOM_UTF8)
    else:
        if (text := from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()) is None:
            raise HarlabError(
                f"{path} is not text in a known encoding. Save it as CSV in UTF-8, or state its "
                "own in dataset.yaml, as in `encoding: shift_jis`."
            )
        content = str(text).encode()
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def top_lines(path: Path, content: bytes) -> list[str]:
    lines = [raw[: MAX_LINE + 1] for raw in islice(io.BytesIO(content), _TOP_LINES)]
    if any(len(line) > MAX_LINE for line in lines):
        raise HarlabError(f"{path} is not text in lines. Save it as CSV in UTF-8.")
    long_lines = [line for line in lines if len(line) > MAX_COLUMNS]
    if any(line.count(mark) > MAX_COLUMNS for line in long_lines for mark in SEPARATORS.encode()):
        raise HarlabError(f"{path} has more than the limit of {MAX_COLUMNS} columns.")
    return [line.decode().replace("\0", "") for line in lines]


def top_of(head: str) -> list[str]:
    """The lines among which a table's header and first rows must be."""
    return head.split("\n", _TOP_LINES)[:_TOP_LINES]


def cells_of(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def is_value(cell: str) -> bool:
    return 0 < len(cell) < 60 and bool(_NUMBER_OR_DATE.fullmatch(cell))


def _readings(number: int, line: str) -> Iterator[tuple[float, Row]]:
    """The line as each of its separators splits it, with the share of values among its cells."""
    line = line.strip(" \n").removesuffix(";")
    line = _QUOTED_DECIMAL.sub(r"\1.\2", line) if '"' in line else line
    for separator in [mark for mark in "\t;|, " if mark in line] or [","]:
        cells = [cell.strip('" ') for cell in line.split(separator, 4 * MAX_COLUMNS)]
        cells = list(filter(None, cells)) if separator == " " else cells
        if filled := list(filter(None, cells)):
            cells = cells if cells[-1] else cells[:-1]
            yield sum(map(is_value, filled)) / len(filled), Row(number, separator, cells)


def rows_in(lines: Sequence[str], least: float = 0.51) -> Iterator[Row]:
    """The lines in which at least this share of the cells are numbers or dates."""
    for number, line in enumerate(lines):
        share, row = max(_readings(number, line), key=lambda pair: pair[0], default=(0, None))
        if row and share >= least and not line.startswith(("#", "//")):
            yield row


def first_row(path: Path, lines: Sequence[str], width: int) -> Row:
    """Where the rows of a table with `width` columns and no header of its own begin."""
    # Empty cells at the end of a row are not counted, so the widest row tells.
    rows = list(rows_in(lines)) or list(rows_in(lines, least=0.01))
    if not rows:
        raise HarlabError(f"{path} has no samples in its first {MAX_TITLE_LINES + 1} lines.")
    fitting = [row for row in rows if len(row.cells) == width]
    if not fitting:
        raise HarlabError(
            f"{path}, line {rows[-1].line + 1} has {len(rows[-1].cells)} cells, but {width} "
            "columns are named. Give `names` in dataset.yaml one for each, or `_` to skip it."
        )
    separator = fitting[0].separator
    return next(
        row
        for row in rows
        if row is fitting[0] or lines[row.line].count(separator) in (width - 1, width)
    )._replace(separator=separator)


def _needs_nullable(content: bytes) -> bool:
    """Only the slower nullable types keep long integers and booleans beside an empty row."""
    top = content[: 2**16].lower().translate(_DIGITS_AS_ZEROS)
    return b"true" in top or b"false" in top or bool(b"0" * 16 in top and _LONG_INTEGER.search(top))


def read_rows(content: bytes, skipped: int, separator: str, is_text: list[bool]) -> pd.DataFrame:
    """`is_text` says for each column whether it stays text."""
    rows, width = io.BytesIO(content), len(is_text)
    for _ in range(skipped):
        rows.readline()
    start = rows.tell()
    # A power cut leaves zero bytes, and pandas would end a cell there in silence.
    if (zero := content.find(b"\0", start)) >= 0:
        line = content.count(b"\n", 0, zero) + 1
        raise ValueError(f"line {line} holds zero bytes. Remove them.")
    if separator != ";" and re.fullmatch(rb"[^;]*[\d,]; *\n?", rows.readline()):
        # Rows that end in a semicolon, which may be all that parts two of them.
        rows = io.BytesIO(re.sub(rb"; *(?:\n|$|(?=\d))", b"\n", content[start:]))
    else:
        rows.seek(start)
    na_values: list[str] | dict[int, list[str]] = NO_VALUE
    if any(is_text):
        na_values = {i: [""] if text else NO_VALUE for i, text in enumerate([*is_text, False])}
    first, *later = pd.read_csv(
        rows,
        sep=r"\s+" if separator == " " else separator,
        names=range(width + 1),  # one spare, for a trailing separator
        dtype={column: "str" for column, text in enumerate(is_text) if text},
        **({"dtype_backend": "numpy_nullable"} if _needs_nullable(content) else {}),
        keep_default_na=False,
        na_values=na_values,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=_CELLS_AT_ONCE // (width + 1),
    )
    cells = pd.concat([first, *later]) if later else first
    if len(cells) and not isinstance(cells.index, pd.RangeIndex):
        # pandas takes the surplus cells of the first row for an index.
        raise ValueError(f"line {skipped + 1} has more cells than the header has names.")
    cells.index = pd.RangeIndex(skipped + 1, skipped + 1 + len(cells))
    if not (is_empty := pd.isna(cells.pop(width).to_numpy())).all():
        line = cells.index[is_empty.argmin()]
        raise ValueError(f"line {line} has more cells than the header has names.")
    return cells
