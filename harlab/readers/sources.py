"""What a layout finds on disk, and how that becomes a lazy recording."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from harlab.dsp.timing import tidy
from harlab.readers import media
from harlab.readers.clock import Clock, Extent
from harlab.readers.description import (
    ClockDescription,
    Description,
    RecordingDescription,
    StreamDescription,
    TimeDescription,
)
from harlab.readers.labels import LabelReader, read_label_table
from harlab.readers.sensors import Samples, SensorReader, kind_of, settle_units
from harlab.readers.times import NS, Instants
from harlab.recording import Audio, Dataset, Recording, Signal, Span, Stream, Video

SOUND_TRACK = ".audio"


@dataclass(frozen=True)
class SensorSource:
    paths: tuple[Path, ...]
    read: SensorReader


@dataclass(frozen=True)
class MediaSource:
    paths: tuple[Path]
    medium: media.Medium


@dataclass(frozen=True)
class LabelSource:
    paths: tuple[Path, ...]
    read: LabelReader


@dataclass(frozen=True)
class FoundRecording:
    subject: str
    name: str
    streams: Mapping[str, SensorSource | MediaSource]
    labels: LabelSource | None = None
    zero_from: tuple[str, ...] = ()
    origin_people: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def sound_tracks(self) -> dict[str, MediaSource]:
        """The streams that the videos would give if they had sound."""
        return {
            name + SOUND_TRACK: MediaSource(source.paths, "audio")
            for name, source in self.streams.items()
            if isinstance(source, MediaSource)
            and source.medium == "video"
            and name + SOUND_TRACK not in self.streams
        }


@dataclass(frozen=True)
class Layout:
    root: Path
    """Where `dataset.yaml` would be."""
    recordings: list[FoundRecording]
    dataset: Dataset
    """What the layout itself knows; its recordings are still empty."""


class _Streams(Mapping[str, Stream]):
    """A video is opened to look for sound only when someone asks for that stream, or for all."""

    def __init__(self, streams: dict[str, Stream], exists: Callable[[str], bool]) -> None:
        self._streams, self._exists = streams, cache(exists)

    def __getitem__(self, name: str) -> Stream:
        if not self._exists(name):
            raise KeyError(name)
        return self._streams[name]

    def __iter__(self) -> Iterator[str]:
        return filter(self._exists, self._streams)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _fingerprint(paths: list[Path], *settings: object) -> str:
    # The change time catches an edit by a tool that puts the modification time back.
    stats = [(str(p), (s := p.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for p in paths]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()


def _relabelled(found: FoundRecording, folder: Path) -> FoundRecording:
    """A table in `folder` takes the place of the recording's own. `labels` does not describe it."""
    if not (path := folder / found.subject / found.name / "labels.csv").is_file():
        return found
    labels = LabelSource((path,), lambda _, zone: read_label_table(path, TimeDescription(), zone))
    return replace(found, labels=labels)


def assemble(found: FoundRecording, description: Description) -> Recording:
    own = description.recordings.get(f"{found.subject}/{found.name}", RecordingDescription())
    if description.label_folder:
        found = _relabelled(found, Path(description.label_folder))
    tables = {name: s for name, s in found.streams.items() if isinstance(s, SensorSource)}
    files = {name: s for name, s in found.streams.items() if isinstance(s, MediaSource)}
    tracks = found.sound_tracks
    given = {name: description.streams.get(name, StreamDescription()) for name in tables}

    def read(name: str) -> Samples:
        return tables[name].read(given[name], description.timezone)

    def extent(name: str) -> Extent:
        if name in tables:
            return Extent.of(tables[name].paths[0], read(name).instants)
        return _media_extent(files[name], media.timing_of(files[name].paths[0], files[name].medium))

    clock = Clock(
        {name: partial(extent, name) for name in [*tables, *files]},
        own.clocks,
        found.zero_from or tuple(tables),
    )

    def load(name: str) -> Signal:
        samples = read(name)
        times = clock.stream_seconds(name, tables[name].paths[0], samples.instants)
        filled = ~np.isnan(samples.values).all(axis=1)
        ordered = (
            (np.sort(times), samples.values)
            if samples.events
            else tidy(times[filled], samples.values[filled])
        )
        return Signal(
            *ordered,
            samples.channels,
            settle_units(name, samples, given[name]),
            kind_of(name, samples.channels),
            mended=0 if samples.events else int((np.diff(times) <= 0).sum()),
            events=samples.events,
            up=given[name].up,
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

    # Any table can move zero, so each one's key covers them all.
    paths = [path for source in tables.values() for path in source.paths]
    key = _fingerprint(paths, given, own.clocks, description.timezone)
    streams = {name: Stream(name, f"{key}/{name}", partial(load, name)) for name in tables}
    for name, source in (files | tracks).items():
        # A sound track shares its video's clock.
        correction = own.clocks.get(name) or own.clocks.get(name.removesuffix(SOUND_TRACK))
        media_key = _fingerprint([*source.paths], source.medium, correction)
        streams[name] = Stream(
            name, media_key, partial(_load_media, source, correction), source.medium
        )
    return Recording(
        found.subject,
        found.name,
        _Streams(
            streams, lambda name: name not in tracks or media.has_sound(tracks[name].paths[0])
        ),
        spans,
        _fingerprint(
            list(found.labels.paths if found.labels else ()),
            [stream.key for stream in streams.values()],
            description.labels,
        ),
        lambda: clock.origin,
        {**description.subjects.get(found.subject, {}), **own.attributes},
        found.origin_people,
    )


def _media_extent(source: MediaSource, timing: media.Timing) -> Extent:
    ends = Instants(np.array([round(timing.start * NS), round(timing.end * NS)]), "elapsed")
    return Extent.of(source.paths[0], ends)


def _load_media(source: MediaSource, correction: ClockDescription | None) -> Video | Audio:
    [path] = source.paths
    timing = media.timing_of(path, source.medium)
    _media_extent(source, timing)  # refuses a length past the limit
    correction = correction or ClockDescription()
    stretch, start = 1 + correction.drift_ppm * 1e-6, timing.start + correction.offset

    def on_clock(seconds: float) -> float:
        return start + (seconds - timing.start) * stretch

    def in_file(seconds: float) -> float:
        return timing.start + (seconds - start) / stretch

    facts = (path, start, on_clock(timing.end), timing.samples, timing.rate, timing.channels)
    if source.medium == "audio":
        return Audio(*facts, lambda first, rate: media.sound(path, in_file(first), rate * stretch))
    return Video(
        *facts,
        lambda first: ((on_clock(t), frame) for t, frame in media.pictures(path, in_file(first))),
    )
