"""The private columns of a table, where a name leaves doubt and the values decide."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from harlab.apps.anonymise import private
from harlab.apps.anonymise.coordinates import Rows, coordinate_columns
from harlab.io.tables.text import NO_VALUE

_SAMPLE = 2000
_FULL_NAME = re.compile(r"[^\W\d_]+(,? [^\W\d_][\w.'-]*){1,3}")
_HARDWARE_ADDRESS = re.compile(r"([\da-f]{2}[:-]){5}[\da-f]{2}|0x[\da-f]+", re.IGNORECASE)


def _cells(rows: Rows, column: int) -> Iterator[str]:
    return (row[column] for row in rows() if column < len(row) and row[column] not in NO_VALUE)


def _holds_full_names(cells: Iterable[str]) -> bool:
    return any(_FULL_NAME.fullmatch(cell) and cell.istitle() for cell in islice(cells, _SAMPLE))


def _tells_sensors_apart(cells: Iterable[str], devices: Collection[str]) -> bool:
    """Every value counts, since a single one could be a site."""
    values = {*cells}
    return bool(values & {*devices}) or (
        bool(values)
        and all(
            _HARDWARE_ADDRESS.fullmatch(value)
            or (
                len(value) < 40
                and re.search(r"[^\W\d]{3}", value)
                and private.ON_THE_BODY.fullmatch(private.without_unit(value.replace("(", " ")))
            )
            for value in values
        )
    )


def private_columns(
    names: Sequence[str], rows: Rows, is_labels: bool, devices: Collection[str]
) -> set[int]:
    columns = private.private_among(names)
    if coordinates := coordinate_columns(names, rows, is_labels):
        columns |= coordinates | private.parts_of_a_fix(names)
    for column, name in enumerate(map(private.without_unit, names)):
        is_of_people = name in ("operator", "employee") or (name == "name" and not is_labels)
        if is_of_people and _holds_full_names(_cells(rows, column)):
            columns.add(column)
    return columns - {
        column
        for column in columns
        if private.may_name_a_sensor(names[column])
        and _tells_sensors_apart(_cells(rows, column), devices)
    }
