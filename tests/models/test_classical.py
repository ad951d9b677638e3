import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from harlab import HarlabError
from harlab.models import classical

PEERS = {
    "forest": RandomForestClassifier(9, class_weight="balanced", random_state=0),
    "tree": DecisionTreeClassifier(random_state=0),
    "svm": SVC(gamma=1 / 3),
    "knn": KNeighborsClassifier(),
}


def blobs(seed, labels):
    random = np.random.default_rng(seed)
    y = random.choice(labels, 300)
    return np.float32(random.normal(size=(300, 3)) + y[:, None] / 2), y


@pytest.mark.parametrize("labels", [[0, 2], [0, 1, 3, 4]])
@pytest.mark.parametrize("kind", PEERS)
def test_plain_arrays_predict_what_scikit_learn_does(kind, labels):
    (x, y), (new, _) = blobs(0, labels), blobs(1, labels)
    predicted = classical.votes(classical.fit(kind, x, y, 9, 0), new, 5).argmax(1)
    np.testing.assert_array_equal(predicted, PEERS[kind].fit(x, y).predict(new))


def test_a_tree_with_a_loop_is_refused():
    arrays = classical.fit("tree", *blobs(0, [0, 1]), 1, 0)
    arrays["branches"][0] = 0
    with pytest.raises(HarlabError, match="loop"):
        classical.votes(arrays, blobs(1, [0])[0], 2)
