from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.dsp.viterbi import viterbi


@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([(), (3,), (6, 3)]))
def test_the_best_path_is_the_best_of_all_paths(seed, steps, shape):
    random = np.random.default_rng(seed)
    scores, cost = random.normal(size=(steps, 3)), random.uniform(0, 3, shape)
    cost = cost[:steps] if len(shape) == 2 else cost
    entering = np.broadcast_to(cost, scores.shape)

    def total(path):
        changes = [
            entering[at, now] for at, (was, now) in enumerate(pairwise(path), 1) if was != now
        ]
        return scores[np.arange(steps), path].sum() - sum(changes)

    best = max(total(list(path)) for path in product(range(3), repeat=steps))
    assert total(viterbi(scores, cost)) == pytest.approx(best)
