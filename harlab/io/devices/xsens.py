"""The IMUs of Xsens, now Movella."""

import re
from dataclasses import replace

from harlab.io.devices.base import Device


def _with_update_rate(device: Device, head: str) -> Device:
    match = re.search(r"(?:Update|Sample) Rate:\s*(\d+(?:[.,]\d+)?)", head, re.IGNORECASE)
    return replace(device, rate=float(match[1].replace(",", ".")) if match else 0.0)


MTW = Device(
    "Xsens MTw",
    r"\A\W*//(?s:.*)Packet.?Counter",
    time="packetcounter",
    uptime=True,
    wraps=2**16,
    renamed={"^(sampletime|status|utc_).*|^(year|month|day|second)$": ""},
    units={"/(free)?acc": "m/s^2", "/gyr": "rad/s"},
    stream=r"(?:.*[-_])?([0-9a-f]{8})",
    adapt=_with_update_rate,
)
DOT = Device(
    "Movella DOT",
    "SampleTimeFine",
    time="sampletimefine",
    time_unit="us",
    uptime=True,
    wraps=2**32,
    renamed={"^status.*": ""},
    units={"/(free)?acc": "m/s^2", "/gyr": "deg/s"},
)
