"""The phone and watch app Sensor Logger."""

from harlab.io.devices.base import Device

SENSOR_LOGGER = Device(
    "Sensor Logger",
    r"\btime\W+seconds_elapsed|seconds_elapsed\W+time\b|\A\W*version\W+device name",
    time="time",
    units={
        "(accelerometer|acceleration|gravity)/[xyz]$": "m/s^2",
        "gyroscope(uncalibrated)?/[xyz]$": "rad/s",
        "magnetometer(uncalibrated)?/[xyz]$": "uT",
    },
    not_signal="metadata|annotation|activity|battery.*|bluetooth.*|network|wifi|tags",
)
