import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.vision.object_tracks import Detections, centres_of, detections_in, tracked


def frame(*objects):
    """Each is `(x, y)`, and then perhaps its score and its name."""
    rows = np.array([(*one, *(0.5, 0)[len(one) - 2 :]) for one in objects])
    rows = rows.reshape(-1, 4)
    boxes = np.hstack([rows[:, :2] - 0.03, rows[:, :2] + 0.03])
    return Detections(rows[:, 3].astype(int), rows[:, 2], boxes)


def follow(frames, rate=2):
    return tracked(np.arange(len(frames)) / rate, frames, threshold=0.3)


def test_a_brief_miss_is_bridged_and_a_long_one_ends_the_track():
    rows = follow([frame((0.1, 0.5)), frame(), frame(), frame(), frame((0.3, 0.5))])
    assert set(rows["track"]) == {1}
    assert centres_of(rows["box"])[:, 0] == pytest.approx([0.1, 0.15, 0.2, 0.25, 0.3])
    assert np.isnan(rows["score"]).tolist() == [False, True, True, True, False]
    rows = follow([frame((0.1, 0.5)), *[frame()] * 4, frame((0.1, 0.5))])
    assert rows[["frame", "track"]].tolist() == [(0, 1), (5, 2)]


def test_objects_that_cross_keep_their_identities():
    places = np.arange(0.1, 0.9, 0.11)
    rows = follow([frame((x, 0.5), (1 - x, 0.52)) for x in places])
    assert centres_of(rows["box"][rows["track"] == 1])[:, 0] == pytest.approx(places)


def test_a_row_of_like_objects_does_not_shift_when_the_first_is_missed():
    before, after = ([(x, 0.5) for x in xs] for xs in ((0.1, 0.3, 0.5), (0.3, 0.5, 0.7)))
    rows = follow([frame(*before), frame(*after)])
    assert rows["track"][rows["frame"] == 1].tolist() == [2, 3, 4]


def test_a_weak_box_continues_a_track_in_place_and_begins_none():
    weak = frame((0.5, 0.5, 0.25), (0.7, 0.5, 0.25))
    assert follow([weak, frame((0.5, 0.5)), weak])[["frame", "track"]].tolist() == [(1, 1), (2, 1)]


@pytest.mark.parametrize("second", [(0.1, 0.5, 0.5, 1), (0.9, 0.5)])
def test_another_name_or_a_far_place_is_another_track(second):
    assert follow([frame((0.1, 0.5)), frame(second)])["track"].tolist() == [1, 2]


def test_a_box_takes_its_best_name_and_hides_its_weaker_twins():
    boxes = np.array([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.45], [0, 0, 0.5, 0.48], [0.6, 0, 1, 1]])
    scores = np.array([[0.4, 0.3], [0.6, 0.1], [0.1, 0.2], [0.05, 0.05]])
    kept = detections_in(boxes, scores, least=0.1)
    assert (kept.names.tolist(), kept.scores.tolist()) == ([0, 1], [0.6, 0.2])


_PLACE = st.floats(0.05, 0.95)
_OBJECT = st.tuples(_PLACE, _PLACE, st.floats(0.2, 1), st.integers(0, 1))


@given(
    st.lists(st.lists(_OBJECT, max_size=4), min_size=1, max_size=12), st.sampled_from([0.2, 2, 10])
)
def test_every_strong_box_is_in_one_unbroken_track_of_one_name(scene, rate):
    rows = follow([frame(*objects) for objects in scene], rate)
    strong = sum(score >= 0.3 for objects in scene for _, _, score, _ in objects)
    assert (rows["score"] >= np.float32(0.3)).sum() == strong
    for number in set(rows["track"]):
        track = rows[rows["track"] == number]
        assert set(np.diff(track["frame"])) <= {1}
        assert len(set(track["name"])) == 1
        assert not np.isnan(track["score"][[0, -1]]).any()
