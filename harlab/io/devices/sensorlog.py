"""The iPhone and Apple Watch app SensorLog.

Apple's accelerations have the opposite sign: a phone that lies face up reads -1 g on z. They are
negated, under names of their own, which a model that learnt the other sign does not know.
"""

from harlab.io.devices.base import Device

_NEGATED = ("accelerometer_acceleration", "motion_user_acceleration", "motion_gravity")
_TOTAL, _USER, _GRAVITY = _NEGATED

SENSORLOG = Device(
    "SensorLog",
    r"\blogging.?Time.?\(txt\)",
    clocks=("loggingtime", "logging_time"),
    renamed={
        r"^(logging_?sample|identifier_?for_?vendor)$": "",
        **{f"^{name.replace('_', '_?')}_?([xyz])$": rf"{name}_\1" for name in _NEGATED},
    },
    calibration={f"{name}_{axis}": (0, -1) for name in _NEGATED for axis in "xyz"},
    sums={f"{_TOTAL}_{axis}": (f"{_USER}_{axis}", f"{_GRAVITY}_{axis}") for axis in "xyz"},
    converts=True,
    units={f"/{_TOTAL}": "g"},
)
