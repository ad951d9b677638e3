"""CSV, TSV, Excel and Parquet as people save them, to a table with tidy column names."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from harlab.errors import HarlabError, listing
from harlab.io import archives
from harlab.io.tables import thousands, workbooks
from harlab.io.tables.text import (
    MAX_COLUMNS,
    MAX_TITLE_LINES,
    NO_VALUE,
    NUMBER_CHARACTERS,
    SEPARATORS,
    as_utf8,
    cells_of,
    first_row,
    read_rows,
    rows_in,
    top_lines,
)
from harlab.recording import LeftOut

SUFFIXES = (".csv", ".tsv", ".parquet", ".txt", ".dat", ".log", ".xlsx")
MAX_PARQUET_CELLS = 500_000_000
HEAD_ROWS = 25
"""How many rows of a sheet are read to tell what it holds."""
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_BRACKETS = {0xFF08: "(", 0xFF09: ")"}  # as East Asian keyboards type them
ACCOUNTING = r"\([\d.,]+\)|[\d.,]+-"
"""A negative number as ledgers write it, which would pass for text."""
_NUMERIC_ROWS = re.compile(r"(?m)^-?\d[-\d.,;\t eE\n]{200}")
_WORDS = re.compile(r"[^\W\d_eE]")


@lru_cache(maxsize=4096)
def split_header(cell: str) -> tuple[str, str | None]:
    """`" Acc X (m/s^2)"` gives `("acc_x", "m/s^2")`."""
    match = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]", cell.strip()[:500].translate(_BRACKETS))
    name, unit = match.groups() if match else (cell, None)
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).casefold())), unit


@dataclass(frozen=True)
class Table:
    """`cells` is indexed by line of the file, so that an error can name the place."""

    path: Path
    cells: pd.DataFrame
    units: dict[str, str | None]
    comma_separated: bool = False
    left_out: LeftOut = field(default_factory=dict)

    @classmethod
    def of(
        cls, path: Path, header: Sequence[str], cells: pd.DataFrame, comma_separated: bool = False
    ) -> "Table":
        """With tidy column names, and without unnamed columns and empty rows."""
        tidy = [split_header(cell) for cell in header]
        kept = [i for i, (name, _) in enumerate(tidy) if name and not name.startswith("unnamed_")]
        names = [tidy[i][0] for i in kept]
        if len(set(names)) < len(names):
            duplicates = sorted({name for name in names if names.count(name) > 1})
            raise HarlabError(
                f"{path} has more than one column named {listing(duplicates)}; rename them."
            )
        left_out = {
            f"column {i + 1}": "it has no name"
            for i in sorted({*range(len(header))} - {*kept})
            if header[i] != "_" and cells.iloc[:, i].notna().any()
        }
        cells = cells.copy(deep=False) if len(kept) == len(header) else cells.iloc[:, kept]
        cells.columns = pd.Index(names, dtype=object)  # `str` is slow to look a name up in
        if not names or cells[names[0]].hasnans:  # else no row is empty
            cells = cells.dropna(how="all")
        return cls(path, cells, dict(tidy[i] for i in kept), comma_separated, left_out)

    def error(self, column: str, wrong: pd.Series | np.ndarray, problem: str) -> HarlabError:
        """An error about the first cell of `column` where `wrong` is true."""
        row = int(np.argmax(wrong))
        line, value = self.cells.index[row], str(self.cells[column].iloc[row])[:60]
        return HarlabError(f"{self.path}, line {line}, column {column}: {value!r} {problem}")

    def text(self, column: str) -> pd.Series:
        return self.cells[column].astype("str").fillna("").str.strip()

    def numbers(self, column: str) -> pd.Series | None:
        """The column as numbers, with integers kept exact; None if it holds text."""
        cells = self.cells[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells
        # A short table of plain numbers is spared the search for other spellings.
        written = list(map(str, cells.tolist())) if len(cells) < 1000 else [""]
        is_plain = all(map(_PLAIN_NUMBER.fullmatch, written))
        has_thousands = not is_plain or any(cell[-4:-3] == "." for cell in written)
        if has_thousands and (whole := self._without_thousands_separators(column)) is not None:
            return whole
        if is_plain:
            return pd.to_numeric(cells)
        text = self.text(column).str.replace("\N{MINUS SIGN}", "-")
        filled = ~text.isin(NO_VALUE)
        if (ledger := text.head(1000).str.fullmatch(ACCOUNTING)).any():
            raise self.error(column, ledger, "is not a number. Put a minus sign in front instead.")
        if not text[filled].head(100).str.fullmatch(r"[-+]?[\d.,' \xa0\u202f]+([eE].+)?").any():
            return None
        text = text.str.replace("[' \xa0\u202f]", "", regex=True)
        plain = self._with_decimal_point(column, text)
        values = pd.to_numeric(plain.where(filled), errors="coerce", dtype_backend="numpy_nullable")
        wrong = filled & values.isna()
        if wrong.sum() > filled.sum() / 2:
            return None
        if wrong.any():
            raise self.error(column, wrong, "is not a number. Correct the cell or empty it.")
        return values

    def _without_thousands_separators(self, column: str) -> pd.Series | None:
        """Whole numbers such as `998` and `1.024`; None if the column holds anything else."""
        top = (str(cell).strip() for cell in self.cells[column].head(20).dropna())
        if not all(cell in NO_VALUE or thousands.WHOLE_NUMBER.fullmatch(cell) for cell in top):
            return None
        text = self.text(column)
        filled = ~text.isin(NO_VALUE)
        marks = {mark for mark in ".," if text.str.contains(mark, regex=False).any()}
        if len(marks) != 1 or not all(map(thousands.WHOLE_NUMBER.fullmatch, text[filled].unique())):
            return None
        if thousands.are_thousands(text[filled]):
            digits = text.str.replace(min(marks), "").where(filled)
            return pd.to_numeric(digits, dtype_backend="numpy_nullable")
        if (decimal := thousands.decimal_marks(self.cells)) and not marks & decimal:
            raise self.error(
                column,
                text.str.contains("[.,]"),
                f"may have decimals or a thousands separator, since other columns write decimals "
                f"with {min(decimal)!r}. Save it with that mark, and without thousands separators.",
            )
        return None

    def _with_decimal_point(self, column: str, text: pd.Series) -> pd.Series:
        commas = text.str.contains(",", regex=False)
        if not commas.any():
            return text
        grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
        if not grouped[commas].all():
            if text.str.contains(r"\.(?!\d{3}(?:\D|$))").any():
                raise self.error(column, commas, "has a comma, but other cells use a point.")
            return text.str.replace(".", "").str.replace(",", ".")
        if text.str.contains(r"\.|,.*,").any():
            return text.str.replace(",", "")
        if self.comma_separated and "," not in thousands.decimal_marks(self.cells):
            raise self.error(
                column, commas, "may have a decimal comma or a thousands separator. Use a point."
            )
        return text.str.replace(",", ".")


def read_table(
    path: Path,
    is_header: Callable[[list[str]], bool],
    expected: str,
    *,
    as_text: bool | Collection[str] = False,
    header: Sequence[str] | None = None,
    part: bytes | None = None,
    encoding: str | None = None,
) -> Table:
    """Read from the first line whose tidy names satisfy `is_header`; `expected` describes those.

    `as_text` is for all columns or for those it names. With `header`, whatever stands above
    the rows is a title. A `part` of a text file's lines is read in place of them all.
    """
    separator = ""
    try:
        if archives.suffix_of(path) == ".parquet":
            cells = read_parquet(path)
            header = [str(name) for name in cells.columns]
            if not is_header([split_header(cell)[0] for cell in header]):
                raise _no_header(path, expected, header)
        else:
            content, skipped, separator, header = _locate_header(
                path, is_header, expected, header, part, encoding
            )
            is_text = [
                as_text if isinstance(as_text, bool) else split_header(cell)[0] in as_text
                for cell in header
            ]
            cells = read_rows(content, skipped, separator, is_text)
            if separator != "," and (doubtful := thousands.points_in_doubt(cells)):
                is_text = [text or column in doubtful for column, text in enumerate(is_text)]
                cells = read_rows(content, skipped, separator, is_text)
            del content
    except (ValueError, OverflowError, csv.Error, pyarrow.ArrowException) as error:
        raise HarlabError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    return Table.of(path, header, cells, separator == ",")


def _parquet(path: Path) -> pyarrow.parquet.ParquetFile:
    source = io.BytesIO(archives.read_bytes(path)) if archives.is_packed(path) else path
    try:
        return pyarrow.parquet.ParquetFile(source)
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise HarlabError(f"{path} cannot be read as a table: {error}") from None


def read_parquet(path: Path) -> pd.DataFrame:
    file = _parquet(path)
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    if rows * columns > MAX_PARQUET_CELLS or columns > MAX_COLUMNS:
        raise HarlabError(
            f"{path} has more than the limit of {MAX_PARQUET_CELLS:,} cells or {MAX_COLUMNS} "
            "columns; split it."
        )
    try:
        return with_index_as_column(file.read().to_pandas())
    except (OSError, ValueError, KeyError, pyarrow.ArrowException) as error:
        raise HarlabError(f"{path} cannot be read as a table: {error}") from None


def with_index_as_column(cells: pd.DataFrame) -> pd.DataFrame:
    """A named or timed index becomes a column, and the rows are numbered from 1."""
    timed = isinstance(cells.index, pd.DatetimeIndex | pd.TimedeltaIndex)
    names = [name or ("time" if timed else None) for name in cells.index.names]
    is_new = all(name and name not in cells for name in names)
    cells = cells.reset_index(names=names) if is_new else cells.reset_index(drop=True)
    cells.index += 1
    return cells


def head_of(path: Path) -> str:
    """The first lines of a table in any of its formats."""
    if archives.suffix_of(path) == ".parquet":
        return ",".join(_parquet(path).schema_arrow.names)
    if archives.suffix_of(path) == ".xlsx":
        return _workbook_head(path, archives.version_of(path))
    return archives.head_of(path)


@lru_cache(maxsize=4096)
def _workbook_head(path: Path, version: object) -> str:
    sheets = (workbooks.rows_of(path, name) for name in workbooks.sheet_names(path)[:4])
    rows = (row for sheet in sheets for row in islice(sheet, HEAD_ROWS))
    return "\n".join("\t".join(map(workbooks.as_text, row)) for row in rows)


def above_rows(head: str) -> str:
    """`head` up to its first long run of numbers, so that searching it for words is quick."""
    return head[: match.end()] if (match := _NUMERIC_ROWS.search(head)) else head


def _has_words(line: str) -> bool:
    return bool(_WORDS.search(line.strip(NUMBER_CHARACTERS)))  # stripping is the quicker


def headers_in(head: str) -> Iterator[list[str]]:
    """The tidy names of each line that could be a header."""
    for line in above_rows(head).split("\n", MAX_TITLE_LINES + 1)[: MAX_TITLE_LINES + 1]:
        if _has_words(line):
            cells = line.lstrip("#").split(max(SEPARATORS, key=line.count))
            yield [name for cell in cells if (name := split_header(cell.strip('" ')[:200])[0])]


def read_text(path: Path, max_bytes: int = archives.MAX_BYTES, encoding: str | None = None) -> str:
    return as_utf8(path, archives.read_bytes(path, max_bytes), encoding).decode()


def _locate_header(
    path: Path,
    is_header: Callable[[list[str]], bool],
    expected: str,
    header: Sequence[str] | None,
    part: bytes | None,
    encoding: str | None,
) -> tuple[bytes, int, str, Sequence[str]]:
    """The text in UTF-8, the lines before its first row, its separator and its header."""
    if archives.suffix_of(path) == ".xlsx":
        sheets = workbooks.sheets_as_tsv(path)
    else:
        sheets = iter([as_utf8(path, part or archives.read_bytes(path), encoding)])
    widest: list[str] = []
    for content in sheets:  # the first sheet that has such a table
        lines = top_lines(path, content)
        if header is not None:
            row = first_row(path, lines, len(header))
            return content, row.line, row.separator, header
        spaced = next((row.separator == " " for row in rows_in(lines)), False)
        candidates = []
        for number, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
            if not (has_words := _has_words(line)) and widest:
                continue
            separator = max(SEPARATORS, key=line.count)
            separator = " " if spaced and separator not in line else separator
            cells = cells_of(line.lstrip("#"), separator)
            widest = max(widest, cells, key=len)
            names = [name for cell in cells if (name := split_header(cell)[0])]
            if has_words and names and is_header(names):
                candidates.append((len(names), number, separator, cells))
        if candidates:  # A title such as `Time,10:30` can look like a header, but is narrower.
            width = max(candidate[0] for candidate in candidates)
            _, number, separator, cells = next(c for c in candidates if c[0] == width)
            return content, number + 1, separator, cells
    raise _no_header(path, expected, widest)


def _no_header(path: Path, expected: str, cells: list[str]) -> HarlabError:
    if not "".join(cells).strip():
        return HarlabError(f"{path} is empty. Remove it or export it again.")
    columns = listing([cell.strip()[:30] for cell in cells], 8)
    return HarlabError(f"{path} (columns: {columns}) has no {expected}")
