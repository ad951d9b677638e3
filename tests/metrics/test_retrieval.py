import numpy as np
import pytest
from sklearn.metrics import top_k_accuracy_score

from harlab.metrics.retrieval import recall


def noisy_pairs(count, noise):
    items = np.random.default_rng(1).normal(size=(count, 8))
    return items + noise * np.random.default_rng(2).normal(size=(count, 8)), items


@pytest.mark.parametrize("k", [1, 5])
def test_recall_is_top_k_accuracy(k):
    queries, items = noisy_pairs(60, 1.5)
    metrics = recall(queries, items, np.arange(60))
    expected = top_k_accuracy_score(np.arange(60), queries @ items.T, k=k)
    assert metrics[f"recall_at_{k}"].mean() == pytest.approx(expected)
    assert (metrics["gallery"].mean(), metrics[f"chance_at_{k}"].mean()) == pytest.approx(
        (60, k / 60)
    )


@pytest.mark.parametrize(("distinct", "gallery"), [(False, 100), (True, 8)])
def test_unrelated_items_score_the_stated_chance(distinct, gallery):
    metrics = recall(*noisy_pairs(5030, 1e6), np.arange(5030) % 8, distinct)
    assert set(metrics["gallery"]) == {gallery}
    for k in (1, 5):
        assert metrics[f"recall_at_{k}"].mean() == pytest.approx(
            metrics[f"chance_at_{k}"].mean(), abs=0.02
        )


def test_a_collapsed_model_finds_nothing():
    assert not recall(np.ones((20, 3)), np.ones((20, 3)), np.arange(20))["recall_at_5"].any()
