import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from harlab.io.tables.units import kind_of
from harlab.kinematics.centred import body_centred
from harlab.recording import Signal

JOINTS = {
    "head": (0, 1.7, 0),
    "left_shoulder": (0.2, 1.45, 0),
    "right_shoulder": (-0.2, 1.45, 0),
    "left_hip": (0.1, 0.9, 0),
    "right_hip": (-0.1, 0.9, 0),
    "right_hand": (-0.2, 1.45, 0),
}
CHANNELS = tuple(f"{joint}_{axis}" for joint in JOINTS for axis in "xyz")
TIMES = np.arange(90) / 30


def raising_an_arm():
    points = np.tile(np.array(list(JOINTS.values()), float), (len(TIMES), 1, 1))
    points[:, -1] += 0.6 * np.column_stack([0 * TIMES, -np.cos(TIMES), np.sin(TIMES)])
    return points


def features(points):
    signal = Signal(TIMES, points.reshape(len(TIMES), -1), CHANNELS, (None,) * 18, "skeleton")
    centred = body_centred(signal)
    return dict(zip(centred.channels, centred.values.T, strict=True))


@given(st.floats(-20, 20), st.floats(0.5, 100), st.floats(-180, 180), st.booleans())
def test_place_size_heading_and_up_axis_change_nothing(place, size, heading, z_up):
    turn = Rotation.from_euler("yx", [heading, 90 * z_up], degrees=True).as_matrix()
    moved = features(raising_an_arm() @ turn.T * size + place)
    for name, expected in features(raising_an_arm()).items():
        np.testing.assert_allclose(moved[name], expected, atol=1e-4)


def test_the_movement_itself_is_kept():
    channels = features(raising_an_arm())
    assert np.corrcoef(channels["right_hand_y"], -np.cos(TIMES))[0, 1] > 0.9999
    assert np.corrcoef(channels["right_hand_z"], np.sin(TIMES))[0, 1] > 0.9999


def test_joint_columns_make_a_skeleton_and_imu_columns_do_not():
    imus = tuple(f"imu{i}_acc_{axis}" for i in range(6) for axis in "xyz")
    assert (kind_of("pose", CHANNELS), kind_of("suit", imus)) == ("skeleton", "sensor")
