"""Audacity's label tracks."""

from pathlib import Path

from harlab.io.annotations.base import _NUMBER, _bare_rows, _row, _table
from harlab.io.tables.table import Table

# A label is no number, unless the times have Audacity's own six decimals and the row ends there.
_AUDACITY_ROW = _row(_NUMBER, _NUMBER, r"(?:(?![-+.\d,;\t eE]*$)|(?<=[.,]\d{6}\t)\d*$)")


def _audacity(path: Path) -> Table:
    rows, names = (
        _bare_rows(path, _AUDACITY_ROW, 3, "start, end and label"),
        ("start", "end", "label"),
    )
    return _table(path, {line: dict(zip(names, own, strict=True)) for line, own in rows}, "s")
