"""Columns of latitudes and longitudes, found by their values where the names do not tell.

A place is two finely resolved numbers in degrees, which change in tiny steps and stay in one
region. A sensor at rest can look the same, so a column that is named as a sensor's is never one.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from harlab.apps.anonymise import private
from harlab.io.tables.table import split_header
from harlab.io.tables.text import NO_VALUE

Rows = Callable[[], Iterable[Sequence[str]]]
"""Gives a table's rows anew on each call, as text without quotes."""


class _Limits(NamedTuple):
    """In degrees."""

    step: float
    """Of the median change."""
    spread: float
    """Around the median, of most values."""
    least_size: float
    """Of the larger coordinate."""
    needs_digits: bool = True
    """Whether round values, with two decimals or fewer, rule a column out."""


_NAMED, _UNNAMED = _Limits(1e-2, 5, 1), _Limits(1e-3, 1, 10)
"""Where the names hint at a place, and where they do not. Gravity stays below 10."""
_FIRST_ROWS, _MOST_CHANGES = 200, 20_000
_UNITS_IN_A_DEGREE = 1e7
"""Receivers and autopilots write whole numbers of these."""
_MOST_RAW_COUNTS = 2**16

_LATITUDE = re.compile(r"\blat|lat\b|\bbreite")
_LONGITUDE = re.compile(r"\b(lon|lng|l(ä|ae)nge)|(lon|long|lng)\b")
_VAGUE = re.compile(
    r"((co ?ord\w*|koord\w*|pos|position|loc|place|point|ort|map|fix|value|val|col|column|field|"
    r"deg|degrees|north|east|[abnexy]|xy|\d+)( |$))+"
)
_SENSOR = re.compile(
    r"\b(acc|gyr|mag|grav|quat|euler|orient|rot|angle|angular|tilt|incli|temp|therm|humid|feucht|"
    r"press|baro|volt|batt|weight|torque|resist|conduct)|"
    r"\b(roll|pitch|yaw|azimuth|heading|rh|hum|eda|gsr|ecg|eeg|ppg|hr|bpm|lux|light|db|rssi)\b"
)
_PAIR = re.compile(r"([-+]?\d{1,3}[.,]\d{3,})[ °NSEW]*[,;/ ]\s*[NSEW]? ?([-+]?\d{1,3}[.,]\d{3,})")


def _is_measurement(name: str) -> bool:
    """Whether the name or its unit says that the column is something other than a place."""
    words, unit = private.without_unit(name), split_header(name)[1]
    has_other_unit = unit and not re.search(r"°(?![cf])|deg(?!.?[cf])|grad|dd", unit.casefold())
    is_sensor = _SENSOR.search(words) or private.is_of_a_body(words) or private.is_time(name)
    return bool(has_other_unit or is_sensor)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _size(cells: Sequence[str], limits: _Limits) -> float:
    """The median size of the values if they could be one coordinate of a place, or else 0."""
    values = np.array(list(map(_number, cells)))
    values = values[np.isfinite(values)]
    if len(values) and (values % 1 == 0).all():
        changes = np.diff(values, prepend=values[0])
        if min(np.mean(changes > 0), np.mean(changes < 0)) < 0.02:
            return 0  # a counter or a clock
        values = values[np.abs(values) > _MOST_RAW_COUNTS] / _UNITS_IN_A_DEGREE
    values = values[np.abs(values) <= 180]
    if len(values) < max(1, len(cells) / 2 - 1):  # a row of units or totals may be among them
        return 0
    changes = np.diff(values)
    is_fine = np.mean(np.abs(values - values.round(2)) > 2e-5) > 0.25 or not limits.needs_digits
    is_slow = not len(changes) or np.median(np.abs(changes)) < limits.step
    stays_near = np.mean(np.abs(values - np.median(values)) < limits.spread) >= 0.8
    return float(np.median(np.abs(values))) if is_fine and is_slow and stays_near else 0


def _is_place(sizes: Iterable[float], limits: _Limits) -> bool:
    smaller, larger = sorted(sizes)
    return 0 < smaller <= 90 and larger > limits.least_size


def _holds_places(cells: Sequence[str]) -> bool:
    """Whether each cell has both coordinates. Among words, they are scrubbed as text."""
    wordless = (cell for cell in cells if not re.search(r"[^\W\d]{2}", cell))
    pairs = [pair.groups() for cell in wordless if (pair := _PAIR.search(cell))]
    limits = _NAMED._replace(needs_digits=False)
    sizes = (_size(half, limits) for half in zip(*pairs, strict=True))
    return len(pairs) > len(cells) / 2 and _is_place(sizes, limits)


def _changes(rows: Iterable[Sequence[str]], columns: Iterable[int]) -> dict[int, list[str]]:
    """Each column's cells without repeats, as a fix is held until the next one.

    A receiver writes nothing, or zero, while it has no fix.
    """
    changes: dict[int, list[str]] = {column: [] for column in columns}
    unfinished = dict(changes)
    for row in rows if unfinished else ():
        for column, cells in list(unfinished.items()):
            cell = row[column] if column < len(row) else ""
            if cell not in NO_VALUE and cell.strip("-0.,") and [cell] != cells[-1:]:
                cells.append(cell)
                if len(cells) == _MOST_CHANGES:
                    del unfinished[column]
        if not unfinished:
            break
    return changes


def _vector_axes(words: Sequence[str], cells: dict[int, list[str]]) -> set[int]:
    """An x and a y whose z is as steady as they are. A place's height is not."""
    steady = {words[column] for column in cells if _size(cells[column], _NAMED)}
    return {
        column
        for column in cells
        if (z := re.sub(r"\b[xyz]\b", "z", words[column])) in steady
        and re.search(r"\bz\b", z)
        and "oord" not in z
    }


def coordinate_columns(names: Sequence[str], rows: Rows, is_labels: bool = False) -> set[int]:
    """In labels only vague names count, since a single span's start and end would pass."""
    words = list(map(private.without_unit, names))
    latitudes = {i for i, name in enumerate(words) if _LATITUDE.search(name)}
    longitudes = {i for i, name in enumerate(words) if _LONGITUDE.search(name)}
    doubtful = [
        i
        for i, name in enumerate(names)
        if not _is_measurement(name)
        and (not is_labels or i in latitudes | longitudes or _VAGUE.fullmatch(words[i]))
    ]
    # Most columns are ruled out by their first rows, and then the table is not read again.
    cells = _changes(islice(rows(), _FIRST_ROWS), doubtful)
    doubtful = [
        i
        for i in doubtful
        if len(cells[i]) < _FIRST_ROWS / 4 or _size(cells[i], _NAMED) or _holds_places(cells[i])
    ]
    cells = _changes(rows(), doubtful) if doubtful else {}
    columns = {column for column in cells if _holds_places(cells[column])}
    for pair in combinations(cells.keys() & (latitudes | longitudes), 2):
        has_both = {*pair} & latitudes and {*pair} & longitudes
        if has_both and _is_place((_size(cells[i], _NAMED) for i in pair), _NAMED):
            columns |= {*pair}
    others = cells.keys() - columns - _vector_axes(words, cells)
    sizes = {i: size for i in others if (size := _size(cells[i], _UNNAMED))}
    for pair in combinations(sizes, 2):
        is_named = all("oord" in words[i] for i in pair)
        if _is_place(map(sizes.__getitem__, pair), _NAMED if is_named else _UNNAMED):
            columns |= {*pair}
    return columns
