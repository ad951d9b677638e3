"""ROS messages such as `sensor_msgs/Imu`, as `rostopic echo -p` and bagpy write them."""

from dataclasses import replace

from harlab.io.devices.base import Device


def _with_stamp(device: Device, head: str) -> Device:
    """rostopic's `%time` is when a message arrived, and its stamp when it was measured."""
    if "%time" not in head[:4096].casefold():
        return device
    return replace(device, clocks=("field_header_stamp", "time"), time_unit="ns")


ROS = Device(
    "ROS",
    r"\bheader\.stamp\b",
    renamed={r".*(covariance.*|header_(seq|frame_id|stamp_(n|nano)?secs?))$": ""},
    units={"angular_velocity_[xyz]$": "rad/s", "linear_acceleration_[xyz]$": "m/s^2"},
    converts=True,
    adapt=_with_stamp,
)
