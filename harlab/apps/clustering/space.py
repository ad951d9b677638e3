"""Windows as points whose distances do not depend on how much time each activity takes.

Standardising would stretch the variety within the commonest activity until it outweighed a rare
one. An accelerometer's features are therefore scaled by physics. They are medians, so that a
window across a change belongs to the side that fills most of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fclusterdata
from scipy.ndimage import median_filter, uniform_filter1d
from sklearn.decomposition import PCA

from harlab.data.spec import InputSpec
from harlab.dsp.channels import conversion, vectors

WINDOW, HOP, RATE = 1.0, 0.5, 25.0
_STILL, _WALKING = 0.1, 0.08
"""In g: differences in movement fade below the first, and above the second a person is on foot."""
_TILT = 0.2
"""Radians from upright at which a posture is simply another one, however far it leans."""
_POSTURE = 0.6
_FACING = 0.5
"""Turning round at a desk counts less than standing up, but decides where postures are alike."""
_SAME_MOUNTING = 0.15
_VARIANCE = 0.4
"""Of features without physical scale: about that of sitting, standing and walking."""


class Summary(NamedTuple):
    """One stream's windows, NaN where it is absent."""

    level: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    """By accelerometer where there are any, and otherwise by channel."""
    compass: np.ndarray
    """By accelerometer, the field of its magnetometer; zero where it has none."""


class Space(NamedTuple):
    points: np.ndarray
    """`[window, feature]`, which tells clusters apart."""
    details: np.ndarray
    """Further features, which only help to find the moment of a change."""


def accelerometers(stream: InputSpec) -> list[tuple[int, int, int]]:
    sensors = vectors(stream.name, stream.channels) if stream.kind == "sensor" else []
    return [vector.columns for vector in sensors if vector.quantity == "acceleration"]


def summarise(stream: InputSpec, windows: np.ndarray) -> Summary:
    """`windows` is `[window, sample, channel]`."""
    columns, sensors = accelerometers(stream), vectors(stream.name, stream.channels)
    compass = np.zeros((len(windows), len(columns), 3), np.float32)
    magnetometers = {v.sensor: v.columns for v in sensors if "mag" in stream.channels[v.columns[0]]}
    for vector in sensors:
        if vector.columns in columns and vector.sensor in magnetometers:
            field = windows[..., magnetometers[vector.sensor]]
            compass[:, columns.index(vector.columns)] = np.median(field, 1)
    windows = windows[..., columns] if columns else windows
    level = np.median(windows, 1)
    deviation = np.abs(windows - level[:, None])
    spread = np.median(np.linalg.norm(deviation, axis=-1) if columns else deviation, 1)
    return Summary(level, windows.mean(1), spread, compass)


def _unit(x: np.ndarray) -> np.ndarray:
    return x / np.linalg.norm(x, axis=-1, keepdims=True).clip(min=1e-9)


def _uprights(mean: np.ndarray, movement: np.ndarray) -> np.ndarray:
    """Gravity's direction while on foot: one for each way in which the sensor was worn."""
    sustained = median_filter(movement, 9)
    moving = sustained > _WALKING
    moving = moving if moving.sum() >= 8 else sustained >= np.quantile(sustained, 0.9)
    blocks = np.array_split(mean[moving], np.clip(moving.sum() // 10, 1, 2000))
    directions = _unit(np.array([block.mean(0) for block in blocks]))
    if len(directions) == 1:
        return directions
    groups = fclusterdata(directions, _SAME_MOUNTING, "distance", method="average")
    sizes = np.bincount(groups)
    return np.array(
        [directions[groups == group].mean(0) for group in np.flatnonzero(sizes >= sizes.max() / 8)]
    )


def _of_accelerometer(summary: Summary, unit: str | None) -> Space:
    level, mean, spread, compass = summary
    gravity = float(np.median(np.linalg.norm(level, axis=1)))
    if gravity <= 2 * np.median(spread):  # the device has removed it
        size = (unit and conversion("g", unit)) or np.quantile(spread, 0.9) / 0.2 or 1.0
        return Space(np.log(spread / size + _STILL)[:, None], np.empty((len(spread), 0)))
    movement, direction = spread / gravity, _unit(level)
    uprights = _uprights(mean, movement)
    lean = direction - uprights[(direction @ uprights.T).argmax(1)]
    facing = _unit(compass) - np.median(_unit(compass), 0)
    # A step sways, so both count only while a person is still.
    still = 1 / (1 + (movement[:, None] / _WALKING) ** 2)
    tilt = np.tanh(still * np.linalg.norm(lean, axis=1, keepdims=True) / _TILT)
    # The tilt alone is what two ways of sitting share, whichever way each leans.
    posture = _POSTURE * tilt * np.column_stack([np.ones(len(lean)), _unit(lean)])
    points = np.column_stack(
        [np.log(movement + _STILL), posture, 0.1 * direction, _FACING * still * facing]
    )
    return Space(points, 2 * direction)


def of_features(rows: np.ndarray) -> Space:
    """For embeddings, and for sensors whose physics is unknown."""
    count = min(8, *rows.shape)
    if not np.ptp(rows, axis=0).any():
        return Space(np.zeros((len(rows), 1)), np.empty((len(rows), 0)))
    points = PCA(count, random_state=0).fit(rows[:: len(rows) // 20_000 + 1]).transform(rows)
    return Space(points * np.sqrt(_VARIANCE / points.var(0).sum()), np.empty((len(rows), 0)))


def _of_channels(summary: Summary) -> Space:
    low, high = np.quantile(summary.level, [0.02, 0.98], axis=0)
    high_spread = np.quantile(summary.spread, 0.98, axis=0)
    size = (high - low + 4 * high_spread).clip(min=1e-12)
    movement = np.log(summary.spread / high_spread.clip(min=1e-12) + 0.2) / 2
    return of_features(uniform_filter1d(np.hstack([2 * summary.level / size, movement]), 3, axis=0))


def space_of(streams: Sequence[InputSpec], summaries: Sequence[Summary]) -> Space:
    """Where a stream is absent, it takes its median values."""
    parts = []
    for stream, summary in zip(streams, summaries, strict=True):
        if not (present := ~np.isnan(summary.spread).any(1)).any():
            continue
        observed = Summary(*(values[present] for values in summary))
        spaces = [
            _of_accelerometer(
                Summary(*(values[:, n] for values in observed)), stream.units[columns[0]]
            )
            for n, columns in enumerate(accelerometers(stream))
        ]
        for part in spaces or [_of_channels(observed)]:
            filled = [np.tile(np.median(values, 0), (len(present), 1)) for values in part]
            filled[0][present], filled[1][present] = part
            parts.append(filled)
    return Space(*(np.hstack(blocks) / np.sqrt(len(parts)) for blocks in zip(*parts, strict=True)))
