"""The office clustering paper's study: feature selection, four models, and chunked mixtures."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import minmax_scale
from sklekmeans import EKMeans

from harlab.errors import HarlabError

MODELS: dict[str, Callable[[int, int], Any]] = {
    "k-means": lambda count, seed: KMeans(count, random_state=seed),
    "Gaussian mixture": lambda count, seed: GaussianMixture(
        count, reg_covar=1e-5, random_state=seed
    ),
    "Ward": lambda count, seed: AgglomerativeClustering(count),
    "Equilibrium k-means": lambda count, seed: EKMeans(count, random_state=seed),
}
CHUNKS = {0.33: 1, 0.5: 4, 0.7: 7, 0.9: 20}
"""The number of mixtures, by the share of the first class. A single one holds every window."""
MIN_VARIANCE, MAX_CORRELATION, MIN_GAIN = 0.05, 0.99, 0.01
SHUFFLES = 10
SET_SIZES = range(4, 9)

Person = Sequence[np.ndarray]
"""By class, its windows in order of time, `[window, feature]`."""


def ari(model: str, classes: Person, columns: Sequence[int], seed: int) -> float:
    """Scaling is fitted anew on every mixture."""
    x = minmax_scale(np.vstack(classes)[:, list(columns)])
    truth = np.repeat(np.arange(len(classes)), list(map(len, classes)))
    with warnings.catch_warnings(action="ignore"):  # a feature may have fewer values than clusters
        return float(adjusted_rand_score(truth, MODELS[model](len(classes), seed).fit_predict(x)))


def pruned(rows: np.ndarray) -> list[int]:
    """The columns that vary and, of two that are nearly the same, the earlier."""
    scaled = minmax_scale(rows)
    varied = np.flatnonzero(scaled.var(0) > MIN_VARIANCE)
    if len(varied) < 2:
        return varied.tolist()
    alike = np.triu(np.abs(np.corrcoef(scaled[:, varied].T)) >= MAX_CORRELATION, 1)
    return varied[~alike.any(0)].tolist()


def forward_selection(model: str, person: Person, seed: int) -> list[int]:
    """The best set of `SHUFFLES` passes, in each of which a feature stays if it raises the ARI."""
    candidates, random = pruned(np.vstack(person)), np.random.default_rng(seed)
    score = cache(lambda columns: ari(model, person, columns, seed))
    passes = []
    for _ in range(SHUFFLES):
        kept, best = list[int](), 0.0
        for column in random.permutation(candidates).tolist():
            if best >= 1 - MIN_GAIN:
                break
            if (with_column := score(tuple(sorted([*kept, column])))) > best + MIN_GAIN:
                kept, best = [*kept, column], with_column
        passes.append((best, kept))
    return max(passes, key=itemgetter(0))[1]


def vote(model: str, people: Sequence[Person], sets: Sequence[list[int]], seed: int) -> list[int]:
    """The commonest features of `sets`, in the number that serves these people best."""
    ranked = [column for column, _ in Counter(chain(*sets)).most_common()]
    if not ranked:
        raise HarlabError("No feature varies with the activities. Is the sensor flat?")
    choices = {tuple(ranked[:size]): None for size in SET_SIZES}
    return list(
        max(choices, key=lambda kept: sum(ari(model, person, kept, seed) for person in people))
    )


def mixtures(person: Person, share: float) -> Iterator[Person]:
    """All of the first class, with evenly spaced chunks of the others (equations 1 and 2)."""
    main, *others = person
    if (count := CHUNKS[share]) == 1:
        yield person
        return
    size = max(1, math.floor(round((len(main) / share - len(main)) / len(others), 6)))
    for chunk in range(count):
        starts = [round(chunk * max(0, len(rows) - size) / (count - 1)) for rows in others]
        chunks = (rows[start : start + size] for rows, start in zip(others, starts, strict=True))
        yield [main, *chunks]
