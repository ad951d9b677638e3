import math

import pytest

from harlab.dsp.channels import canonical_unit, conversion, vectors


def axes(*names):
    return [name.format(axis) for name in names for axis in "xyz"]


@pytest.mark.parametrize(
    "names",
    [
        ("acc_{}", "gyro_{}"),
        ("a{}", "g{}"),
        ("accel{}", "gyr{}"),
        ("{}_acceleration", "{}_gyroscope"),
    ],
)
def test_common_spellings_give_one_sensor_with_two_vectors(names):
    acceleration, rotation = vectors("wrist", axes(*names))
    assert (acceleration.sensor, acceleration.quantity) == ("wrist", "acceleration")
    assert (rotation.sensor, rotation.quantity) == ("wrist", "rotation")


def test_two_sensors_in_one_table_stay_apart():
    channels = axes("left_acc_{}", "left_gyro_{}", "right_acc_{}")
    sensors = [vector.sensor for vector in vectors("imu", channels)]
    assert sensors == ["imu_left", "imu_left", "imu_right"]


def test_one_sensor_in_two_files_is_one_sensor():
    [acceleration], [rotation] = (vectors(n, axes("{}")) for n in ("wrist_acc", "wrist_gyroscope"))
    assert (acceleration.quantity, rotation.quantity) == ("acceleration", "rotation")
    assert acceleration.sensor == rotation.sensor


def test_quaternions_and_positions_are_not_motion_vectors():
    assert vectors("pose", ["quat_w", *axes("quat_{}", "head_{}", "euler_{}")]) == []


def test_units_convert_within_a_dimension_only():
    assert conversion("g", canonical_unit("m/s²")) == 9.80665
    assert conversion(canonical_unit("°/s"), "rad/s") == math.pi / 180
    assert conversion("g", "rad/s") is None


@pytest.mark.parametrize(
    "names",
    [
        ("accl_{}", "angular_velocity_{}"),
        ("gf{}", "rotation_rate_{}"),
        ("motionuseracceleration{}", "gyrorotation{}"),
        ("g_force_{}", "as{}"),
    ],
)
def test_newer_spellings_are_vectors_but_not_for_a_model_of_the_first_vocabulary(names):
    known = [(vector.sensor, vector.quantity) for vector in vectors("wrist", axes(*names))]
    assert known == [("wrist", "acceleration"), ("wrist", "rotation")]
    assert vectors("wrist", axes(*names), vocabulary=1) == []
