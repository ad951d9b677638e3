"""Axivity's AX3 and AX6, as OmGui exports them: a time and three or six numbers, with no header."""

from dataclasses import replace

import numpy as np

from harlab.io.devices.base import GENERIC, Device
from harlab.io.tables.text import is_value, rows_in, top_of

_COLUMNS = ("time", *(f"{sensor}_{axis}" for sensor in ("acc", "gyro") for axis in "xyz"))
_FINEST_COUNTS_PER_G = 16384


def _if_in_g(device: Device, head: str) -> Device:
    """Other loggers write such rows too. These show gravity in g, or whole counts of the sensor."""
    first, *_ = rows = list(rows_in(top_of(head)))
    cells = [row.cells[1:4] for row in rows if len(row.cells) == len(first.cells)]
    acceleration = np.array([row for row in cells if all(map(is_value, row))], float).clip(-99, 99)
    counts = acceleration * _FINEST_COUNTS_PER_G
    whole = (np.abs(counts - counts.round()) < 0.01).all()
    length = np.median(np.linalg.norm(acceleration, axis=1))
    if 0.8 < length < 1.3 or (whole and length < 4):
        return replace(device, header=_COLUMNS[: len(first.cells)])
    return GENERIC


AXIVITY = Device(
    "Axivity",
    r'\A(sep=.)?[\s"]*(1\d{9}\.\d{3,4}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3})'
    r'(([,;\t" ]{1,4}-?\d+\.\d{6}){3}){1,2}[,;\t"]*\n',
    known_by_rows=True,
    units={"/acc_": "g", "/gyro_": "deg/s"},
    adapt=_if_in_g,
)
