"""Excel workbooks, a sheet at a time. `book.xlsx/Wrist.xlsx` stands for one of its sheets."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from harlab.errors import HarlabError
from harlab.io import archives

MAX_CELLS = 30_000_000
"""Counted over the rectangle from A1 to a sheet's last cell, all of which is held in memory."""
MAX_SHEETS = 200
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>[^<]{0,900}</f>(?:<v ?/>|<v></v>)?</c>'
)


def is_sheet(path: Path) -> bool:
    return archives.suffix_of(path.parent) == ".xlsx" and not path.parent.is_dir()


def _book(path: Path) -> Path:
    return path.parent if is_sheet(path) else path


def sheet_path(book: Path, sheet: str) -> Path:
    return book / (re.sub(r"[/\\:\0]", "_", sheet) + ".xlsx")


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    path = _book(path)
    file = io.BytesIO(archives.read_bytes(path)) if archives.is_packed(path) else path.open("rb")
    try:
        with file, archives.unpacking(path):
            yield file
    except CalamineError as error:
        raise HarlabError(f"{path} cannot be read as a workbook: {error}.") from None


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    max_bytes = 4 * archives.MAX_BYTES
    unpacked_size = sum(entry.file_size for entry in archive.infolist())
    if unpacked_size > archives.unpacked_limit(path, max_bytes):
        raise archives.too_large(path, max_bytes)


def _check_cells(path: Path, archive: zipfile.ZipFile) -> None:
    """A small file with one cell in a far corner would make the reader run out of memory."""
    for name in archive.namelist():
        rows, letters, rest = 0, {b"A"}, b""
        with archive.open(name) as sheet:
            while block := sheet.read(2**22):
                text, rest = rest + block, block[-1000:]
                if b"</f>" in text and (formula := _UNCALCULATED.search(text)):
                    raise HarlabError(
                        f"{path}: cell {formula[1].decode()} is a formula without a stored value. "
                        "Save the workbook from a spreadsheet program, or store the cell as text."
                    )
                letters |= set(re.findall(rb""" r=["']([A-Za-z]+)\d""", text))
                numbers = set(re.findall(rb""" r=["'][A-Za-z]*(\d{1,12})""", text))
                rows = max(rows, *map(int, numbers), 0)
        last = max((len(column), column.upper()) for column in letters)[1][:8]
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1]))
        if rows * columns > MAX_CELLS:
            raise HarlabError(
                f"{path} has a sheet of {rows:,} rows and {columns:,} columns, past the limit of "
                f"{MAX_CELLS:,} cells. Remove a stray cell, or save it as CSV."
            )


def sheet_names(path: Path) -> list[str]:
    with _reading(path) as file:
        _check_size(path, zipfile.ZipFile(file))
        file.seek(0)
        names = CalamineWorkbook.from_filelike(file).sheet_names
    if len(names) > MAX_SHEETS:
        raise HarlabError(f"{path} has more than the limit of {MAX_SHEETS} sheets.")
    book = _book(path)
    return [name for name in names if path in (book, sheet_path(book, name))]


_checked: set[object] = set()


def rows_of(path: Path, sheet: str) -> Iterator[list[Any]]:
    with _reading(path) as file:
        if (version := archives.version_of(_book(path))) not in _checked:
            _check_size(path, archive := zipfile.ZipFile(file))
            _check_cells(_book(path), archive)
            _checked.add(version)
        file.seek(0)
        worksheet = CalamineWorkbook.from_filelike(file).get_sheet_by_name(
            sheet, load_merged_cells=False
        )
    return iter(worksheet.iter_rows() if worksheet.height else ())


def as_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    whole = isinstance(cell, float) and cell.is_integer()
    return f"{cell:.0f}" if whole else str(cell).replace("\n", " ").replace("\r", " ")


def sheets_as_tsv(path: Path) -> Iterator[bytes]:
    for name in sheet_names(path):
        writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
        writer.writerows(map(as_text, row) for row in rows_of(path, name))
        yield text.getvalue().encode()
