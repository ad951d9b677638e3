import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve

from harlab.data.truth import segments_of
from harlab.metrics.calibration import calibration_error, confidence_scores, reliability
from harlab.metrics.timeline import Case, Scores
from harlab.recording import Span


def case_of(true, rows):
    def segments(spans):
        return segments_of(
            [Span(a, b, {"label": name}) for a, b, name, *_ in spans], "label", (), []
        )

    return Case("p", segments(true), segments(rows), rows=rows)


def scores(true, rows, known="ab", step=1.0):
    return confidence_scores([case_of(true, rows)], list(known), step)


def curve(metrics):
    return [tuple(point.values()) for point in metrics["accuracy_by_share_kept"]]


def test_the_bins_equal_scikit_learns():
    random = np.random.default_rng(0)
    confidence = np.append(random.random(500), [0, 1])
    correct = random.random(502) < confidence**2
    accuracy, mean = calibration_curve(correct, confidence, n_bins=10)
    bins = reliability(confidence, correct)
    assert [row["accuracy"] for row in bins] == pytest.approx(accuracy)
    assert [row["confidence"] for row in bins] == pytest.approx(mean)
    shares = np.histogram(confidence, 10, (0, 1))[0] / 502
    assert calibration_error(confidence, correct) == pytest.approx(shares @ abs(accuracy - mean))


@pytest.mark.parametrize("step", [1.0, 0.25])
def test_rows_weigh_by_their_labelled_time(step):
    true = [(0, 6, "a"), (6, 10, "b"), (50, 60, "b")]
    metrics = scores(true, [(0, 8, "a", 0.95), (8, 50, "b", 0.55)], step=step)
    assert metrics["calibration_error"] == pytest.approx(0.8 * (0.95 - 0.75) + 0.2 * (1 - 0.55))
    assert curve(metrics) == [(0.95, 0.4, 0.75), (0.55, 0.5, 0.8)]


def test_unknown_is_right_only_on_work_that_the_model_never_learnt():
    true = [(0, 3, "new"), (3, 4, "a"), (4, 6, "new"), (6, 8, "b")]
    metrics = scores(true, [(0, 4, "unknown", 0.75), (4, 6, "not worn", 1.0), (6, 8, "b", 0.5)])
    assert [row["accuracy"] for row in metrics["reliability"]] == [1, 0.75, 0]
    assert (metrics["seconds_unknown"], metrics["seconds_not_worn"]) == (4, 2)
    assert curve(metrics) == [(0.5, 0.25, 1)]


def test_a_class_called_unknown_is_calibrated_as_any_other():
    true = [(0, 2, "Unknown"), (2, 4, "new")]
    metrics = scores(true, [(0, 4, "Unknown", 0.5)], known=["a", "Unknown"])
    assert (metrics["calibration_error"], curve(metrics)) == (0, [(0.5, 1, 0.5)])


def test_concurrent_rows_are_judged_one_by_one():
    metrics = scores([(0, 4, "a"), (0, 1, "b")], [(0, 4, "a", 1.0), (0, 2, "b", 0.5)])
    assert metrics["calibration_error"] == 0
    assert curve(metrics) == [(1, 0.5, 1), (0.5, 1, 0.75)]


def test_there_is_no_error_without_a_prediction():
    assert "calibration_error" not in scores([(0, 4, "a")], [])
    assert curve(scores([(0, 4, "a")], [(0, 4, "not worn", 1.0)])) == []


@given(
    st.lists(st.integers(-40, 400), min_size=4, max_size=30, unique=True),
    st.sampled_from([1.0, 0.5, 0.2]),
)
def test_keeping_everything_gives_the_accuracy(edges, step):
    def spans(times):
        times = [-5, *(time / 10 for time in sorted(times)), 41]
        return [(times[i], times[i + 1], "ab"[i % 2], 1 / (i + 1)) for i in range(len(times) - 1)]

    case = case_of(spans(edges[::2]), spans(edges[1::2]))
    last = confidence_scores([case], "ab", step)["accuracy_by_share_kept"][-1]
    assert (last["share"], last["accuracy"]) == (
        1,
        Scores([case], "ab", step).summary()["accuracy"],
    )
