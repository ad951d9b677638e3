"""Portabiles' NilsPod. Its CSV holds raw counts, and does not say the sensors' ranges."""

from dataclasses import replace

from harlab.io.devices.base import Device
from harlab.io.devices.titles import with_title_facts


def _with_rate(device: Device, head: str) -> Device:
    return replace(device, stated_rate=with_title_facts(head).stated_rate)


NILSPOD = Device(
    "NilsPod",
    r"\A\W*samplingrate\W+\d.*\n\W*timestamp\b",
    start_in_name=r"(?i)NilsPod.*_(\d{4})(\d\d)(\d\d)_(\d\d)(\d\d)(\d\d)",
    adapt=_with_rate,
)
