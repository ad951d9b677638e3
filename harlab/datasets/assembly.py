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
from harlab.io.annotations.labels import NO_LABELS, Labels, read_labels
from harlab.io.description import (
    ClockDescription,
    Description,
    RecordingDescription,
    StreamDescription,
    TimeDescription,
)
from harlab.io.sources import SOUND_TRACK, LabelSource, MediaSource, RecordingSources, SensorSource
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS, Samples
from harlab.io.tables.units import kind_of, resolve_units, without_lost_joints
from harlab.recording import Audio, Recording, Signal, Span, Stream, Video, label_key

MAX_RATE = 100_000


class _Streams(Mapping[str, Stream]):
    """A video is probed for sound only when its audio stream is asked for, or all are listed."""

    def __init__(
        self, streams: dict[str, Stream], exists: Callable[[str], bool], aliases: Mapping[str, str]
    ) -> None:
        self._streams, self._exists, self._aliases = streams, cache(exists), aliases

    def __getitem__(self, name: str) -> Stream:
        base = name.removesuffix(SOUND_TRACK)
        key = name if name in self._streams else self._aliases.get(base, base) + name[len(base) :]
        if not self._exists(key):
            raise KeyError(name)
        return replace(self._streams[key], name=name)

    def __iter__(self) -> Iterator[str]:
        return filter(self._exists, self._streams)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _fingerprint(paths: list[Path], *settings: object) -> str:
    versions = list(map(archives.version_of, paths))
    return hashlib.sha256(repr((versions, settings)).encode()).hexdigest()


def _relabelled(sources: RecordingSources, folder: Path) -> RecordingSources:
    """A table in `folder` replaces the recording's labels. Their settings do not apply to it."""
    if not (path := folder / sources.subject / sources.name / "labels.csv").is_file():
        return sources
    labels = LabelSource((path,), lambda _, zone: read_labels(path, TimeDescription(), zone))
    return replace(sources, labels=labels)


def _rows_of_recording(labels: Labels, sources: RecordingSources) -> Labels:
    """This recording's rows of a label table that covers several, as a timeline does."""
    rows = list(range(len(labels.values)))
    for columns, name in ((SUBJECTS, sources.subject), (RECORDINGS, sources.name)):
        owners = [next(filter(None, map(labels.values[row].get, columns)), None) for row in rows]
        if name in owners or (sources.shares_labels and columns == SUBJECTS):
            rows = [row for row, owner in zip(rows, owners, strict=True) if owner in (name, None)]
    starts, ends = (replace(edge, ns=edge.ns[rows]) for edge in (labels.starts, labels.ends))
    return replace(labels, starts=starts, ends=ends, values=[labels.values[row] for row in rows])


def _renamed(spans: Iterable[Span], rename: Mapping[str, str | None]) -> Iterator[Span]:
    names = {label_key(old): new for old, new in rename.items()}
    for span in spans:
        if (key := label_key(span.values.get("label", ""))) not in names:
            yield span
        elif new := names[key]:
            yield replace(span, values={**span.values, "label": new})


def _signal(
    name: str, path: Path, samples: Samples, times: np.ndarray, settings: StreamDescription
) -> Signal:
    kind = "skeleton" if samples.up else kind_of(name, samples.channels)
    if kind == "skeleton" and not samples.up:
        samples = replace(samples, values=without_lost_joints(samples))
    ordered = np.sort(times), samples.values
    if not samples.events:
        filled = ~np.isnan(samples.values).all(axis=1)
        rows = slice(None) if filled.all() else filled  # a slice makes no copy
        ordered = tidy(times[rows], samples.values[rows])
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
        resolve_units(name, samples, settings),
        kind,
        mended=0 if samples.events else int((np.diff(times) <= 0).sum()),
        events=samples.events,
        up=samples.up or settings.up,
        scale=1.0 if samples.up else settings.scale,
        dated=samples.instants.basis != "elapsed",
        left_out=samples.left_out,
    )


def assemble(sources: RecordingSources, description: Description) -> Recording:
    entry = description.recordings.get(f"{sources.subject}/{sources.name}", RecordingDescription())
    if description.label_folder:
        sources = _relabelled(sources, Path(description.label_folder))
    tables: dict[str, SensorSource] = {}
    media_sources: dict[str, MediaSource] = {}
    for name, source in sources.streams.items():
        if isinstance(source, SensorSource):
            tables[name] = source
        else:
            media_sources[name] = source
    sound_tracks, timezone = sources.sound_tracks, description.timezone
    # A sound track shares its video's clock, and an extra view that of its motion capture.
    parents = {name: name.rpartition(".")[0] for name in sound_tracks}
    parents |= {name: name.rpartition(".")[0] for name, source in tables.items() if source.extra}
    clocks = {
        name: entry.clocks[parent] for name, parent in parents.items() if parent in entry.clocks
    }
    clocks |= entry.clocks
    settings = {name: description.of_stream(name, parents.get(name, "")) for name in tables}

    def extent(name: str) -> Extent:
        if name in tables:
            samples = tables[name].read(settings[name], timezone)
            return Extent.of(tables[name].paths[0], samples.instants)
        return Footage(media_sources[name].paths, media_sources[name].medium).extent

    clock = Clock(
        {name: partial(extent, name) for name in [*tables, *media_sources] if name not in parents},
        clocks,
        sources.zero_from or tuple(name for name in tables if name not in parents),
    )

    def load(name: str) -> Signal:
        samples, path = tables[name].read(settings[name], timezone), tables[name].paths[0]
        times = clock.stream_seconds(name, path, samples.instants)
        signal = _signal(name, path, samples, times, settings[name])
        return replace(signal, kind="sensor") if name in parents else signal

    def load_media(name: str, source: MediaSource) -> Video | Audio:
        return Footage(source.paths, source.medium).on_clock(clocks.get(name, ClockDescription()))

    def all_labels() -> Labels:
        if (source := sources.labels) is None:
            return NO_LABELS
        stated = settings[source.stream] if source.stream else description.of_labels()
        return source.read(stated, timezone)

    def spans() -> list[Span]:
        source, labels = sources.labels, _rows_of_recording(all_labels(), sources)
        if source is None or not labels.values:
            return []
        if source.stream:
            starts, ends = (
                clock.corrected(source.stream, edge.ns) for edge in (labels.starts, labels.ends)
            )
        else:
            starts, ends = clock.label_seconds(source.paths[0], labels.starts, labels.ends)
        rows = map(Span, starts.tolist(), ends.tolist(), labels.values)
        return sorted(_renamed(rows, description.rename), key=lambda span: (span.start, -span.end))

    def exists(name: str) -> bool:
        return name not in sound_tracks or any(map(media.has_sound, sound_tracks[name].paths))

    # Any table can move time zero, so each table's cache key covers all of them.
    paths = [path for source in tables.values() for path in source.paths]
    in_memory = any(source.in_memory for source in tables.values())
    key = None if in_memory else _fingerprint(paths, settings, entry.clocks, timezone)
    streams = {
        name: Stream(
            name, key and f"{key}/{name}/{source.part}", partial(load, name), extra=source.extra
        )
        for name, source in tables.items()
    }
    for name, source in (media_sources | sound_tracks).items():
        media_key = _fingerprint([*source.paths], source.medium, clocks.get(name))
        streams[name] = Stream(name, media_key, partial(load_media, name, source), source.medium)
    label_paths = list(sources.labels.paths if sources.labels else ())
    keys = [stream.key for stream in streams.values()]
    return Recording(
        sources.subject,
        sources.name,
        _Streams(streams, exists, sources.aliases),
        spans,
        key and _fingerprint(label_paths, keys, description.of_labels(), description.rename),
        lambda: clock.origin,
        {**description.subjects.get(sources.subject, {}), **entry.attributes},
        sources.source_subjects,
        lambda: all_labels().left_out,
    )
