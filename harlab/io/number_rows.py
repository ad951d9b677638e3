"""The rows of numbers below a format's own header lines."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from harlab.errors import HarlabError
from harlab.io.tables.table import Table
from harlab.io.tables.text import NO_VALUE


def read_numbers(
    path: Path, text: str, skipped: int, separator: str, names: Sequence[str]
) -> np.ndarray:
    """`[row, name]` from the lines after the first `skipped`. An empty cell is NaN."""
    body = "".join(text.split("\n", skipped)[skipped:])
    # Spreadsheets pad rows with separators, which would count as surplus cells.
    lines = [line.rstrip(f"{separator},; ") for line in body.split("\n")]
    if "\0" in body:
        raise HarlabError(f"{path} holds zero bytes, as a power cut leaves them. Remove them.")
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join([separator.join(names), "", *lines])),
            sep=separator,
            keep_default_na=False,
            na_values=NO_VALUE,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except ValueError:
        wide = (n for n, line in enumerate(lines, 1) if line.count(separator) >= len(names))
        raise HarlabError(
            f"{path}, line {skipped + next(wide, 1)}: expected at most {len(names)} numbers."
        ) from None
    cells.index += skipped
    table = Table(path, cells.dropna(how="all"), {}, separator == ",")
    if table.cells.empty:
        raise HarlabError(f"{path} has a header but no samples. Remove it or export it again.")
    columns = []
    for name in table.cells:
        if (numbers := table.numbers(name)) is None:
            raise table.error(name, table.cells[name].notna(), "is not a number.")
        column = numbers.to_numpy(np.float64, na_value=np.nan)
        if (huge := np.abs(column) > 1e12).any():
            raise table.error(name, huge, "is too large to measure. Empty the cell.")
        columns.append(column)
    return np.column_stack(columns)
