"""What a layout finds on disk, and how that becomes a lazy recording."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from harlab.dsp.timing import tidy
from harlab.readers.clock import Clock, Extent
from harlab.readers.description import Description, RecordingDescription, StreamDescription
from harlab.readers.labels import LabelReader
from harlab.readers.sensors import Samples, SensorReader, kind_of, settle_units
from harlab.recording import Dataset, Recording, Signal, Span, Stream


@dataclass(frozen=True)
class SensorSource:
    paths: tuple[Path, ...]
    read: SensorReader


@dataclass(frozen=True)
class LabelSource:
    paths: tuple[Path, ...]
    read: LabelReader


@dataclass(frozen=True)
class FoundRecording:
    subject: str
    name: str
    streams: Mapping[str, SensorSource]
    labels: LabelSource | None = None
    zero_from: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    root: Path
    """Where `dataset.yaml` would be."""
    recordings: list[FoundRecording]
    dataset: Dataset
    """What the layout itself knows; its recordings are still empty."""


def _fingerprint(paths: list[Path], *settings: object) -> str:
    # The change time catches an edit by a tool that puts the modification time back.
    stats = [(str(p), (s := p.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for p in paths]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()


def assemble(found: FoundRecording, description: Description) -> Recording:
    own = description.recordings.get(f"{found.subject}/{found.name}", RecordingDescription())
    given = {name: description.streams.get(name, StreamDescription()) for name in found.streams}

    def read(name: str) -> Samples:
        return found.streams[name].read(given[name], description.timezone)

    def extent(name: str) -> Extent:
        return Extent.of(found.streams[name].paths[0], read(name).instants)

    clock = Clock({name: partial(extent, name) for name in given}, own.clocks, found.zero_from)

    def load(name: str) -> Signal:
        samples = read(name)
        times = clock.stream_seconds(name, found.streams[name].paths[0], samples.instants)
        filled = ~np.isnan(samples.values).all(axis=1)
        return Signal(
            *tidy(times[filled], samples.values[filled]),
            samples.channels,
            settle_units(name, samples, given[name]),
            kind_of(name, samples.channels),
            int((np.diff(times) <= 0).sum()),
        )

    def spans() -> list[Span]:
        if found.labels is None:
            return []
        labels = found.labels.read(description.labels, description.timezone)
        if not labels.values:
            return []
        starts, ends = clock.label_seconds(found.labels.paths[0], labels.starts, labels.ends)
        rows = map(Span, starts.tolist(), ends.tolist(), labels.values)
        return sorted(rows, key=lambda span: (span.start, -span.end))

    # Any stream can move zero, so each one's key covers them all.
    key = _fingerprint(
        [path for source in found.streams.values() for path in source.paths],
        given,
        own.clocks,
        description.timezone,
    )
    return Recording(
        found.subject,
        found.name,
        {name: Stream(name, f"{key}/{name}", partial(load, name)) for name in given},
        spans,
        _fingerprint(list(found.labels.paths if found.labels else ()), key, description.labels),
        lambda: clock.origin,
        {**description.subjects.get(found.subject, {}), **own.attributes},
    )
