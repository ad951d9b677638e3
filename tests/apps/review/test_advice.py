"""Picks, suggestions and disagreements, on points whose classes are known."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.apps.review.advice import Suggestion
from harlab.apps.review.embeddings import Embeddings
from harlab.apps.review.picking import Picker, as_moment, similar
from harlab.apps.review.suggestions import Suggester
from harlab.recording import Span

SHIFT = [("idle", 100), ("lift", 10), ("idle", 100), ("saw", 10), ("idle", 80), ("lift", 10)]


def embeddings_of(*shifts, holes=()):
    """A recording for each shift. Each kind of work is a blob of its own."""
    random, kinds = np.random.default_rng(0), sorted({kind for s in shifts for kind, _ in s})
    by_recording = [[kind for kind, length in s for _ in range(length)] for s in shifts]
    seconds = [[t for t in range(len(work)) if t not in holes] for work in by_recording]
    work = [w[t] for w, times in zip(by_recording, seconds, strict=True) for t in times]
    points = np.eye(24)[list(map(kinds.index, work))] + random.normal(0, 0.06, (len(work), 24))
    subjects = [f"p{number}" for number in range(len(shifts))]
    return Embeddings(
        (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32),
        np.concatenate(seconds).astype(float),
        np.cumsum([0, *map(len, seconds)]),
        [f"{subject}/day" for subject in subjects],
        subjects,
        [[(0.0, float(len(w)))] for w in by_recording],
        [[] for _ in shifts],
        ["wrist"],
    ), np.array(work)


def spans(*rows):
    return [Span(start, end, {"label": label}) for start, end, label in rows]


def rows_of(timeline):
    return [(row.start, row.end, row.label) for row in timeline]


def test_the_first_picks_reach_rare_work_as_soon_as_common_work():
    embeddings, work = embeddings_of(SHIFT, SHIFT)
    picks = islice(Picker(embeddings).picks(np.zeros(len(work), bool)), 3)
    assert {work[windows[2]] for windows in picks} == {"idle", "lift", "saw"}


def test_work_that_is_labelled_somewhere_is_picked_after_work_that_is_not():
    embeddings, work = embeddings_of(SHIFT, SHIFT)
    is_labelled = (work != "saw") & (np.arange(len(work)) < 310)
    assert work[next(Picker(embeddings).picks(is_labelled))[2]] == "saw"


@given(
    st.lists(st.integers(1, 25), min_size=1, max_size=4),
    st.sets(st.integers(1, 25)),
    st.sets(st.integers(0, 60)),
)
def test_picks_tile_the_unlabelled_time_and_cross_no_gap(lengths, holes, labelled):
    embeddings, work = embeddings_of(*([("idle", n)] for n in lengths), holes=holes)
    is_labelled = np.isin(np.arange(len(work)), list(labelled))
    picks = list(Picker(embeddings).picks(is_labelled))
    assert sorted(w for windows in picks for w in windows) == np.flatnonzero(~is_labelled).tolist()
    for windows in picks:
        moment = as_moment(embeddings, windows, "")
        assert moment.end - moment.start == len(windows) <= 4
        assert len(set(embeddings.recording_of(np.array(windows)))) == 1


def test_more_like_this_finds_whole_bouts_elsewhere():
    embeddings, work = embeddings_of(SHIFT, SHIFT)
    moments = islice(similar(embeddings, range(103, 106), np.zeros(len(work), bool)), 3)
    assert {moment[:3] for moment in moments} == {
        ("p0/day", 300, 310),
        ("p1/day", 100, 110),
        ("p1/day", 300, 310),
    }


def test_labels_spread_to_like_work_and_other_work_stays_unknown():
    embeddings, _ = embeddings_of(SHIFT, SHIFT)
    assert Suggester(embeddings, {}, {}).timeline(1) == []
    labels = {"p0/day": spans((0, 4, "idle"), (102, 106, "Lift"), (302, 304, "lift"))}
    assert rows_of(Suggester(embeddings, labels, {}).timeline(1)) == [
        *[(0, 100, "idle"), (100, 110, "Lift"), (110, 210, "idle")],
        *[(210, 220, "unknown"), (220, 300, "idle"), (300, 310, "Lift")],
    ]


def test_a_correction_changes_the_models_timeline_for_like_work_alone():
    embeddings, _ = embeddings_of(SHIFT, SHIFT)
    said = [(0, 50, "idle"), (50, 51, "wave"), (51, 100, "idle"), (100, 110, "lift")]
    said += [(110, 210, "idle"), (210, 220, "lift"), (220, 300, "idle"), (300, 310, "lift")]
    timelines = {name: [Suggestion(*row, 0.8) for row in said] for name in embeddings.recordings}
    assert rows_of(Suggester(embeddings, {}, timelines).timeline(1)) == said

    corrected = Suggester(embeddings, {"p0/day": spans((210, 220, "saw"))}, timelines)
    assert rows_of(corrected.timeline(1)) == [*said[:5], (210, 220, "saw"), *said[6:]]
    assert rows_of(corrected.timeline(0)) == said  # under a span, it shows what the model said
    assert corrected.timeline(1)[0].confidence == pytest.approx(0.8, abs=0.05)


def test_overlapping_rows_of_a_model_follow_a_correction_too():
    embeddings, _ = embeddings_of(SHIFT, SHIFT)
    rows = [Suggestion(0, 310, "idle", 0.9), Suggestion(20, 30, "talk", 0.6)]
    timelines = dict.fromkeys(embeddings.recordings, rows)
    corrected = Suggester(embeddings, {"p0/day": spans((210, 220, "saw"))}, timelines)
    expected = [(0, 210, "idle"), (20, 30, "talk"), (210, 220, "saw"), (220, 310, "idle")]
    assert rows_of(corrected.timeline(1)) == expected


def test_a_mislabelled_span_is_the_one_disagreement():
    embeddings, _ = embeddings_of(SHIFT, SHIFT, SHIFT)
    right = [(0, 20, "idle"), (100, 110, "lift"), (210, 220, "saw"), (300, 310, "lift")]
    labels = {name: spans(*right) for name in embeddings.recordings}
    assert Suggester(embeddings, labels, {}).disagreements([]) == []
    labels["p1/day"] = spans(*right[:3], (300, 310, "saw"))
    [worst] = Suggester(embeddings, labels, {}).disagreements([])
    assert worst[:5] == ("p1/day", 300, 310, "saw", "lift")


def test_a_model_does_not_judge_the_people_it_was_trained_on():
    embeddings, _ = embeddings_of(SHIFT)
    timelines = {"p0/day": [Suggestion(0, 310, "idle", 0.9)]}
    suggester = Suggester(embeddings, {"p0/day": spans((100, 110, "lift"))}, timelines)
    assert [row.predicted for row in suggester.disagreements(["p7"])] == ["idle"]
    assert suggester.disagreements(["P0"]) == []
