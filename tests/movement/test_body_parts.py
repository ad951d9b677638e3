import numpy as np
import pytest

from harlab.datasets.openpack import WORN_ON
from harlab.movement.body_parts import body_part_of, sensor_names, sensors_in
from harlab.recording import Signal


def imu(*vectors):
    channels = tuple(f"{vector}_{axis}" for vector in vectors for axis in "xyz")
    return Signal(np.zeros(1), np.zeros((1, len(channels))), channels, (None,) * len(channels))


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("wrist", "wrist"),
        ("wrist_l", "left wrist"),
        ("LeftWrist", "left wrist"),
        ("lwrist2", "left wrist"),
        ("imu_rightupperarm", "right upper arm"),
        ("lower_back", "lower back"),
        ("r_lower_leg", "right lower leg"),
        ("phone_pocket", "thigh"),
        ("leg", "leg"),
        ("atr02", None),
        ("alarm", None),
        ("handle", None),
    ],
)
def test_a_name_gives_its_body_part_only_where_it_says_so(name, part):
    assert body_part_of(name) == part


def test_what_is_stated_comes_before_the_name_and_sensors_in_one_place_stay_apart():
    signals = {
        "atr01": imu("acc", "gyro"),
        "atr02": imu("acc", "gyro"),
        "e401.acc": imu("acc"),
        "watch": imu("acc"),
        "suit": imu("s1_acc", "s1_gyro", "s2_acc", "chest_acc"),
        "left_ankle": imu("acc"),
    }
    worn_on = {**WORN_ON, "watch": "belt", "suit": {"S1": "head"}}
    joints = ["left_ankle"]
    assert sensor_names(sensors_in(signals, worn_on, joints), joints) == {
        "atr01": "right wrist (atr01)",
        "atr02": "left wrist",
        "e401": "right wrist (e401)",
        "watch": "belt",
        "suit_s1": "head",
        "suit_s2": "sensor suit_s2",
        "suit_chest": "chest",
        "left_ankle_imu": "left ankle sensor",
    }
