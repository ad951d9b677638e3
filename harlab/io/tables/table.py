"""CSV, TSV, Excel and Parquet as people save them, to a table with tidy column names."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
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

SUFFIXES = (".csv", ".tsv", ".parquet", ".txt", ".xlsx")
MAX_PARQUET_CELLS = 500_000_000
MAX_LINE = 2**20
_CELLS_AT_ONCE = 2**22
MAX_COLUMNS = 2048
MAX_TITLE_LINES = 100
HEAD_ROWS = 25
"""Of a sheet, to tell what it holds."""
SEPARATORS = ",;\t|"
NO_VALUE = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"]
_NOT_FLOATS = re.compile(rb"(?<![.\d])\d{16}|true|false", re.IGNORECASE)
"""What an empty row must not turn into floats or text. The types that keep them are slower."""
_PLAIN = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_BRACKETS = {0xFF08: "(", 0xFF09: ")"}  # as East Asian keyboards type them
ACCOUNTING = r"\([\d.,]+\)|[\d.,]+-"
"""A negative number as ledgers write it, which would pass for text."""
_ROWS = re.compile(r"(?m)^-?\d[-\d.,;\t eE\n]{200}")
_WORDS = re.compile(r"[^\W\d_eE]")


def split_header(cell: str) -> tuple[str, str | None]:
    """`" Acc X (m/s^2)"` gives `("acc_x", "m/s^2")`."""
    found = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]", cell.strip()[:500].translate(_BRACKETS))
    name, unit = found.groups() if found else (cell, None)
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).casefold())), unit


@dataclass(frozen=True)
class Table:
    """`cells` is indexed by line of the file, so that a refusal can name the place."""

    path: Path
    cells: pd.DataFrame
    units: dict[str, str | None]
    comma_separated: bool = False

    def error(self, column: str, wrong: pd.Series | np.ndarray, problem: str) -> HarlabError:
        """A refusal of the first cell of `column` that `wrong` marks."""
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
        if len(cells) < 1000 and all(map(_PLAIN.fullmatch, map(str, cells.tolist()))):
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
    wanted: str,
    *,
    as_text: bool | Collection[str] = False,
    header: Sequence[str] | None = None,
    ends_only: bool = False,
) -> Table:
    """Read from the first line whose tidy names satisfy `is_header`; `wanted` describes those.

    `as_text` is for all columns or for those it names. With `header`, the file has none of its
    own, and `#` lines come first. With `ends_only`, the middle of a long file may be left out.
    """
    separator = ""
    try:
        if archives.suffix_of(path) == ".parquet":
            cells = _read_parquet(path)
            header = [str(name) for name in cells.columns]
            if not is_header([split_header(cell)[0] for cell in header]):
                raise _no_header(path, wanted, header)
        else:
            content, skipped, separator, header = _located(
                path, is_header, wanted, header, ends_only
            )
            texts = [
                as_text if isinstance(as_text, bool) else split_header(cell)[0] in as_text
                for cell in header
            ]
            cells = _read_rows(content, skipped, separator, texts)
            del content
    except (ValueError, OverflowError, csv.Error, pyarrow.ArrowException) as error:
        raise HarlabError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    named = [split_header(cell) for cell in header]
    kept = [i for i, (name, _) in enumerate(named) if name and not name.startswith("unnamed_")]
    names = [named[i][0] for i in kept]
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise HarlabError(f"{path} has more than one column named {listing(twice)}; rename them.")
    cells = (cells if len(kept) == len(header) else cells.iloc[:, kept]).set_axis(names, axis=1)
    cells = cells.dropna(how="all")
    return Table(path, cells, dict(named[i] for i in kept), separator == ",")


def _parquet(path: Path) -> pyarrow.parquet.ParquetFile:
    source = io.BytesIO(archives.read_bytes(path)) if archives.is_packed(path) else path
    try:
        return pyarrow.parquet.ParquetFile(source)
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise HarlabError(f"{path} cannot be read as a table: {error}") from None


def _read_parquet(path: Path) -> pd.DataFrame:
    facts = (file := _parquet(path)).metadata
    if facts.num_rows * facts.num_columns > MAX_PARQUET_CELLS or facts.num_columns > MAX_COLUMNS:
        raise HarlabError(
            f"{path} has more than the limit of {MAX_PARQUET_CELLS:,} cells or {MAX_COLUMNS} "
            "columns; split it."
        )
    cells = file.read().to_pandas()
    timed = cells.index.name or isinstance(cells.index, pd.DatetimeIndex)
    cells = cells.reset_index(names=cells.index.name or "time", drop=not timed)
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
    """Up to the first long run of numbers, which spares a search for words most of a head."""
    return head[: found.end()] if (found := _ROWS.search(head)) else head


def headers_in(head: str) -> Iterator[list[str]]:
    """The tidy names of each line that could be a header."""
    for line in above_rows(head).split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]:
        if _WORDS.search(line):
            cells = line.lstrip("#").split(max(SEPARATORS, key=line.count))
            yield [name for cell in cells if (name := split_header(cell.strip('" ')[:200])[0])]


def read_text(path: Path, most: int = archives.MAX_BYTES) -> str:
    return _as_utf8(path, archives.read_bytes(path, most)).decode()


def _as_utf8(path: Path, content: bytes) -> bytes:
    if b"\0" in content or not content.isascii():  # a day of plain numbers is spared three copies
        encodings = ["utf_8", "utf_16", "cp1252"]
        if (text := from_bytes(content, cp_isolation=encodings, threshold=1.0).best()) is None:
            raise HarlabError(f"{path} is not text. Save it as CSV in UTF-8.")
        content = str(text).encode()
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _located(
    path: Path,
    is_header: Callable[[list[str]], bool],
    wanted: str,
    header: Sequence[str] | None,
    ends_only: bool,
) -> tuple[bytes, int, str, Sequence[str]]:
    """The text in UTF-8, the lines before its first row, its separator and its header."""
    if archives.suffix_of(path) == ".xlsx":
        texts = workbooks.sheets_as_tsv(path)
    else:
        read = archives.both_ends if ends_only else archives.read_bytes
        texts = iter([_as_utf8(path, read(path))])
    widest: list[str] = []
    for content in texts:  # the first sheet that has such a table
        lines = [own[: MAX_LINE + 1] for own in islice(io.BytesIO(content), MAX_TITLE_LINES)]
        if any(len(line) > MAX_LINE or b"\0" in line for line in lines):
            raise HarlabError(f"{path} is not text in lines. Save it as CSV in UTF-8.")
        if header is not None:
            return content, sum(line.startswith(b"#") for line in lines), "\t", header
        found = []
        for number, line in enumerate(own.decode() for own in lines):
            separator = max(SEPARATORS, key=line.count)
            if line.count(separator) > MAX_COLUMNS:
                raise HarlabError(f"{path} has more than the limit of {MAX_COLUMNS} columns.")
            reader = csv.reader([line.lstrip("#")], delimiter=separator, skipinitialspace=True)
            widest = max(widest, cells := next(reader, []), key=len)
            worded = cells if _WORDS.search(line) else []
            names = [name for cell in worded if (name := split_header(cell)[0])]
            if names and is_header(names):
                found.append((len(names), -number, separator, cells))
        if found:  # A title line such as `Time,10:30` can look like a header, but is narrower.
            _, before, separator, cells = max(found)
            return content, 1 - before, separator, cells
    raise _no_header(path, wanted, widest)


def _no_header(path: Path, wanted: str, cells: list[str]) -> HarlabError:
    if not "".join(cells).strip():
        return HarlabError(f"{path} is empty. Remove it or export it again.")
    found = listing([cell.strip()[:30] for cell in cells], 8)
    return HarlabError(f"{path} (columns: {found}) has no {wanted}")


def _read_rows(content: bytes, skipped: int, separator: str, texts: list[bool]) -> pd.DataFrame:
    """`texts` says for each column whether it stays text."""
    rows, width = io.BytesIO(content), len(texts)
    for _ in range(skipped):
        rows.readline()
    if b"\0" in content:  # as a power cut leaves them; pandas would end a cell there in silence
        line = content.count(b"\n", 0, content.index(b"\0")) + 1
        raise ValueError(f"line {line} holds zero bytes. Remove them.")
    pieces = pd.read_csv(
        rows,
        sep=separator,
        names=range(width + 1),  # one spare, for a trailing separator
        dtype={place: "str" for place, text in enumerate(texts) if text},
        **({"dtype_backend": "numpy_nullable"} if _NOT_FLOATS.search(content, 0, 2**16) else {}),
        keep_default_na=False,
        na_values={n: [""] if text else NO_VALUE for n, text in enumerate([*texts, False])}
        if any(texts)
        else NO_VALUE,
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
