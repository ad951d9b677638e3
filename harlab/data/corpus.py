"""Reading and checking the tracks and labels of a run's recordings."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from joblib import Parallel, cpu_count, delayed
from joblib.parallel import get_active_backend

from harlab.data.signals import Part, Tracks, covered_by, extent_of
from harlab.data.spec import InputSpec, Preparation
from harlab.data.tracks import bytes_of, track_of
from harlab.data.truth import segments_of, spans_of
from harlab.datasets.clock import check_start_times
from harlab.errors import HarlabError, listing, unknown
from harlab.nn.hardware import current_device, side_by_side
from harlab.progress import with_progress
from harlab.recording import Dataset, Interval, Recording, Segment, Stream, label_key

log = logging.getLogger(__name__)

MOST_THREADS = 8
"""Each thread holds a whole table in memory."""
_WORTH_THREADS = 2**18
"""The mean bytes of a table."""
_CLIP_BYTES, _FEW_CLIPS = 2**21, 4


def read_tracks(
    recordings: Sequence[Recording], preparations: Mapping[str, Preparation], surveyed: bool = True
) -> list[Tracks]:
    """Tables are read in joblib's threads, or on the back end that `parallel_config` names.

    Video, sound and computed streams follow afterwards, since a network takes every core.
    Unless it is `surveyed` for the checks of a split, a long table is read a piece at a time.
    """
    streams = [_streams_in(recording, preparations) for recording in recordings]
    jobs = (
        delayed(_tracks)(
            [s for s in by_name.values() if s.medium == "table" and not s.video],
            preparations,
            surveyed,
        )
        for by_name in streams
    )
    workers = None if get_active_backend()[1] else _threads_for(streams)
    table_tracks = Parallel(workers, prefer="threads", return_as="generator")(jobs)
    # All tables come first: joblib warns if a refusal leaves some of its results untaken.
    tables = [read for _, read in zip(with_progress(streams, "Reading"), table_tracks, strict=True)]

    def with_media(index: int) -> Tracks:
        return {
            name: tables[index].get(name) or track_of(stream, preparations[name], surveyed)
            for name, stream in streams[index].items()
        }

    indices = range(len(streams))
    read: Iterable[Tracks] = map(with_media, indices)
    if _are_video_clips(streams):  # the first loads the network, and the others share it
        read = chain(map(with_media, indices[:1]), side_by_side(with_media, indices[1:]))
    all_tracks = [tracks for _, tracks in zip(with_progress(streams, "Reading"), read, strict=True)]
    for recording, tracks in zip(recordings, all_tracks, strict=True):
        check_start_times(recording, {name: track.covered[0][0] for name, track in tracks.items()})
    return all_tracks


def _threads_for(streams: Sequence[Mapping[str, Stream]]) -> int:
    """Short tables are mostly Python's work, which threads only slow down."""
    tables = [s for by_name in streams for s in by_name.values() if s.medium == "table"]
    if sum(map(bytes_of, tables)) < _WORTH_THREADS * len(tables):
        return 1
    return min(MOST_THREADS, cpu_count(), len(streams) or 1)


def _are_video_clips(streams: Sequence[Mapping[str, Stream]]) -> bool:
    """Whether all but the tables are videos too short to keep a CPU's cores busy one by one."""
    media = [s for by_name in streams for s in by_name.values() if s.medium != "table" or s.video]
    are_clips = all(s.medium == "video" and bytes_of(s) < _CLIP_BYTES for s in media)
    return len(media) > _FEW_CLIPS and are_clips and current_device().type == "cpu"


def _tracks(
    streams: Sequence[Stream], preparations: Mapping[str, Preparation], surveyed: bool
) -> Tracks:
    return {
        stream.name: track_of(stream, preparations[stream.name], surveyed) for stream in streams
    }


def _streams_in(recording: Recording, preparations: Mapping[str, Preparation]) -> dict[str, Stream]:
    streams = {name: recording.streams[name] for name in preparations if name in recording.streams}
    for name, stream in streams.items():
        if stream.medium != preparations[name].medium:
            raise HarlabError(
                f"{recording}: the stream {name} should be {preparations[name].medium}, but is "
                f"{stream.medium}. Rename its file."
            )
    return streams


def extents_of(
    recordings: Sequence[Recording], all_tracks: Sequence[Tracks]
) -> dict[str, Interval]:
    """By `subject/recording`, for those that were read."""
    pairs = zip(recordings, all_tracks, strict=True)
    return {str(recording): extent_of(tracks) for recording, tracks in pairs if tracks}


def whole_parts(all_tracks: Sequence[Tracks]) -> list[Part]:
    return [Part(index, *extent_of(tracks)) for index, tracks in enumerate(all_tracks)]


def columns_of(recordings: Iterable[Recording]) -> set[str]:
    spans = (span for recording in recordings for span in spans_of(recording))
    return {name for span in spans for name in span.values}


def require_column(dataset: Dataset, column: str) -> None:
    by_recording = [(recording, columns_of([recording])) for recording in dataset.recordings]
    columns = {name for _, names in by_recording for name in names}
    if not columns and (folder := dataset.description.get("label_folder")):
        raise HarlabError(f"{dataset.name} has no labels, and {folder} holds none for it yet.")
    if not columns:
        raise HarlabError(
            f"{dataset.name} has no labels. Make some with `harlab review DATA --out LABELS`, and "
            f"add --dataset LABELS here. Or put a labels.csv with start, end and {column} beside "
            "the streams of a recording."
        )
    if column not in columns:
        raise HarlabError(
            f"No label table has a filled column {column!r}; they have {listing(sorted(columns))}. "
            "Rename one, or choose it with --label-column."
        )
    if lacking := [recording for recording, names in by_recording if names and column not in names]:
        log.warning("%s: spans without %s count as unlabelled.", listing(lacking, 3), column)


def truth_of(
    dataset: Dataset, index: int, tracks: Tracks, column: str, excluded: Collection[str]
) -> list[Segment]:
    """Only a recording with some labels has null time; one with none was never annotated."""
    spans = spans_of(recording := dataset.recordings[index])
    annotated = any(column in span.values for span in spans)
    null_over = covered_by(tracks) if dataset.has_null_time(recording) and annotated else []
    return segments_of(spans, column, excluded, null_over)


def require_labels(dataset: Dataset, column: str, labels: Sequence[str]) -> None:
    known = {
        label_key(span.values[name]): span.values[name]
        for recording in (dataset.recordings if labels else ())
        for span in spans_of(recording)
        for name in {column, "label"} & span.values.keys()
    }
    for label in labels:
        if label_key(label) not in known:
            raise unknown("label", label, known.values())


def describe_input(
    name: str, preparation: Preparation, all_tracks: Sequence[Tracks], prefixes: Sequence[str]
) -> InputSpec:
    """The channels that most training recordings have, in the units that most of them state."""
    tracks = [by_stream[name] for by_stream in all_tracks if name in by_stream]
    if not tracks:
        raise HarlabError(
            f"No training recording has the stream {name}. Leave it out of --streams."
        )
    commonest = Counter(frozenset(track.channels) for track in tracks).most_common(1)[0][0]
    if extra := {channel for track in tracks for channel in track.channels} - commonest:
        log.warning("Stream %s: few recordings have %s, so it is left out.", name, listing(extra))
    prefixes = prefixes if tracks[0].kind == "sensor" else ()
    # Sorted, so that the order of columns in the files cannot change a result. Arrays keep their
    # order, so that batches which the user makes of them fit the model too.
    ordered = tracks[0].channels if tracks[0].in_memory else sorted(commonest)
    channels = [name for name in ordered if not prefixes or name.startswith(tuple(prefixes))]
    if not channels:
        raise HarlabError(
            f"No channel of {name} starts with {listing(prefixes)} (data.channels); it has "
            f"{listing(sorted(commonest))}."
        )
    stated = Counter(
        (channel, unit)
        for track in tracks
        for channel, unit in zip(track.channels, track.units, strict=True)
        if unit
    )
    units = dict(pair for pair, _ in reversed(stated.most_common()))
    return InputSpec(
        name=name,
        kind=tracks[0].kind,
        channels=tuple(channels),
        units=tuple(map(units.get, channels)),
        **preparation.model_copy(update={"rate": tracks[0].model_rate}).plain(),
    )
