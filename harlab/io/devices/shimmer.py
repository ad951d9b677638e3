"""Shimmer's calibrated export."""

from harlab.io.devices.base import Device

SHIMMER = Device(
    "Shimmer",
    r"[_ ]Timestamp[\w ]*[_ ]CAL\b",
    renamed={r"^shimmer_[^_]+_": "", "_cal$": ""},
    stream=r"(?:.*_)?(shimmer_[0-9a-f]{4})_calibrated.*",
)
