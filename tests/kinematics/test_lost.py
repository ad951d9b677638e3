import numpy as np
import pytest
from bodies import JOINTS, RATE, losing, signal_of, waving

from harlab import HarlabError
from harlab.dsp.channels import triples
from harlab.kinematics.centred import body_centred
from harlab.kinematics.lost import bridged, emptied_where_lost, empty_joints
from harlab.kinematics.skeleton import Skeleton

ARM = ["right_elbow", "right_wrist"]


def lost_in(points):
    return empty_joints(bridged(emptied_where_lost(signal_of(points))))


def centred(points):
    signal = body_centred(signal_of(points))
    return {name: signal.values[:, xyz] for name, xyz in triples(signal.channels).items()}


@pytest.mark.parametrize("written", [np.nan, 0, "last"])
@pytest.mark.parametrize("joints", [["left_foot"], ["pelvis"], ARM, JOINTS])
@pytest.mark.parametrize(("start", "end"), [(10, 14), (20, 30)])
def test_a_loss_is_found_however_the_tracker_writes_it(written, joints, start, end):
    assert lost_in(losing(waving(), joints, start, end, written)) == {
        joint: [(start, end)] for joint in joints
    }


@pytest.mark.parametrize("written", [np.nan, 0])
def test_a_brief_dropout_is_bridged(written):
    points = waving(noise=0)
    signal = bridged(emptied_where_lost(signal_of(losing(points, ["head"], 10, 10.4, written))))
    np.testing.assert_allclose(signal.values, signal_of(points).values, atol=1e-5)


@pytest.mark.parametrize("joint", ["left_foot", "pelvis"])
def test_a_joint_that_is_always_zero_far_from_the_body_is_lost(joint):
    assert lost_in(losing(waving(), [joint], written=0)) == {joint: [(0, 30)]}


def test_the_root_of_relative_coordinates_is_not_lost_but_a_foot_there_is():
    points = waving() - waving()[:, :1]
    assert lost_in(points) == {}
    assert lost_in(losing(points, ["left_foot"], written=0)) == {"left_foot": [(0, 30)]}


def test_a_root_that_starts_at_the_origin_is_not_lost():
    points = waving(noise=0)
    assert lost_in(np.concatenate([points[[0] * 60], points]) - points[0, 0]) == {}


@pytest.mark.parametrize("decimals", [3, 9])
def test_a_simulated_person_may_stop_dead(decimals):
    assert lost_in(losing(waving(noise=0), JOINTS, 10, 14, "last").round(decimals)) == {}


def test_a_still_person_in_whole_millimetres_is_not_lost():
    points = waving(speed=0, noise=0)
    points[300:] = points[300]
    fading = np.interp(np.arange(len(points)), [300, 400], [0.002, 0])[:, None, None]
    points += np.random.default_rng(0).normal(size=points.shape) * fading
    assert lost_in(points.round(3)) == {}


def test_a_slow_tracker_may_write_each_frame_many_times():
    assert lost_in(np.repeat(waving()[::20], 20, axis=0)) == {}


def test_a_quiet_joint_that_is_left_behind_is_frozen():
    points = losing(waving(noise=0.0007), ["left_foot"], 10, written="last")
    assert lost_in(points.round(3)) == {"left_foot": [(10, 30)]}


@pytest.mark.parametrize(
    "joints", [["left_hip"], ["pelvis", "right_hip"], ["left_shoulder"], ["left_ankle"], ["head"]]
)
def test_lost_joints_do_not_move_the_others(joints):
    points = waving(noise=0)
    after = centred(losing(points, joints, 5, 25))
    for name, expected in centred(points).items():
        expected[5 * RATE : 25 * RATE] *= np.nan if name in joints else 1
        np.testing.assert_allclose(after[name], expected, atol=1e-3)


def test_without_hips_no_joint_has_a_place():
    after = centred(losing(waving(), ["pelvis", "left_hip", "right_hip"], 5, 8))
    for values in after.values():
        assert np.flatnonzero(np.isnan(values[:, 0])).tolist() == list(range(5 * RATE, 8 * RATE))


def test_a_person_who_is_found_again_elsewhere_has_not_travelled():
    points = losing(waving(noise=0, speed=0), JOINTS, 10, 11)
    points[11 * RATE :] += (2, 0, 0)
    assert np.nanmax(np.abs(centred(points)["travel"])) < 1e-5


def test_the_twin_does_not_see_a_frozen_arm_or_a_foot_at_zero():
    points = losing(losing(waving(), ARM, 10, 14, "last"), ["left_foot"], written=0)
    joints = Skeleton.of(signal_of(points)).joints
    unseen = np.flatnonzero(np.isnan(joints["right_wrist"][:, 0]))
    assert unseen.tolist() == list(range(10 * RATE, 14 * RATE)) and "left_toe" not in joints
    with pytest.raises(HarlabError, match="No joint is seen"):
        Skeleton.of(signal_of(0 * points))
