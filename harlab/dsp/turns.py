"""The ways in which a sensor can be worn, as orthogonal 3 x 3 matrices: rotations and mirrors."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

_CUBE = Rotation.create_group("O").as_matrix().round()
_CUBE = _CUBE[np.argsort(-np.trace(_CUBE, axis1=1, axis2=2), kind="stable")]
AXIS_ALIGNED = np.concatenate([_CUBE, -_CUBE])
"""The 48 turns that map axes onto axes. The identity is first."""
_BETWEEN = Rotation.from_rotvec(
    np.radians([[0, 0, 0], *45 * np.eye(3), [35, 35, 35], [-35, 35, 35]])
).as_matrix()
GRID = (_BETWEEN[:, None] @ AXIS_ALIGNED).reshape(-1, 3, 3)
"""288 turns that come within about 40 degrees of any. It begins with `AXIS_ALIGNED`."""
_DIRECTIONS = np.array([[0, 0, 0], *np.eye(3), *-np.eye(3), *product((0.6, -0.6), repeat=3)])


def is_mirrored(turns: np.ndarray) -> np.ndarray:
    return np.linalg.det(turns) < 0


def degrees_between(turns: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Infinite between a mirrored turn and one that is not."""
    cosine = (np.einsum("...ij,...ij", turns, other) - 1) / 2
    angle = np.degrees(np.arccos(cosine.clip(-1, 1)))
    return np.where(is_mirrored(turns) == is_mirrored(other), angle, np.inf)


def around(turn: np.ndarray, degrees: float) -> np.ndarray:
    """`turn` itself, and 14 turns that are about `degrees` from it."""
    return Rotation.from_rotvec(np.radians(degrees) * _DIRECTIONS).as_matrix() @ turn


def in_words(turn: np.ndarray) -> str:
    if np.allclose(turn, np.eye(3)):
        return "worn as in training"
    if not is_mirrored(turn):
        rotation = Rotation.from_matrix(turn).as_rotvec(degrees=True)
        angle = np.linalg.norm(rotation)
        axis = np.abs(rotation).argmax()
        about = f" about {'xyz'[axis]}" if abs(rotation[axis]) > 0.95 * angle else ""
        return f"turned by {5 * round(angle / 5)}°{about}"
    if np.allclose(turn, -np.eye(3)):
        return "acceleration negated"
    if np.isclose(np.trace(turn), 1) and np.isclose(np.diag(turn).min(), -1):
        return f"mirrored in {'xyz'[np.diag(turn).argmin()]}, as on the other side"
    return "mirrored and turned"
