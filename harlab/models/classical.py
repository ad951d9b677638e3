"""scikit-learn's classifiers as plain arrays, so that a checkpoint needs no pickle."""

from typing import Any, Literal

import numpy as np

from harlab.errors import HarlabError

Kind = Literal["forest", "tree", "svm", "knn"]
Arrays = dict[str, np.ndarray]

NEIGHBOURS = 5
MOST_SVM_ROWS = 20_000
"""An SVM's training time grows with the square of the rows, so it is fitted on a sample."""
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
        sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn flips the binary case's sign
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
    return _flattened([tree.tree_ for tree in model.fit(x, y).estimators_], model.classes_)


def _flattened(trees: list[Any], classes: np.ndarray) -> Arrays:
    """All trees' nodes end to end. `feature` is the column to test or, in a leaf, `-1 - class`."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    features = [
        np.where(tree.feature < 0, -1 - classes[tree.value[:, 0].argmax(1)], tree.feature)
        for tree in trees
    ]
    return {
        "roots": roots,
        "branches": np.concatenate(
            [tree + root for tree, root in zip(children, roots, strict=True)]
        ).astype(np.int32),
        "feature": np.concatenate(features).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
    }


def votes(arrays: Arrays, x: np.ndarray, classes: int) -> np.ndarray:
    """`[row, class]`: the share of trees, neighbours or one-vs-one SVMs that each class wins."""
    width = len(arrays["roots"] if "roots" in arrays else arrays["points"])
    decide = (
        _leaves if "roots" in arrays else _one_vs_one if "intercepts" in arrays else _neighbours
    )
    shares = np.zeros((len(x), classes))
    for first in range(0, len(x), step := _CELLS_AT_ONCE // width + 1):
        chosen = decide(arrays, x[first : first + step])
        cells = chosen + classes * np.arange(len(chosen))[:, None]
        counts = np.bincount(cells.ravel(), minlength=classes * len(chosen))
        shares[first : first + step] = counts.reshape(-1, classes) / chosen.shape[1]
    return shares


def _leaves(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    feature, nodes = arrays["feature"], np.tile(arrays["roots"], len(x))
    active = np.arange(len(nodes))
    while len(active := active[feature[nodes[active]] >= 0]):
        current = nodes[active]
        right = x[active // len(arrays["roots"]), feature[current]] > arrays["threshold"][current]
        nodes[active] = arrays["branches"][current, right.astype(int)]
        if (nodes[active] <= current).any():
            raise HarlabError("The checkpoint is damaged: one of its trees has a loop.")
    return -1 - feature[nodes].reshape(len(x), -1)


def _squared_distances(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (x**2).sum(1)[:, None] - 2 * x @ rows.T + (rows**2).sum(1)


def _neighbours(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    count = min(NEIGHBOURS, len(arrays["points"]))
    return arrays["labels"][
        _squared_distances(x, arrays["points"]).argpartition(count - 1)[:, :count]
    ]


def _one_vs_one(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    kernel, labels = np.exp(-_squared_distances(x, arrays["points"]) / x.shape[1]), arrays["labels"]
    classes = np.unique(labels)
    sums = np.stack(
        [kernel[:, labels == c] @ arrays["coefficients"][:, labels == c].T for c in classes], 1
    )
    one, other = np.triu_indices(len(classes), 1)
    margin = sums[:, one, other - 1] + sums[:, other, one] + arrays["intercepts"]
    return classes[np.where(margin > 0, one, other)]
