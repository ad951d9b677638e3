"""Sensor tables that have no header: whether a file is one, and what its columns are called."""

import re
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.tables.table import split_header
from harlab.io.tables.text import SEPARATORS, Row, cells_of, is_value, rows_in, top_of
from harlab.io.tables.time_names import time_column

_DATED = re.compile(r"1\d{9}(\d{3}){0,3}([.,]\d+)?|1[.,]\d+[eE]\+?(0?9|12|15|18)|.*\d:\d\d.*")


def row_without_header(head: str) -> Row | None:
    """The first row of a table, unless a line above it names its columns."""
    lines = top_of(head)
    rows = rows_in(lines)
    row, following = next(rows, None), next(rows, None)
    while row and following and len(row.cells) < len(following.cells) / 2:  # a date as a title
        row, following = following, next(rows, None)
    if row is None or time_column(split_header(cell)[0] for cell in row.cells):
        return None
    for line in filter(str.strip, lines[: row.line]):
        separator = " " if row.separator == " " else max(SEPARATORS, key=line.count)
        cells = [cell.strip() for cell in cells_of(line[:20_000], separator)]
        words = [cell for cell in cells if cell and not is_value(cell)]
        is_lone_word = len(words) == 1 and not any(cells[1:]) and len(row.cells) > 2
        if is_lone_word and not time_column([split_header(words[0])[0]]):
            continue  # a title, which a spreadsheet pads with empty cells
        if len(words) > len(row.cells) / 2 or (words and len(cells) >= len(row.cells) > 2):
            return None
    return row


def evident_names(path: Path, row: Row, has_rate: bool, template: str) -> tuple[str, ...]:
    """Three columns, beside dates or at a known rate, are x, y and z. Others must be named."""
    dated = bool(_DATED.fullmatch(row.cells[0]))
    values = row.cells[dated:]
    if len(values) == 3 and all(map(is_value, values)) and (dated or has_rate):
        return ("time",) * dated + ("x", "y", "z")
    names = ["time"] * dated + [f"column_{n + 1}" for n in range(dated, len(row.cells))]
    setting = f"names: [{', '.join(names)}]" + ("" if dated or has_rate else ", rate: 50")
    raise HarlabError(
        f"{path} has no header: line {row.line + 1} holds numbers. Name its {len(names)} columns "
        f"in dataset.yaml, as in {template.format(setting)}. Call them what they are, such as "
        "time, acc_x or label, or `_` to skip one. Only a table without a time needs its `rate`."
    )
