"""BORIS's tabular export of events."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError
from harlab.io.tables.table import Table, headers_in, read_table
from harlab.recording import label_key


def _is_boris(path: Path, head: str) -> bool:
    """Its aggregated export has start and stop columns, and is an ordinary label table."""
    headers = map(set, headers_in(head)) if "behavior" in head.casefold() else ()
    return any({"time", "behavior"} <= own and own & {"status", "behavior_type"} for own in headers)


def _boris_events(path: Path) -> Table:
    """Its tabular export has a row for each START and each STOP."""
    table = read_table(
        path, lambda names: {"time", "behavior"} <= {*names}, "Time and Behavior.", as_text=True
    )
    status = "status" if "status" in table.cells else "behavior_type"
    if status not in table.cells:
        raise HarlabError(f"{path} has no column Status, with START and STOP.")
    names = [name for name in ("subject", "behavior", "modifiers") if name in table.cells]
    keys = zip(*(table.text(name).map(label_key) for name in names), strict=True)
    times, states = table.text("time"), table.text(status).str.upper()
    begun: dict[tuple[str, ...], int] = {}
    ends: dict[int, str] = {}
    for line, key, time, state in zip(table.cells.index, keys, times, states, strict=True):
        if state == "START" and key not in begun:
            begun[key] = line
        elif state == "STOP" and key in begun:
            ends[begun.pop(key)] = time
        elif state == "POINT":
            ends[line] = time
        else:
            raise table.error(status, table.cells.index == line, "does not pair with a row above.")
    if begun:
        raise table.error(status, table.cells.index.isin(begun.values()), "has no STOP.")
    rows = table.cells.loc[sorted(ends)].drop(columns=[status, "start", "end"], errors="ignore")
    cells = rows.rename(columns={"time": "start"}).assign(end=pd.Series(ends, dtype="str"))
    return replace(table, cells=cells, units=table.units | {"start": "s", "end": "s"})
