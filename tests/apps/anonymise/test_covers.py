"""A head stays covered while neither witness sees it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.apps.anonymise.covers import Covers
from harlab.apps.anonymise.faces import FACE

RATE = 20


def box(x):
    return np.array([x - 0.03, 0.27, x + 0.03, 0.33])


def covers_of(faces=(), poses=()):
    """Each sighting is a time and the head's x."""
    times, places = np.array(poses).reshape(-1, 2).T

    def pose_heads(start, end):
        is_in = (start <= times) & (times < end)
        boxes = np.array([box(x) for x in places[is_in]]).reshape(-1, 4)
        return times[is_in], boxes, np.ones(is_in.sum())

    return Covers(np.array([(time, box(x), 0.9) for time, x in sorted(faces)], FACE), pose_heads, 1)


def hides(cover, x):
    left, top, right, bottom = box(x)
    return any(
        b[0] <= left and b[1] <= top and b[2] >= right and b[3] >= bottom for b in cover.boxes
    )


@given(st.integers(0, 220), st.integers(1, 58), st.floats(-0.1, 0.1), st.booleans())
def test_a_moving_head_is_covered_through_missed_frames(first, missed, speed, by_face):
    path = [(n / RATE, 0.5 + speed * (n - first) / RATE) for n in range(first + missed + 20)]
    seen = path[: first + 1] + path[first + 1 + missed :]
    covers = covers_of(faces=seen) if by_face else covers_of(poses=seen)
    covers.at(0)
    assert all(hides(covers.at(time), x) for time, x in path[first:])


def test_it_is_covered_a_second_before_and_after_and_no_longer():
    covers = covers_of(faces=[(5, 0.01)])  # at the picture's edge
    assert [hides(covers.at(t), 0.01) for t in (3.9, 4.1, 5, 5.9, 6.1)] == [0, 1, 1, 1, 0]


def test_a_neighbours_head_does_not_stand_in_for_a_lost_one():
    neighbour = [(n / RATE, 0.5) for n in range(40)]
    assert hides(covers_of(faces=[(0, 0.58), *neighbour]).at(0.8), 0.58)


def test_frames_are_doubted_by_how_few_witnesses_they_have():
    covers = covers_of(faces=[(0, 0.5), (0.1, 0.5)], poses=[(0, 0.5)])
    both, one, lost, nobody = (covers.at(time) for time in (0, 0.1, 0.2, 9))
    assert both.doubt < one.doubt < nobody.doubt < lost.doubt == pytest.approx(1)
    assert one.reason == "only the face detector saw a head"
