"""The stream `VIDEO.pose`: one person's skeleton."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harlab.io.description import StreamDescription
from harlab.kinematics.names import BLAZEPOSE
from harlab.recording import Signal
from harlab.vision import people


def version(settings: StreamDescription) -> object:
    return people.version(), settings.person


def compute(paths: Sequence[Path], settings: StreamDescription) -> Signal:
    everybody = people.people_in(paths)
    sightings = everybody.sightings[everybody.rows_of(settings.person)]
    metres = sightings["metres"][..., [0, 2, 1]] * np.array([1, 1, -1], np.float32)
    metres[sightings["visibility"] < 0.5] = np.nan
    channels = tuple(f"{joint}_{axis}" for joint in BLAZEPOSE for axis in "xyz")
    values, units = metres.reshape(len(metres), -1), ("m",) * len(channels)
    return Signal(sightings["time"], values, channels, units, "skeleton", up="z", scale=1.0)
