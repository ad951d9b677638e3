from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from harlab.metrics.segments import edit_score
from harlab.metrics.timeline import Case, Scores, official_f1
from harlab.recording import Segment


def seconds(labels):
    """One letter a second; `0`, `?` and `-` stand for names, and a space is unlabelled."""
    names = {"0": "null", "?": "unknown", "-": "not worn"}
    return [Segment(i, i + 1, (names.get(c, c),)) for i, c in enumerate(labels) if c != " "]


def score(cases, known):
    return Scores(cases, known).to_dict()


def scores(true, predicted, known="ab"):
    return score([Case("p", seconds(true), seconds(predicted))], list(known))


@given(st.lists(st.tuples(st.sampled_from("0abc"), st.sampled_from("0abd?-")), min_size=1))
def test_window_scores_equal_scikit_learns_with_and_without_null(pairs):
    metrics = scores(*zip(*pairs, strict=True), known=["null", *"abd"])
    for summary, kept in (
        (metrics, pairs),
        (metrics["without_null"], [p for p in pairs if p[0] != "0"]),
    ):
        if kept:
            true, predicted = zip(*kept, strict=True)
            expected = precision_recall_fscore_support(
                true, predicted, labels=sorted(set(true)), average="macro", zero_division=0
            )
            assert [summary[f"macro_{n}"] for n in ("precision", "recall", "f1")] == pytest.approx(
                expected[:3]
            )
            assert summary["accuracy"] == pytest.approx(accuracy_score(true, predicted))


def test_unused_classes_do_not_change_macro_f1():
    assert scores("aabb", "abbb")["macro_f1"] == scores("aabb", "abbb", "abcdefg")["macro_f1"]


def test_unlabelled_time_is_skipped_and_unpredicted_time_is_missed():
    metrics = scores("aa  aa", "aabba ")
    assert metrics["accuracy"] == 0.75
    assert (metrics["seconds"], metrics["seconds_without_prediction"]) == (4, 1)


def test_segment_scores_punish_a_flicker():
    # The pieces of `a` overlap the truth by 0.4 and 0.5; there are 2 true and 4 predicted segments.
    metrics = scores("a" * 10 + "b" * 10, "aaaabaaaaa" + "b" * 10)
    assert [metrics[f"segment_f1_{overlap}"] for overlap in (10, 25, 50)] == pytest.approx(
        [2 / 3] * 3
    )
    assert metrics["edit_score"] == 0.5
    late = scores("a" * 10 + "b" * 10, "aa" + "b" * 18)
    assert [late[f"segment_f1_{overlap}"] for overlap in (10, 25, 50)] == [1, 0.5, 0.5]


@given(*[st.lists(st.integers(0, 2), min_size=1, max_size=8)] * 2)
def test_the_edit_score_follows_the_definition_of_levenshtein(one, other):
    @cache
    def distance(i, j):
        if not i or not j:
            return i + j
        change = distance(i - 1, j - 1) + (one[i - 1] != other[j - 1])
        return min(distance(i - 1, j) + 1, distance(i, j - 1) + 1, change)

    expected = 1 - distance(len(one), len(other)) / max(len(one), len(other))
    assert edit_score(np.array(one), np.array(other)) == pytest.approx(expected)


def test_a_span_is_right_when_its_class_covers_most_of_it():
    true = [Segment(0, 5, ("a",)), Segment(5, 10, ("b",))]
    assert score([Case("p", true, seconds("abaab" + "bb   "))], ["a", "b"])["span_accuracy"] == 0.5


def test_each_subject_has_scores_of_their_own():
    cases = [Case("p", seconds("ab"), seconds("ab")), Case("q", seconds("ab"), seconds("ba"))]
    metrics = score(cases, ["a", "b"])
    assert metrics["accuracy"] == 0.5
    assert [summary["accuracy"] for summary in metrics["per_subject"].values()] == [1, 0]


def test_the_official_score_reads_the_end_of_each_clock_second_over_fixed_classes():
    # Zero is at 0.25 s past a clock second, so seconds end at 0.75, 1.75 and 2.75.
    predicted = [Segment(0, 0.7, ("b",)), Segment(0.7, 0.8, ("a",)), Segment(0.8, 3, ("b",))]
    case = Case("p", seconds("ab0"), predicted, origin=1_700_000_000_250_000_000)
    assert official_f1([case], ["a", "b"], ["a", "b", "c", "d"]) == 0.5


@given(st.lists(st.tuples(*[st.sets(st.sampled_from("abc"), min_size=1)] * 2), min_size=1))
def test_concurrent_classes_score_as_scikit_learns_multi_label(pairs):
    sides = list(zip(*pairs, strict=True))
    timelines = [
        [Segment(i, i + 1, tuple(labels)) for i, labels in enumerate(side)] for side in sides
    ]
    true, predicted = (
        np.array([[c in labels for c in "abc"] for labels in side]) for side in sides
    )
    metrics = score([Case("p", *timelines)], list("abc"))
    _, _, f1, _ = precision_recall_fscore_support(
        true, predicted, labels=np.flatnonzero(true.any(0)), average="macro", zero_division=0
    )
    assert (metrics["macro_f1"], metrics["accuracy"]) == pytest.approx(
        (f1, accuracy_score(true, predicted))
    )
    assert np.sum(metrics["confusion"]["seconds"]) == pytest.approx(true.sum())


def test_unknown_and_not_worn_are_misses_and_no_classes():
    true, predicted = "aaaabbbb00", "aa??bbb--?"
    metrics = scores(true, predicted, known=["a", "b", "null"])
    assert metrics["accuracy"] == 0.5
    assert metrics["macro_f1"] == pytest.approx((2 / 3 + 6 / 7 + 0) / 3)
    assert (metrics["segment_f1_50"], metrics["edit_score"]) == (1, 1)
    assert list(metrics["per_class"]) == ["a", "b", "null"]
    assert metrics["confusion"]["classes"] == ["a", "b", "null", "unknown", "not worn"]
    assert [row[3:] for row in metrics["confusion"]["seconds"][:3]] == [[2, 0], [0, 1], [1, 1]]
    case = Case("p", seconds(true), seconds(predicted))
    assert official_f1([case], "ab", "ab") == pytest.approx((2 / 3 + 6 / 7) / 2)


@pytest.mark.parametrize("known", [["a"], ["a", "Unknown"]])
def test_the_users_own_class_unknown_scores_as_any_other(known):
    named, plain = scores("aa???a", "a???-a", known), scores("aabbba", "abbb-a")
    assert named["per_subject"] == plain["per_subject"]
