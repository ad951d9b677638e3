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
_BODY = (1.25, 2.25)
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
    inside: list[int] = []
    for line in re.sub(r"([{}])", r"\n\1\n", text).splitlines():
        word, *rest = line.split() or [""]
        if (word := word.upper()) in ("ROOT", "JOINT", "END"):
            if bool(inside) == (word == "ROOT") or (word == "ROOT" and joints):
                raise ValueError("it should have one ROOT, with every joint inside it")
            name = "" if word == "END" else " ".join(rest) or "?"
            joints.append(_Joint(name, inside[-1] if inside else -1))
            if len(joints) > MAX_JOINTS:
                raise ValueError(f"it has more than the limit of {MAX_JOINTS} joints")
        elif word == "{":
            inside.append(range(len(joints))[-1])
        elif word == "}":
            inside.pop()
        elif word == "OFFSET":
            joints[inside[-1]].offset = np.array(rest, float).reshape(3)
        elif word == "CHANNELS":
            names = joints[inside[-1]].channels = [own.casefold() for own in rest[1:]]
            known = all(re.fullmatch("[xyz](position|rotation)", own) for own in names)
            if not known or len(set(names)) != int(rest[0]) or len(names) != int(rest[0]):
                raise ValueError(f"{line.strip()[:60]!r} is not a list of channels")
        elif word not in ("", "HIERARCHY"):
            raise ValueError(f"{line.strip()[:60]!r} is not part of a hierarchy")
    if inside or len(joints) < 2 or not np.isfinite([own.offset for own in joints]).all():
        raise ValueError("its hierarchy is not whole")
    return joints


def _parse(path: Path) -> tuple[list[_Joint], np.ndarray, float]:
    text = read_text(path)
    try:
        if not (motion := _MOTION.search(text, 0, 2**20)):
            raise ValueError("it has no MOTION, with Frames and Frame Time")
        joints = _hierarchy(text[: motion.start()])
        width = sum(len(own.channels) for own in joints)
        if not (numbers := text[motion.end() :].encode()).strip():
            raise ValueError("it has no frames")
        rows = np.loadtxt(io.BytesIO(numbers), np.float32, ndmin=2)
        if rows.shape != (int(motion[1]), width) or not np.isfinite(rows).all():
            raise ValueError(f"it should have {motion[1]} frames of {width} numbers")
        return joints, rows, 1 / float(motion[2])
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise HarlabError(f"{path} is cut short or is not BVH: {error}."[:400]) from None


def _axes(path: Path, joints: list[_Joint], given: StreamDescription) -> tuple[np.ndarray, float]:
    """The file's axes in the order forwards, left and up; and the metres in its unit."""
    rest = np.zeros((len(joints), 3))
    for place, joint in enumerate(joints[1:], 1):
        rest[place] = rest[joint.parent] + joint.offset
    size = np.ptp(rest, axis=0).max()
    if not (scale := given.scale or next((u for u in UNITS if _BODY[0] < size * u < _BODY[1]), 0)):
        raise HarlabError(
            f"{path}: the body is {size:.3g} units long, which fits no usual unit. State the "
            "metres in one unit in dataset.yaml, as in `streams: {NAME: {scale: 0.01}}`."
        )
    heads = [
        own for own, joint in zip(rest, joints, strict=True) if "head" in joint.name.casefold()
    ]
    up = "xyz".index(given.up) if given.up else int(heads[0].argmax()) if heads else 1
    return np.roll([0, 1, 2], -up - 1), scale


def _starts_with_a_pose(points: np.ndarray) -> bool:
    """Exporters put a T-pose before the take. It shows as a jump that no later frame makes."""
    steps = np.abs(np.diff(points[:, :50] - points[0, :50], axis=1)).mean((0, 2))
    return len(steps) > 2 and steps[0] > max(0.01, 5 * np.median(steps[1:]))


def read(path: Path, view: str, given: StreamDescription, timezone: str | None) -> Samples:
    joints, rows, rate = _parse(path)
    order, scale = _axes(path, joints, given)
    # Frame Time is rounded: 0.016667 means 60 Hz.
    rate = checked_rate(path, given.rate or rate)
    rate = round(rate) if abs(rate - round(rate)) < 2e-4 * rate else rate
    instants, column = evenly_spaced(len(rows), rate), 0
    named = [place for place, joint in enumerate(joints) if joint.name]
    points = np.zeros((len(joints), len(rows), 3), np.float32)
    turns = np.zeros((len(joints), len(rows), 4), np.float32)
    for place, joint in enumerate(joints):
        own = dict(zip(joint.channels, rows.T[column:], strict=False))
        column += len(own)
        offset = np.tile(joint.offset, (len(rows), 1))
        for name in own.keys() & {"xposition", "yposition", "zposition"}:
            offset[:, "xyz".index(name[0])] = own.pop(name)
        turn = Rotation.identity(len(rows))
        if own:  # capitals: each turns about the axes that the one before has moved
            axes, angles = (
                "".join(name[0] for name in own).upper(),
                np.column_stack([*own.values()]),
            )
            turn = Rotation.from_euler(axes, angles.astype(float), degrees=True)
        if joint.parent >= 0:
            parent = Rotation.from_quat(turns[joint.parent].astype(float), scalar_first=True)
            offset, turn = points[joint.parent] + parent.apply(offset), parent * turn
        points[place], turns[place] = offset.clip(-1e30, 1e30), turn.as_quat(scalar_first=True)
    values = (
        points[named][..., order] * scale
        if view == POSITION
        else turns[named][..., [0, *order + 1]]
    )
    first = int(_starts_with_a_pose(points * scale))
    instants = replace(instants, ns=instants.ns[first:])
    names = [joints[place].name for place in named]
    return segment_samples(path, view, instants, names, values.swapaxes(0, 1)[first:])
