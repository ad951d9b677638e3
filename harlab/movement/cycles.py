"""Work cycles: their number and time, and the steps that are skipped or out of order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from harlab.recording import NOT_WORN, UNKNOWN

Step = tuple[str, float, float]
"""Its label, start and end."""
Job = Sequence[Step]
"""The work steps of one recording, in order."""

NO_LABEL = "unlabelled"
_MIN_STEPS = 3


class Cycles(NamedTuple):
    number: int
    """How many cycles began, complete or not."""
    seconds: list[float]
    """From each start of the cycle step to the next."""
    orders: list[list[str]]
    """The steps of each complete cycle."""
    has_unknown: list[bool]
    """For each complete cycle, whether any of it was not recognised, or most not labelled."""


def cycles_of(
    jobs: Iterable[Job], cycle_step: str | None, marks: Iterable[Sequence[Step]] = ()
) -> Cycles:
    """A cycle begins with `cycle_step`. Without one, a job of several steps is one cycle.

    `marks` are each job's `unknown`, `not worn` and `NO_LABEL` stretches. Any number of cycles
    may have passed while the sensors were off, so the cycle around such a stretch is not complete.
    """
    number, seconds, orders, has_unknown = 0, [], [], []
    for job, job_marks in zip_longest(jobs, marks, fillvalue=list[Step]()):
        names, cycles = [name for name, _, _ in job], []
        if cycle_step is None and len(set(names)) >= _MIN_STEPS:
            cycles.append((job[0][1], job[-1][2], names))
            number += 1
        # Twice in a row is one interrupted step, unless the job has no other steps.
        only_step = len(set(names)) == 1
        starts = [
            i
            for i, name in enumerate(names)
            if name == cycle_step and (only_step or i == 0 or names[i - 1] != name)
        ]
        cycles += [(job[a][1], job[b][1], names[a:b]) for a, b in pairwise(starts)]
        number += len(starts)
        kinds = np.array([kind for kind, _, _ in job_marks], str)
        firsts, lasts = np.reshape([mark[1:] for mark in job_marks], (-1, 2)).T
        for start, end, order in cycles:
            inside = np.flatnonzero((firsts < end) & (lasts > start))
            shared = lasts[inside].clip(max=end) - firsts[inside].clip(min=start)
            if NOT_WORN not in kinds[inside]:
                seconds.append(end - start)
                orders.append(order)
                is_sparse = shared[kinds[inside] == NO_LABEL].sum() > (end - start) / 2
                has_unknown.append(UNKNOWN in kinds[inside] or bool(is_sparse))
    return Cycles(number, seconds, orders, has_unknown)


def best_cycle_step(jobs: Sequence[Job]) -> str | None:
    """The step that best divides the work into cycles, so that each other step occurs once in each.

    A tie goes to the step whose cycle times vary least.
    """
    names = dict.fromkeys(name for job in jobs for name, _, _ in job)
    costs = {}
    for name in names:
        _, seconds, orders, _ = cycles_of(jobs, name)
        if len(orders) >= 2 and len(orders) >= sum(1 for job in jobs if job) / 2:
            missing = [len(names) - len(set(order)) for order in orders]
            repeated = [len(order) - len(set(order)) for order in orders]
            variation = np.std(seconds) / (np.mean(seconds) or 1)
            costs[name] = round(float(np.add(missing, repeated).mean()), 2), variation
    return min(costs, key=costs.__getitem__, default=None)


def standard_order(orders: Sequence[Sequence[str]]) -> list[str]:
    """The steps that occur in at least half of the cycles, sorted by their median position."""
    positions = defaultdict(list)
    for order in orders:
        for position, name in enumerate(dict.fromkeys(order)):
            positions[name].append(position / len(set(order)))
    common = [name for name in positions if len(positions[name]) >= len(orders) / 2]
    return sorted(common, key=lambda name: float(np.median(positions[name])))


def departures(cycles: Cycles, standard: Sequence[str]) -> dict[str, Counter[str]]:
    """In how many cycles each step was `skipped`, `out of order` or `repeated`.

    Unknown work may be a step that seems skipped, or the middle of one that seems repeated.
    """
    counts = {kind: Counter[str]() for kind in ("skipped", "out of order", "repeated")}
    ranks = {name: rank for rank, name in enumerate(standard)}

    def merit(chain: list[str]) -> tuple[int, int]:
        return len(chain), -sum(ranks[name] for name in chain)

    for order, has_unknown in zip(cycles.orders, cycles.has_unknown, strict=True):
        done = [name for name in dict.fromkeys(order) if name in ranks]
        # The steps in order are the longest subsequence whose ranks increase.
        # Among equally long ones, the step that came too early is the one out of order.
        chains: list[list[str]] = []
        for name in done:
            before = (chain for chain in chains if ranks[chain[-1]] < ranks[name])
            chains.append([*max(before, key=merit, default=[]), name])
        in_order = max(chains, key=merit, default=list[str]())
        counts["out of order"].update(name for name in done if name not in in_order)
        if not has_unknown:
            counts["skipped"].update(name for name in standard if name not in done)
            counts["repeated"].update(name for name, count in Counter(order).items() if count > 1)
    return counts
