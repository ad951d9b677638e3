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
from charset_normalizer import from_bytes

from harlab.errors import HarlabError, listing
from harlab.io import archives
from harlab.io.tables import workbooks
from harlab.recording import LeftOut

SUFFIXES = (".csv", ".tsv", ".parquet", ".txt", ".xlsx")
MAX_PARQUET_CELLS = 500_000_000
MAX_LINE = 2**20
_CELLS_AT_ONCE = 2**22
MAX_COLUMNS = 2048
MAX_TITLE_LINES = 100
HEAD_ROWS = 25
"""How many rows of a sheet are read to tell what it holds."""
SEPARATORS = ",;\t|"
NO_VALUE = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"]
_NEEDS_NULLABLE = re.compile(rb"(?<![.\d])\d{16}|true|false", re.IGNORECASE)
"""Long integers and booleans. Only the slower nullable types keep them beside an empty row."""
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_BRACKETS = {0xFF08: "(", 0xFF09: ")"}  # as East Asian keyboards type them
ACCOUNTING = r"\([\d.,]+\)|[\d.,]+-"
"""A negative number as ledgers write it, which would pass for text."""
_NUMERIC_ROWS = re.compile(r"(?m)^-?\d[-\d.,;\t eE\n]{200}")
_WORDS = re.compile(r"[^\W\d_eE]")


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
        cells = (cells if len(kept) == len(header) else cells.iloc[:, kept]).set_axis(names, axis=1)
        cells = cells.dropna(how="all")
        return cls(path, cells, dict(tidy[i] for i in kept), comma_separated)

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
        if len(cells) < 1000 and all(map(_PLAIN_NUMBER.fullmatch, map(str, cells.tolist()))):
            return pd.to_numeric(cells)  # spares a short table the search for other spellings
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
        if self.comma_separated:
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
    ends_only: bool = False,
    encoding: str | None = None,
) -> Table:
    """Read from the first line whose tidy names satisfy `is_header`; `expected` describes those.

    `as_text` is for all columns or for those it names. With `header`, the file has none of its
    own, and `#` lines come first. With `ends_only`, the middle of a long file may be left out.
    """
    separator = ""
    try:
        if archives.suffix_of(path) == ".parquet":
            cells = _read_parquet(path)
            header = [str(name) for name in cells.columns]
            if not is_header([split_header(cell)[0] for cell in header]):
                raise _no_header(path, expected, header)
        else:
            content, skipped, separator, header = _locate_header(
                path, is_header, expected, header, ends_only, encoding
            )
            is_text = [
                as_text if isinstance(as_text, bool) else split_header(cell)[0] in as_text
                for cell in header
            ]
            cells = _read_rows(content, skipped, separator, is_text)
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


def _read_parquet(path: Path) -> pd.DataFrame:
    file = _parquet(path)
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    if rows * columns > MAX_PARQUET_CELLS or columns > MAX_COLUMNS:
        raise HarlabError(
            f"{path} has more than the limit of {MAX_PARQUET_CELLS:,} cells or {MAX_COLUMNS} "
            "columns; split it."
        )
    return with_index_as_column(file.read().to_pandas())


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


def headers_in(head: str) -> Iterator[list[str]]:
    """The tidy names of each line that could be a header."""
    for line in above_rows(head).split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]:
        if _WORDS.search(line):
            cells = line.lstrip("#").split(max(SEPARATORS, key=line.count))
            yield [name for cell in cells if (name := split_header(cell.strip('" ')[:200])[0])]


def read_text(path: Path, max_bytes: int = archives.MAX_BYTES, encoding: str | None = None) -> str:
    return _as_utf8(path, archives.read_bytes(path, max_bytes), encoding).decode()


def _as_utf8(path: Path, content: bytes, encoding: str | None) -> bytes:
    if encoding:
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError:
            raise HarlabError(
                f"{path} is not in {encoding}. Correct `encoding` in dataset.yaml, or remove it."
            ) from None
    elif b"\0" in content or not content.isascii():  # decoding would copy a large file thrice
        encodings = ["utf_8", "utf_16", "cp1252"]
        if (text := from_bytes(content, cp_isolation=encodings, threshold=1.0).best()) is None:
            raise HarlabError(f"{path} is not text. Save it as CSV in UTF-8.")
        content = str(text).encode()
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _locate_header(
    path: Path,
    is_header: Callable[[list[str]], bool],
    expected: str,
    header: Sequence[str] | None,
    ends_only: bool,
    encoding: str | None,
) -> tuple[bytes, int, str, Sequence[str]]:
    """The text in UTF-8, the lines before its first row, its separator and its header."""
    if archives.suffix_of(path) == ".xlsx":
        sheets = workbooks.sheets_as_tsv(path)
    else:
        read = archives.both_ends if ends_only else archives.read_bytes
        sheets = iter([_as_utf8(path, read(path), encoding)])
    widest: list[str] = []
    for content in sheets:  # the first sheet that has such a table
        lines = [raw[: MAX_LINE + 1] for raw in islice(io.BytesIO(content), MAX_TITLE_LINES)]
        if any(len(line) > MAX_LINE or b"\0" in line for line in lines):
            raise HarlabError(f"{path} is not text in lines. Save it as CSV in UTF-8.")
        if header is not None:
            return content, sum(line.startswith(b"#") for line in lines), "\t", header
        candidates = []
        for number, line in enumerate(raw.decode() for raw in lines):
            separator = max(SEPARATORS, key=line.count)
            if line.count(separator) > MAX_COLUMNS:
                raise HarlabError(f"{path} has more than the limit of {MAX_COLUMNS} columns.")
            reader = csv.reader([line.lstrip("#")], delimiter=separator, skipinitialspace=True)
            cells = next(reader, [])
            widest = max(widest, cells, key=len)
            if not _WORDS.search(line):
                continue
            names = [name for cell in cells if (name := split_header(cell)[0])]
            if names and is_header(names):
                candidates.append((len(names), number, separator, cells))
        if candidates:  # A title such as `Time,10:30` can look like a header, but is narrower.
            _, number, separator, cells = max(candidates, key=lambda candidate: candidate[0])
            return content, number + 1, separator, cells
    raise _no_header(path, expected, widest)


def _no_header(path: Path, expected: str, cells: list[str]) -> HarlabError:
    if not "".join(cells).strip():
        return HarlabError(f"{path} is empty. Remove it or export it again.")
    columns = listing([cell.strip()[:30] for cell in cells], 8)
    return HarlabError(f"{path} (columns: {columns}) has no {expected}")


def _read_rows(content: bytes, skipped: int, separator: str, is_text: list[bool]) -> pd.DataFrame:
    """`is_text` says for each column whether it stays text."""
    rows, width = io.BytesIO(content), len(is_text)
    for _ in range(skipped):
        rows.readline()
    if b"\0" in content:  # as a power cut leaves them; pandas would end a cell there in silence
        line = content.count(b"\n", 0, content.index(b"\0")) + 1
        raise ValueError(f"line {line} holds zero bytes. Remove them.")
    na_values: list[str] | dict[int, list[str]] = NO_VALUE
    if any(is_text):
        na_values = {i: [""] if text else NO_VALUE for i, text in enumerate([*is_text, False])}
    nullable = _NEEDS_NULLABLE.search(content, 0, 2**16)
    pieces = pd.read_csv(
        rows,
        sep=separator,
        names=range(width + 1),  # one spare, for a trailing separator
        dtype={column: "str" for column, text in enumerate(is_text) if text},
        **({"dtype_backend": "numpy_nullable"} if nullable else {}),
        keep_default_na=False,
        na_values=na_values,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=_CELLS_AT_ONCE // (width + 1),
    )
    cells = pd.concat(pieces)
    if len(cells) and not isinstance(cells.index, pd.RangeIndex):
        # pandas takes the surplus cells of the first row for an index.
        raise ValueError(f"line {skipped + 1} has more cells than the header has names.")
    cells.index += skipped + 1
    if (line := cells.pop(width).first_valid_index()) is not None:
        raise ValueError(f"line {line} has more cells than the header has names.")
    return cells
