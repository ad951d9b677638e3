"""Audacity's label tracks."""

from functools import partial
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.annotations.base import (
    NUMBER,
    Tool,
    headerless_rows,
    is_headerless,
    row_pattern,
    span_table,
)
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table

# A number counts as a label only if it ends the row and the times have Audacity's six decimals.
_LABEL = rf'(?:(?![-+.\d,;\t eE]*$|{NUMBER}"?(?P=s)[^\w\n]*\w)|(?<=[.,]\d{{6}}\t)\d*$)'
_ROW = row_pattern(NUMBER, NUMBER, _LABEL)


def _read(path: Path, settings: TimeDescription) -> Table:
    spans = {}
    for line, cells in headerless_rows(path, settings, _ROW):
        if len(cells) < 2:
            raise HarlabError(f"{path}, line {line}: expected start, end and label.")
        if cells[0] != "\\":  # the frequency range of the row above
            spans[line] = {"start": cells[0], "end": cells[1], "label": " ".join(cells[2:])}
    return span_table(path, spans, "s")


AUDACITY = Tool("Audacity", partial(is_headerless, _ROW), _read)
