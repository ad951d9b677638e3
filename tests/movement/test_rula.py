import exports
import numpy as np
import pytest

from harlab.kinematics.angles import joint_angles
from harlab.kinematics.skeleton import Skeleton
from harlab.movement import rula


def test_rulas_tables_have_the_published_sums_and_example():
    assert (rula.TABLE_A.sum(), rula.TABLE_B.sum(), rula.TABLE_C.sum()) == (705, 438, 269)
    assert (rula.TABLE_A[2, 2, 0, 0], rula.TABLE_B[3, 2, 1]) == (4, 7)
    assert rula.grand_score((3, 3, 1, 1), (4, 3, 2), 1, 1) == 7


BENT = {"right_elbow": ("y", -80), "left_elbow": ("y", -80)}
REACHING = {"right_shoulder": ("y", -100), "pelvis": ("y", 30), "head": ("y", 25)}


@pytest.mark.parametrize(
    ("pose", "assumptions", "expected"),
    [
        (BENT, {}, 1),
        (BENT, {"load": 12}, 3),  # C(1 + 2, 1 + 2)
        (REACHING, {}, 4),  # A(4, 2, 1, 1) = 4 and B(3, 3, 1) = 4
        (REACHING, {"load": 5}, 6),
        (
            BENT | {"right_shoulder": ("y", -15 + 15 * np.cos(np.arange(1800) / 20))},
            {"load": 5},
            3,
        ),  # repeated: C(1 + 3, 1 + 1)
    ],
)
def test_rula_follows_the_worksheet(pose, assumptions, expected):
    orientations = exports.posed(1800 if len(pose) == 3 and pose is not REACHING else 30, **pose)
    skeleton = Skeleton(
        range(len(orientations["pelvis"])), 30, exports.RIG.positions(orientations), orientations
    )
    assert (
        rula.rula(skeleton, joint_angles(skeleton), rula.Assumptions(**assumptions)).scores[0]
        == expected
    )


def test_an_arm_that_is_not_seen_is_no_cause_of_a_worst_posture():
    orientations = exports.posed(30, **REACHING)
    skeleton = Skeleton(range(30), 30, exports.RIG.positions(orientations), orientations)
    angles = dict(joint_angles(skeleton))

    def causes():
        posture = rula.rula(skeleton, angles, rula.Assumptions(load=5))
        return rula.worst_moments(posture, 30)[0][2]

    assert "right upper arm" in causes()
    angles["right_elbow_flexion"] = np.full(30, np.nan)
    assert "right" not in causes()


def posture_of(frames, repetitions=(), **pose):
    orientations = exports.posed(frames, **pose)
    skeleton = Skeleton(range(frames), 30, exports.RIG.positions(orientations), orientations)
    return rula.rula(skeleton, joint_angles(skeleton), rula.Assumptions(), repetitions)


@pytest.mark.parametrize(
    ("axis", "degrees", "expected"),
    [
        ("y", -150, 4),  # forwards
        ("x", -150, 5),  # sideways: above 90 degrees, and abducted
        ("x", -60, 4),
        ("x", -30, 2),
        ("x", -10, 1),
        ("y", 50, 2),  # backwards
        ("y", -190, 4),  # overhead, and past the vertical
    ],
)
def test_the_upper_arms_elevation_counts_in_any_plane(axis, degrees, expected):
    assert posture_of(30, right_shoulder=(axis, degrees)).parts["right upper arm"][0] == expected


def test_counted_repetitions_are_muscle_use_of_the_parts_that_move_in_them():
    small_strokes = {**BENT, "right_elbow": ("y", -80 + 7 * np.cos(np.arange(300) * np.pi / 15))}
    repetitions = [slice(first, first + 30) for first in range(0, 150, 30)]
    assert set(posture_of(300, **small_strokes).scores) == {1}
    posture = posture_of(300, repetitions, **small_strokes)
    assert (posture.scores[75], posture.scores[225]) == (2, 1)  # C(1 + 1, 1) and C(1, 1)
    assert [part for part, used in posture.muscle_use.items() if used[75]] == ["right arm"]


def test_a_worst_moment_has_the_level_of_the_frames_around_it():
    random = np.random.default_rng(0)
    noisy = 85 + random.normal(0, 8, 600) + 30 * np.sin(np.arange(600) / 40)
    posture = posture_of(600, right_shoulder=("y", -noisy), pelvis=("y", 30), head=("y", 25))
    moments = rula.worst_moments(posture, 30)
    assert len(moments) == 3
    for frame, level, _ in moments:
        assert set(posture.scores[max(0, frame - 4) : frame + 5]) == {level}
