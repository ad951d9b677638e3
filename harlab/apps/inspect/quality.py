"""What the quality checks measure in one stream."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from harlab.dsp.channels import conversion, vectors
from harlab.dsp.faults import within
from harlab.dsp.scales import ONE_G
from harlab.dsp.seconds import seconds_of
from harlab.dsp.timing import covered
from harlab.dsp.wear import unworn_stretches
from harlab.io.tables.units import unit_of_gravity
from harlab.kinematics.lost import bridged, emptied_where_lost, empty_joints
from harlab.recording import Interval, Signal, Span, label_key

_MIN_CLIPPED = 5


def of_media() -> dict[str, Any]:
    """Video and sound have none of these faults."""
    by_channel = ("empty_cells", "clipped_samples", "gravity", "gravity_by_label")
    empty: dict[str, Any] = {key: {} for key in (*by_channel, "units_by_gravity", "left_out")}
    never: dict[str, Any] = {"unworn": {}, "lost_joints": {}}
    return {"retimed_or_dropped": 0, "constant_channels": [], **empty, **never}


def of_signal(name: str, signal: Signal, spans: Sequence[Span]) -> dict[str, Any]:
    values = signal.values
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    gravity, by_label, contradicted_units, unworn = {}, {}, {}, {}
    for vector in vectors(name, signal.channels):
        rows, channel = values[:, vector.columns], signal.channels[vector.columns[0]]
        if vector.quantity == "acceleration" and (measured_unit := unit_of_gravity(rows)):
            gravity[channel] = _direction(np.nansum(rows, axis=0, dtype=float))
            by_label[channel] = _gravity_by_label(signal.times, rows, spans)
            if conversion(signal.units[vector.columns[0]], measured_unit) != 1:
                contradicted_units[channel] = measured_unit
            if stretches := _unworn(signal.times, rows / ONE_G[measured_unit]):
                unworn[channel] = stretches
    empty = np.isnan(values).sum(axis=0)
    lost = empty_joints(bridged(emptied_where_lost(signal))) if signal.kind == "skeleton" else {}
    return {
        "retimed_or_dropped": signal.mended,
        "constant_channels": [] if signal.events else list(compress(signal.channels, low == high)),
        "empty_cells": {c: int(n) for c, n in zip(signal.channels, empty, strict=True) if n},
        "clipped_samples": {} if signal.kind == "skeleton" else _clipped(signal, low, high),
        "gravity": gravity,
        "gravity_by_label": by_label,
        "units_by_gravity": contradicted_units,
        "unworn": unworn,
        "lost_joints": lost,
        "left_out": dict(signal.left_out),
    }


def _clipped(signal: Signal, low: np.ndarray, high: np.ndarray) -> dict[str, int]:
    """By channel, the samples at its limits. A skeleton has no limits, and its joints may rest."""
    values, clipped = signal.values, dict[str, int]()
    for channel, x, *ends in zip(signal.channels, values.T, low, high, strict=True):
        # A sensor at its limit piles samples on one value, far more than on those just inside it.
        for end, inwards in zip(ends, (1, -1), strict=True):
            depth = (x - end) * inwards
            if (count := int((depth == 0).sum())) >= _MIN_CLIPPED and count < len(x) / 3:
                inside = np.unique(depth[depth > 0], return_counts=True)[1]
                if len(inside) > 50 and count > 4 * inside[:20].max() and end != 0:
                    clipped[channel] = clipped.get(channel, 0) + count
    return clipped


def _unworn(times: np.ndarray, acceleration: np.ndarray) -> list[Interval]:
    """`acceleration` is in g."""
    seconds = seconds_of(times, acceleration)
    stretches = unworn_stretches(seconds.rows(seconds.samples.min(1) > 0))
    return [(float(start), float(end)) for start, end in within(stretches, covered(times))]


def _direction(vector: np.ndarray) -> list[float]:
    return (vector / np.linalg.norm(vector)).round(3).tolist()


def _gravity_by_label(
    times: np.ndarray, acceleration: np.ndarray, spans: Sequence[Span]
) -> dict[str, list[float]]:
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
    for span in spans:
        if label := span.values.get("label"):
            first, stop = np.searchsorted(times, [span.start, span.end])
            sums[label_key(label)] += np.nansum(acceleration[first:stop], axis=0, dtype=float)
    return {label: _direction(total) for label, total in sums.items() if total.any()}
