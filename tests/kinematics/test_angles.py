import exports
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.errors import HarlabError
from harlab.kinematics.angles import joint_angles
from harlab.kinematics.names import canonical, other_side
from harlab.kinematics.skeleton import Skeleton
from harlab.recording import Signal


def signal_of(columns, axes, **more):
    names = tuple(f"{name}_{axis}" for name in columns for axis in axes)
    values = np.hstack([*columns.values()]).astype(np.float32)
    return Signal(np.arange(len(values)) / 30, values, names, (None,) * len(names), **more)


def angles_of(skeleton):
    return {
        name: round(float(angle[0]))
        for name, angle in joint_angles(skeleton).items()
        if abs(angle[0]) > 0.5
    }


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ({"right_shoulder": ("y", -120)}, {"right_shoulder_flexion": 120}),
        ({"left_shoulder": ("x", 70)}, {"left_shoulder_abduction": 70}),
        (
            {"right_shoulder": ("z", 30), "right_elbow": ("y", -90)},
            {"right_shoulder_rotation": 30, "right_elbow_flexion": 90},
        ),
        (
            {"left_hip": ("y", -40), "left_knee": ("y", 60)},
            {"left_hip_flexion": 40, "left_knee_flexion": 60},
        ),
        (
            {"right_wrist": ("x", 25), "head": ("z", 35)},
            {"right_wrist_flexion": 25, "neck_rotation": 35},
        ),
        ({"pelvis": ("y", 30)}, {"trunk_flexion": 30}),
        ({"pelvis": ("z", 130), "left_ankle": ("y", -10)}, {"left_ankle_flexion": 10}),
    ],
)
def test_a_suits_orientations_give_the_posed_angles_and_mirror_to_the_other_side(pose, expected):
    skeleton = Skeleton.of(None, signal_of(exports.posed(3, **pose), "wxyz"), {"height": 1.6})
    assert angles_of(skeleton) == expected
    assert angles_of(skeleton.mirrored()) == {
        other_side(name): -angle if name == "neck_rotation" else angle
        for name, angle in expected.items()
    }


@given(st.permutations([0, 1, 2]), st.sampled_from([1, 100, 1000]), st.sampled_from([1, -1]))
def test_axes_units_and_handedness_of_a_cameras_skeleton_change_nothing(order, size, sign):
    joints = exports.RIG.positions(
        exports.posed(3, right_shoulder=("y", -60), right_elbow=("y", -50))
    )
    columns = {name: sign * size * xyz[:, order] for name, xyz in joints.items()}
    angles = angles_of(Skeleton.of(signal_of(columns, "xyz")))
    assert (angles["right_shoulder_flexion"], angles["right_elbow_flexion"]) == (60, 50)


def test_seventeen_sensors_and_body_measurements_place_every_joint():
    pose = exports.posed(3, right_shoulder=("y", -90))
    worn = {
        name: quaternions
        for name, quaternions in pose.items()
        if name not in ("l5", "l3", "t12", "neck") and "toe" not in name
    }
    joints = Skeleton.of(
        None, signal_of(worn, "wxyz"), {"height": 1.8, "upper_arm": 0.3, "forearm": 0.25}
    ).joints
    assert (len(worn), len(joints)) == (17, 23)
    np.testing.assert_allclose(
        joints["right_wrist"][0] - joints["right_shoulder"][0], [0.55, 0, 0], atol=1e-5
    )


def test_the_names_of_suits_and_cameras_agree():
    assert canonical(
        ["Hips", "RightArm", "RightForeArm", "mixamorig:LeftUpLeg", "L_Foot"]
    ) == canonical(["SpineBase", "ShoulderRight", "elbow_r", "left_hip", "LAnkle"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda joints: {f"j{n}": xyz for n, xyz in enumerate(joints.values())},
            "finds the joints j0, j1",
        ),
        (lambda joints: {n: xyz * 8 for n, xyz in joints.items()}, "fits no stated or usual unit"),
        (
            lambda joints: {
                n: xyz @ [[0.7, 0, -0.7], [0, 1, 0], [0.7, 0, 0.7]] for n, xyz in joints.items()
            },
            "which is up",
        ),
    ],
)
def test_what_cannot_be_known_is_asked_for(change, message):
    with pytest.raises(HarlabError, match=message):
        Skeleton.of(signal_of(change(exports.RIG.positions(exports.posed(3))), "xyz"))
