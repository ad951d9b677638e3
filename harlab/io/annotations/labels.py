"""Labelled spans, from a table of them or from a column of a sensor table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harlab.errors import HarlabError, listing
from harlab.io.annotations.tools import tool_of
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table, head_of, read_table
from harlab.io.tables.times import NS, UNIT_OF_WORD, Instants, parse_times, without_unit_row

_STARTS = ("start", "begin", "onset", "from", "starttime")
_ENDS = ("end", "stop", "offset", "to", "endtime")
_FILLERS = {"time", "timestamp", *UNIT_OF_WORD}
_SYNONYMS = {
    "label": ("labels", "activity", "class", "operation", "action", "behavior", "behaviour"),
    "text": ("caption", "sentence", "narration"),
}
IN_TABLE = (
    *("label", "activity", "class", "operation", "action", "annotation", "target"),
    *("label_id", "activity_id", "activityid"),
)
"""The columns that label the rows of a sensor table, in order of preference."""


@dataclass(frozen=True)
class Labels:
    """Spans on the clock of the file that they came from."""

    starts: Instants
    ends: Instants
    values: list[dict[str, str]]


LabelReader = Callable[[Any, str | None], Labels]
"""Takes the description of the labels, or of the stream that holds them, and the time zone."""

_NEVER = Instants(np.empty(0, np.int64), "elapsed")
NO_LABELS = Labels(_NEVER, _NEVER, [])


def _column(names: Sequence[str], meanings: tuple[str, ...]) -> str | None:
    plain = {"_".join(w for w in name.split("_") if w not in _FILLERS): name for name in names}
    return next((plain[meaning] for meaning in meanings if meaning in plain), None)


def _has_spans(names: list[str]) -> bool:
    return bool(_column(names, _STARTS) and _column(names, _ENDS))


def is_label_header(names: list[str]) -> bool:
    meanings = (*_SYNONYMS, *_SYNONYMS["label"], *_SYNONYMS["text"])
    return _has_spans(names) and bool(_column(names, meanings))


def read_labels(path: Path, given: TimeDescription, timezone: str | None) -> Labels:
    if tool := tool_of(path, head_of(path)):
        table = tool.read(path)
    else:
        wanted = "`start` and `end` columns. A label table needs start, end and label."
        table = read_table(path, _has_spans, wanted, as_text=True)
    names = list(table.cells)
    start, end = str(_column(names, _STARTS)), str(_column(names, _ENDS))
    if (table := without_unit_row(table, start)).cells.empty:
        return NO_LABELS
    if "observation_id" in names and len(seen := table.text("observation_id").unique()) > 1:
        raise HarlabError(f"{path} holds the observations {listing(seen, 3)}. Export one.")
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


def labels_of_rows(table: Table, instants: Instants, column: str | None = None) -> Labels:
    """One span for each run of rows with the same label. It ends at the next row, or at a gap."""
    column = column or next((name for name in IN_TABLE if name in table.cells), None)
    if column is None or table.cells.empty:
        return NO_LABELS
    order = np.argsort(instants.ns, kind="stable")
    ns, names = instants.ns[order], table.text(column).to_numpy()[order]
    steps = np.diff(ns)
    period = int(np.median(steps[steps > 0])) if steps.any() else NS
    jumps = np.append(steps > max(NS // 2, 1.5 * period), True)
    last = np.flatnonzero(jumps | (names != np.roll(names, -1)))
    first = np.append(0, last[:-1] + 1)
    first, last = (own[names[last] != ""] for own in (first, last))
    ends = np.where(jumps, ns + period, np.roll(ns, -1))
    kept = table.cells.iloc[order[first]]
    kept = kept[[name for name in ["rating"] if name in kept]].assign(label=kept[column])
    values = _values(replace(table, cells=kept))
    return Labels(replace(instants, ns=ns[first]), replace(instants, ns=ends[last]), values)
