"""WitMotion's IMUs, as its Windows software and its phone app record them."""

from harlab.io.devices.base import Device

WITMOTION = Device(
    "WitMotion",
    r"\bDevice ?name\W+(Chip ?Time|Acc(eleration )?X ?\(g\))",
    clocks=("chip_time", "chiptime"),
    dated_by="time",
)
