"""The rows of a table without their private columns, titles and texts, in any file format."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from harlab.apps.anonymise import private
from harlab.apps.anonymise.columns import private_columns
from harlab.apps.anonymise.coordinates import Rows, coordinate_columns
from harlab.apps.anonymise.label_rows import RowFilter
from harlab.apps.anonymise.private import Untreatable
from harlab.errors import listing
from harlab.io.description import StreamDescription
from harlab.io.tables.text import MAX_TITLE_LINES, NO_VALUE, is_value

Row = list[Any]
"""Cells as the file has them: text with its quotes, or a workbook's values."""

_FIX_IN_A_ROW = re.compile(
    r"(?i)\W*(lat|lon|lng|latitude|longitude|(type_)?(gps|gnss|location)\w*|\$g[pnl][a-z]{3})\W*"
)
SCRUBBED_TEXT = "paths, addresses or coordinates in its text"


def text_of(cell: object) -> str:
    return str(cell).strip().strip('"').strip()


def is_word(cell: object) -> bool:
    text = text_of(cell)
    return isinstance(cell, str) and text not in NO_VALUE and not is_value(text)


def header_among(rows: Sequence[Row]) -> int | None:
    """Of the rows with the most words, the first that names a time, or else the first.

    A header has more words than numbers. Above a narrow table, a title can have as many.
    """
    counts = [
        words if (words := sum(map(is_word, row))) > sum(is_value(text_of(c)) for c in row) else 0
        for row in rows
    ]
    if not any(counts):
        return None
    first = counts.index(max(counts))
    for number, row in enumerate(rows[first:], first):
        names = list(map(text_of, row))
        if counts[number] == counts[first]:
            if any(private.is_time(name) and not re.search(r"[:=] ", name) for name in names):
                return number
        elif not counts[number] and len(row) > 1 and is_value(names[0]):
            break
    return first


def _is_private_title(row: Row) -> bool:
    cells = list(map(text_of, row))
    keys = (re.split(r"[:=]", cell)[0] for cell in cells)
    return private.is_private_title(" ".join(cells)) or any(map(private.is_private_fact, keys))


def check_is_signal(rows: Sequence[Row]) -> None:
    """Notes in prose can pass for a table, if one of their lines has the word `time`."""
    filled = [row for row in rows if any(map(text_of, row))]
    with_numbers = sum(
        any(text_of(cell).lstrip("-+.")[:1].isdigit() for cell in row) for row in filled
    )
    if with_numbers <= len(filled) / 2:
        raise Untreatable("it is text, and no table of numbers")


@lru_cache(maxsize=4096)
def _scrubbed_cell(cell: str) -> str:
    """Only what is inside a cell's quotes is scrubbed, so that they stay a pair."""
    if not is_word(cell):
        return cell
    quoted = re.fullmatch(r'( *)"((?:[^"]|"")*)"(.*)', cell, re.DOTALL)
    text = quoted[2].replace('""', '"') + quoted[3] if quoted else cell
    if (clean := private.scrubbed(text)) == text:
        return cell
    clean = clean or private.REMOVED  # between spaces, an empty cell would be none
    if quoted or clean.lstrip().startswith('"'):
        return '"' + clean.replace('"', '""') + '"'
    return clean


@dataclass(frozen=True)
class TableSettings:
    stream: StreamDescription
    is_labels: bool = False
    row_filter: Callable[[Sequence[str], Rows], RowFilter | None] | None = None
    """From a table's names and rows, which of the rows belong in the copy."""


class Scrubber:
    """For one table. `removed` gathers what the user is told.

    Without a header, private columns keep their place and hold 0, as their names are elsewhere.
    """

    def __init__(
        self,
        names: Sequence[str],
        rows: Callable[[], Iterable[Iterable[Any]]],
        settings: TableSettings,
        has_header: bool,
    ) -> None:
        def texts() -> Iterator[list[str]]:
            return (list(map(text_of, row)) for row in rows())

        self.names, self.has_header, self.is_labels = names, has_header, settings.is_labels
        self.removed: list[str] = []
        self.row_filter = settings.row_filter(names, texts) if settings.row_filter else None
        if not names and not self.is_labels:
            width = max(map(len, islice(texts(), MAX_TITLE_LINES)), default=0)
            if coordinate_columns([""] * width, texts):
                raise Untreatable("it has no header, and two of its columns look like coordinates")
        stream = settings.stream
        self.columns = private_columns(names, texts, self.is_labels, stream.devices.values())
        by_value = {self.names[i] for i in self.columns - private.private_among(self.names)}
        stated = by_value & {*(stream.columns or ()), *stream.units}
        if stated and self.has_header:
            raise Untreatable(
                f"{listing(sorted(stated))} must go; take that out of the stream's `columns` and "
                "`units` in dataset.yaml"
            )
        if not self.has_header:  # nothing says what a skipped column holds
            self.columns |= {column for column, name in enumerate(self.names) if name == "_"}
        if self.columns:
            kept = [name for i, name in enumerate(self.names) if name and i not in self.columns]
            if all(map(private.is_time, kept)):
                raise Untreatable("it holds locations")
            names = [*dict.fromkeys(self.names[column] for column in sorted(self.columns))]
            self._note(f"column{'s' * (len(names) > 1)} {listing(names, 30)}")

    def _note(self, what: str) -> None:
        if what not in self.removed:
            self.removed.append(what)

    def keeps(self, row: Iterable[Any]) -> bool:
        if self.row_filter and not self.row_filter(list(map(text_of, row))):
            self._note("the rows of recordings that the copy lacks")
            return False
        return True

    def text(self, cell: Any) -> Any:
        if isinstance(cell, str) and (clean := _scrubbed_cell(cell)) != cell:
            self._note(SCRUBBED_TEXT)
            return clean
        return cell

    def titles(self, rows: Sequence[Row]) -> Iterator[Row]:
        """A private title is emptied, and so is the line of values below a line of keys."""
        for row in [row for row in rows if any(map(text_of, row))][-1:]:
            names = list(map(text_of, row))
            is_names = len(row) == len(self.names) and not re.search(r"[:=]", "".join(names))
            places = {i for i, name in enumerate(names) if private.mentions_place(name)}
            places -= private.private_among(self.names)
            if is_names and not any(map(is_value, names)) and places:
                raise Untreatable("the line above its column names has a location, too")
        is_value_next = False
        for row in rows:
            is_private, line = _is_private_title(row), " ".join(map(text_of, row))
            row = list(map(self.text, row))
            filled = [cell for cell in row if text_of(cell)]
            if filled and (is_private or is_value_next):
                self._note("title lines with a place or a name")
                row = ["#" if line.startswith("#") else ""]
            keys = [
                cell for cell in filled if is_word(cell) and private.is_private_fact(text_of(cell))
            ]
            is_keys = len(keys) > 1 or len(keys) == len(filled) == 1
            is_value_next = is_private and is_keys and not re.search(r"[\d:=]", line)
            yield row

    def row(self, row: Row) -> Row:
        if self.columns:
            if any(map(text_of, row[len(self.names) :])):
                raise Untreatable(
                    "a row has more cells than there are columns, so a place may stay"
                )
            if self.has_header:
                row = [cell for column, cell in enumerate(row) if column not in self.columns]
            elif any(map(text_of, row)):
                row = [self._filler(i) if i in self.columns else cell for i, cell in enumerate(row)]
        return row

    def _filler(self, column: int) -> str:
        """Text where `names` keeps the column's name, so that it does not become a channel."""
        return private.REMOVED if private.may_name_a_sensor(self.names[column]) else "0"

    def check(self, row: Row) -> None:
        """Refuses a table whose rows name what they hold, or which has a second header."""
        words = [text_of(cell) for cell in row if is_word(cell)]
        fixes = [word for word in words if _FIX_IN_A_ROW.fullmatch(word)]
        fixes = [word for word in fixes if private.is_private(word) or word.startswith("$")]
        if len(words) == sum(map(bool, map(text_of, row))) > 1:  # a header, by its lack of numbers
            fixes = [w for w in words if private.mentions_place(w) and private.is_private(w)]
        if len(fixes) > self.is_labels:  # one may be a label
            raise Untreatable(
                f"its rows hold locations ({fixes[0][:30]}), and not in a named column"
            )

    def body(self, row: Row) -> Row:
        is_comment = bool(row) and text_of(row[0]).startswith("#") and not self.is_labels
        if is_comment and _is_private_title(row):
            self._note("comment lines with a place or a name")
            return ["#"]
        self.check(row := self.row(row))
        return list(map(self.text, row))
