"""Who is who, and the skeleton that a person's sightings give."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sightings import BLUE, LEGS, RED, body, people_of, seen

from harlab import HarlabError
from harlab.kinematics.angles import joint_angles
from harlab.kinematics.skeleton import Skeleton
from harlab.movement.rula import Assumptions, rula
from harlab.recording import Signal
from harlab.vision.pose import CHANNELS, SkeletonTrack

TIMES = np.arange(120) / 30


def skeleton_of(people, person, tilt=None):
    track = SkeletonTrack(people, person, tilt)
    values = np.vstack([track.values(block) for block in track.blocks])
    return Signal(
        track.times, values, CHANNELS, ("m",) * len(CHANNELS), "skeleton", up="z", scale=1
    )


def angles_of(*sightings, tilt=None):
    return joint_angles(Skeleton.of(skeleton_of(people_of(*sightings), None, tilt)))


def persons_by_colour(people):
    is_red = people.sightings["colours"][:, 0, 0] > 0.5
    return set(people.persons[is_red]), set(people.persons[~is_red])


def test_people_keep_their_numbers_where_their_tracks_swap_in_a_crossing():
    swapped = (TIMES >= 2).astype(int)
    red = seen(TIMES, x=100 + 100 * TIMES, size=220, track=swapped)
    blue = seen(TIMES, x=500 - 100 * TIMES, track=1 - swapped, colour=BLUE)
    assert persons_by_colour(people_of(red, blue)) == ({1}, {2})


def test_someone_who_returns_elsewhere_is_known_and_a_stranger_in_their_place_is_not():
    first, again = seen(TIMES, x=100), seen(TIMES + 20, x=700, track=2)
    stranger = seen(TIMES + 10, x=100, track=1, colour=BLUE)
    assert persons_by_colour(people_of(first, stranger, again)) == ({1}, {2})


def test_people_in_one_uniform_are_told_apart_by_their_places():
    left = seen(TIMES, x=100, size=220, track=np.where(TIMES < 2, 0, 3))
    right = seen(TIMES, x=600, track=np.where(TIMES < 2, 1, 2))
    people = people_of(np.delete(left, range(55, 60)), np.delete(right, range(55, 60)))
    assert (people.persons == np.where(people.sightings["pixels"][:, 0, 0] < 350, 1, 2)).all()


def test_the_one_most_in_view_is_first_and_a_glimpse_has_no_number():
    far, glimpse = seen(TIMES, x=100, size=60, colour=BLUE), seen(TIMES[:3], x=700, track=2)
    near = seen(TIMES[40:], track=1, colour=(0.1, 0.8, 0.1))
    people = people_of(far, near, glimpse)
    assert dict(zip(people.sightings["track"], people.persons, strict=True)) == {0: 2, 1: 1, 2: 0}
    assert len(people.heads(0, 0.01)[0]) == 2  # anonymising needs the glimpse too
    with pytest.raises(HarlabError, match="no person 3, only 1, 2"):
        people.rows_of(3)


def test_heads_and_hands_are_shares_of_the_picture():
    people = people_of(seen(TIMES, colour=RED, hidden=[16]))
    [box] = people.heads(1, 1.01)[1]
    np.testing.assert_allclose((box[:2] + box[2:]) / 2, [300 / 800, 160 / 600], atol=1e-5)
    left, right = people.hands(None)[1][0]
    assert left[0] == pytest.approx(336 / 800) and np.isnan(right).all()


def test_an_arm_is_followed_through_noise_and_a_glitch_without_lag():
    raised = 60 - 60 * np.cos(np.pi * TIMES)
    bodies = np.array([body(angle) for angle in raised])
    bodies += np.random.default_rng(0).normal(0, 0.005, bodies.shape)
    bodies[60, 13] += 0.5
    angles = angles_of(seen(TIMES, bodies))
    assert np.abs(angles["left_shoulder_abduction"] - raised).max() < 5  # a frame's lag is 6
    assert np.abs(angles["right_shoulder_abduction"]).max() < 5


@pytest.mark.parametrize("turn", [(25, 0), (0, 20), (-15, -30)])
def test_a_tilted_camera_does_not_bend_the_trunk(turn):
    tilted = Rotation.from_euler("xz", turn, degrees=True).apply(body())
    angles = angles_of(seen(TIMES, tilted))
    assert np.abs([angles["trunk_flexion"], angles["trunk_side_bend"]]).max() < 1


@pytest.mark.parametrize("hidden", [(), LEGS])
def test_someone_who_stoops_throughout_is_not_set_upright(hidden):
    assert angles_of(seen(TIMES, body(stoop=55), hidden=hidden))["trunk_flexion"].min() > 30


def test_a_stated_tilt_serves_where_no_legs_are_seen():
    sightings = seen(TIMES, body(stoop=45), hidden=LEGS)
    level, tilted = (angles_of(sightings, tilt=tilt)["trunk_flexion"][0] for tilt in (None, 20))
    assert level - tilted == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("hidden_from", [0, 60])
def test_an_upper_body_gives_arm_angles_and_rula(hidden_from):
    sightings = seen(TIMES, body(raised=100))
    sightings["visibility"][hidden_from:, LEGS] = 0
    signal = skeleton_of(people_of(sightings), None)
    assert np.isnan(signal.values[70:, signal.channels.index("left_hip_x")]).all()
    skeleton = Skeleton.of(signal)
    angles = joint_angles(skeleton)
    np.testing.assert_allclose(angles["left_shoulder_abduction"], 100, atol=1)
    assert rula(skeleton, angles, Assumptions()).scores.min() > 0
    assert skeleton.floor()[-1] == pytest.approx(skeleton.joints["pelvis"][-1, 2] - 0.9)


def test_an_absence_is_a_gap():
    angles = angles_of(seen(TIMES), seen(TIMES + 8, track=1))
    is_seen = np.isfinite(angles["trunk_flexion"])
    assert is_seen[:118].all() and is_seen[242:].all() and not is_seen[122:238].any()


@pytest.mark.parametrize("size", [7, 64])
def test_people_hands_and_skeletons_do_not_depend_on_the_size_of_a_block(monkeypatch, size):
    times = np.r_[TIMES, TIMES + 8]
    bodies = np.array([body(60 - 60 * np.cos(np.pi * time)) for time in times])
    bodies += np.random.default_rng(0).normal(0, 0.02, bodies.shape)
    bodies[::21, 13] += 0.5
    first = seen(times, bodies, size=220, track=(times > 5) * 2)
    first["visibility"][50:70, 15] = 0
    second = seen(TIMES[31:], x=650, track=1, colour=BLUE)

    def results():
        people = people_of(first, second)
        return people.persons, people.hands(1)[1], skeleton_of(people, 1, tilt=0).values

    whole = results()
    monkeypatch.setattr("harlab.vision.people.ROWS_AT_ONCE", size)
    for in_blocks, expected in zip(results(), whole, strict=True):
        np.testing.assert_allclose(in_blocks, expected, atol=1e-5)
