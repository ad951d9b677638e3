"""MbientLab's MetaMotion boards."""

from harlab.io.devices.base import Device

METAMOTION = Device(
    "MetaMotion",
    r"\Aepoch? \(ms\)\W+time",
    renamed={"^epoc$": "epoch"},
    stream=r"(?:.*[0-9a-f]{12}_)([a-z][a-z ]+)(?:_[\d.]+hz.*|_[\d.]+)?",
    serial="(.*[0-9a-f]{12})_",
)
