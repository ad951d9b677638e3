"""The known devices, and what their tables leave unstated. `tables.sensors` reads them all."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.devices.actigraph import ACTIGRAPH
from harlab.io.devices.axivity import AXIVITY
from harlab.io.devices.base import GENERIC, Device
from harlab.io.devices.edge_impulse import EDGE_IMPULSE
from harlab.io.devices.geneactiv import GENEACTIV
from harlab.io.devices.mbientlab import METAMOTION
from harlab.io.devices.nilspod import NILSPOD
from harlab.io.devices.opensignals import OPENSIGNALS
from harlab.io.devices.phyphox import PHYPHOX
from harlab.io.devices.physics_toolbox import PHYSICS_TOOLBOX
from harlab.io.devices.polar import POLAR
from harlab.io.devices.ros import ROS
from harlab.io.devices.sensor_logger import SENSOR_LOGGER
from harlab.io.devices.sensorlog import SENSORLOG
from harlab.io.devices.shimmer import SHIMMER
from harlab.io.devices.titles import with_title_facts
from harlab.io.devices.witmotion import WITMOTION
from harlab.io.devices.xsens import DOT, MTW
from harlab.io.tables.table import above_rows
from harlab.io.tables.text import NUMBER_CHARACTERS

DEVICES = (
    OPENSIGNALS,
    MTW,
    DOT,
    SHIMMER,
    PHYPHOX,
    SENSOR_LOGGER,
    METAMOTION,
    ACTIGRAPH,
    GENEACTIV,
    NILSPOD,
    SENSORLOG,
    PHYSICS_TOOLBOX,
    WITMOTION,
    ROS,
    POLAR,
    EDGE_IMPULSE,
    AXIVITY,
)


def detect_device(head: str) -> Device:
    head = above_rows(head[:4096])
    # A data set's files share these lines, so most are searched only once.
    titles = head[: len(head.rstrip(NUMBER_CHARACTERS))]
    titles += head[len(titles) :].partition("\n")[0] + "\n"
    matches = (
        device
        for device in DEVICES
        if _has_signature(device.signature, head if device.known_by_rows else titles)
    )
    return next(matches, GENERIC)


@lru_cache(maxsize=1024)
def _has_signature(signature: str, text: str) -> bool:
    return bool(re.search(signature, text, re.IGNORECASE))


def describe_device(path: Path, head: str) -> Device:
    """The detected device, completed with what the header of this file states."""
    device = detect_device(head)
    if match := re.search(device.start_in_name, path.name):
        device = replace(device, start="{}-{}-{} {}:{}:{}".format(*match.groups()))
    try:
        device = device.adapt(device, head) if device.adapt else device
        return with_title_facts(head) if device is GENERIC else device
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError):
        raise HarlabError(
            f"{path} starts as a file of {device.name}, but its header is damaged or it has no "
            "samples. Export it again."
        ) from None
