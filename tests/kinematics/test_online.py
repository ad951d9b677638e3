import numpy as np
import pytest
from bodies import CHANNELS, JOINTS, RATE, losing, signal_of, waving
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from harlab.errors import HarlabError
from harlab.kinematics.online import OnlineCentring, lost_stretches


def centred(points, cuts=()):
    signal, centring = signal_of(points), OnlineCentring("body", CHANNELS, None)
    pieces = zip(np.split(signal.times, cuts), np.split(signal.values, cuts), strict=True)
    times, rows = zip(*(centring.feed(*piece) for piece in pieces), strict=True)
    return np.concatenate(times), np.concatenate(rows), centring.channels


def test_place_heading_unit_and_up_axis_do_not_matter():
    points = waving(8, noise=0)
    turn = Rotation.from_euler("yx", [130, 90], degrees=True).as_matrix()
    _, rows, channels = centred(points)
    np.testing.assert_allclose(centred(1000 * points @ turn.T + 700)[1], rows, atol=1e-4)
    left_shoulder = rows[-1, [channels.index(f"left_shoulder_{axis}") for axis in "xyz"]]
    assert left_shoulder == pytest.approx([0.2 / 0.55, 1, 0], abs=1e-4)


@given(st.lists(st.integers(0, 12 * RATE), max_size=30).map(sorted))
def test_the_rows_do_not_depend_on_how_the_frames_are_cut(cuts):
    points = losing(losing(waving(12), ["left_hip"], 2, 3), JOINTS, 6, 10.5, "last")
    for piecewise, whole in zip(centred(points, cuts)[:2], centred(points)[:2], strict=True):
        np.testing.assert_allclose(piecewise, whole, atol=1e-5)


def test_a_frozen_tracker_is_a_gap_but_a_formulas_stillness_is_not():
    times = centred(losing(waving(12), JOINTS, 6, 10, "last"))[0]
    assert (times[times < 9][-1], times[times > 9][0]) == pytest.approx((6.5, 10), abs=0.04)
    assert len(centred(losing(waving(12, noise=0), JOINTS, 6, 10, "last"))[0]) == 12 * RATE


def test_a_joint_is_lost_half_a_second_after_it_was_last_seen():
    points = losing(losing(waving(9), ["left_wrist"], 2, 2.3), ["head"], 4, 7, written=0)
    assert lost_stretches(*centred(losing(points, ["left_foot"], 0, 0.2))) == {
        "head": [(pytest.approx(4.5 - 1 / RATE), 7)],
        "left_foot": [(-np.inf, 0.2)],
    }


def test_a_skeleton_without_a_trunk_is_refused_with_its_joints():
    with pytest.raises(HarlabError, match="finds the joints a, b"):
        OnlineCentring("hand", [f"{name}_{axis}" for name in "ab" for axis in "xyz"], None)
