"""The iPhone and Apple Watch app SensorLog.

Apple's accelerations have the opposite sign: a phone that lies face up reads -1 g on z. They are
negated, under names of their own, which a model that learnt the other sign does not know.
"""

from harlab.io.devices.base import Device

_TOTAL, _USER, _GRAVITY = "accelerometer_acceleration", "motion_user_acceleration", "motion_gravity"

SENSORLOG = Device(
    "SensorLog",
    r"\bloggingTime ?\(txt\)",
    time="loggingtime",
    renamed={
        r"^(loggingsample|identifierforvendor|deviceid)$": "",
        **{
            f"^{name.replace('_', '')}([xyz])$": rf"{name}_\1" for name in (_TOTAL, _USER, _GRAVITY)
        },
    },
    calibration={f"{name}_{axis}": (0, -1) for name in (_TOTAL, _USER, _GRAVITY) for axis in "xyz"},
    sums={f"{_TOTAL}_{axis}": (f"{_USER}_{axis}", f"{_GRAVITY}_{axis}") for axis in "xyz"},
    converts=True,
    units={f"/{_TOTAL}": "g"},
)
