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


def _derivative(x: np.ndarray, rate: float) -> np.ndarray:
    return np.gradient(x, axis=-2) * rate if x.shape[-2] > 1 else 0 * x


def _moving_average(x: np.ndarray, rate: float) -> np.ndarray:
    """The mean over the nearest second."""
    missing = np.isnan(x)
    mean = uniform_filter1d(np.where(missing, 0, x), max(1, round(rate)), axis=-2, mode="nearest")
    return np.where(missing, np.nan, mean)


def _sensors(stream: InputSpec, x: np.ndarray, rate: float, group: str) -> list[_Sensor]:
    sensors = []
    if stream.kind == "skeleton":
        for joint, columns in triples(stream.channels).items():
            if re.match(group, f"{stream.name} {joint}"):
                velocity = _derivative(x[..., columns], rate)
                sensors.append(_Sensor(_derivative(velocity, rate), velocity, x[..., columns]))
        return sensors
    for vector in vectors(stream.name, stream.channels, stream.vocabulary):
        name = f"{stream.name} {stream.channels[vector.columns[0]]}"
        if vector.quantity == "acceleration" and re.match(group, name):
            acceleration = x[..., vector.columns]
            # Without an orientation, only the velocity within a second can be told from drift.
            dynamic = acceleration - _moving_average(acceleration, rate)
            integral = np.where(np.isnan(acceleration), np.nan, np.nancumsum(dynamic, -2) / rate)
            velocity = integral - _moving_average(integral, rate)
            sensors.append(_Sensor(acceleration, velocity, acceleration))
    return sensors


def quantities(
    streams: Sequence[InputSpec],
    values: Mapping[str, np.ndarray],
    rate: float,
    wanted: Sequence[Quantity],
    group: str,
) -> np.ndarray:
    """`[..., frame, channel]` by stream, all at `rate`, to `[..., frame, quantity]`."""
    pattern = GROUPS[group]
    sensors = [sensor for s in streams for sensor in _sensors(s, values[s.name], rate, pattern)]
    magnitudes = [np.linalg.norm(sensor.acceleration, axis=-1, keepdims=True) for sensor in sensors]

    def derive(name: Quantity) -> list[np.ndarray]:
        if name == "channels":
            return [
                values[s.name][..., column, None]
                for s in streams
                for column, channel in enumerate(s.channels)
                if re.match(pattern, f"{s.name} {channel}")
            ]
        if name == "centre_of_mass":
            skeletons = (s for s in streams if s.kind == "skeleton")
            return [centre_of_mass(values[s.name], s.channels) for s in skeletons]
        if name in ("acceleration", "velocity"):
            return [getattr(sensor, name) for sensor in sensors]
        if name == "pitch_and_roll":
            axes = (np.split(sensor.direction, 3, -1) for sensor in sensors)
            return [
                a for x, y, z in axes for a in (np.arctan2(-x, np.hypot(y, z)), np.arctan2(y, z))
            ]
        if name == "magnitude" or not magnitudes:
            return magnitudes
        if name == "fused":  # equation 1
            return [np.linalg.norm(magnitudes, axis=0)]
        return [np.mean(magnitudes, axis=0), np.std(magnitudes, axis=0)]

    derived = {name: derive(name) for name in wanted}
    if not any(derived.values()):
        raise HarlabError(
            f"{listing(s.name for s in streams)}: nothing in the group {group} gives "
            f"{listing(wanted)}. Groups go by names such as right_wrist; all but `channels` need "
            "an accelerometer or a skeleton."
        )
    return np.concatenate([array for arrays in derived.values() for array in arrays], -1)
