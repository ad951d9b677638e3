"""The private columns of a table, where a name leaves doubt and the values decide."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice, pairwise

import numpy as np

from harlab.apps.anonymise import private
from harlab.io.tables.text import NO_VALUE

ValuesOf = Callable[[int], Iterable[str]]
"""The cells of the column at a position, without their quotes."""

_SAMPLE = 2000
_LATITUDE = re.compile(r"\blat|lat\b|\bbreite")
_LONGITUDE = re.compile(r"\b(lon|lng|l(ä|ae)nge)|(lon|long|lng)\b")
_VAGUE = re.compile(
    r"((co ?ord\w*|koord\w*|pos|position|loc|place|point|ort|map|fix|value|val|col|column|field|"
    r"deg|degrees|north|east|[abnexy]|xy|\d+)( |$))+"
)
"""Names that say neither that a column is a place nor what else it measures."""
_DEGREES = r"[-+]?\d{1,3}[.,]\d{3,}"
_PAIR = re.compile(rf"({_DEGREES})[ °NSEW]*[,;/ ]\s*[NSEW]? ?({_DEGREES})")
_FULL_NAME = re.compile(r"[^\W\d_]+(,? [^\W\d_][\w.'-]*){1,3}")
_ON_THE_BODY = re.compile(
    r"((left|right|[lr]|upper|lower|front|rear|mid|non|dominant|trousers?|pants|shirt|jacket|\d|"
    r"wrist|ankle|hip|waist|chest|torso|trunk|sternum|back|lumbar|sacrum|pelvis|spine|neck|head|"
    r"forehead|ear|shoulder|arm|forearm|elbow|hand|finger|thigh|knee|shank|shin|calf|leg|foot|"
    r"heel|toe|shoe|belt|pocket|bag|backpack|helmet|glove|tool) ?)+"
)
_HARDWARE_ADDRESS = re.compile(r"([\da-f]{2}[:-]){5}[\da-f]{2}|0x[\da-f]+", re.IGNORECASE)
_STEP_OF_A_ROUTE, _STEP_OF_A_WALK = 1e-2, 5e-4
"""The most degrees between rows, where the names hint at a place and where they do not."""


def _filled(cells: Iterable[str]) -> list[str]:
    """A receiver writes nothing, or zero, until it has a fix."""
    filled = (cell for cell in cells if cell not in NO_VALUE and cell.strip("0.,"))
    return list(islice(filled, _SAMPLE))


def _degrees(cells: Sequence[str], step: float) -> float:
    """The size of the values, if they are degrees that change as slowly as a place does, or 0."""
    numbers = [cell.replace(",", ".") for cell in cells if re.match(_DEGREES, cell)]
    numbers = [cell for cell in numbers if re.fullmatch(r"[-+]?[\d]+\.\d+([eE][-+]?\d)?", cell)]
    if len(numbers) <= len(cells) / 2:
        return 0
    values = np.array(numbers, float)
    is_slow = np.median(np.abs(np.diff(values, prepend=values[0]))) < step
    stays_near = np.subtract(*np.percentile(values, [95, 5])) < 1000 * step
    size = float(np.median(np.abs(values)))
    return size if is_slow and stays_near and size <= 180 else 0


def _is_place(first: Sequence[str], second: Sequence[str], step: float, least: float) -> bool:
    smaller, larger = sorted(_degrees(cells, step) for cells in (first, second))
    return 0 < smaller <= 90 and larger > least


def _coordinates(names: Sequence[str], values_of: ValuesOf) -> set[int]:
    """A sensor at rest changes as slowly as a place, so one that is named as such is never one."""
    words = list(map(private.without_unit, names))
    doubtful = [i for i, name in enumerate(words) if not private.is_of_a_body(name)]
    latitudes = [i for i in doubtful if _LATITUDE.search(words[i])]
    longitudes = [i for i in doubtful if _LONGITUDE.search(words[i])]
    vague = [i for i in doubtful if _VAGUE.fullmatch(words[i])]
    cells = {i: _filled(values_of(i)) for i in {*latitudes, *longitudes, *vague}}
    columns: set[int] = set()
    for first, second in ((a, b) for a in latitudes for b in longitudes if a != b):
        if _is_place(cells[first], cells[second], _STEP_OF_A_ROUTE, 1):
            columns |= {first, second}
    for first, second in pairwise(vague):
        is_hinted = "oord" in words[first]
        third_axes = {re.sub(r"\b[xy]\b", "z", words[i]) for i in (first, second)}
        has_third_axis = bool(third_axes & {*words} - {words[first], words[second]})
        if (is_hinted or not has_third_axis) and _is_place(
            cells[first], cells[second], _STEP_OF_A_WALK, 1 if is_hinted else 10
        ):
            columns |= {first, second}
    for column in vague:
        pairs = [pair for cell in cells[column] if (pair := _PAIR.search(cell))]
        halves = [pair[1] for pair in pairs], [pair[2] for pair in pairs]
        if len(pairs) > len(cells[column]) / 2 and _is_place(*halves, _STEP_OF_A_ROUTE, 1):
            columns.add(column)
    return columns


def _holds_full_names(cells: Iterable[str]) -> bool:
    return any(_FULL_NAME.fullmatch(cell) and cell.istitle() for cell in _filled(cells))


def _tells_sensors_apart(cells: Iterable[str], devices: Collection[str]) -> bool:
    """Every value counts, since a single one could be a site."""
    values = {*cells} - {*NO_VALUE}
    return bool(values & {*devices}) or (
        bool(values)
        and all(
            _HARDWARE_ADDRESS.fullmatch(value)
            or (
                len(value) < 40
                and re.search(r"[^\W\d]{3}", value)
                and _ON_THE_BODY.fullmatch(private.without_unit(value.replace("(", " ")))
            )
            for value in values
        )
    )


def private_columns(
    names: Sequence[str], values_of: ValuesOf, is_labels: bool, devices: Collection[str]
) -> set[int]:
    columns = private.private_among(names)
    if coordinates := _coordinates(names, values_of):
        columns |= coordinates | private.parts_of_a_fix(names)
    for column, name in enumerate(map(private.without_unit, names)):
        is_of_people = name in ("operator", "employee") or (name == "name" and not is_labels)
        if is_of_people and _holds_full_names(values_of(column)):
            columns.add(column)
    return columns - {
        column
        for column in columns
        if private.may_name_a_sensor(names[column])
        and _tells_sensors_apart(values_of(column), devices)
    }
