"""From the files that a layout found to a lazy recording on one clock."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from harlab.datasets.clock import Clock, Extent
from harlab.datasets.footage import Footage
from harlab.dsp.timing import measured_rate, tidy
from harlab.errors import HarlabError
from harlab.io import archives, media
from harlab.io.annotations.labels import Labels, read_labels
from harlab.io.description import (
    ClockDescription,
    Description,
    RecordingDescription,
    StreamDescription,
    TimeDescription,
)
from harlab.io.sources import SOUND_TRACK, FoundRecording, LabelSource, MediaSource, SensorSource
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS, Samples
from harlab.io.tables.units import kind_of, settle_units, without_lost_joints
from harlab.recording import Audio, Recording, Signal, Span, Stream, Video, label_key

MAX_RATE = 100_000


class _Streams(Mapping[str, Stream]):
    """A video is opened to look for sound only when someone asks for that stream, or for all."""

    def __init__(
        self, streams: dict[str, Stream], exists: Callable[[str], bool], aliases: Mapping[str, str]
    ) -> None:
        self._streams, self._exists, self._aliases = streams, cache(exists), aliases

    def __getitem__(self, name: str) -> Stream:
        file = name.removesuffix(SOUND_TRACK)
        own = name if name in self._streams else self._aliases.get(file, file) + name[len(file) :]
        if not self._exists(own):
            raise KeyError(name)
        return replace(self._streams[own], name=name)

    def __iter__(self) -> Iterator[str]:
        return filter(self._exists, self._streams)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _fingerprint(paths: list[Path], *settings: object) -> str:
    versions = list(map(archives.version_of, paths))
    return hashlib.sha256(repr((versions, settings)).encode()).hexdigest()


def _relabelled(found: FoundRecording, folder: Path) -> FoundRecording:
    """A table in `folder` takes the place of the recording's own. `labels` does not describe it."""
    if not (path := folder / found.subject / found.name / "labels.csv").is_file():
        return found
    labels = LabelSource((path,), lambda _, zone: read_labels(path, TimeDescription(), zone))
    return replace(found, labels=labels)


def _own_rows(labels: Labels, found: FoundRecording) -> Labels:
    """A table of several recordings, such as a timeline, gives each its own rows."""
    rows = list(range(len(labels.values)))
    for columns, name in ((SUBJECTS, found.subject), (RECORDINGS, found.name)):
        owners = [next(filter(None, map(labels.values[row].get, columns)), None) for row in rows]
        if name in owners or (found.shares_labels and columns == SUBJECTS):
            rows = [row for row, own in zip(rows, owners, strict=True) if own in (name, None)]
    starts, ends = (replace(own, ns=own.ns[rows]) for own in (labels.starts, labels.ends))
    return Labels(starts, ends, [labels.values[row] for row in rows])


def _renamed(spans: Iterable[Span], rename: Mapping[str, str | None]) -> Iterator[Span]:
    names = {label_key(old): new for old, new in rename.items()}
    for span in spans:
        if (key := label_key(span.values.get("label", ""))) not in names:
            yield span
        elif new := names[key]:
            yield replace(span, values={**span.values, "label": new})


def _signal(
    name: str, path: Path, samples: Samples, times: np.ndarray, given: StreamDescription
) -> Signal:
    kind = "skeleton" if samples.up else kind_of(name, samples.channels)
    if kind == "skeleton" and not samples.up:
        samples = replace(samples, values=without_lost_joints(samples))
    ordered = np.sort(times), samples.values
    if not samples.events:
        filled = ~np.isnan(samples.values).all(axis=1)
        ordered = tidy(*(own if filled.all() else own[filled] for own in (times, samples.values)))
        if (rate := measured_rate(ordered[0])) > MAX_RATE:
            raise HarlabError(
                f"{path} has {rate:,.0f} samples a second, past the limit of {MAX_RATE:,}. State "
                f"the unit of its times in dataset.yaml: `streams: {{{name}: {{time_unit: ms}}}}`"
            )
        if len(ordered[0]) < 2 < len(times):
            raise HarlabError(f"{path}: all {len(times)} rows have the same time.")
    return Signal(
        *ordered,
        samples.channels,
        settle_units(name, samples, given),
        kind,
        mended=0 if samples.events else int((np.diff(times) <= 0).sum()),
        events=samples.events,
        up=samples.up or given.up,
        scale=1.0 if samples.up else given.scale,
        dated=samples.instants.basis != "elapsed",
    )


def assemble(found: FoundRecording, description: Description) -> Recording:
    own = description.recordings.get(f"{found.subject}/{found.name}", RecordingDescription())
    if description.label_folder:
        found = _relabelled(found, Path(description.label_folder))
    tables = {name: s for name, s in found.streams.items() if isinstance(s, SensorSource)}
    files = {name: s for name, s in found.streams.items() if isinstance(s, MediaSource)}
    tracks, zone = found.sound_tracks, description.timezone
    # A sound track shares its video's clock, and an extra view that of its motion capture.
    parents = {name: name.rpartition(".")[0] for name in tracks}
    parents |= {name: name.rpartition(".")[0] for name, source in tables.items() if source.extra}
    clocks = {name: own.clocks[of] for name, of in parents.items() if of in own.clocks} | own.clocks
    given = {
        name: description.streams.get(name)
        or description.streams.get(parents.get(name, ""), StreamDescription())
        for name in tables
    }

    def extent(name: str) -> Extent:
        if name in tables:
            return Extent.of(tables[name].paths[0], tables[name].read(given[name], zone).instants)
        return Footage(files[name].paths, files[name].medium).extent

    clock = Clock(
        {name: partial(extent, name) for name in [*tables, *files] if name not in parents},
        clocks,
        found.zero_from or tuple(name for name in tables if name not in parents),
    )

    def load(name: str) -> Signal:
        samples, path = tables[name].read(given[name], zone), tables[name].paths[0]
        times = clock.stream_seconds(name, path, samples.instants)
        signal = _signal(name, path, samples, times, given[name])
        return replace(signal, kind="sensor") if name in parents else signal

    def load_media(name: str, source: MediaSource) -> Video | Audio:
        return Footage(source.paths, source.medium).on_clock(clocks.get(name, ClockDescription()))

    def spans() -> list[Span]:
        if (source := found.labels) is None:
            return []
        labels = source.read(given[source.stream] if source.stream else description.labels, zone)
        if not (labels := _own_rows(labels, found)).values:
            return []
        if source.stream:
            starts, ends = (
                clock.corrected(source.stream, t.ns) for t in (labels.starts, labels.ends)
            )
        else:
            starts, ends = clock.label_seconds(source.paths[0], labels.starts, labels.ends)
        rows = map(Span, starts.tolist(), ends.tolist(), labels.values)
        return sorted(_renamed(rows, description.rename), key=lambda span: (span.start, -span.end))

    # Any table can move zero, so each one's key covers them all.
    paths = [path for source in tables.values() for path in source.paths]
    key = _fingerprint(paths, given, own.clocks, zone)
    streams = {
        name: Stream(name, f"{key}/{name}/{source.part}", partial(load, name), extra=source.extra)
        for name, source in tables.items()
    }
    for name, source in (files | tracks).items():
        media_key = _fingerprint([*source.paths], source.medium, clocks.get(name))
        streams[name] = Stream(name, media_key, partial(load_media, name, source), source.medium)
    label_paths = list(found.labels.paths if found.labels else ())
    keys = [stream.key for stream in streams.values()]
    return Recording(
        found.subject,
        found.name,
        _Streams(
            streams,
            lambda name: name not in tracks or any(map(media.has_sound, tracks[name].paths)),
            found.aliases,
        ),
        spans,
        _fingerprint(label_paths, keys, description.labels, description.rename),
        lambda: clock.origin,
        {**description.subjects.get(found.subject, {}), **own.attributes},
        found.origin_people,
    )
