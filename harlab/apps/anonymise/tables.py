"""Copies of delimited text, workbooks and Parquet. Cells that stay are not touched."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from harlab.apps.anonymise import private
from harlab.apps.anonymise.private import Untreatable
from harlab.apps.anonymise.rows import (
    Row,
    Scrubber,
    TableSettings,
    check_is_signal,
    header_among,
    text_of,
)
from harlab.io import archives, formats, mocap
from harlab.io.annotations import tools
from harlab.io.devices import Device, describe_device
from harlab.io.tables import headerless, table, workbooks
from harlab.io.tables.text import MAX_TITLE_LINES, SEPARATORS, first_row, rows_in, top_of

_TOP = MAX_TITLE_LINES + 1
_MAY_BE_TEXT = re.compile(r"[^-+\d.,;:|\t eE\n]")
_PAIR_IN_A_CELL = re.compile(r"[,; ](?<=\d{4}.) ?[-+]?\d{1,3}[.,]\d{4}")


def _cells(record: str, separator: str) -> Row:
    """With their quotes and spaces, so that joining them gives the record again."""
    if separator == " ":
        return record.split()
    if '"' not in record:
        return record.split(separator)
    mark = re.escape(separator)
    return re.findall(rf'{mark}( *"(?:[^"]|"")*"[^{mark}]*|[^{mark}]*)', separator + record)


def _records(lines: Iterator[str], separator: str) -> Iterator[str]:
    """A quoted cell may hold line breaks."""
    for record in lines:
        while '"' in record and re.fullmatch(r' *"(?:[^"]|"")*', _cells(record, separator)[-1]):
            if (line := next(lines, None)) is None or len(record) > 2**16:
                raise Untreatable("a quotation mark is never closed, so its columns are in doubt")
            record += "\n" + line
        yield record


def _row_count(text: str, title_count: int, separator: str) -> int:
    """By a reader that shares no code with the one that made the copy."""
    text = re.sub(r"[\w+/]{256,}", "x", text)  # an embedded file is too long a cell for `csv`
    lines = islice(io.StringIO(text), title_count, None)
    try:
        return sum(1 for _ in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise Untreatable(f"its rows cannot be counted ({error})") from None


def _separator_of(line: str) -> str:
    separator = max(SEPARATORS, key=line.count)
    return separator if separator in line else " "


def _structure(
    path: Path, top: list[str], names: Sequence[str] | None, is_labels: bool
) -> tuple[int, str, Sequence[str] | None]:
    """How many title lines there are, the separator, and the names unless a header has them."""
    if names:
        row = first_row(path, top, len(names))
        return row.line, row.separator, names
    head = "\n".join(top)
    is_headerless_labels = tools.detect_tool(path, head) in (
        tools.audacity.AUDACITY,
        tools.elan_tabs.HEADERLESS,
    )
    if is_headerless_labels:
        return 0, "\t", ()
    bare = None if is_labels else headerless.row_without_header(head)
    if bare and bare.separator == " " and '"' in top[bare.line]:
        bare = None  # the spaces are within a quoted cell, such as a quaternion
    if bare:
        return bare.line, bare.separator, ()
    # The header has the separator of the last rows; a title may be prose.
    filled = [line for line in top if line.strip()]
    last_row = next(rows_in(filled[-1:]), None)
    separators = [_separator_of(line) for line in top]
    if last_row and last_row.separator == " " and not {*filled[-1]} & {*SEPARATORS}:
        rows = [line.lstrip("#").split() for line in top]
        rows = [row * (len(row) == len(last_row.cells)) for row in rows]
        separators = [" "] * len(top)
    else:
        rows = [
            _cells(line, mark) if mark != " " and any(mark in row for row in filled[-2:]) else []
            for line, mark in zip(top, separators, strict=True)
        ]
        widths = [len(row) for row in rows[-3:] if row]
        rows = [row * (len(row) >= min(widths, default=0) - 1) for row in rows]
    if (header := header_among(rows[:_TOP])) is None:
        if any(map(private.mentions_place, top)):
            raise Untreatable("it mentions a location, and its header does not fit its rows")
        return 0, _separator_of(filled[-1]) if filled else ",", ()
    return header, separators[header], None


def _title(line: str) -> tuple[Row, str]:
    separator = max(SEPARATORS, key=line.count)
    return _cells(line, separator), separator


def _device(path: Path, text: str) -> Device:
    return describe_device(path, text[: 2**14])


def copy_text(path: Path, copy: BinaryIO, settings: TableSettings) -> list[str]:
    """Returns what was removed. A table that loses nothing is copied byte for byte."""
    stream, is_labels = settings.stream, settings.is_labels
    text = table.read_text(path, encoding=stream.encoding)
    if re.search(r"[\x00-\x08\x0e-\x19]", text):
        raise Untreatable("it holds bytes that are not text")
    device, top = _device(path, text), top_of(text[: 2**24])
    title_count, separator, names = _structure(path, top, stream.names or device.header, is_labels)
    lines = (line.removesuffix("\n") for line in io.StringIO(text))
    titles = [_title(line) for line in islice(lines, title_count)]
    records = _records(lines, separator)
    header = None
    if names is None:
        header = next(records)
        names = [text_of(cell) for cell in _cells(header.lstrip("#"), separator)]

    def body() -> Iterator[Row]:
        lines = (line[0] for line in re.finditer(r"(?m)^.*$", text))
        below = islice(_records(islice(lines, title_count, None), separator), bool(header), None)
        return (_cells(record, separator) for record in below)

    scrubber = Scrubber(names, body, settings, has_header=header is not None)
    if not is_labels and archives.stem_of(path) != "metadata":
        check_is_signal([_cells(line, separator) for line in top[title_count + 1 :]])

    def cleaned() -> Iterator[str]:
        rows = scrubber.titles([cells for cells, _ in titles])
        yield from (mark.join(row) for row, (_, mark) in zip(rows, titles, strict=True))
        if header is not None:
            marks = header[: len(header) - len(header.lstrip("#"))]
            yield marks + separator.join(scrubber.row(_cells(header.lstrip("#"), separator)))
        for record in records:
            if scrubber.row_filter and not scrubber.keeps(_cells(record, separator)):
                continue
            if _MAY_BE_TEXT.search(record) or _PAIR_IN_A_CELL.search(
                record.replace(separator, "\n")
            ):
                row = scrubber.body(cells := _cells(record, separator))
                yield record if row == cells else separator.join(row)
            elif scrubber.columns:
                yield separator.join(scrubber.row(_cells(record, separator)))
            else:
                yield record

    clean = "\n".join(chain(cleaned(), [""]))
    if not scrubber.removed:
        copy.writelines(archives.blocks(path))
        return []
    before, after = (_row_count(rows, title_count, separator) for rows in (text, clean))
    before -= sum(not scrubber.keeps(row) for row in body()) if scrubber.row_filter else 0
    if before != after:
        raise Untreatable(f"it has {before} rows, but its copy would have {after}")
    if replace(_device(path, clean), adapt=None) != replace(device, adapt=None):
        raise Untreatable(
            "a title line that harlab needs also has a place or a name; remove that from the line"
        )
    copy.write(clean.encode(stream.encoding or "utf-8"))
    return scrubber.removed


def _sheet_rows(path: Path, sheet: str, settings: TableSettings) -> tuple[list[Row], list[str]]:
    rows = list(workbooks.rows_of(path, sheet))
    top = rows[:_TOP]
    lines = ["\t".join(map(workbooks.as_text, row)) for row in top]
    header, names = None, settings.stream.names or ()
    if names:
        titles = first_row(path, lines, len(names)).line
    elif sheet.casefold() == "general information":  # MVN's keys and values
        titles = len(top)
    elif (header := header_among(top)) is None:
        titles = 0
    else:
        titles, names = header, tuple(map(text_of, top[header]))
    first = titles + (header is not None)
    scrubber = Scrubber(names, lambda: islice(rows, first, None), settings, header is not None)
    headers = map(scrubber.row, top[titles:first])
    body = map(scrubber.body, filter(scrubber.keeps, rows[first:]))
    return [*scrubber.titles(top[:titles]), *headers, *body], scrubber.removed


def _is_data_sheet(path: Path, sheet: str) -> bool:
    preview = formats.Preview(workbooks.sheet_path(path, sheet))
    if sheet.casefold().startswith("metadata"):
        return "platform" in preview.head.casefold()  # Sensor Logger's signs depend on it
    file_format = formats.recognise(preview)
    return not isinstance(file_format, str) and (
        file_format.role == "labels" or formats.has_time_column(preview)
    )


def copy_workbook(path: Path, copy: BinaryIO, settings: TableSettings) -> list[str]:
    """A new workbook of the values alone: no pictures, comments, formulas or properties.

    A sheet that is left out stays as an empty one, as the number of sheets names the streams.
    """
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def exact(value: Any) -> Any:
        if value == "" or isinstance(value, bool) or not isinstance(value, str | int | float):
            return None if value == "" else value
        # openpyxl would round a number to 16 digits, and take `=...` for a formula.
        cell = WriteOnlyCell(sheet, str(value))
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    names, is_capture = workbooks.sheet_names(path), mocap.is_capture(path)
    is_data = [is_capture or len(names) == 1 or _is_data_sheet(path, name) for name in names]
    sheets, removed, reason = {}, [], "it has no sheet of signals or labels"
    for name, has_data in zip(names, is_data, strict=True):
        try:
            if not has_data:
                raise Untreatable(reason)
            if private.mentions_place(name):
                raise Untreatable("it holds locations")
            sheets[name], notes = _sheet_rows(path, name, settings)
            removed += notes
        except Untreatable as refusal:
            reason = str(refusal) if has_data else reason
            removed += [f"sheet {name}"] * any(True for _ in workbooks.rows_of(path, name))
    if not sheets:
        raise Untreatable(reason)
    book = Workbook(write_only=True)
    for name in names:
        sheet = book.create_sheet(name)
        for row in sheets.get(name, ()):
            sheet.append(list(map(exact, row)))
    book.save(copy)
    return removed


def copy_parquet(path: Path, copy: BinaryIO, settings: TableSettings) -> list[str]:
    """Without the file's metadata, and without columns of bytes, lists or records."""
    cells = table.read_parquet(path)
    cells.attrs = {}

    def rows() -> Iterator[Row]:
        records = cells.itertuples(index=False)
        return (["" if pd.isna(cell) is True else cell for cell in row] for row in records)

    scrubber = Scrubber(list(map(str, cells.columns)), rows, settings, has_header=True)
    if scrubber.row_filter:
        cells = cells[list(map(scrubber.keeps, rows()))]
    cells = cells.drop(columns=cells.columns[sorted(scrubber.columns)])
    for name in list(cells.columns):
        column = cells[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = cells[name] = column.astype(column.cat.categories.dtype)
        kind = pd.api.types.infer_dtype(column)
        if kind == "string":
            texts = column.dropna().unique()
            for text in texts:
                scrubber.check([text])
            cells[name] = column.map({text: scrubber.text(text) for text in texts})
        elif kind in ("bytes", "mixed", "mixed-integer", "unknown-array"):
            scrubber.removed.append(f"column {name}, which is neither numbers nor text")
            del cells[name]
    cells.to_parquet(copy, index=False)
    return scrubber.removed
