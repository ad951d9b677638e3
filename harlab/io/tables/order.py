"""Times that run backwards: counters that wrap, late rows, and clocks that were set back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from harlab.io.tables.times import DAY, NS, UNIT_NS, Instants

_SMALLEST_COUNTER = 2**15
_JITTER = NS // 10


class StepBack(NamedTuple):
    """The rows `[first, stop)` lie in time that the rows above them have covered."""

    first: int
    stop: int
    ns: int
    """How far the clock was set back."""


def period_of(ns: np.ndarray) -> int:
    """The usual step forwards; 0 where there is none."""
    steps = np.diff(ns)
    return int(np.median(steps[steps > 0])) if (steps > 0).any() else 0


def unwrapped(instants: Instants) -> np.ndarray:
    """Carries the times on past each midnight, and past each wrap of a binary counter."""
    ns = instants.ns
    steps = np.diff(ns)
    # Many steps back are rows in no order.
    if not 0 < (steps < -NS).sum() <= 1 + len(ns) / 20 or not (period := period_of(ns)):
        return ns
    longest = -int(steps.min())
    if instants.time_of_day and longest > DAY // 2:
        cycles = [DAY]
    else:
        counters = (tick * 2 ** round(np.log2(longest / tick)) for tick in UNIT_NS.values())
        cycles = [
            cycle
            for cycle, tick in zip(counters, UNIT_NS.values(), strict=True)
            if cycle >= _SMALLEST_COUNTER * tick and instants.basis == "elapsed"
        ]
        cycles += [DAY, DAY // 24, DAY // 2] if instants.time_of_day else [DAY]
        seam = max(1.01 * period, min(5 * period, NS / 4))  # a few packets may be lost there
        cycles = [cycle for cycle in cycles if 0 < cycle - longest <= seam]
    if not cycles or cycles[0] * float((steps < -cycles[0] // 2).sum()) > 1e18:
        return ns
    # A row from before the wrap may arrive after it.
    turns = (steps < -cycles[0] // 2).astype(np.int64) - (steps > cycles[0] - NS)
    return ns + np.append(0, np.cumsum(turns)) * int(cycles[0])


def steps_back(ns: np.ndarray, cells: pd.DataFrame, channels: Sequence[str]) -> list[StepBack]:
    """The places that sorting would get wrong, by interleaving or swapping stretches of time.

    Sorting is right for jitter, for rows that come late or twice, for rows in no order at all, and
    for sensors that take turns to fill their own `channels`.
    """
    if (np.diff(ns) >= -_JITTER).all() or (np.diff(ns) <= 0).all():
        return []
    signals = cells[[*channels]]
    rows = np.flatnonzero(~signals.set_axis(ns).reset_index(names="").duplicated().to_numpy())
    ns, period = ns[rows], period_of(ns[rows])
    spacing = period_of(np.sort(ns))
    steps, tolerance = np.diff(ns), max(_JITTER, 3 * spacing)
    if (steps < -tolerance).mean() > 0.2 and len(np.unique(ns)) > 0.75 * len(ns):
        return []
    latest = np.maximum.accumulate(ns)
    behind = np.append(False, ns[1:] <= latest[:-1])
    edges = np.flatnonzero(np.diff(behind, append=False)).reshape(-1, 2) + 1
    in_order, filled, places = ns[~behind], signals.notna().to_numpy()[rows], []
    for first, stop in edges[edges[:, 1] - edges[:, 0] >= 3].tolist():
        first += int(np.argmax(ns[first:stop] < latest[first]))  # past rows that only tie
        low, high = ns[first:stop].min(), ns[first:stop].max()
        if latest[first] - low <= tolerance or not (filled[first] & filled[first - 1]).any():
            continue
        if (stop - first) * spacing / 0.7 < latest[first] - low < NS:  # too few rows for a step
            continue
        overlap = np.searchsorted(in_order, high, "right") - np.searchsorted(in_order, low)
        if overlap >= 3 or in_order[0] - high > tolerance:
            size = int(latest[first] - ns[first]) + period
            places.append(StepBack(int(rows[first]), int(rows[stop - 1]) + 1, size))
    return places


def spliced(ns: np.ndarray, period: int) -> np.ndarray:
    """The times as if each step back had been one period forwards."""
    steps = np.diff(ns)
    return ns[0] + np.append(0, np.cumsum(np.where(steps < -_JITTER, period, steps)))
