"""From the files that a layout found to a lazy recording on one clock."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from harlab.datasets import computed
from harlab.datasets.clock import Clock, Extent
from harlab.datasets.footage import Footage
from harlab.datasets.spool import spooled
from harlab.dsp.timing import measured_rate, tidy
from harlab.errors import HarlabError
from harlab.io import archives, media
from harlab.io.annotations.labels import NO_LABELS, Labels, read_labels
from harlab.io.description import (
    AsWritten,
    ClockDescription,
    Description,
    RecordingDescription,
    StreamDescription,
    TimeDescription,
)
from harlab.io.sources import SOUND_TRACK, LabelSource, MediaSource, RecordingSources, SensorSource
from harlab.io.tables.pieces import NotPlain
from harlab.io.tables.sensors import Samples, SensorReader
from harlab.io.tables.times import Instants
from harlab.io.tables.units import kind_of, resolve_units, without_lost_joints
from harlab.parallel import Cached
from harlab.recording import Audio, Recording, Signal, SignalPiece, Span, Stream, Video, label_key

log = logging.getLogger(__name__)

MAX_RATE = 100_000


class _Streams(Mapping[str, Stream]):
    """A video is probed for sound only when its audio stream is asked for, or all are listed.

    The `unlisted` streams are made when they are asked for by name.
    """

    def __init__(
        self,
        streams: dict[str, Stream],
        unlisted: Mapping[str, Callable[[], Stream]],
        exists: Callable[[str], bool],
        aliases: Mapping[str, str],
    ) -> None:
        self._streams, self._unlisted = streams, unlisted
        self._exists, self._aliases = Cached(exists), aliases

    def _key(self, name: str) -> str:
        if name in self._streams:
            return name
        ending = next(filter(name.endswith, (SOUND_TRACK, *computed.MODULES)), "")
        base = name.removesuffix(ending)
        return self._aliases.get(name) or self._aliases.get(base, base) + ending

    def __contains__(self, name: object) -> bool:
        key = self._key(str(name))
        return (key in self._streams or key in self._unlisted) and self._exists(key)

    def __getitem__(self, name: str) -> Stream:
        if name not in self:
            raise KeyError(name)
        key = self._key(name)
        stream = self._streams.get(key) or self._unlisted[key]()
        as_written = stream.as_written and replace(stream.as_written, name=name)
        return replace(stream, name=name, as_written=as_written)

    def __iter__(self) -> Iterator[str]:
        return filter(self._exists, self._streams)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _fingerprint(paths: list[Path], *settings: object) -> str:
    versions = list(map(archives.version_of, paths))
    return hashlib.sha256(repr((versions, settings)).encode()).hexdigest()


def table_in(label_folder: Path, subject: str, recording: str) -> Path:
    """The recording's label table. An id such as `..`, cut from a file's name, stays inside."""
    parts = (name if name.strip(".") else name.replace(".", "%2E") for name in (subject, recording))
    return label_folder.joinpath(*parts, "labels.csv")


def _relabelled(sources: RecordingSources, folder: Path) -> RecordingSources:
    """A table in `folder` replaces the recording's labels. Their settings do not apply to it."""
    if not (path := table_in(folder, sources.subject, sources.name)).is_file():
        return sources
    labels = LabelSource((path,), lambda _, zone: read_labels(path, TimeDescription(), zone))
    return replace(sources, labels=labels)


def _by_device(
    sources: RecordingSources, description: Description
) -> tuple[RecordingSources, dict[str, StreamDescription]]:
    """A table that mixes `devices` becomes a stream for each. Also returns their settings."""
    streams, settings, labels = dict(sources.streams), {}, sources.labels
    for name, source in sources.streams.items():
        if isinstance(source, SensorSource) and (stated := description.of_stream(name)).devices:
            del streams[name]
            for place, device in stated.devices.items():
                part = f"{name}.{place.casefold()}"
                streams[part] = replace(source, part=f"{source.part}/{place}")
                settings[part] = stated.model_copy(update={"devices": {place: device}})
                labels = (
                    replace(labels, stream=part) if labels and labels.stream == name else labels
                )
    return replace(sources, streams=streams, labels=labels), settings


def renamed(spans: Iterable[Span], rename: Mapping[str, str | None]) -> Iterator[Span]:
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
    ordered, left_out = (np.sort(times), samples.values), dict(samples.left_out)
    if not samples.events:
        filled = ~np.isnan(samples.values).all(axis=1)
        rows = slice(None) if filled.all() else filled  # a slice makes no copy
        ordered = tidy(times[rows], samples.values[rows])
        dropped = {
            "they hold no values": len(times) - int(filled.sum()),
            "they repeat the time of another row": int(filled.sum()) - len(ordered[0]),
        }
        for reason, count in dropped.items():
            if count:
                what = f"{count} row{'s' * (count > 1)}"
                left_out[f"{what} more" if what in left_out else what] = reason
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
        left_out=left_out,
    )


def assemble(sources: RecordingSources, description: Description) -> Recording:
    full_name = f"{sources.subject}/{sources.name}"
    entry = description.recordings.get(full_name, RecordingDescription())
    if description.label_folder:
        sources = _relabelled(sources, Path(description.label_folder))
    sources, device_settings = _by_device(sources, description)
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
    settings |= device_settings
    for name in entry.streams.keys() & settings.keys():
        settings[name] = settings[name].model_copy(update=description.view_in(full_name, name))

    @Cached
    def extent_in_pieces(name: str) -> Extent | None:
        """None for a table that has to be read as a whole."""
        if not (read := tables[name].pieces):
            return None
        try:
            ends = [
                replace(piece.instants, ns=piece.instants.ns[[0, -1]])
                for piece in read(settings[name], timezone)
            ]
        except NotPlain:
            return None
        return Extent.of(
            tables[name].paths[0], replace(ends[0], ns=np.append(ends[0].ns, ends[-1].ns))
        )

    def extent(name: str) -> Extent:
        if name in tables and (known := extent_in_pieces(name)):
            return known
        if name in tables:
            read = tables[name].as_written or tables[name].read  # converting leaves the times
            samples = read(settings[name], timezone)
            return Extent.of(tables[name].paths[0], samples.instants)
        return Footage(media_sources[name].paths, media_sources[name].medium).extent

    clock = Clock(
        {name: partial(extent, name) for name in [*tables, *media_sources] if name not in parents},
        clocks,
        sources.zero_from or tuple(name for name in tables if name not in parents),
    )

    def load(name: str, read: SensorReader, stated: StreamDescription) -> Signal:
        samples, path = read(stated, timezone), tables[name].paths[0]
        for what, reason in samples.left_out.items():
            if "rows from line" in what:
                log.warning("%s: %s are left out: %s.", path, what, reason)
        times = clock.stream_seconds(name, path, samples.instants)
        signal = _signal(name, path, samples, times, settings[name])
        return replace(signal, kind="sensor") if name in parents else signal

    def load_in_pieces(name: str) -> Iterator[Signal]:
        source, stated = tables[name], settings[name]
        if not source.pieces or not extent_in_pieces(name):
            yield load(name, source.read, stated)
            return
        for samples in source.pieces(stated, timezone):
            times = clock.corrected(name, samples.instants.ns)
            signal = _signal(name, source.paths[0], samples, times, stated)
            yield replace(signal, kind="sensor") if name in parents else signal

    def spool(name: str, folder: Path) -> AbstractContextManager[list[SignalPiece]]:
        read, path = tables[name].pieces, tables[name].paths[0]

        def clock_for(ends: Instants) -> Callable[[np.ndarray], np.ndarray]:
            clock.stream_seconds(name, path, ends)
            return partial(clock.corrected, name)

        signal_of = partial(_signal, name, path, settings=settings[name])
        return spooled(read(settings[name], timezone) if read else (), signal_of, clock_for, folder)

    def load_as_written(name: str, read: SensorReader) -> Signal:
        return load(name, read, AsWritten.model_construct(**dict(settings[name])))

    def load_media(name: str, source: MediaSource) -> Video | Audio:
        return Footage(source.paths, source.medium).on_clock(clocks.get(name, ClockDescription()))

    def all_labels() -> Labels:
        if (source := sources.labels) is None:
            return NO_LABELS
        stated = settings[source.stream] if source.stream else description.of_labels()
        return source.read(stated, timezone)

    def spans() -> list[Span]:
        source, labels = sources.labels, all_labels()
        if source is None or not labels.values:
            return []
        if source.stream:
            starts, ends = (
                clock.corrected(source.stream, edge.ns) for edge in (labels.starts, labels.ends)
            )
        else:
            starts, ends = clock.label_seconds(source.paths[0], labels.starts, labels.ends)
        rows = map(Span, starts.tolist(), ends.tolist(), labels.values)
        return sorted(renamed(rows, description.rename), key=lambda span: (span.start, -span.end))

    def exists(name: str) -> bool:
        return name not in sound_tracks or any(map(media.has_sound, sound_tracks[name].paths))

    # Any table can move time zero, so each table's cache key covers all of them.
    paths = [path for source in tables.values() for path in source.paths]
    in_memory = any(source.in_memory for source in tables.values())
    key = None if in_memory else _fingerprint(paths, settings, entry.clocks, timezone)
    streams = {}
    for name, source in tables.items():
        stream_key, stated = key and f"{key}/{name}/{source.part}", settings[name]
        streams[name] = Stream(
            name,
            stream_key,
            partial(load, name, source.read, stated),
            extra=source.extra,
            pieces=partial(load_in_pieces, name),
            spooled=partial(spool, name),
            files=() if source.in_memory else source.paths,
            as_written=Stream(
                name,
                stream_key and f"{stream_key}/as written",
                partial(load_as_written, name, source.as_written or source.read),
            ),
        )
    for name, footage in (media_sources | sound_tracks).items():
        media_key = _fingerprint([*footage.paths], footage.medium, clocks.get(name))
        load_footage = partial(load_media, name, footage)
        streams[name] = Stream(name, media_key, load_footage, footage.medium, files=footage.paths)
    unlisted = {
        name + ending: partial(
            computed.computed_stream,
            stream,
            ending,
            description.of_video(full_name, name, ending),
        )
        for name, stream in streams.items()
        for ending in computed.MODULES
        if stream.medium == "video"
    }
    label_paths = list(sources.labels.paths if sources.labels else ())
    keys = [stream.key for stream in streams.values()]
    return Recording(
        sources.subject,
        sources.name,
        _Streams(streams, unlisted, exists, sources.aliases),
        spans,
        key and _fingerprint(label_paths, keys, description.of_labels(), description.rename),
        lambda: clock.origin,
        {**description.subjects.get(sources.subject, {}), **entry.attributes},
        sources.source_subjects,
        lambda: all_labels().left_out,
        lambda: {row["label"] for row in all_labels().values if "label" in row},
        bool(entry.unlabelled),
    )
