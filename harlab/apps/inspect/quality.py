"""Quality checks: of one stream, and between the recordings of a data set."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from harlab.dsp.channels import conversion, vectors
from harlab.errors import listing
from harlab.io.description import FILE_NAME, Description
from harlab.io.media import VIDEO_SUFFIXES
from harlab.io.tables.units import unit_of_gravity
from harlab.recording import Audio, Dataset, Signal, Video, label_key

Facts = Mapping[str, Any]

_MIN_CLIPPED = 5
_TURNED = -0.5
"""The cosine between a recording's gravity and the usual one, below which a sensor is turned."""


def of_media(media: Video | Audio) -> dict[str, Any]:
    """The digest covers a file's size and middle. A sound track has none, as its video has one."""
    path = Path(media.source)
    with path.open("rb") as file:
        file.seek((size := path.stat().st_size) // 2)
        middle = file.read(2**16)
    is_track = media.kind == "audio" and path.suffix.casefold() in VIDEO_SUFFIXES
    empty: dict[str, Any] = {
        key: {} for key in ("empty_cells", "clipped_samples", "gravity", "units_by_gravity")
    }
    digest = None if is_track or len(set(middle)) < 3 else _digest(middle + size.to_bytes(8))
    return {"retimed_or_dropped": 0, "constant_channels": [], **empty, "digest": digest}


def of_signal(name: str, signal: Signal) -> dict[str, Any]:
    values, clipped = signal.values, dict[str, int]()
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    for channel, x, *ends in zip(signal.channels, values.T, low, high, strict=True):
        # A sensor at its limit piles samples on one value, far more than on those just inside it.
        for end, inwards in zip(ends, (1, -1), strict=True):
            depth = (x - end) * inwards
            if (count := int((depth == 0).sum())) >= _MIN_CLIPPED and count < len(x) / 3:
                inside = np.unique(depth[depth > 0], return_counts=True)[1]
                if len(inside) > 50 and count > 4 * inside[:20].max() and end != 0:
                    clipped[channel] = clipped.get(channel, 0) + count
    gravity, contradicted_units = {}, {}
    for vector in vectors(name, signal.channels):
        rows, channel = values[:, vector.columns], signal.channels[vector.columns[0]]
        if vector.quantity == "acceleration" and (measured_unit := unit_of_gravity(rows)):
            mean = np.nanmean(rows, axis=0, dtype=float)
            gravity[channel] = (mean / np.linalg.norm(mean)).round(3).tolist()
            if conversion(signal.units[vector.columns[0]], measured_unit) != 1:
                contradicted_units[channel] = measured_unit
    empty = np.isnan(values).sum(axis=0)
    return {
        "retimed_or_dropped": signal.mended,
        "constant_channels": [] if signal.events else list(compress(signal.channels, low == high)),
        "empty_cells": {c: int(n) for c, n in zip(signal.channels, empty, strict=True) if n},
        "clipped_samples": clipped,
        "gravity": gravity,
        "units_by_gravity": contradicted_units,
        "digest": _digest(values[:, np.argsort(signal.channels)].tobytes())
        if (low < high).any()
        else None,
    }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _in_stream(stream: Facts) -> Iterator[str]:
    if stream["gaps"]:
        yield "no signal " + listing((f"from {a:g} to {b:g} s" for a, b in stream["gaps"]), 3)
    if stream["retimed_or_dropped"]:
        yield f"{stream['retimed_or_dropped']} repeated or backward timestamps were put in order"
    if stream["constant_channels"]:
        yield f"{listing(stream['constant_channels'])} never changes"
    if stream["empty_cells"]:
        yield f"empty cells in {listing(stream['empty_cells'])}"
    if stream["clipped_samples"]:
        counts = (f"{name} ({count} samples)" for name, count in stream["clipped_samples"].items())
        yield f"clipped at the sensor's limit: {listing(counts, 6)}"
    for channel, unit in stream["units_by_gravity"].items():
        stated = stream["units"][stream["channels"].index(channel)]
        yield f"{channel} is said to be in {stated}, but gravity shows {unit}. Correct `units`"


def _in_recording(recording: Facts) -> Iterator[str]:
    early = min(recording["streams"], key=lambda stream: stream["start"] + stream["duration"])
    late = max(recording["streams"], key=lambda stream: stream["start"])
    if late["start"] > early["start"] + early["duration"]:
        yield (
            f"{late['name']} starts {late['start'] - early['start']:g} s after {early['name']}, "
            "and they never overlap. Check `timezone`, or run `harlab sync`"
        )
    if (columns := recording["label_columns"]) not in ([], ["text"]) and "label" not in columns:
        yield f"no column is called label. Choose with --label-column from {listing(columns)}"


def _between(name: str, streams: Mapping[str, Facts]) -> Iterator[str]:
    """`streams` are those of one name, by recording."""
    units: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for place, stream in streams.items():
        for channel, unit in zip(stream["channels"], stream["units"], strict=True):
            units[channel][unit].append(place)
    mixed = defaultdict(list)
    for channel, by_unit in units.items():
        if len(by_unit) > 1:
            where = "; ".join(
                f"{unit or 'no known unit'} in {listing(places, 2)}"
                for unit, places in by_unit.items()
            )
            advice = "State `units`" if None in by_unit else "harlab converts them"
            mixed[f"{where}. {advice}"].append(channel)
    for where, channels in mixed.items():
        yield f"{name}: {listing(channels, 3)} come in {where}"
    channel_sets = {place: frozenset(stream["channels"]) for place, stream in streams.items()}
    [(commonest, _)] = Counter(channel_sets.values()).most_common(1)
    if lacking := [place for place in streams if commonest - channel_sets[place]]:
        yield f"{name}: {listing(lacking, 3)} lack channels that most recordings have"
    for channel in sorted(
        {channel for stream in streams.values() for channel in stream["gravity"]}
    ):
        places = [place for place in streams if channel in streams[place]["gravity"]]
        gravity = np.array([streams[place]["gravity"][channel] for place in places])
        typical = gravity[(gravity @ gravity.sum(0)).round(2).argmax()]
        if turned := list(compress(places, gravity @ typical < _TURNED)):
            others = [place for place in places if place not in turned]
            yield f"{name}: worn upside down in {listing(turned, 3)}, against {listing(others, 2)}"


def findings(recordings: Sequence[Facts], dataset: Dataset) -> list[str]:
    """Those between recordings first, since they matter most."""
    by_name: dict[str, dict[str, Facts]] = defaultdict(dict)
    copies, people = defaultdict(list), defaultdict(set)
    local, spelling = [], dict[str, str]()
    for recording in recordings:
        place = f"{recording['subject']}/{recording['recording']}"
        for stream in recording["streams"]:
            by_name[stream["name"]][place] = stream
            copies[stream["digest"]].append(f"{place}/{stream['name']}")
            local += [f"{place}, {stream['name']}: {finding}" for finding in _in_stream(stream)]
        local += [f"{place}: {finding}" for finding in _in_recording(recording)]
        for label in recording["labels"]:
            spelling.setdefault(label_key(label), label)
            people[label_key(label)].add(min(dataset.ids_of([recording["subject"]])))
    shared = [
        f"{listing(places, 4)} are duplicates, which can put test data into training"
        for key, places in copies.items()
        if key and len(places) > 1
    ]
    renamed = Description.parse(dataset.description, FILE_NAME).rename
    if dropped := [old for old, new in renamed.items() if not new]:
        shared.append(f"`rename` in dataset.yaml leaves out the spans of {listing(dropped, 4)}")
    if len(set().union(*people.values())) > 1:
        shared += [
            f"Only {min(subjects)} has the class {spelling[key]}, so it cannot be scored on "
            "someone new"
            for key, subjects in people.items()
            if len(subjects) == 1
        ]
    for name, streams in by_name.items():
        shared += _between(name, streams)
    return shared + local
