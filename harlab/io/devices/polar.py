"""Polar's sensors, whose nanoseconds count from the year 2000."""

from harlab.io.devices.base import Device

POLAR = Device(
    "Polar",
    # As Unix time, 18 digits that begin with 5 to 9 would lie between 1985 and 2001.
    r"sensor timestamp \[ns\]|\btimestamp\b.*\n.*(?<![\d.])[5-9](\d{17}|[.,]\d+e\+?17)\b",
    known_by_rows=True,
    clocks=("sensor_timestamp", "timestamp"),
    dated_by="phone_timestamp",
    epoch=946_684_800,
)
