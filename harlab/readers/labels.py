"""A table of labelled spans."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.readers.description import TimeDescription
from harlab.readers.table import Table, read_table
from harlab.readers.times import UNIT_OF_WORD, Instants, parse_times

_STARTS = ("start", "begin", "onset", "from", "starttime")
_ENDS = ("end", "stop", "offset", "to", "endtime")
_FILLERS = {"time", "timestamp", *UNIT_OF_WORD}
_SYNONYMS = {
    "label": ("labels", "activity", "class", "operation", "action"),
    "text": ("caption", "sentence", "narration"),
}


@dataclass(frozen=True)
class Labels:
    """Spans on the clock of the file that they came from."""

    starts: Instants
    ends: Instants
    values: list[dict[str, str]]


LabelReader = Callable[[TimeDescription, str | None], Labels]
"""Takes the labels' description and the time zone."""

_NEVER = Instants(np.empty(0, np.int64), "elapsed")
NO_LABELS = Labels(_NEVER, _NEVER, [])


def _column(names: list[str], meanings: tuple[str, ...]) -> str | None:
    plain = {"_".join(w for w in name.split("_") if w not in _FILLERS): name for name in names}
    return next((plain[meaning] for meaning in meanings if meaning in plain), None)


def read_label_table(path: Path, given: TimeDescription, timezone: str | None) -> Labels:
    table = read_table(
        path,
        lambda names: bool(_column(names, _STARTS) and _column(names, _ENDS)),
        "`start` and `end` columns. A label table needs start, end and label.",
        as_text=True,
    )
    if table.cells.empty:
        return NO_LABELS
    names = list(table.cells)
    start, end = str(_column(names, _STARTS)), str(_column(names, _ENDS))
    starts, ends = (
        parse_times(table, column, given, timezone, "`labels: {{{}}}`") for column in (start, end)
    )
    if starts.basis != ends.basis:
        raise HarlabError(f"{path}: columns {start} and {end} hold different kinds of time.")
    if (backwards := ends.ns < starts.ns).any():
        raise table.error(end, backwards, "lies before the start of its span.")
    return Labels(
        starts, ends, _values(replace(table, cells=table.cells.drop(columns=[start, end])))
    )


def _values(table: Table) -> list[dict[str, str]]:
    # A timeline guards text such as `=SUM` with an apostrophe; reading it back removes that.
    columns = {
        name: table.text(name).str.replace(r"^'(?='*[-=+@])", "", regex=True).tolist()
        for name in table.cells
    }
    for name, synonyms in _SYNONYMS.items():
        if name not in columns and (synonym := _column(list(columns), synonyms)):
            columns[name] = columns[synonym]
    return [
        {name: " ".join(cells[row].split()) for name, cells in columns.items() if cells[row]}
        for row in range(len(table.cells))
    ]
