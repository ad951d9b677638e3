"""What an accelerometer reads for 1 g and a gyroscope for 1 rad/s, by physics alone.

Nothing here depends on how the sensor is turned or mirrored.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from harlab.dsp.seconds import Seconds

ONE_G = {"g": 1.0, "m/s^2": 9.80665, "mg": 1000.0}
ONE_RADIAN_A_SECOND = {"rad/s": 1.0, "deg/s": math.degrees(1), "mrad/s": 1000.0}
HUMAN_ROTATION = 3.8
"""Rotation in rad/s for each g of movement. A minute on any part of the body has 0.4 to 16."""
FEWEST_COUNTS = 20
"""In 1 g, for the coarsest accelerometer."""
_DIAGONAL = 0.35
_MOVING, _MOVING_BRISKLY = 0.03, 0.1
_SMOOTHING = 0.4
"""Seconds. Faster than that, an accelerometer shows movement more than it shows gravity."""


def is_near(size: float, other: float, factor: float) -> bool:
    return other / factor <= size <= other * factor


class Gravity(NamedTuple):
    """The slow part of an accelerometer's signal, in its own numbers."""

    length: float
    offset: np.ndarray
    """What it reads in free fall."""
    spread: float
    """The interquartile range of the length in quiet seconds, as a share of it."""
    prominence: float
    """The length, as a multiple of the movement."""
    is_calm: bool
    """Half of the time is so quiet that the length is gravity's alone."""
    turns: bool
    """The same length was seen from directions far apart."""
    is_diagonal: bool
    """The three axes read about the same positive number, as unsigned counts do."""
    seconds: int

    @property
    def is_steady(self) -> bool:
        return self.spread < 0.25 and self.prominence > 0.4


def gravity_in(acceleration: Seconds) -> Gravity:
    means, movement = acceleration.mean.astype(float), acceleration.movement
    is_quiet = movement <= np.median(movement)
    offset = _centre(means[is_quiet], float(np.median(movement[is_quiet])))
    lengths = np.linalg.norm(means - offset, axis=1).clip(min=1e-30)
    low, length, high = np.quantile(lengths[is_quiet], [0.25, 0.5, 0.75])
    spread = (high - low) / length
    directions = (means - offset)[is_quiet] / lengths[is_quiet, None]
    return Gravity(
        float(length),
        offset,
        spread,
        prominence=float(np.median(lengths / movement.clip(min=1e-30))),
        is_calm=spread < 0.25 and np.median(movement[is_quiet]) < 0.35 * length,
        turns=spread < 0.1 and bool(np.linalg.norm(directions.std(0)) > 0.3),
        is_diagonal=not offset.any() and np.quantile(directions.min(1), 0.1) > _DIAGONAL,
        seconds=len(means),
    )


def _centre(points: np.ndarray, movement: float) -> np.ndarray:
    """Of the sphere that quiet seconds lie on, if they fix one that is not about the origin."""
    origin, middle = np.zeros(3), points.mean(0)
    lengths, reach = np.linalg.norm(points, axis=1), np.ptp(points, axis=0).max()
    if len(points) < 10 or np.ptp(np.quantile(lengths, [0.02, 0.98])) <= 0.15 * reach:
        return origin
    # Each posture counts once, however long it was held.
    cells = np.round((points - middle) / reach * 12)
    _, cell, sizes = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    x = np.column_stack([np.bincount(cell.ravel(), axis) / sizes for axis in (points - middle).T])
    weights = np.ones(len(x))
    for _ in range(5):
        terms = np.column_stack([2 * x, np.ones(len(x))]) * weights[:, None]
        centre = np.linalg.lstsq(terms, np.square(x).sum(1) * weights, rcond=None)[0][:3]
        radii = np.linalg.norm(x - centre, axis=1)
        radius = max(np.median(radii), 1e-30)
        weights = 1 / np.hypot(1, (radii / radius - 1) / 0.03)
    centre += middle
    errors = np.abs(np.linalg.norm(points - centre, axis=1) / radius - 1)
    thickness = np.linalg.svd(x - x.mean(0), compute_uv=False)[-1] / len(x) ** 0.5
    is_fixed = len(x) >= 6 and thickness > 0.05 * radius and movement < 0.3 * radius
    if not is_fixed or np.quantile(errors, 0.7) > 0.06 or np.linalg.norm(centre) < 0.25 * radius:
        return origin
    # Where the length is a known unit's already, only unsigned counts are a better explanation.
    is_named = any(is_near(np.median(lengths), size, 1.25) for size in ONE_G.values())
    is_unsigned = centre.min() > max(radius, _DIAGONAL * np.linalg.norm(centre), FEWEST_COUNTS)
    return centre if is_unsigned or not is_named else origin


class Rotation(NamedTuple):
    """How much a gyroscope reads for each g of its sensor's movement."""

    ratio: float
    movement: float
    """In g, in the seconds that the ratio comes from."""
    seconds: int

    @property
    def is_brisk(self) -> bool:
        return self.movement > _MOVING_BRISKLY

    @property
    def is_still(self) -> bool:
        return self.movement < _MOVING


def rotation_in(rotation: Seconds, acceleration: Seconds) -> Rotation | None:
    """Both have the same seconds, and `acceleration` is in g. Vibration averages out in a slice."""
    turning, moving = (np.sqrt(x.slice_variance.sum(1)) for x in (rotation, acceleration))
    usable = (turning > 0) & (moving > 0)
    if not usable.any():
        return None
    for least in (_MOVING, _MOVING_BRISKLY):
        if (usable & (moving > least)).sum() >= min(10, usable.sum() / 2):
            usable &= moving > least
    ratios = turning[usable] / moving[usable]
    return Rotation(float(np.median(ratios)), float(np.median(moving[usable])), len(ratios))


def radian_by_gravity(pieces: Iterable[tuple[np.ndarray, np.ndarray, float]]) -> float | None:
    """What the gyroscope reads for 1 rad/s, from `d(gravity)/dt = -omega x gravity`.

    Each piece is a few seconds of acceleration and of rotation, `[row, 3]`, and their rate. The
    answer is None unless the two sides of the equation agree in shape.
    """
    sizes = []
    for acceleration, rotation, rate in pieces:
        sides = np.gradient(acceleration, axis=0) * rate, np.cross(acceleration, rotation)
        seen, told = (
            gaussian_filter1d(side, _SMOOTHING * rate, axis=0, mode="constant") for side in sides
        )
        norms = np.linalg.norm(seen), np.linalg.norm(told)
        if abs((seen * told).sum()) > 0.8 * norms[0] * norms[1]:  # a left-handed frame negates it
            sizes.append(norms[1] / norms[0])
    return float(np.median(sizes)) if len(sizes) >= 3 else None
