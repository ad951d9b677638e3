"""What a table's numbers are: their units, and whether they are a skeleton."""

import numpy as np

from harlab.dsp.channels import canonical_unit, triples, vectors
from harlab.errors import HarlabError, unknown
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples
from harlab.io.tables.table import split_header
from harlab.kinematics.names import canonical
from harlab.recording import Kind

STANDARD_GRAVITY = 9.80665


def resolve_units(
    stream: str, samples: Samples, settings: StreamDescription
) -> tuple[str | None, ...]:
    """Units from `dataset.yaml`, else from the header, else, for acceleration, from gravity."""
    units = list(samples.units)
    for name, unit in settings.units.items():
        prefix = split_header(name)[0]
        columns = [i for i, channel in enumerate(samples.channels) if channel.startswith(prefix)]
        if not columns:
            raise HarlabError(
                f"dataset.yaml, {stream}: {unknown('channel', name, samples.channels)}"
            )
        for column in columns:
            units[column] = unit
    for vector in vectors(stream, samples.channels):
        may_feel_gravity = vector.quantity == "acceleration" or not vector.named
        stated = next(filter(None, (units[i] for i in vector.columns)), None)
        if may_feel_gravity and not stated:
            stated = unit_of_gravity(samples.values[:, vector.columns])
        for column in vector.columns:
            units[column] = units[column] or stated
    return tuple(canonical_unit(unit) if unit else None for unit in units)


def unit_of_gravity(acceleration: np.ndarray) -> str | None:
    """Gravity is what stays after averaging; movement alone averages to about nothing."""
    rows = acceleration[~np.isnan(acceleration).any(axis=1)]
    if len(rows) < 32:
        return None
    blocks = rows[: len(rows) // 32 * 32].reshape(-1, 32, 3)
    gravity = np.median(np.linalg.norm(blocks.mean(axis=1), axis=-1))
    if gravity < 0.7 * np.median(np.linalg.norm(rows, axis=-1)):
        return None
    one_g = {"g": 1.0, "m/s^2": STANDARD_GRAVITY, "mg": 1000.0}
    return next((unit for unit, size in one_g.items() if 0.8 < gravity / size < 1.2), None)


def kind_of(stream: str, channels: tuple[str, ...]) -> Kind:
    """A skeleton is a table of joint positions and nothing else."""
    joints = triples(channels)
    positions_only = 3 * len(joints) == len(channels) and not vectors(stream, channels)
    called_skeleton = stream.casefold().startswith("skeleton")
    return "skeleton" if positions_only and (called_skeleton or len(joints) >= 5) else "sensor"


def without_lost_joints(samples: Samples) -> np.ndarray:
    """NaN for the joints at 0, 0, 0, which is what trackers write when they lose one.

    A pelvis or a fixed origin may really be there, so it is lost only when all joints are.
    """
    columns = triples(samples.channels)
    joint_columns = np.array(list(columns.values()), int).reshape(-1, 3)
    zero = (samples.values == 0)[:, joint_columns].all(2)
    if zero.all() or not zero.any():
        return samples.values
    origin = zero.all(0) | np.isin(canonical(list(columns)), "pelvis")
    frames, joints = np.nonzero(zero & (~origin | zero.all(1, keepdims=True)))
    values = samples.values.copy()
    values[frames[:, None], joint_columns[joints]] = np.nan
    return values
