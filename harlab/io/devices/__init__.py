"""What each device's table cannot say for itself. One reader, in `sensors`, serves them all."""

import re
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.devices.base import ANY, Device
from harlab.io.devices.mbientlab import METAMOTION
from harlab.io.devices.opensignals import OPENSIGNALS
from harlab.io.devices.phyphox import PHYPHOX
from harlab.io.devices.sensor_logger import SENSOR_LOGGER
from harlab.io.devices.shimmer import SHIMMER
from harlab.io.devices.xsens import DOT, MTW
from harlab.io.tables.table import above_rows

DEVICES = (OPENSIGNALS, MTW, DOT, SHIMMER, PHYPHOX, SENSOR_LOGGER, METAMOTION)


def device_in(head: str) -> Device:
    head = above_rows(head[:4096])
    return next((own for own in DEVICES if re.search(own.mark, head, re.IGNORECASE)), ANY)


def described(path: Path, head: str) -> Device:
    device = device_in(head)
    try:
        return device.adapt(device, head) if device.adapt else device
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError):
        raise HarlabError(
            f"{path} starts as an {device.name} file, but its header is damaged or it has no "
            "samples. Export it again."
        ) from None
