"""The known devices, and what their tables leave unstated. `tables.sensors` reads them all."""

import re
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.devices.base import GENERIC, Device
from harlab.io.devices.mbientlab import METAMOTION
from harlab.io.devices.opensignals import OPENSIGNALS
from harlab.io.devices.phyphox import PHYPHOX
from harlab.io.devices.sensor_logger import SENSOR_LOGGER
from harlab.io.devices.shimmer import SHIMMER
from harlab.io.devices.xsens import DOT, MTW
from harlab.io.tables.table import above_rows

DEVICES = (OPENSIGNALS, MTW, DOT, SHIMMER, PHYPHOX, SENSOR_LOGGER, METAMOTION)


def detect_device(head: str) -> Device:
    head = above_rows(head[:4096])
    matches = (device for device in DEVICES if re.search(device.signature, head, re.IGNORECASE))
    return next(matches, GENERIC)


def describe_device(path: Path, head: str) -> Device:
    """The detected device, completed with what the header of this file states."""
    device = detect_device(head)
    try:
        return device.adapt(device, head) if device.adapt else device
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError):
        raise HarlabError(
            f"{path} starts as an {device.name} file, but its header is damaged or it has no "
            "samples. Export it again."
        ) from None
