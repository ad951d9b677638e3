"""A sensor at any zoom: its own samples where they fit the plot, and else their envelope."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from harlab.apps.review import pyramid
from harlab.apps.review.arrays import Arrays
from harlab.data.cache import Facts
from harlab.dsp.channels import triples
from harlab.dsp.timing import covered, measured_rate
from harlab.errors import HarlabError
from harlab.recording import Signal

_DIGITS = 7
"""Of a float32."""
_ROWS_FOR_RANGE = 100_000
_MOST_IN_A_GROUP = 8


def prepared(signal: Signal) -> tuple[Facts, Arrays]:
    """What the page is told of a sensor, and the arrays that `plot_points` reads."""
    times, values = signal.times.astype(np.float64), signal.values.astype(np.float32, copy=False)
    if not len(times):
        raise HarlabError("It holds no samples.")
    if np.isinf(values).any():
        values = np.where(np.isinf(values), np.float32("nan"), values)
    stretches = [(times[0], times[-1])] if signal.events else covered(times)
    facts = {
        "kind": "sensor",
        "start": float(times[0]),
        "end": float(stretches[-1][1]),
        "rate": len(times) / max(np.ptp(times), 1) if signal.events else measured_rate(times),
        "events": signal.events,
        "channels": signal.channels,
        "units": signal.units,
        "groups": [
            {"name": name, "channels": columns, **plotting_range(values, values, columns)}
            for name, columns in _groups(signal.channels, signal.units)
        ],
    }
    after_gap = np.searchsorted(times, [start for start, _ in stretches[1:]])
    arrays: dict[str, Any] = {"times": times, "values": values, "after_gap": after_gap}
    return facts, arrays | pyramid.levels_above(values, values)


def _groups(channels: Sequence[str], units: Sequence[str | None]) -> list[tuple[str, list[int]]]:
    """The axes of a vector, the parts of a quaternion, or numbered channels share a plot."""
    vector_of = {column: name for name, columns in triples(channels).items() for column in columns}
    members: dict[tuple[str, str | None], list[int]] = {}
    for column, channel in enumerate(channels):
        stem = vector_of.get(column, re.sub(r"(^|_)q?[wxyz]$|_?\d+$", "", channel))
        members.setdefault((stem, units[column]), []).append(column)
    groups = []
    for (stem, _), columns in members.items():
        for first in range(0, len(columns), _MOST_IN_A_GROUP):
            part = columns[first : first + _MOST_IN_A_GROUP]
            name = stem or ", ".join(channels[column] for column in part)
            if len(part) == 1:
                name = channels[part[0]]
            elif len(part) < len(columns):
                name = f"{channels[part[0]]} to {channels[part[-1]]}"
            groups.append((name, part))
    return groups


def plotting_range(low: np.ndarray, high: np.ndarray, columns: list[int]) -> dict[str, float]:
    """Without the outermost thousandth, so that one knock does not flatten the rest."""
    every = slice(None, None, len(low) // _ROWS_FOR_RANGE + 1)
    with warnings.catch_warnings(action="ignore"):  # a channel may be all NaN
        bottom = np.nanquantile(low[every, columns], 0.001)
        top = np.nanquantile(high[every, columns], 0.999)
        if not bottom < top:
            bottom, top = np.nanmin(low[:, columns]), np.nanmax(high[:, columns])
    bottom, top = float(np.nan_to_num(bottom)), float(np.nan_to_num(top))
    margin = (top - bottom) / 20 or max(abs(top) / 100, 1)
    return {"low": bottom - margin, "high": top + margin}


def plot_points(
    arrays: Arrays, events: bool, start: float, end: float, width: int, channels: np.ndarray
) -> dict[str, Any]:
    times, values, after_gap = arrays["times"], arrays["values"], arrays["after_gap"]
    instants = np.linspace(start, end, width + 1)
    edges = np.searchsorted(times, instants)
    if edges[-1] - edges[0] <= 2 * width:
        first, stop = max(edges[0] - 1, 0), np.searchsorted(times, end, side="right") + 1
        shown, rows = times[first:stop], values[first:stop][:, channels]
        gaps = after_gap[(after_gap > first) & (after_gap < stop)] - first
        shown = np.insert(shown, gaps, (shown[gaps - 1] + shown[gaps]) / 2)
        return samples(shown, np.insert(rows, gaps, np.nan, axis=0))
    low, high = pyramid.extremes(values, values, arrays, edges, channels)
    if not events:  # a column between two samples of a slow stretch is no gap
        following = edges[:-1]
        is_between = (following == edges[1:]) & (following > 0) & (following < len(times))
        is_between &= ~np.isin(following, after_gap)
        low[is_between] = high[is_between] = values[following[is_between] - 1][:, channels]
    return envelope(instants, low, high)


def samples(times: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    return {"mode": "samples", "times": times.round(9).tolist(), "values": _by_channel(rows)}


def envelope(edges: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, Any]:
    times = ((edges[:-1] + edges[1:]) / 2).round(9).tolist()
    return {"mode": "envelope", "times": times, "low": _by_channel(low), "high": _by_channel(high)}


def _by_channel(rows: np.ndarray) -> list[list[float]]:
    """Rounded, so that 0.1 is not sent as 0.10000000149011612."""
    values = rows.T.astype(np.float64)
    magnitudes = np.floor(np.log10(np.fmax(np.abs(values), 1e-15)))
    scales = 10 ** (_DIGITS - 1 - magnitudes).clip(min=0)
    return ((values * scales).round() / scales).tolist()
