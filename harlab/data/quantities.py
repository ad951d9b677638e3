"""What DigitalUpSkilling derives from each frame of sensors and skeletons (its section 4)."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from harlab.data.spec import InputSpec
from harlab.dsp.channels import triples, vectors
from harlab.errors import HarlabError, listing
from harlab.kinematics.mass import centre_of_mass

Quantity = Literal[
    "channels",
    "acceleration",
    "velocity",
    "magnitude",
    "pitch_and_roll",
    "centre_of_mass",
    "fused",
    "mean_and_deviation",
]

_ARM = r"(?=.*(hand|wrist|arm|elbow|shoulder))"
GROUPS = {
    "right-hand": _ARM + r"(?=.*(right|(^|[_ ])r([_ ]|$)))",
    "left-hand": _ARM + r"(?=.*(left|(^|[_ ])l([_ ]|$)))",
    "both-hands": _ARM,
    "full-body": "",
}
"""Patterns for the name of a stream followed by that of a joint or channel."""


class _Sensor(NamedTuple):
    """An accelerometer or a joint. Arrays are `[..., frame, 3]`."""

    acceleration: np.ndarray
    velocity: np.ndarray
    direction: np.ndarray
    """Of gravity in the sensor, or of the joint from the hips."""


def _rate_of_change(x: np.ndarray, rate: float) -> np.ndarray:
    return np.gradient(x, axis=-2) * rate if x.shape[-2] > 1 else 0 * x


def _slow(x: np.ndarray, rate: float) -> np.ndarray:
    """The mean over the nearest second."""
    missing = np.isnan(x)
    mean = uniform_filter1d(np.where(missing, 0, x), max(1, round(rate)), axis=-2, mode="nearest")
    return np.where(missing, np.nan, mean)


def _sensors(stream: InputSpec, x: np.ndarray, rate: float, group: str) -> list[_Sensor]:
    found = []
    if stream.kind == "skeleton":
        for joint, columns in triples(stream.channels).items():
            if re.match(group, f"{stream.name} {joint}"):
                velocity = _rate_of_change(x[..., columns], rate)
                found.append(_Sensor(_rate_of_change(velocity, rate), velocity, x[..., columns]))
        return found
    for vector in vectors(stream.name, stream.channels):
        name = f"{stream.name} {stream.channels[vector.columns[0]]}"
        if vector.quantity == "acceleration" and re.match(group, name):
            own = x[..., vector.columns]
            # Without an orientation, only the velocity within a second can be told from drift.
            summed = np.nancumsum(own - _slow(own, rate), axis=-2) / rate + 0 * own
            found.append(_Sensor(own, summed - _slow(summed, rate), own))
    return found


def quantities(
    streams: Sequence[InputSpec],
    values: Mapping[str, np.ndarray],
    rate: float,
    wanted: Sequence[Quantity],
    group: str,
) -> np.ndarray:
    """`[..., frame, channel]` by stream, all at `rate`, to `[..., frame, quantity]`."""
    pattern = GROUPS[group]
    sensors = [own for s in streams for own in _sensors(s, values[s.name], rate, pattern)]
    sizes = [np.linalg.norm(own.acceleration, axis=-1, keepdims=True) for own in sensors]

    def derive(name: Quantity) -> list[np.ndarray]:
        if name == "channels":
            return [
                values[s.name][..., place, None]
                for s in streams
                for place, channel in enumerate(s.channels)
                if re.match(pattern, f"{s.name} {channel}")
            ]
        if name == "centre_of_mass":
            skeletons = (s for s in streams if s.kind == "skeleton")
            return [centre_of_mass(values[s.name], s.channels) for s in skeletons]
        if name in ("acceleration", "velocity"):
            return [getattr(own, name) for own in sensors]
        if name == "pitch_and_roll":
            axes = (np.split(own.direction, 3, -1) for own in sensors)
            return [
                a for x, y, z in axes for a in (np.arctan2(-x, np.hypot(y, z)), np.arctan2(y, z))
            ]
        if name == "magnitude" or not sizes:
            return sizes
        if name == "fused":  # equation 1
            return [np.linalg.norm(sizes, axis=0)]
        return [np.mean(sizes, axis=0), np.std(sizes, axis=0)]

    found = {name: derive(name) for name in wanted}
    if not any(found.values()):
        raise HarlabError(
            f"{listing(s.name for s in streams)}: nothing in the group {group} gives "
            f"{listing(wanted)}. Groups go by names such as right_wrist; all but `channels` need "
            "an accelerometer or a skeleton."
        )
    return np.concatenate([own for arrays in found.values() for own in arrays], -1)
