"""CSV, TSV and Parquet as people save them, to a table with tidy column names."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from charset_normalizer import from_bytes

from harlab.errors import HarlabError, listing

SUFFIXES = (".csv", ".tsv", ".parquet")
MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 2048
MAX_TITLE_LINES = 100
SEPARATORS = ",;\t|"
NO_VALUE = ["", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-"]


def split_header(cell: str) -> tuple[str, str | None]:
    """`" Acc X (m/s^2)"` gives `("acc_x", "m/s^2")`."""
    found = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]", cell.strip())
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
        text = self.text(column).str.replace("\N{MINUS SIGN}", "-")
        filled = ~text.isin(NO_VALUE)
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
    path: Path, is_header: Callable[[list[str]], bool], wanted: str, *, as_text: bool = False
) -> Table:
    """Read from the first line whose tidy names satisfy `is_header`; `wanted` describes those."""
    if path.stat().st_size > MAX_BYTES:
        raise HarlabError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB; split it.")
    separator = ""
    try:
        if path.suffix.casefold() == ".parquet":
            cells = pd.read_parquet(path)
            timed = cells.index.name or isinstance(cells.index, pd.DatetimeIndex)
            cells = cells.reset_index(names=cells.index.name or "time", drop=not timed)
            cells.index += 1
            header = [str(name) for name in cells.columns]
            if not is_header([split_header(cell)[0] for cell in header]):
                raise _no_header(path, wanted, header)
        else:
            content = _as_utf8(path)
            skipped, separator, header = _find_header(path, content, is_header, wanted)
            cells = _read_rows(content, skipped, separator, len(header), as_text)
    except (ValueError, csv.Error, pyarrow.ArrowException) as error:
        raise HarlabError(f"{path} cannot be read as a table: {str(error).strip()}") from None
    named = [split_header(cell) for cell in header]
    kept = [i for i, (name, _) in enumerate(named) if name and not name.startswith("unnamed_")]
    names = [named[i][0] for i in kept]
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise HarlabError(f"{path} has more than one column named {listing(twice)}; rename them.")
    cells = cells.iloc[:, kept].set_axis(names, axis=1).dropna(how="all")
    return Table(path, cells, dict(named[i] for i in kept), separator == ",")


def _as_utf8(path: Path) -> bytes:
    encodings = ["ascii", "utf_8", "utf_16", "cp1252"]
    text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1.0).best()
    if text is None:
        raise HarlabError(f"{path} is not text. Save it as CSV in UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n").encode()


def _find_header(
    path: Path, content: bytes, is_header: Callable[[list[str]], bool], wanted: str
) -> tuple[int, str, list[str]]:
    """Lines before the header, the separator and the header's cells."""
    lines = [line.decode() for line in islice(io.BytesIO(content), MAX_TITLE_LINES)]
    found = []
    widest: list[str] = []
    for number, line in enumerate(lines):
        separator = max(SEPARATORS, key=line.count)
        if line.count(separator) > MAX_COLUMNS:
            raise HarlabError(f"{path} has more than the limit of {MAX_COLUMNS} columns.")
        cells = next(csv.reader([line.lstrip("#")], delimiter=separator, skipinitialspace=True), [])
        widest = max(widest, cells, key=len)
        if not re.search(r"[^\W\d_eE]", line):
            continue
        names = [name for cell in cells if (name := split_header(cell)[0])]
        if is_header(names):
            found.append((len(names), -number, separator, cells))
    if not found:
        raise _no_header(path, wanted, widest)
    # A title line such as `Time,10:30` can look like a header, but the real one is wider.
    _, before, separator, cells = max(found)
    return -before, separator, cells


def _no_header(path: Path, wanted: str, cells: list[str]) -> HarlabError:
    if not "".join(cells).strip():
        return HarlabError(f"{path} is empty. Remove it or export it again.")
    found = listing([cell.strip()[:30] for cell in cells], 8)
    return HarlabError(f"{path} (columns: {found}) has no {wanted}")


def _read_rows(
    content: bytes, skipped: int, separator: str, width: int, as_text: bool
) -> pd.DataFrame:
    rows = io.BytesIO(content)
    for _ in range(skipped + 1):
        rows.readline()
    cells = pd.read_csv(
        rows,
        sep=separator,
        names=range(width + 1),  # one spare, for a trailing separator
        dtype="str" if as_text else None,
        dtype_backend="numpy_nullable",  # an empty row must not turn nanoseconds into floats
        keep_default_na=False,
        na_values=[""] if as_text else NO_VALUE,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(cells) and not isinstance(cells.index, pd.RangeIndex):
        # pandas takes the surplus cells of the first row for an index.
        raise ValueError(f"line {skipped + 2} has more cells than the header has names.")
    cells.index += skipped + 2
    if (line := cells.pop(width).first_valid_index()) is not None:
        raise ValueError(f"line {line} has more cells than the header has names.")
    return cells
