"""Edge Impulse's CSV, whose `timestamp` counts milliseconds."""

from dataclasses import replace

import numpy as np

from harlab.io.devices.base import GENERIC, Device
from harlab.io.tables.text import rows_in, top_of


def _if_in_milliseconds(device: Device, head: str) -> Device:
    """Others use this header too: with seconds, with epoch times, or with the row's number."""
    cells = [row.cells[0].replace(",", ".") for row in rows_in(top_of(head)[:20])]
    times = [float(cell) for cell in cells if cell.replace(".", "", 1).isdecimal()]
    if len(times) > 2 and times[0] < 1e8 and 1 < np.median(np.diff(times)) <= 500:
        return replace(device, time_unit="ms")
    return GENERIC


EDGE_IMPULSE = Device(
    "Edge Impulse",
    r"(?m)^\W*timestamp\W+accX\W+accY\W+accZ\b",
    time="timestamp",
    adapt=_if_in_milliseconds,
)
