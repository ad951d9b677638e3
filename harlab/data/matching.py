"""Which channel of a pretrained model each channel of new data stands for."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from harlab.data.sensor_stream import vectors_of
from harlab.data.spec import InputSpec
from harlab.dsp.channels import Vector
from harlab.errors import HarlabError, listing, unknown

Channel = tuple[str, str]
"""A stream's name, and one of its channels."""

_PLACES = (
    "wrist|forearm|lowerarm|hand|watch|glove",
    "upperarm|(?<![a-z])arm|shoulder|elbow",
    "waist|hip|belt|pelvis|lumbar",
    "chest|torso|trunk|sternum|(?<![a-z])back",
    "thigh|pocket|knee",
    "ankle|foot|shank|shin|shoe",
    "head|helmet|neck",
)
_SIDES = ("left|(?<![a-z])l(?![a-z])", "right|(?<![a-z])r(?![a-z])")


class Sensor(NamedTuple):
    """An IMU, which may lie in several streams or share one; or the rest of a stream."""

    name: str
    """As `--map` knows it."""
    kind: str
    channels: dict[object, Channel]
    """By what each measures: a vector's quantity and axis, or else the channel's name."""

    @property
    def streams(self) -> set[str]:
        return {stream for stream, _ in self.channels.values()}

    @property
    def names(self) -> set[str]:
        return {self.name, *self.streams}


class Matches(NamedTuple):
    channels: dict[Channel, Channel]
    """From the data's to the model's."""
    moved: set[Channel]
    """The data's channels that are worn elsewhere than the model's, or may be."""
    notes: list[str]


def match(
    model: Sequence[InputSpec], data: Sequence[InputSpec], stream_map: Mapping[str, str]
) -> Matches:
    """By `stream_map`, then by equal names, then by what sensors measure and where they are."""
    old_sensors, new_sensors = _sensors(model), _sensors(data)
    _check_map(stream_map, old_sensors, new_sensors)
    pairs = [pair for pair in product(old_sensors, new_sensors) if _may_pair(*pair, stream_map)]
    links = {
        channel: channel
        for old, new in pairs
        for channel in new.channels.values()
        if channel in old.channels.values()
    }
    has_equal_names, notes = bool(links), []
    moved: set[Channel] = set()
    while pairs := [pair for pair in pairs if _free_links(*pair, links)]:
        likeness = [_likeness(*pair) for pair in pairs]
        tied = [pair for pair, value in zip(pairs, likeness, strict=True) if value == max(likeness)]
        old, new = next((pair for pair in tied if len(_rivals(*pair, tied)) == 1), tied[0])
        if len(rivals := _rivals(old, new, tied)) > 1:
            doubt = _doubt(new, rivals, tied, stream_map)
            if not has_equal_names:
                raise HarlabError(doubt)
            notes.append(doubt)
            pairs = [pair for pair in pairs if pair[1] is not new]
            continue
        # Where nothing tells several new sensors apart, each starts from the model's one.
        heirs = [
            (heir, _free_links(old, heir, links))
            for rival, heir in tied
            if rival is old and len(_rivals(old, heir, tied)) == 1
        ]
        is_shared = max(Counter(c for _, added in heirs for c in added.values()).values()) > 1
        for heir, added in heirs:
            links |= added
            if is_shared or _agreement(old, heir, _PLACES) < 0:
                moved |= added.keys()
    return Matches(links, moved, [*_renamings(links), *notes])


def _measure(stream: InputSpec, vector: Vector) -> tuple[str, bool]:
    """Its quantity, and whether its name says that it is without gravity."""
    name = f"{stream.name} {stream.channels[vector.columns[0]]}"
    if not vector.named:
        return "acceleration", True
    if vector.quantity == "direction":
        return "gravity" if "grav" in name else "magnetic field", False
    return vector.quantity, bool(re.search("lin|user|free|body", name))


def _sensors(inputs: Sequence[InputSpec]) -> list[Sensor]:
    motion: dict[str, list[tuple[InputSpec, Vector]]] = defaultdict(list)
    for stream in inputs:
        for vector in vectors_of(stream) if stream.kind == "sensor" else ():
            motion[vector.sensor].append((stream, vector))
    sharing = Counter(name for group in motion.values() for name in {s.name for s, _ in group})
    sensors = []
    for name, group in motion.items():
        channels: dict[object, Channel] = {}
        seen: Counter[str] = Counter()
        for stream, vector in sorted(group, key=lambda member: _measure(*member)):
            quantity = _measure(stream, vector)[0]
            seen[quantity] += 1
            for axis, column in enumerate(vector.columns):
                channels[quantity, seen[quantity], axis] = stream.name, stream.channels[column]
        first = group[0][0].name
        sensors.append(Sensor(name if name and sharing[first] > 1 else first, "sensor", channels))
    in_vectors = {channel for sensor in sensors for channel in sensor.channels.values()}
    for stream in inputs:
        rest: dict[object, Channel] = {
            name: (stream.name, name)
            for name in stream.channels
            if (stream.name, name) not in in_vectors
        }
        hosts = [sensor for sensor in sensors if stream.name in sensor.streams]
        if len(hosts) == 1 and not rest.keys() & hosts[0].channels.keys():
            hosts[0].channels.update(rest)
        elif rest:
            sensors.append(Sensor(stream.name, stream.kind, rest))
    return sensors


def _check_map(
    stream_map: Mapping[str, str], old_sensors: Sequence[Sensor], new_sensors: Sequence[Sensor]
) -> None:
    for before, after in stream_map.items():
        sides = []
        for name, sensors, whose in ((before, old_sensors, "model"), (after, new_sensors, "run")):
            sides.append([sensor for sensor in sensors if name in sensor.names])
            if not sides[-1]:
                known = sorted({name for sensor in sensors for name in sensor.names})
                cause = unknown(f"stream of the {whose}", name, known)
                raise HarlabError(
                    f"In --map {before}={after}, the model's name comes first. {cause}"
                )
        if not any(_free_links(old, new, {}) for old, new in product(*sides)):
            old, new = (listing([c for _, c in side[0].channels.values()], 6) for side in sides)
            raise HarlabError(
                f"--map {before}={after}: they measure nothing alike. The model's {before} has "
                f"{old}, and the data's {after} has {new}."
            )


def _may_pair(old: Sensor, new: Sensor, stream_map: Mapping[str, str]) -> bool:
    targets = {stream_map[name] for name in old.names if name in stream_map}
    return bool(targets & new.names if targets else not new.names & set(stream_map.values()))


def _free_links(old: Sensor, new: Sensor, links: Mapping[Channel, Channel]) -> dict:
    """Empty where either sensor has another partner for something that both measure."""
    shared = {new.channels[key]: old.channels[key] for key in new.channels if key in old.channels}
    olds, news = set(old.channels.values()), set(new.channels.values())
    wanted = set(shared.values())
    if old.kind != new.kind or any(
        (ours in shared and theirs not in olds) or (theirs in wanted and ours not in news)
        for ours, theirs in links.items()
    ):
        return {}
    taken = set(links.values())
    return {
        ours: theirs for ours, theirs in shared.items() if ours not in links and theirs not in taken
    }


def _agreement(old: Sensor, new: Sensor, patterns: Sequence[str]) -> int:
    """1 where both names fit one of the patterns, -1 where they fit different ones, or else 0."""
    before, after = ({p for p in patterns if re.search(p, sensor.name)} for sensor in (old, new))
    return 0 if not (before and after) else 1 if before & after else -1


def _likeness(old: Sensor, new: Sensor) -> tuple:
    before, after = (set(re.findall(r"[^\W\d_]+|[1-9]\d*", sensor.name)) for sensor in (old, new))
    return (
        bool(old.streams & new.streams),
        _agreement(old, new, _PLACES),
        _agreement(old, new, _SIDES),
        len(before & after) if any(map(str.isalpha, before & after)) else 0,
        len(old.channels.keys() & new.channels.keys()) / len(old.channels | new.channels),
    )


def _rivals(old: Sensor, new: Sensor, tied: Sequence[tuple[Sensor, Sensor]]) -> list[Sensor]:
    """The model's sensors that would serve the same channels of `new` as well as `old` does."""
    shared = old.channels.keys() & new.channels.keys()
    return [rival for rival, heir in tied if heir is new and shared & rival.channels.keys()]


def _doubt(
    new: Sensor,
    rivals: Sequence[Sensor],
    tied: Sequence[tuple[Sensor, Sensor]],
    stream_map: Mapping[str, str],
) -> str:
    advice = dict(stream_map)
    for old, heir in tied:
        if not (old.name in advice or heir.name in advice.values()):
            advice[old.name] = heir.name
    return (
        f"Nothing tells which of the model's {listing([old.name for old in rivals])} the data's "
        f"{new.name} is. Say so, as in --map {' '.join(map('='.join, advice.items()))}"
    )


def _renamings(links: Mapping[Channel, Channel]) -> list[str]:
    by_streams: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (stream, channel), (old_stream, old_channel) in links.items():
        by_streams[stream, old_stream] += [f"{channel} as {old_channel}"] * (channel != old_channel)
    return [
        f"Stream {new}: matches the model's {old}{f' ({listing(names, 6)})' if names else ''}."
        for (new, old), names in by_streams.items()
        if names or new != old
    ]
