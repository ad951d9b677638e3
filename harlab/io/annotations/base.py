"""What the readers of annotation tools share."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table, headers_in, read_text, split_header
from harlab.recording import LeftOut

MAX_BYTES = 2**28
MAX_TIERS = 200
NUMBER = r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Tool:
    name: str
    wrote: Callable[[Path, str], object]
    """Truthy if this tool wrote the file, judging by its path and its first lines."""
    read: Callable[[Path, TimeDescription], Table]
    """Returns a table of `start`, `end` and the spans' values."""


def span_table(path: Path, rows: dict[int, dict[str, str]], unit: str | None) -> Table:
    """`rows` is keyed by line number, or by a running number where lines mean nothing."""
    names = dict.fromkeys(["start", "end", *(name for row in rows.values() for name in row)])
    cells = pd.DataFrame(list(rows.values()), list(rows), list(names), dtype="str")
    return Table(path, cells, names | {"start": unit, "end": unit})


def tier_columns(path: Path, tiers: Collection[str]) -> dict[str, str]:
    """Each tier is a column under its own name; a single one is `label`."""
    names = {tier: split_header(tier)[0] for tier in tiers}
    if len(distinct := set(names.values())) > MAX_TIERS:
        raise HarlabError(f"{path} has more than the limit of {MAX_TIERS} tiers.")
    if len(distinct) == 1:
        return dict.fromkeys(tiers, "label")
    return {
        tier: f"tier_{name}" if name in ("", "start", "end") else name
        for tier, name in names.items()
    }


def counted(counts: Mapping[tuple[str, str], int]) -> LeftOut:
    """`counts` is keyed by what was left out, in the plural, and the reason."""
    return {f"{count} of its {what}": reason for (what, reason), count in counts.items() if count}


def row_pattern(*cells: str) -> str:
    """The pattern of a row without a header. Its separator is the group `s`."""
    return (
        r'(?m)^"?'
        + '"?(?P<s>[\t,;]) *"?'.join(cells[:2])
        + "".join(f'"?(?P=s) *"?{cell}' for cell in cells[2:])
    )


def split_row(text: str, separator: str) -> list[str]:
    """The tools quote nothing between tabs, but a spreadsheet may."""
    if text.startswith('"') or separator != "\t":
        return next(csv.reader([text[:10_000]], delimiter=separator), [])
    return text.split("\t")


def headerless_rows(
    path: Path, settings: TimeDescription, pattern: str
) -> Iterable[tuple[int, list[str]]]:
    """The line number and cells of each row, from the first that matches `pattern` on."""
    separator = None
    for line, text in enumerate(read_text(path, MAX_BYTES, settings.encoding).split("\n"), 1):
        if separator is None:
            if not (match := re.match(pattern, text)):
                continue
            separator = match["s"]
        if "".join(cells := split_row(text, separator)).strip():
            yield line, cells


def is_headerless(pattern: str, path: Path, head: str) -> bool:
    """Whether a row matches `pattern` and has no header above it.

    Title lines may come first only in a `.txt` file or in one called `labels`.
    """
    if not (match := re.search(pattern, head)):
        return False
    above = head[: match.start()]
    may_have_title = archives.suffix_of(path) == ".txt" or archives.stem_of(path) == "labels"
    widths = [len(names) for names in headers_in(above)]
    has_header = max(widths, default=0) > 2 or re.search("time|start", above, re.IGNORECASE)
    return not above.strip() or (may_have_title and not has_header)
