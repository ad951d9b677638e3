"""Batch-level augmentation: what another worker, wearing the sensor another way, would give."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from scipy.spatial.transform import Rotation
from torch import Tensor

from harlab.data.spec import InputSpec
from harlab.dsp.channels import Vector, triples, vectors
from harlab.nn.inputs import local_mean
from harlab.settings import Settings


class Augmentation(Settings):
    rotation: float = Field(default=30.0, ge=0)
    """Typical angle, in degrees, by which a sensor is turned."""
    pace: float = Field(default=1.4, ge=1, le=4)
    """A run plays up to this many times faster or slower."""
    amplitude: float = Field(default=0.2, ge=0)
    """Standard deviation of the logarithm of the gain on movement."""
    noise: float = Field(default=0.03, ge=0)
    """Largest noise and typical offset, in standard deviations of the channel."""
    lacking: float = Field(default=0.15, ge=0, lt=1)
    """Chance per run that a sensor has only its accelerometer, and its other vectors are zero."""
    splice: float = Field(default=0.1, ge=0, le=1)
    """Chance per window of a cut to another moment, so that no fixed order is learnt."""
    shift: bool = True
    """Windows start anywhere, not only on the grid."""


NO_AUGMENTATION = Augmentation(
    rotation=0, pace=1, amplitude=0, noise=0, lacking=0, splice=0, shift=False
)


def _vectors(spec: InputSpec) -> list[Vector]:
    if spec.kind == "skeleton":
        return [
            Vector(f"skeleton {spec.name}", "position", columns)
            for columns in triples(spec.channels).values()
        ]
    return vectors(spec.name, spec.channels, spec.vocabulary)


class RandomChange(NamedTuple):
    """One batch's random choices. They are drawn on the host, and applied on the device."""

    maps: dict[str, Tensor]
    """By stream, `[2, run, channel, channel]`: what is added of the movement and of the local mean.

    Only changes pass through a matrix product, so TF32 cannot round a barometer's signal away.
    """
    seed: int


class Augmenter:
    """Rotates and scales sensor values. Time is warped earlier, where the windows are cut."""

    def __init__(self, inputs: Sequence[InputSpec]) -> None:
        self._inputs = [spec for spec in inputs if spec.medium == "table"]
        self._vectors = {spec.name: _vectors(spec) for spec in self._inputs}
        self._sensors = sorted(
            {vector.sensor for stream in self._vectors.values() for vector in stream}
        )

    def at_pace(self, values: Mapping[str, Tensor], pace: np.ndarray) -> dict[str, Tensor]:
        """Played `pace` times as fast, turning is `pace` and acceleration `pace²` times as large.

        Gravity, the local mean of acceleration, stays as it is.
        """
        return self.apply(values, self.draw(pace, NO_AUGMENTATION, np.random.default_rng(0)), {})

    def apply(
        self, values: Mapping[str, Tensor], change: RandomChange, noise: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """`noise` has the largest standard deviation of the noise, by stream and channel."""
        changed, device = dict(values), next(iter(values.values())).device
        generator = torch.Generator(device if device.type == "cuda" else "cpu")
        options: Any = {"generator": generator.manual_seed(change.seed), "device": device}
        for spec in self._inputs:
            x = values[spec.name]
            if spec.name in change.maps:
                fast, slow = change.maps[spec.name].to(device)
                samples, mean = x.flatten(1, 2), local_mean(x, spec.rate).flatten(1, 2)
                x = samples.baddbmm(samples - mean, fast).baddbmm_(mean, slow).view_as(x)
            if spec.name in noise:
                level = torch.rand(len(x), 1, 1, 1, **options) * noise[spec.name]
                offset = torch.randn(len(x), 1, 1, x.shape[-1], **options) * noise[spec.name]
                x = x + offset + torch.randn(x.shape, **options) * level
            changed[spec.name] = x
        return changed

    def draw(
        self, pace: np.ndarray, settings: Augmentation, random: np.random.Generator
    ) -> RandomChange:
        moves = settings.rotation or settings.amplitude or settings.lacking or (pace != 1).any()
        maps = self._maps(pace, settings, random) if moves else {}
        return RandomChange(maps, int(random.integers(2**63)))

    def _maps(
        self, pace: np.ndarray, settings: Augmentation, random: np.random.Generator
    ) -> dict[str, Tensor]:
        maps = {}
        runs, pace = len(pace), pace.reshape(-1, 1, 1)
        # A skeleton is upright and faces forwards already, so it turns by only a third.
        spread = np.radians(settings.rotation) / np.sqrt(3)
        spreads = {
            name: spread / 3 if name.startswith("skeleton ") else spread for name in self._sensors
        }
        turns = {
            sensor: Rotation.from_rotvec(random.normal(0, spreads[sensor], (runs, 3))).as_matrix()
            for sensor in self._sensors
        }
        gains = {
            name: random.lognormal(0, settings.amplitude, (runs, 1, 1))
            for name in [*self._sensors, *self._vectors]
        }
        accelerometers = {
            vector.sensor
            for stream in self._vectors.values()
            for vector in stream
            if vector.quantity == "acceleration"
        }
        is_whole = {
            name: random.random((runs, 1, 1)) >= settings.lacking if settings.lacking else True
            for name in self._sensors
        }
        for spec in self._inputs:
            # One linear map for the slow part of the signal, and one for the movement about it.
            identity = np.eye(len(spec.channels))
            slow = np.tile(identity, (runs, 1, 1))
            fast = slow * gains[spec.name]
            for vector in self._vectors[spec.name]:
                block: Any = (slice(None), *np.ix_(vector.columns, vector.columns))
                turn, gain = turns[vector.sensor], gains[vector.sensor]
                if vector.quantity != "acceleration" and vector.sensor in accelerometers:
                    turn = turn * is_whole[vector.sensor]
                slow[block] = fast[block] = turn
                if vector.quantity == "rotation":
                    slow[block] = fast[block] = turn * gain * pace
                elif vector.quantity == "acceleration":
                    fast[block] = turn * gain * pace**2
                elif vector.quantity == "position":
                    fast[block] = turn * gain
            maps[spec.name] = torch.from_numpy(np.stack([fast, slow]) - identity).float()
        return maps
