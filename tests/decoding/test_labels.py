from itertools import product

import numpy as np
import pytest
from harlab.inference.decoding import Decoding, Outputs, adapt, nearest, viterbi
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(0, 1000), st.integers(1, 6), st.floats(0, 3))
def test_the_best_path_is_the_best_of_all_paths(seed, steps, cost):
    logits = np.random.default_rng(seed).normal(size=(steps, 3))

    def total(path):
        return logits[np.arange(steps), path].sum() - cost * np.count_nonzero(np.diff(path))

    best = max(total(list(path)) for path in product(range(3), repeat=steps))
    assert total(viterbi(logits, cost)) == pytest.approx(best)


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
    long, short = (nearest(points, candidates[:n], names[:n], Decoding()) for n in (400, 30))
    assert [row[:3] for row in long] == [row[:3] for row in short]
    assert [row.name for row in long] == names[:30]
