"""Labelled spans, from a table of them or from a column of a sensor table."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harlab.errors import HarlabError, listing
from harlab.io.annotations.tools import detect_tool
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table, head_of, read_table
from harlab.io.tables.times import DAY, NS, UNIT_OF_WORD, Instants, parse_times, without_unit_row
from harlab.recording import LeftOut

_STARTS = ("start", "begin", "onset", "from", "starttime")
_ENDS = ("end", "stop", "offset", "to", "endtime")
_FILLERS = {"time", "timestamp", *UNIT_OF_WORD}
_SYNONYMS = {
    "label": ("labels", "activity", "class", "operation", "action", "behavior", "behaviour"),
    "text": ("caption", "sentence", "narration"),
}
LABEL_COLUMNS = (
    *("label", "activity", "class", "operation", "action", "annotation", "target"),
    *("label_id", "activity_id", "activityid"),
)
"""The columns that label the rows of a sensor table, in order of preference."""
_GUARD = re.compile(r"^'(?='*[-=+@])")
"""A timeline guards text such as `=SUM` with an apostrophe; reading it back removes that."""


@dataclass(frozen=True)
class Labels:
    """Spans on the clock of the file that they came from."""

    starts: Instants
    ends: Instants
    values: list[dict[str, str]]
    left_out: LeftOut = field(default_factory=dict)


LabelReader = Callable[[Any, str | None], Labels]
"""Takes the settings of the labels, or of the stream that holds them, and the time zone."""

_NO_INSTANTS = Instants(np.empty(0, np.int64), "elapsed")
NO_LABELS = Labels(_NO_INSTANTS, _NO_INSTANTS, [])


def _find_column(names: Sequence[str], candidates: tuple[str, ...]) -> str | None:
    by_keyword = {
        "_".join(word for word in name.split("_") if word not in _FILLERS): name for name in names
    }
    return next(
        (by_keyword[candidate] for candidate in candidates if candidate in by_keyword), None
    )


def _has_spans(names: list[str]) -> bool:
    return bool(_find_column(names, _STARTS) and _find_column(names, _ENDS))


def is_time_column(name: str) -> bool:
    """Whether a column of this name would be read in the place of `start` or `end`."""
    return bool(_find_column([name], (_STARTS[0], _ENDS[0])))


def is_label_header(names: list[str]) -> bool:
    candidates = (*_SYNONYMS, *_SYNONYMS["label"], *_SYNONYMS["text"])
    return _has_spans(names) and bool(_find_column(names, candidates))


def read_labels(path: Path, settings: TimeDescription, timezone: str | None) -> Labels:
    if tool := detect_tool(path, head_of(path)):
        table = tool.read(path, settings)
    else:
        expected = "`start` and `end` columns. A label table needs start, end and label."
        table = read_table(path, _has_spans, expected, as_text=True, encoding=settings.encoding)
    names = list(table.cells)
    start, end = str(_find_column(names, _STARTS)), str(_find_column(names, _ENDS))
    if (table := without_unit_row(table, start)).cells.empty:
        return replace(NO_LABELS, left_out=table.left_out)
    observations = table.text("observation_id").unique() if "observation_id" in names else ()
    if len(observations) > 1:
        raise HarlabError(f"{path} holds the observations {listing(observations, 3)}. Export one.")
    starts, ends = (
        parse_times(table, column, settings, timezone, "`labels: {{{}}}`")
        for column in (start, end)
    )
    if starts.basis != ends.basis:
        raise HarlabError(f"{path}: columns {start} and {end} hold different kinds of time.")
    if ends.time_of_day:
        ends = replace(ends, ns=ends.ns + DAY * (starts.ns - ends.ns > DAY // 2))
    if (backwards := ends.ns < starts.ns).any():
        raise table.error(end, backwards, "lies before the start of its span.")
    values = _values(table.cells, [name for name in names if name not in (start, end)])
    return Labels(starts, ends, values, table.left_out)


def _values(cells: pd.DataFrame, names: Iterable[str]) -> list[dict[str, str]]:
    def texts(name: str) -> list[str]:
        written = cells[name].astype("str").to_numpy(object, na_value="")
        return [_GUARD.sub("", " ".join(cell.split())) for cell in written]

    columns = {name: texts(name) for name in names}
    for name, synonyms in _SYNONYMS.items():
        if name not in columns and (synonym := _find_column(list(columns), synonyms)):
            columns[name] = columns[synonym]
    return [
        {name: column[row] for name, column in columns.items() if column[row]}
        for row in range(len(cells))
    ]


def labels_of_rows(table: Table, instants: Instants, column: str | None = None) -> Labels:
    """One span for each run of rows with the same label. It ends at the next row, or at a gap."""
    column = column or next((name for name in LABEL_COLUMNS if name in table.cells), None)
    if column is None or table.cells.empty:
        return NO_LABELS
    order = np.argsort(instants.ns, kind="stable")
    ns, names = instants.ns[order], table.text(column).to_numpy()[order]
    steps = np.diff(ns)
    period = int(np.median(steps[steps > 0])) if steps.any() else NS
    before_gap = np.append(steps > max(NS // 2, 1.5 * period), True)
    last = np.flatnonzero(before_gap | (names != np.roll(names, -1)))
    first = np.append(0, last[:-1] + 1)
    labelled = names[last] != ""
    first, last = first[labelled], last[labelled]
    ends = np.where(before_gap, ns + period, np.roll(ns, -1))
    kept = table.cells.iloc[order[first]]
    kept = kept[["rating"] if "rating" in kept else []].assign(label=kept[column])
    values = _values(kept, kept.columns)
    return Labels(replace(instants, ns=ns[first]), replace(instants, ns=ends[last]), values)
