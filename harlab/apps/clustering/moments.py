"""Moments that between them show a whole cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import TimelineRow

MOMENTS, MOMENT_SECONDS = 4, 5.0
_LEAST_SECONDS = 2.0
"""A shorter bout is shown only where a cluster has no other."""
_MOST_STRETCHES = 400
"""Of a cluster. They are spread evenly over its time."""


class Stretch(NamedTuple):
    """Up to `MOMENT_SECONDS` of one bout. It stands for `weight` seconds, and has its windows'
    `points`."""

    recording: int
    start: float
    end: float
    weight: float
    points: np.ndarray

    @property
    def seconds(self) -> float:
        return self.end - self.start


def stretches_of(
    bouts: Sequence[tuple[int, TimelineRow]], windows: Sequence[Outputs]
) -> list[Stretch]:
    """One starts about every second. `bouts` come with the index of their recording."""
    places = []
    for index, bout in bouts:
        seconds = bout.end - bout.start
        slack = max(0, seconds - MOMENT_SECONDS)
        starts = np.linspace(bout.start, bout.start + slack, int(slack) + 1).tolist()
        places += [(index, at, at + seconds - slack, seconds / len(starts)) for at in starts]
    weights = np.cumsum([weight for *_, weight in places])
    if len(places) > _MOST_STRETCHES:
        share = weights[-1] / _MOST_STRETCHES
        picks = np.searchsorted(weights, (np.arange(_MOST_STRETCHES) + 0.5) * share)
        places = [(*places[pick][:3], share) for pick in picks]
    return [
        Stretch(index, start, end, weight, windows[index].values[windows[index].during(start, end)])
        for index, start, end, weight in places
    ]


def spanning(stretches: Sequence[Stretch]) -> list[tuple[Stretch, float]]:
    """One stretch for each kind of movement in a cluster, with that kind's share of the time.

    The kinds are found by k-means on the windows, and the commonest comes first.
    """
    least = min(_LEAST_SECONDS, max(stretch.seconds for stretch in stretches))
    if not (usable := [one for one in stretches if len(one.points) and one.seconds >= least]):
        return [(stretches[0], 1.0)]
    points = np.vstack([median_filter(stretch.points, (5, 1)) for stretch in usable])
    weights = np.array([stretch.weight for stretch in usable])
    sizes = np.array([len(stretch.points) for stretch in usable])
    count = min(MOMENTS, len(np.unique(points.round(3), axis=0)))
    kinds = KMeans(count, n_init=3, random_state=0)
    centres = kinds.fit(points, sample_weight=np.repeat(weights / sizes, sizes)).cluster_centers_
    distances = np.array([cdist(one.points, centres, "sqeuclidean").mean(0) for one in usable])
    kind_of = distances.argmin(1)
    shares = np.bincount(kind_of, weights) / weights.sum()
    chosen: list[tuple[Stretch, float]] = []
    for kind in sorted(set(kind_of), key=lambda kind: -shares[kind]):
        members = [usable[i] for i in np.argsort(distances[:, kind]) if kind_of[i] == kind]
        chosen.append((_next_to_show(members, [one for one, _ in chosen]), float(shares[kind])))
    return chosen


def _next_to_show(members: Sequence[Stretch], shown: Sequence[Stretch]) -> Stretch:
    """`members` come most typical first. Among their better half, it prefers a recording, or else
    a time, that is not shown yet."""

    def repetition(member: Stretch) -> tuple[bool, bool]:
        alongside = [other for other in shown if other.recording == member.recording]
        overlaps = any(other.start < member.end and member.start < other.end for other in alongside)
        return overlaps, bool(alongside)

    return min(members[: len(members) // 2 + 1], key=repetition)
