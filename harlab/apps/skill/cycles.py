"""Work cycles: their number and time, and the steps that are skipped or out of order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

Step = tuple[str, float, float]
"""Its label, start and end."""
Job = Sequence[Step]
"""The work steps of one recording, in order."""

_LEAST_STEPS = 3


class Cycles(NamedTuple):
    number: int
    seconds: list[float]
    """From each start of the marking step to the next."""
    orders: list[list[str]]
    """The steps of each whole cycle."""


def cycles_of(jobs: Iterable[Job], marker: str | None) -> Cycles:
    """Without a `marker`, a recording of several steps is one cycle."""
    found = Cycles(0, [], [])
    for job in jobs:
        names = [name for name, _, _ in job]
        if marker is None and len(set(names)) >= _LEAST_STEPS:
            found.seconds.append(job[-1][2] - job[0][1])
            found.orders.append(names)
            found = found._replace(number=found.number + 1)
        # A marking step that is merely interrupted does not begin a cycle.
        alone = len(set(names)) == 1
        marks = [
            n
            for n, name in enumerate(names)
            if name == marker and (alone or not n or names[n - 1] != name)
        ]
        found.seconds.extend(job[b][1] - job[a][1] for a, b in pairwise(marks))
        found.orders.extend(names[a:b] for a, b in pairwise(marks))
        found = found._replace(number=found.number + len(marks))
    return found


def most_regular(jobs: Sequence[Job]) -> str | None:
    """The step between two of which every other comes most nearly once; then the most even one."""
    counts = Counter(name for job in jobs for name, _, _ in job)
    ranks = {}
    for marker in counts:
        _, seconds, orders = cycles_of(jobs, marker)
        if len(orders) >= 2 and len(orders) >= sum(1 for job in jobs if job) / 2:
            misses = [len(counts) - len(set(own)) + len(own) - len(set(own)) for own in orders]
            ranks[marker] = (
                round(float(np.mean(misses)), 2),
                np.std(seconds) / (np.mean(seconds) or 1),
            )
    return min(ranks, key=ranks.__getitem__, default=None)


def usual_order(orders: Sequence[Sequence[str]]) -> list[str]:
    """The steps of at least half the cycles, by their median place."""
    places = defaultdict(list)
    for order in orders:
        for place, name in enumerate(dict.fromkeys(order)):
            places[name].append(place / len(set(order)))
    usual = [name for name, own in places.items() if len(own) >= len(orders) / 2]
    return sorted(usual, key=lambda name: float(np.median(places[name])))


def departures(orders: Sequence[Sequence[str]], usual: Sequence[str]) -> dict[str, Counter[str]]:
    """In how many cycles each step was `skipped`, `out of order` or `repeated`."""
    found = {kind: Counter[str]() for kind in ("skipped", "out of order", "repeated")}
    ranks = {name: rank for rank, name in enumerate(usual)}
    for order in orders:
        done = [name for name in dict.fromkeys(order) if name in ranks]
        longest: list[list[str]] = []  # of the steps in their usual order that end with each
        for name in done:
            before = (own for own in longest if ranks[own[-1]] < ranks[name])
            longest.append([*max(before, key=len, default=[]), name])
        found["skipped"].update(name for name in usual if name not in done)
        in_order = max(longest, key=len, default=list[str]())
        found["out of order"].update(name for name in done if name not in in_order)
        found["repeated"].update(name for name, count in Counter(order).items() if count > 1)
    return found
