"""Where on the body each sensor is worn, in the words of a trainer."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from harlab.dsp.channels import vectors
from harlab.kinematics.names import SIDES
from harlab.recording import Signal, WornOn

_SPELLINGS = {
    "upper arm": "upper ?arm|up ?arm",
    "forearm": "fore ?arm|lower ?arm",
    "thigh": "thigh|upper ?leg|pocket",
    "lower leg": "lower ?leg|shank|shin|calf",
    "lower back": "lower ?back|lumbar",
    "wrist": "wrist|watch|smartwatch",
    "hand": "hand|glove",
    "foot": "foot|shoe",
    "waist": "waist|belt",
    "chest": "chest|sternum",
    "trunk": "trunk|torso",
    "head": "head|helmet|glasses",
    **{
        part: part
        for part in ("shoulder", "elbow", "arm", "pelvis", "hip", "knee", "ankle", "leg", "neck")
    },
    "back": "back",
}
"""The first that matches counts, so `upper arm` stands before `arm`."""


class Sensor(NamedTuple):
    name: str
    """As in the names of its measures."""
    stream: str
    channel: str
    """One of its channels."""
    body_part: str | None


def body_part_of(name: str) -> str | None:
    """`wrist_l`, `LeftWrist` and `lwrist2` give `left wrist`. None if the name does not tell."""
    words = " ".join(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    for part, spellings in _SPELLINGS.items():
        if match := re.search(rf"\b(left|right|l|r)?(?:{spellings})(left|right)?\b", words):
            side_words = {match[1], match[2], *words.split()}
            sides = [side for side in SIDES if side_words & {side, side[0]}]
            return f"{sides[0]} {part}" if len(sides) == 1 else part
    return None


def _stated(worn_on: WornOn, stream: str, channel: str) -> str | None:
    """A stream such as `e401.acc`, or a device in `imu.unit1`, is also found by its first part."""
    parent, _, device = stream.rpartition(".")
    stated = worn_on.get(stream) or worn_on.get(parent)
    if not isinstance(stated, Mapping):
        return stated
    parts = {key.casefold(): part for key, part in stated.items()}
    starts = [key for key in parts if channel.startswith(key)]
    return parts.get(device) or parts.get(max(starts, key=len, default=""))


def sensors_in(
    signals: Mapping[str, Signal], worn_on: WornOn, joints: Collection[str] = ()
) -> list[Sensor]:
    """The IMUs. `worn_on` is a data set's, and `joints` are those of the recording's skeleton."""
    sensors: dict[str, Sensor] = {}
    for stream, signal in signals.items():
        for vector in vectors(stream, signal.channels):
            name = (vector.sensor or "imu") + "_imu" * (vector.sensor in joints)
            channel = signal.channels[vector.columns[0]]
            if vector.quantity not in ("acceleration", "rotation"):
                continue
            if stated := _stated(worn_on, stream, channel):
                sensors[name] = Sensor(name, stream, channel, stated)
            sensors.setdefault(name, Sensor(name, stream, channel, body_part_of(vector.sensor)))
    return list(sensors.values())


def sensor_names(sensors: Collection[Sensor], joints: Collection[str] = ()) -> dict[str, str]:
    """What to call each sensor, by its name in the measures.

    That is its body part, marked where another sensor or a skeleton's joint has that part too.
    """
    parts = {sensor.name: sensor.body_part for sensor in sensors if sensor.body_part}
    names = {sensor.name: f"sensor {sensor.name}" for sensor in sensors}
    uses = Counter(parts.values())
    for name, part in parts.items():
        if uses[part] > 1:
            names[name] = f"{part} ({name})"
        else:
            names[name] = f"{part} sensor" if part.replace(" ", "_") in joints else part
    return names
