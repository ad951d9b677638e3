"""ActiGraph's CSV from ActiLife: raw acceleration, or counts for each epoch."""

import re
from dataclasses import replace

from harlab.io.devices.base import Device
from harlab.io.tables.text import rows_in, top_of

_AXES = ("accelerometer_x", "accelerometer_y", "accelerometer_z")


def _from_header(device: Device, head: str) -> Device:
    """Ten lines state the rate, the start and the order of dates. Column names are optional."""

    def stated(pattern: str) -> str:
        return next(iter(re.findall(pattern, head[:2000], re.IGNORECASE)))

    hours, minutes, seconds = map(int, stated(r"Epoch Period.*?(\d+:\d+:\d+)").split(":"))
    epoch = 3600 * hours + 60 * minutes + seconds
    lines = top_of(head)
    row = next(rows_in(lines))
    header = None
    if "-----" in next(line for line in reversed(lines[: row.line]) if line.strip(",;\t ")):
        time = ("timestamp",) if ":" in row.cells[0] else ()
        counts = tuple(f"counts_{n + 1}" for n in range(len(row.cells) - len(time)))
        header = time + (counts if epoch else _AXES)
    return replace(
        device,
        header=header,
        stated_rate=1 / epoch if epoch else float(stated(r"at (\d+) Hz")),
        start=stated(r"Start Date\W+([\d./-]+)") + " " + stated(r"Start Time\W+([\d:]+)"),
        date_order="day-first" if stated(r"date format (\w)") == "d" else "month-first",
    )


ACTIGRAPH = Device(
    "ActiGraph",
    r"Data (Table )?File Created By ActiGraph",
    units={"/accelerometer_[xyz]$": "g", "/gyroscope_[xyz]$": "deg/s", "/magnetometer": "uT"},
    adapt=_from_header,
)
