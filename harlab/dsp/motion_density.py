"""How likely a window of motion is among the training people's, had the sensor been turned.

A window is described by its gravity and by low moments of its movement. These are vectors and
tensors, so a turn of the sensor maps them linearly and needs no second pass over the samples.
"""

import warnings
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from harlab.settings import Settings

SECONDS, RATE = 2.0, 24.0
"""Of a described window."""
_COMPONENTS = 48
_MOST_WINDOWS = 5000
_JITTER_DEGREES = 12
"""Training windows are turned by about this much, which smooths the density between people."""
_LEAST_VARIANCE = 0.005
_TEMPERATURE = 4
"""Divides the log density, since the mixture takes features as independent that are not."""
_RARE_SHARE = 0.002
_LEAST_MOVEMENT = 0.06
_VALUES_AT_ONCE = 2**19


class _Feature(NamedTuple):
    rank: int
    """0 for a number, 1 for a vector, 2 for a tensor."""
    is_axial: bool = False
    """A mirror reverses it, as it does the sense of a rotation."""


_NUMBER, _VECTOR, _TENSOR = _Feature(0), _Feature(1), _Feature(2)
_NUMBERS = 2
"""A description begins with the intensity of the movement, and its sharpness."""
_OF_ACCELERATION = [_NUMBER] * _NUMBERS + [_VECTOR] * 4 + [_TENSOR] * 2 + [_Feature(1, True)]
_OF_ROTATION = [_TENSOR, _Feature(1, True), _Feature(2, True)]
_ACCELERATION_WIDTH = sum(3**feature.rank for feature in _OF_ACCELERATION)


def _normalised(vectors: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Scaled to a typical length of one, and the logarithm of that length. Noise stays small."""
    length = np.sqrt(
        np.einsum("wsa,wsa->w", vectors, vectors)[:, None] / vectors.shape[1] + floor**2
    )
    return vectors / length[..., None], np.log(length)


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left.mT @ right).reshape(-1, 9) / left.shape[1]


def _skew(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("wsa,wsa->ws", vectors, vectors))
    return (lengths[:, None] @ vectors)[:, 0] / vectors.shape[1]


def describe(acceleration: np.ndarray, rotation: np.ndarray | None = None) -> np.ndarray:
    """`[window, sample, 3]`, each in units of its typical length, to `[window, feature]`."""
    gravity = acceleration.mean(1)
    movement, intensity = _normalised(acceleration - gravity[:, None], 0.03)
    jerk, sharpness = _normalised(np.gradient(acceleration, axis=1), 0.02)
    drift = np.linspace(-0.85, 0.85, movement.shape[1]) @ movement / movement.shape[1]
    features = [intensity / 2, sharpness - intensity, gravity, _skew(movement), _skew(jerk), drift]
    features += [_products(movement, movement), _products(jerk, jerk)]
    features += [np.cross(movement, jerk).mean(1)]
    if rotation is not None:
        turning, _ = _normalised(rotation, 0.1)
        features += [_products(turning, turning), _skew(turning) / 2, _products(movement, turning)]
    return np.hstack(features, dtype=np.float32)


def without_rotation(descriptions: np.ndarray) -> np.ndarray:
    return descriptions[:, :_ACCELERATION_WIDTH]


def gravity_in(descriptions: np.ndarray) -> np.ndarray:
    return descriptions[:, _NUMBERS : _NUMBERS + 3]


def is_moving(descriptions: np.ndarray) -> np.ndarray:
    return descriptions[:, 0] > np.log(_LEAST_MOVEMENT) / 2


def turned(descriptions: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """`[turn, window, feature]`: what `describe` gives where each vector is `turn @ vector`."""
    return descriptions @ _maps(turns, descriptions.shape[-1])


def _maps(turns: np.ndarray, width: int) -> np.ndarray:
    sign = np.sign(np.linalg.det(turns))[:, None, None]
    by_rank = [np.ones(1), turns, np.einsum("nij,nkl->nikjl", turns, turns).reshape(-1, 9, 9)]
    maps, first = np.zeros((len(turns), width, width), np.float32), 0
    for rank, is_axial in _OF_ACCELERATION + _OF_ROTATION * (width > _ACCELERATION_WIDTH):
        block = slice(first, first + 3**rank)
        maps[:, block, block], first = by_rank[rank] * (sign if is_axial else 1), block.stop
    return maps.mT


class MotionDensity(Settings):
    """A mixture of Gaussians over the descriptions of one sensor's training windows."""

    people: int
    shares: list[float]
    means: list[list[float]]
    variances: list[list[float]]
    floors: tuple[float, float] = (0, 0)
    """The log density that nearly all training windows reach: without rotation, and with it."""

    @classmethod
    def fitted(cls, descriptions: np.ndarray, people: int) -> Self:
        from sklearn.mixture import GaussianMixture

        random = np.random.default_rng(0)
        groups = np.resize(
            random.permutation(len(descriptions)),
            (100, min(_MOST_WINDOWS, 10 * len(descriptions)) // 100 + 1),
        )
        jitter = random.normal(0, np.radians(_JITTER_DEGREES) / np.sqrt(3), (len(groups), 3))
        rows = np.concatenate(
            turned(descriptions[groups], Rotation.from_rotvec(jitter).as_matrix())
        )
        mixture = GaussianMixture(
            min(_COMPONENTS, len(descriptions) // 8 + 1),
            covariance_type="diag",
            reg_covar=_LEAST_VARIANCE,
            max_iter=15,
            init_params="k-means++",
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore"):  # a rough fit is enough
            mixture.fit(rows)
        density = cls(
            people=people,
            shares=mixture.weights_.clip(min=1e-6).tolist(),
            means=mixture.means_.astype(float).round(4).tolist(),
            variances=mixture.covariances_.astype(float).round(4).tolist(),
        )
        densities = [
            density.scorer(slice(0, part.shape[1])).log_density(part, np.eye(3)[None])
            for part in (without_rotation(rows), rows)
        ]
        floors = np.quantile(densities, _RARE_SHARE, axis=(1, 2)).tolist()
        return density.model_copy(update={"floors": tuple(floors)})

    def joined(self, other: Self) -> Self:
        """Half of each, without the rarest components where there are too many."""
        shares = np.array(self.shares + other.shares) / 2
        kept = np.argsort(-shares, kind="stable")[: 2 * _COMPONENTS].tolist()
        return type(self)(
            people=self.people + other.people,
            shares=shares[kept].tolist(),
            means=[(self.means + other.means)[index] for index in kept],
            variances=[(self.variances + other.variances)[index] for index in kept],
            floors=np.minimum(self.floors, other.floors).tolist(),
        )

    @property
    def has_rotation(self) -> bool:
        return len(self.means[0]) > _ACCELERATION_WIDTH

    def scorer(self, features: slice) -> "Scorer":
        """The other features are left out of the mixture."""
        means, variances = (np.array(rows)[:, features] for rows in (self.means, self.variances))
        weights = np.hstack([-0.5 / variances, means / variances])
        offsets = np.log(self.shares) - (np.log(variances) + means**2 / variances).sum(1) / 2
        floor = self.floors[features.stop > _ACCELERATION_WIDTH]
        return Scorer(
            weights.astype(np.float32) / _TEMPERATURE,
            offsets.astype(np.float32) / _TEMPERATURE,
            floor,
        )

    def briskness(self, descriptions: np.ndarray) -> np.ndarray:
        """For each window, the logarithm of its pace against training movements of its shape.

        It is NaN where there is hardly any movement.
        """
        shape = slice(_NUMBERS, descriptions.shape[1])
        shares = softmax(self.scorer(shape).components(descriptions[:, shape]), 0)
        excess = descriptions[:, :_NUMBERS] - shares.T @ np.array(self.means)[:, :_NUMBERS]
        # Both numbers rise by the logarithm of the pace. The intensity is measured more exactly.
        return np.where(is_moving(descriptions), excess @ (0.8, 0.2), np.nan)


class Scorer(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    floor: float

    def components(self, rows: np.ndarray) -> np.ndarray:
        """`[component, row]` log densities."""
        return self.weights @ np.hstack([rows * rows, rows]).T + self.offsets[:, None]

    def log_density(self, descriptions: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """`[window, turn]`."""
        densities, maps = [], _maps(turns, descriptions.shape[1])
        step = _VALUES_AT_ONCE // maps[..., 0].size + 1
        for first in range(0, len(descriptions), step):
            scores = self.components(np.concatenate(descriptions[first : first + step] @ maps))
            best = scores.max(0)
            total = best + np.log(np.exp((scores - best).clip(min=-30)).sum(0))
            densities.append(total.reshape(len(turns), -1).T)
        return np.concatenate(densities)

    def evidence(self, descriptions: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """As `log_density`, but motion that is unlike the training people's favours no turn."""
        return np.logaddexp(self.log_density(descriptions, turns), self.floor)
