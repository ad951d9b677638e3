import numpy as np
import pytest

from harlab.apps.clustering import imbalance


@pytest.mark.parametrize(("share", "count", "size"), [(0.5, 4, 200), (0.7, 7, 85), (0.9, 20, 22)])
def test_chunks_follow_equations_1_and_2(share, count, size):
    mixtures = list(imbalance.mixtures([np.arange(400), np.arange(400), np.arange(300)], share))
    assert [tuple(map(len, mixture)) for mixture in mixtures] == [(400, size, size)] * count
    assert (mixtures[0][2][0], mixtures[-1][1][-1], mixtures[-1][2][-1]) == (0, 399, 299)
    assert mixtures[1][1][0] == round((400 - size) / (count - 1))


def test_pruning_drops_the_quiet_column_and_the_later_twin():
    rows = np.random.default_rng(0).uniform(size=(200, 4))
    rows[:, 1], rows[:, 3] = np.arange(200) == 0, 5 - rows[:, 0]
    assert imbalance.pruned(rows) == [0, 2]


@pytest.mark.parametrize("model", imbalance.MODELS)
def test_selection_finds_the_feature_that_tells_the_classes_apart(model):
    random = np.random.default_rng(0)
    person = [
        np.column_stack([random.uniform(size=30), random.normal(n, 0.03, 30)]) for n in range(3)
    ]
    assert imbalance.forward_selection(model, person, 0) == [1]
    assert imbalance.ari(model, person, [1], 0) == 1
