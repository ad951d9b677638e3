import numpy as np
import pytest
from scipy.special import softmax

from harlab.decoding.calibration import Calibration, Familiarity
from harlab.decoding.labels import adapt
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import Decoder
from harlab.dsp.viterbi import viterbi

NAMES = list("abcde")


def noisy(truth, margin):
    return margin * np.eye(5)[truth] + np.random.default_rng(0).normal(0, 0.5, (len(truth), 5))


def test_adapting_removes_a_standing_offset():
    truth = np.repeat(np.arange(100) % 5, 10)
    logits = noisy(truth, 1.5) + [1.3, 0, 0, 0, -0.7]
    before, after = ((viterbi(x, 2) == truth).mean() for x in (logits, adapt(logits, 2, 1)))
    assert before < 0.8 < 0.95 < after


@pytest.mark.parametrize("others", [0, 50])
def test_adapting_leaves_a_day_of_one_activity_as_it_is(others):
    truth = np.repeat([0, 1, 0], [500, others, 500])
    assert (viterbi(adapt(noisy(truth, 1.5), 2, 1), 2) == truth).mean() > 0.995


def test_a_long_list_of_captions_gives_the_same_rows_as_a_short_one():
    candidates = np.random.default_rng(0).normal(size=(400, 64)) / 8
    truth = np.repeat(np.arange(30), 70)
    points = Outputs(np.arange(2100), candidates[truth], 1.0, [(0.5, 2099.5)])
    names = [str(index) for index in range(400)]
    long, short = (
        Decoder(names[:n], Calibration.uniform(n, 2, adapt=True)).nearest(points, candidates[:n])
        for n in (400, 30)
    )
    assert [row[:3] for row in long] == [row[:3] for row in short]
    assert [row.name for row in long] == names[:30]


def test_without_calibration_the_confidence_is_the_mean_softmax():
    logits = noisy(np.zeros(20, int), 3)
    outputs = Outputs(np.arange(20), logits, 1.0, [(0, 20)])
    [[row]] = Decoder(NAMES, Calibration.uniform(5, 2)).decode([outputs])
    assert row.confidence == pytest.approx(softmax(logits, 1)[:, 0].mean())


def decoded(truth, distances, causal=False, concurrent=False):
    familiarity = Familiarity(typical=(0.2,) * 5, limit=0.3)
    calibration = Calibration.uniform(5, 2).model_copy(update={"familiarity": familiarity})
    outputs = Outputs(
        np.arange(len(truth)),
        noisy(truth, 8) - 4,
        1.0,
        [(0, len(truth))],
        distances=np.tile(np.array(distances)[:, None], 5),
    )
    [rows] = Decoder(NAMES, calibration, concurrent, causal).decode([outputs])
    return [row[:3] for row in rows]


@pytest.mark.parametrize("concurrent", [False, True])
def test_distant_work_is_unknown_and_a_brief_excess_is_not(concurrent):
    distances = np.repeat([0.2, 0.9, 0.2, 0.45, 0.2], [10, 5, 15, 20, 10])
    rows = decoded(np.zeros(60, int), distances, concurrent=concurrent)
    assert rows == [(0, 30, "a"), (30, 50, "unknown"), (50, 60, "a")]


def test_a_new_worker_who_is_further_off_in_every_class_is_not_unknown():
    truth = np.repeat([0, 1, 2, 3, 4, 0], 20)
    rows = decoded(truth, np.repeat([0.45, 0.8], [105, 15]))
    assert [row for row in rows if row[2] == "unknown"] == [(105, 120, "unknown")]


def test_a_whole_recording_of_unknown_work_is_not_taken_for_a_new_worker():
    assert decoded(np.repeat([0, 3], 200), np.full(400, 0.45)) == [(0, 400, "unknown")]


def test_a_clip_of_three_seconds_can_be_unknown():
    assert decoded(np.zeros(3, int), [0.5] * 3) == [(0, 3, "unknown")]
    assert decoded(np.zeros(3, int), [0.36] * 3) == [(0, 3, "a")]


def test_a_causal_model_says_unknown_a_little_late():
    rows = decoded(np.zeros(60, int), np.repeat([0.2, 0.55], 30), causal=True)
    assert rows == [(0, 35, "a"), (35, 60, "unknown")]
