"""BORIS's tabular export of events."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError
from harlab.io.annotations.base import Tool
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table, headers_in, read_table
from harlab.recording import label_key


def _is_event_export(path: Path, head: str) -> bool:
    """The aggregated export has start and stop columns, and is read as any label table is."""
    return "behavior" in head.casefold() and any(
        {"time", "behavior"} <= names and names & {"status", "behavior_type"}
        for names in map(set, headers_in(head))
    )


def _read_events(path: Path, settings: TimeDescription) -> Table:
    """Pairs each START row with its STOP row."""
    table = read_table(
        path,
        lambda names: {"time", "behavior"} <= {*names},
        "Time and Behavior.",
        as_text=True,
        encoding=settings.encoding,
    )
    status = "status" if "status" in table.cells else "behavior_type"
    if status not in table.cells:
        raise HarlabError(f"{path} has no column Status, with START and STOP.")
    names = [name for name in ("subject", "behavior", "modifiers") if name in table.cells]
    keys = zip(*(table.text(name).map(label_key) for name in names), strict=True)
    times, states = table.text("time"), table.text(status).str.upper()
    start_lines: dict[tuple[str, ...], int] = {}
    ends: dict[int, str] = {}
    for line, key, time, state in zip(table.cells.index, keys, times, states, strict=True):
        if state == "START" and key not in start_lines:
            start_lines[key] = line
        elif state == "STOP" and key in start_lines:
            ends[start_lines.pop(key)] = time
        elif state == "POINT":
            ends[line] = time
        else:
            raise table.error(status, table.cells.index == line, "does not pair with a row above.")
    if start_lines:
        raise table.error(status, table.cells.index.isin(start_lines.values()), "has no STOP.")
    rows = table.cells.loc[sorted(ends)].drop(columns=[status, "start", "end"], errors="ignore")
    cells = rows.rename(columns={"time": "start"}).assign(end=pd.Series(ends, dtype="str"))
    return replace(table, cells=cells, units=table.units | {"start": "s", "end": "s"})


BORIS = Tool("BORIS", _is_event_export, _read_events)
