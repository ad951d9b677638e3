"""Activinsights' GENEActiv, as its software converts it: 100 lines of facts, and no header."""

import re
from dataclasses import replace

from harlab.io.devices.base import Device
from harlab.io.tables.text import rows_in, top_of

_RAW = ("time", "acc_x", "acc_y", "acc_z", "lux", "button", "temperature")
_OF_EPOCHS = ("svm", "deviation_1", "deviation_2", "deviation_3", "peak_lux")


def _with_columns(device: Device, head: str) -> Device:
    if re.search(r"(?im)^timestamp\W+x\W", head):  # a header that someone added
        return device
    row = next(row for row in rows_in(top_of(head)) if len(row.cells) >= len(_RAW))
    return replace(device, header=(_RAW + _OF_EPOCHS)[: len(row.cells)])


GENEACTIV = Device(
    "GENEActiv",
    r"Device Type\W+GENEActiv",
    units={"/(acc_[xyz]|svm|deviation_.)$": "g", "lux$": "lux", "/temperature$": "°C"},
    adapt=_with_columns,
)
