"""What the readers of annotation tools share."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.tables.table import Table, headers_in, read_text

MAX_BYTES = 2**28
_NUMBER = r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"


def _table(path: Path, rows: dict[int, dict[str, str]], unit: str | None) -> Table:
    """`rows` are by line, or by their number where the file has no lines."""
    names = dict.fromkeys(["start", "end", *(name for row in rows.values() for name in row)])
    cells = pd.DataFrame(list(rows.values()), list(rows), list(names), dtype="str")
    return Table(path, cells, names | {"start": unit, "end": unit})


def _row(*cells: str) -> str:
    """The pattern of a row without a header. Its separator is the group `s`."""
    return (
        r'(?m)^"?'
        + '"?(?P<s>[\t,;]) *"?'.join(cells[:2])
        + "".join(f'"?(?P=s) *"?{own}' for own in cells[2:])
    )


def _bare_rows(
    path: Path, pattern: str, columns: int, what: str
) -> Iterable[tuple[int, list[str]]]:
    """From the first row that fits `pattern` on."""
    lines = read_text(path, MAX_BYTES).split("\n")
    matches = ((line, re.match(pattern, text)) for line, text in enumerate(lines))
    first, found = next((own for own in matches if own[1]), (len(lines), None))
    for line, text in enumerate(lines[first:], first + 1):
        assert found
        quoted = text.startswith('"') or found["s"] != "\t"
        cells = (
            next(csv.reader([text[:10_000]], delimiter=found["s"]), [])
            if quoted
            else text.split("\t")
        )
        if "".join(cells).strip() and cells[0] != "\\":  # Audacity's frequency ranges
            if len(cells) < columns - 1:
                raise HarlabError(f"{path}, line {line}: expected {what}.")
            yield line, [*cells[: columns - 1], " ".join(cells[columns - 1 :])]


def _is_bare(pattern: str, path: Path, head: str) -> bool:
    """A row that fits, with no header above it. In a table, only the first line counts."""
    if not (found := re.search(pattern, head)):
        return False
    above = head[: found.start()]
    titled = archives.suffix_of(path) == ".txt" or archives.stem_of(path) == "labels"
    widths = [len(names) for names in headers_in(above)]
    named = max(widths, default=0) > 2 or re.search("time|start", above, re.IGNORECASE)
    return not above.strip() or (titled and not named)
