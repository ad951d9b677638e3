"""Which moments to label next, and which resemble a given one."""

from collections.abc import Iterator

import numpy as np

from harlab.apps.review.advice import Moment
from harlab.apps.review.embeddings import Embeddings

WINDOWS_A_MOMENT = 4
_SHARPNESS, _DENSITY_SHARPNESS = 8.0, 4.0
"""Two points are alike by `exp(sharpness * (cosine - 1))`."""
_CANDIDATES, _WITNESSES = 6000, 3000
_MOST_RATED = 60_000
_MOST_LABELLED = 4000
_BOUT_SHARE, _LONGEST_BOUT = 0.8, 60
"""A similar moment goes on while it keeps this share of its similarity, up to so many windows."""


def likeness(points: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    """`[point, other]`, from about 0 to 1."""
    products = points @ (sharpness * others.T)
    products -= sharpness
    return np.exp(products, out=products)


def _in_context(embeddings: Embeddings, windows: np.ndarray) -> np.ndarray:
    """The mean of each window's point and its two neighbours'."""
    points, follows = embeddings.points, np.append(embeddings.follows(), False)
    total = points[windows] + points[windows - follows[windows]]
    total += points[windows + follows[windows + 1]]
    return total / np.linalg.norm(total, axis=1, keepdims=True).clip(min=1e-9)


class Picker:
    """Each pick is the moment that is most like work which nothing labelled is like yet.

    That is greedy facility location, judged on a sample of windows, the witnesses. A witness
    counts less the more windows are like it, so that a rare activity is reached as soon as a common
    one, and a one-off move, which is like nothing else, comes late.
    """

    def __init__(self, embeddings: Embeddings, seed: int = 0) -> None:
        self._embeddings, points = embeddings, embeddings.points
        random = np.random.default_rng(seed)
        rated = random.permutation(len(points))[:_MOST_RATED]
        usual = points[rated[:_WITNESSES]]
        blocks = np.array_split(points[rated], len(rated) // 2000 + 1)
        density = [likeness(block, usual, _DENSITY_SHARPNESS).sum(1) for block in blocks]
        rarity = 1 / np.concatenate(density).astype(np.float64).clip(min=1)
        # Rare windows are drawn more often, and weigh as much less.
        drawn = np.argsort(random.exponential(size=len(rated)) / rarity)
        chance = -np.expm1(-rarity * _WITNESSES / rarity.sum())
        weights = rarity / chance if len(rated) > _WITNESSES else rarity
        self._witnesses = rated[drawn[:_WITNESSES]]
        self._weights = weights[drawn[:_WITNESSES]].astype(np.float32)
        self._candidates = np.sort(rated[drawn[:_CANDIDATES]])
        self._likeness = likeness(
            _in_context(embeddings, self._candidates), points[self._witnesses], _SHARPNESS
        )

    @property
    def witnesses(self) -> np.ndarray:
        return self._witnesses

    def picks(self, is_labelled: np.ndarray, doubt: np.ndarray | float = 1) -> Iterator[range]:
        """The windows of each moment, best first, until no unlabelled candidate is left.

        `doubt` says, for each of the `witnesses`, how much a label would tell there.
        """
        points, is_taken = self._embeddings.points, is_labelled.copy()
        follows = np.append(self._embeddings.follows(), False)
        labelled = np.flatnonzero(is_labelled)
        labelled = points[labelled[:: len(labelled) // _MOST_LABELLED + 1]]
        reached = likeness(labelled, points[self._witnesses], _SHARPNESS).max(0, initial=0)
        weights = (self._weights * doubt).astype(np.float32)
        # A gain only falls as moments are picked, so a stale one is an upper bound.
        gains = np.concatenate(
            [(rows - reached).clip(min=0) @ weights for rows in np.array_split(self._likeness, 12)]
        )
        gains[is_taken[self._candidates]] = -1
        while gains[best := gains.argmax()] >= 0:
            gains[best] = (self._likeness[best] - reached).clip(min=0) @ weights
            if gains[best] >= gains.max():
                windows = _grown(int(self._candidates[best]), is_taken, follows)
                is_taken[windows.start : windows.stop] = True
                gains[is_taken[self._candidates]] = -1
                reached = np.maximum(reached, self._likeness[best])
                yield windows


def _grown(centre: int, is_taken: np.ndarray, follows: np.ndarray) -> range:
    """To both sides, as far as the signal is unbroken and free."""
    first, stop = centre, centre + 1
    for step in range(2 * WINDOWS_A_MOMENT):
        if stop - first == WINDOWS_A_MOMENT:
            break
        if step % 2:
            stop += int(follows[stop] and not is_taken[stop])
        else:
            first -= int(follows[first] and not is_taken[first - 1])
    return range(first, stop)


def as_moment(embeddings: Embeddings, windows: range, reason: str) -> Moment:
    recording, (start, end) = embeddings.time_of(windows.start, windows.stop)
    return Moment(embeddings.recordings[recording], start, end, reason)


def similar(embeddings: Embeddings, example: range, is_labelled: np.ndarray) -> Iterator[Moment]:
    """Unlabelled bouts, the most alike first. The example's own bout is passed over."""
    query = embeddings.points[example.start : example.stop].mean(0)
    cosines = embeddings.points @ (query / max(float(np.linalg.norm(query)), 1e-9))
    follows, is_taken = np.append(embeddings.follows(), False), is_labelled.copy()

    def bout(first: int, stop: int, least: float) -> range:
        def joins(window: int) -> bool:
            is_short = stop - first < _LONGEST_BOUT
            return is_short and not is_taken[window] and cosines[window] >= least

        while follows[first] and joins(first - 1):
            first -= 1
        while follows[stop] and joins(stop):
            stop += 1
        before, after = first, stop  # its fringe would otherwise come up as a further moment
        for _ in range(2):
            before, after = before - int(follows[before]), after + int(follows[after])
        is_taken[before:after] = True
        return range(first, stop)

    bout(example.start, example.stop, _BOUT_SHARE * cosines[example.start : example.stop].mean())
    for window in map(int, np.argsort(-cosines)):
        if cosines[window] <= 0:
            return
        if not is_taken[window]:
            windows = bout(window, window + 1, _BOUT_SHARE * cosines[window])
            yield as_moment(embeddings, windows, f"Similarity {cosines[window]:.2f}")
