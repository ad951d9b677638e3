"""Tables of a pose estimator's joints, with a visibility for each or with MediaPipe's numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from harlab.io.description import StreamDescription
from harlab.io.formats.base import Preview, Sources
from harlab.io.formats.tables import TABLE
from harlab.io.sources import SensorSource
from harlab.io.tables import table
from harlab.io.tables.sensors import Samples, SensorReader
from harlab.kinematics.names import BLAZEPOSE, is_joint

_MIN_JOINTS = 5
_PART = r"(?P<part>[xyz]|v|vis|visibility|presence|score|conf|confidence|likelihood)"
_COLUMNS = [
    re.compile(rf"{_PART}_?(?P<joint>\d+)"),
    re.compile(rf"(?:[a-z_]*?(?:landmarks?|pose|lm|kp|keypoint|point)_?)?(?P<joint>\d+)_?{_PART}"),
    re.compile(rf"(?:pose_?landmark_)?(?P<joint>.+)_{_PART}"),
    re.compile(rf"{_PART}_(?P<joint>.+)"),
]
_HINT = re.compile(r"v(?:\b|is|[_\d])|presence|score|conf|likelihood|z\D?32|32\D?z")
"""Is in any header of keypoints, and is quick to search for."""


def _positions(columns: Sequence[str]) -> dict[str, str]:
    """The name of each column of positions; empty where the table needs no conversion."""
    joints: dict[str, dict[str, str]] = {}
    for column in columns:
        if match := next(filter(None, (pattern.fullmatch(column) for pattern in _COLUMNS)), None):
            joints.setdefault(match["joint"], {})[match["part"]] = column
    joints = {joint: parts for joint, parts in joints.items() if {*"xyz"} <= {*parts}}
    if len(joints) < _MIN_JOINTS:
        return {}
    if all(joint.isdecimal() for joint in joints):
        ordered = sorted(joints, key=int)
        if len(joints) != len(BLAZEPOSE) or int(ordered[-1]) - int(ordered[0]) >= len(joints):
            return {}
        joints = {name: joints[number] for name, number in zip(BLAZEPOSE, ordered, strict=True)}
    elif all(len(parts) == 3 for parts in joints.values()) or not any(map(is_joint, joints)):
        return {}
    return {parts[axis]: f"{joint}_{axis}" for joint, parts in joints.items() for axis in "xyz"}


def _read(plain: SensorReader, settings: StreamDescription, timezone: str | None) -> Samples:
    samples = plain(settings, timezone)
    if not (names := _positions(samples.channels)):  # `columns` chose others
        return samples
    kept = [samples.channels.index(column) for column in names]
    others = [column for column in samples.channels if column not in names]
    what = (
        f"column {others[0]}" + f" and {len(others) - 1} more" * (len(others) > 1) if others else ""
    )
    return replace(
        samples,
        values=samples.values[:, kept],
        channels=tuple(names.values()),
        units=tuple(samples.units[column] for column in kept),
        left_out={**samples.left_out, **({what: "not a joint's position"} if others else {})},
    )


def _sources(files: Sequence[Preview], name: str) -> Sources:
    plain = TABLE.sources(files, name)
    source = plain.streams[name]
    assert isinstance(source, SensorSource)
    converted = replace(source, read=partial(_read, source.read), as_written=source.read)
    return Sources({name: converted}, plain.labels)


def _has_keypoints(file: Preview) -> bool:
    if not _HINT.search(table.above_rows(file.head).casefold()):
        return False
    headers = table.headers_in(file.head)
    return any(len(names) >= 3 * _MIN_JOINTS and _positions(names) for names in headers)


FORMAT = replace(TABLE, name="keypoints", recognises=_has_keypoints, sources=_sources)
