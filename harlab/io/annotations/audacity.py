"""Audacity's label tracks."""

from functools import partial
from pathlib import Path

from harlab.io.annotations.base import (
    NUMBER,
    Tool,
    headerless_rows,
    is_headerless,
    row_pattern,
    span_table,
)
from harlab.io.tables.table import Table

# A number counts as a label only if it ends the row and the times have Audacity's six decimals.
_ROW = row_pattern(NUMBER, NUMBER, r"(?:(?![-+.\d,;\t eE]*$)|(?<=[.,]\d{6}\t)\d*$)")


def _read(path: Path) -> Table:
    names = ("start", "end", "label")
    rows = headerless_rows(path, _ROW, 3, "start, end and label")
    spans = {line: dict(zip(names, cells, strict=True)) for line, cells in rows}
    return span_table(path, spans, "s")


AUDACITY = Tool("Audacity", partial(is_headerless, _ROW), _read)
