"""BVH: joint positions by forward kinematics, in metres and in the axes of MVNX."""

import io
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from harlab.errors import HarlabError
from harlab.io.description import StreamDescription
from harlab.io.mocap.frames import MAX_JOINTS, ORIENTATION, POSITION, checked_rate, segment_samples
from harlab.io.tables.sensors import Samples, evenly_spaced
from harlab.io.tables.table import read_text

UNITS = (1.0, 0.056444, 0.0254, 0.01, 0.001)
"""Metres, CMU's unit, inches, centimetres and millimetres. A body's size fits only one."""
_BODY_METRES = (1.25, 2.25)
_MOTION = re.compile(r"MOTION\s+Frames:\s*(\d+)\s+Frame Time:\s*(\S+)", re.IGNORECASE)


@dataclass
class _Joint:
    name: str
    """Empty for the end of a chain."""
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def views(path: Path) -> list[str]:
    return [POSITION, ORIENTATION]


def _hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    open_joints: list[int] = []
    for line in re.sub(r"([{}])", r"\n\1\n", text).splitlines():
        word, *rest = line.split() or [""]
        if (word := word.upper()) in ("ROOT", "JOINT", "END"):
            if bool(open_joints) == (word == "ROOT") or (word == "ROOT" and joints):
                raise ValueError("it should have one ROOT, with every joint inside it")
            name = "" if word == "END" else " ".join(rest) or "?"
            joints.append(_Joint(name, open_joints[-1] if open_joints else -1))
            if len(joints) > MAX_JOINTS:
                raise ValueError(f"it has more than the limit of {MAX_JOINTS} joints")
        elif word == "{":
            open_joints.append(range(len(joints))[-1])  # an IndexError before the first joint
        elif word == "}":
            open_joints.pop()
        elif word == "OFFSET":
            joints[open_joints[-1]].offset = np.array(rest, float).reshape(3)
        elif word == "CHANNELS":
            names = [channel.casefold() for channel in rest[1:]]
            joints[open_joints[-1]].channels = names
            known = all(re.fullmatch("[xyz](position|rotation)", channel) for channel in names)
            if not known or len(set(names)) != int(rest[0]) or len(names) != int(rest[0]):
                raise ValueError(f"{line.strip()[:60]!r} is not a list of channels")
        elif word not in ("", "HIERARCHY"):
            raise ValueError(f"{line.strip()[:60]!r} is not part of a hierarchy")
    if open_joints or len(joints) < 2 or not np.isfinite([joint.offset for joint in joints]).all():
        raise ValueError("its hierarchy is not whole")
    return joints


def _parse(path: Path, encoding: str | None) -> tuple[list[_Joint], np.ndarray, float]:
    text = read_text(path, encoding=encoding)
    try:
        if not (motion := _MOTION.search(text, 0, 2**20)):
            raise ValueError("it has no MOTION, with Frames and Frame Time")
        joints = _hierarchy(text[: motion.start()])
        width = sum(len(joint.channels) for joint in joints)
        if not (numbers := text[motion.end() :].encode()).strip():
            raise ValueError("it has no frames")
        rows = np.loadtxt(io.BytesIO(numbers), np.float32, ndmin=2)
        if rows.shape != (int(motion[1]), width) or not np.isfinite(rows).all():
            raise ValueError(f"it should have {motion[1]} frames of {width} numbers")
        return joints, rows, 1 / float(motion[2])
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise HarlabError(f"{path} is cut short or is not BVH: {error}."[:400]) from None


def _axes(
    path: Path, joints: list[_Joint], settings: StreamDescription
) -> tuple[np.ndarray, float]:
    """The file's axes in the order forwards, left and up; and its metres per unit."""
    rest_pose = np.zeros((len(joints), 3))
    for index, joint in enumerate(joints[1:], 1):
        rest_pose[index] = rest_pose[joint.parent] + joint.offset
    size = np.ptp(rest_pose, axis=0).max()
    shortest, tallest = _BODY_METRES
    scale = settings.scale or next((unit for unit in UNITS if shortest < size * unit < tallest), 0)
    if not scale:
        raise HarlabError(
            f"{path}: the body is {size:.3g} units long, which fits no usual unit. State the "
            "metres in one unit in dataset.yaml, as in `streams: {NAME: {scale: 0.01}}`."
        )
    heads = rest_pose[["head" in joint.name.casefold() for joint in joints]]
    up = "xyz".index(settings.up) if settings.up else int(heads[0].argmax()) if len(heads) else 1
    return np.roll([0, 1, 2], -up - 1), scale


def _starts_with_t_pose(positions: np.ndarray) -> bool:
    """Exporters put a T-pose before the take. It shows as a jump that no later frame makes."""
    steps = np.abs(np.diff(positions[:, :50] - positions[0, :50], axis=1)).mean((0, 2))
    return len(steps) > 2 and steps[0] > max(0.01, 5 * np.median(steps[1:]))


def read(path: Path, view: str, settings: StreamDescription, timezone: str | None) -> Samples:
    joints, rows, rate = _parse(path, settings.encoding)
    order, scale = _axes(path, joints, settings)
    # Frame Time is rounded: 0.016667 means 60 Hz.
    rate = checked_rate(path, settings.rate or rate)
    rate = round(rate) if abs(rate - round(rate)) < 2e-4 * rate else rate
    instants, column = evenly_spaced(len(rows), rate), 0
    named = [index for index, joint in enumerate(joints) if joint.name]
    positions = np.zeros((len(joints), len(rows), 3), np.float32)
    quaternions = np.zeros((len(joints), len(rows), 4), np.float32)
    for index, joint in enumerate(joints):
        channels = dict(zip(joint.channels, rows.T[column:], strict=False))
        column += len(channels)
        offset = np.tile(joint.offset, (len(rows), 1))
        for name in channels.keys() & {"xposition", "yposition", "zposition"}:
            offset[:, "xyz".index(name[0])] = channels.pop(name)
        rotation = Rotation.identity(len(rows))
        if channels:  # SciPy takes upper-case axes for intrinsic rotations
            axes = "".join(name[0] for name in channels).upper()
            angles = np.column_stack([*channels.values()])
            rotation = Rotation.from_euler(axes, angles.astype(float), degrees=True)
        if joint.parent >= 0:
            parent = Rotation.from_quat(quaternions[joint.parent].astype(float), scalar_first=True)
            offset, rotation = positions[joint.parent] + parent.apply(offset), parent * rotation
        positions[index] = offset.clip(-1e30, 1e30)
        quaternions[index] = rotation.as_quat(scalar_first=True)
    if view == POSITION:
        values = positions[named][..., order] * scale
    else:
        values = quaternions[named][..., [0, *order + 1]]
    first_frame = int(_starts_with_t_pose(positions * scale))
    instants = replace(instants, ns=instants.ns[first_frame:])
    names = [joints[index].name for index in named]
    return segment_samples(path, view, instants, names, values.swapaxes(0, 1)[first_frame:])
