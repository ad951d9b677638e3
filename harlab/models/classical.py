"""scikit-learn's classifiers as plain arrays, so that a checkpoint needs no pickle."""

from typing import Any, Literal

import numpy as np

from harlab.errors import HarlabError

Kind = Literal["forest", "tree", "svm", "knn"]
Arrays = dict[str, np.ndarray]

NEIGHBOURS = 5
MOST_SVM_ROWS = 20_000
"""Its time grows with the square of the rows, so it is fitted on a sample."""
_CELLS_AT_ONCE = 2**22


def fit(kind: Kind, x: np.ndarray, y: np.ndarray, trees: int, seed: int) -> Arrays:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    if kind == "knn":
        return {"points": x, "labels": y}
    if kind == "svm":
        order = np.random.default_rng(seed).permutation(len(y))
        kept = np.union1d(order[:MOST_SVM_ROWS], np.unique(y, return_index=True)[1])
        svm = SVC(gamma=1 / x.shape[1]).fit(x[kept], y[kept])
        sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn turns the binary case round
        return {
            "points": x[kept][svm.support_],
            "labels": y[kept][svm.support_],
            "coefficients": sign * svm.dual_coef_,
            "intercepts": sign * svm.intercept_,
        }
    if kind == "tree":
        model: Any = DecisionTreeClassifier(random_state=seed).fit(x, y)
        return _flattened([model.tree_], model.classes_)
    model = RandomForestClassifier(trees, class_weight="balanced", n_jobs=-1, random_state=seed)
    return _flattened([own.tree_ for own in model.fit(x, y).estimators_], model.classes_)


def _flattened(trees: list[Any], classes: np.ndarray) -> Arrays:
    """All nodes in a row. `feature` is the column to test or, in a leaf, `-1 - class`."""
    roots = np.cumsum([0, *(own.node_count for own in trees)])[:-1]
    children = [np.column_stack([own.children_left, own.children_right]) for own in trees]
    features = [
        np.where(own.feature < 0, -1 - classes[own.value[:, 0].argmax(1)], own.feature)
        for own in trees
    ]
    return {
        "roots": roots,
        "branches": np.concatenate(
            [own + root for own, root in zip(children, roots, strict=True)]
        ).astype(np.int32),
        "feature": np.concatenate(features).astype(np.int32),
        "threshold": np.concatenate([own.threshold for own in trees]),
    }


def votes(arrays: Arrays, x: np.ndarray, classes: int) -> np.ndarray:
    """`[row, class]`: the share of trees, neighbours or pairwise contests that each class wins."""
    width = len(arrays["roots"] if "roots" in arrays else arrays["points"])
    decide = _leaves if "roots" in arrays else _contests if "intercepts" in arrays else _neighbours
    shares = np.zeros((len(x), classes))
    for first in range(0, len(x), step := _CELLS_AT_ONCE // width + 1):
        chosen = decide(arrays, x[first : first + step])
        cells = chosen + classes * np.arange(len(chosen))[:, None]
        counts = np.bincount(cells.ravel(), minlength=classes * len(chosen))
        shares[first : first + step] = counts.reshape(-1, classes) / chosen.shape[1]
    return shares


def _leaves(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    feature, nodes = arrays["feature"], np.tile(arrays["roots"], len(x))
    moving = np.arange(len(nodes))
    while len(moving := moving[feature[nodes[moving]] >= 0]):
        now = nodes[moving]
        right = x[moving // len(arrays["roots"]), feature[now]] > arrays["threshold"][now]
        nodes[moving] = arrays["branches"][now, right.astype(int)]
        if (nodes[moving] <= now).any():
            raise HarlabError("The checkpoint is damaged: one of its trees has a loop.")
    return -1 - feature[nodes].reshape(len(x), -1)


def _squared_distances(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (x**2).sum(1)[:, None] - 2 * x @ rows.T + (rows**2).sum(1)


def _neighbours(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    count = min(NEIGHBOURS, len(arrays["points"]))
    return arrays["labels"][
        _squared_distances(x, arrays["points"]).argpartition(count - 1)[:, :count]
    ]


def _contests(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    kernel, labels = np.exp(-_squared_distances(x, arrays["points"]) / x.shape[1]), arrays["labels"]
    classes = np.unique(labels)
    sums = np.stack(
        [kernel[:, labels == c] @ arrays["coefficients"][:, labels == c].T for c in classes], 1
    )
    one, other = np.triu_indices(len(classes), 1)
    margin = sums[:, one, other - 1] + sums[:, other, one] + arrays["intercepts"]
    return classes[np.where(margin > 0, one, other)]
