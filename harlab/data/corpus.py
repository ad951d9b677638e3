"""The recordings of a run with their tracks and labels at hand."""

import hashlib
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from joblib import Parallel, cpu_count, delayed
from joblib.parallel import get_active_backend

from harlab.data.signals import Part, Tracks, covered_by, extent_of
from harlab.data.spec import InputSpec, Preparation, Spec
from harlab.data.tracks import track_of
from harlab.data.truth import segments_of, spans_of
from harlab.datasets.clock import check_together
from harlab.errors import HarlabError, listing, unknown
from harlab.progress import with_progress
from harlab.recording import Dataset, Recording, Segment, Stream, label_key

log = logging.getLogger(__name__)

MOST_THREADS = 8
"""Each holds a whole table."""


def read_tracks(
    recordings: Sequence[Recording], preparations: Mapping[str, Preparation]
) -> list[Tracks]:
    """Tables are read in joblib's threads, or on the back end that `parallel_config` names.

    Video and sound follow one by one, since a backbone takes every core by itself.
    """
    wanted = [
        {name: _stream(own, name, how) for name, how in preparations.items() if name in own.streams}
        for own in recordings
    ]
    tables = [[s for s in own.values() if s.medium == "table"] for own in wanted]
    jobs = (delayed(_tracks)(own, preparations) for own in tables)
    workers = (
        None if get_active_backend()[1] else min(MOST_THREADS, cpu_count(), len(recordings) or 1)
    )
    read = Parallel(workers, prefer="threads", return_as="generator")(jobs)
    tracks: list[Tracks] = [
        {name: found.get(name) or track_of(own[name], preparations[name]) for name in own}
        for own, found in zip(with_progress(wanted, "Reading"), read, strict=True)
    ]
    for recording, own in zip(recordings, tracks, strict=True):
        check_together(recording, {name: track.covered[0][0] for name, track in own.items()})
    return tracks


def _tracks(streams: Sequence[Stream], preparations: Mapping[str, Preparation]) -> Tracks:
    return {stream.name: track_of(stream, preparations[stream.name]) for stream in streams}


def _stream(recording: Recording, name: str, preparation: Preparation) -> Stream:
    stream = recording.streams[name]
    if stream.medium != preparation.medium:
        raise HarlabError(
            f"{recording}: the stream {name} should be {preparation.medium}, but is "
            f"{stream.medium}. Rename its file."
        )
    return stream


def whole_parts(tracks: Sequence[Tracks]) -> list[Part]:
    return [Part(index, *extent_of(own)) for index, own in enumerate(tracks)]


def columns_of(recordings: Iterable[Recording]) -> set[str]:
    return {name for own in recordings for span in spans_of(own) for name in span.values}


def require_column(dataset: Dataset, column: str) -> None:
    annotated = [(own, found) for own in dataset.recordings if (found := columns_of([own]))]
    columns = {name for _, found in annotated for name in found}
    if not columns:
        raise HarlabError(
            f"{dataset.name} has no labels. Put a labels.csv with start, end and {column} beside "
            "the streams of a recording."
        )
    if column not in columns:
        raise HarlabError(
            f"No label table has a filled column {column!r}; they have {listing(sorted(columns))}. "
            "Rename one, or choose it with --label-column."
        )
    if lacking := [recording for recording, found in annotated if column not in found]:
        log.warning("%s: spans without %s count as unlabelled.", listing(lacking, 3), column)


def truth_of(
    dataset: Dataset, index: int, tracks: Tracks, column: str, excluded: Collection[str]
) -> list[Segment]:
    """Only a recording with some labels has null time; one with none was never annotated."""
    spans = spans_of(dataset.recordings[index])
    annotated = any(column in span.values for span in spans)
    null_over = covered_by(tracks) if dataset.unlabelled_is_null and annotated else []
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


def marks_of(recording: Recording, tracks: Tracks) -> list[str]:
    """Tell a recording from another site's of the same name, wherever its files have moved."""
    marks = []
    for name, track in tracks.items():
        size = abs(track.entry.rows(len(track.channels))[:256]).mean()
        facts = (recording.name, name, track.length, f"{size:.3g}")
        marks.append(hashlib.sha256(repr(facts).encode()).hexdigest()[:8])
    return marks


def trained_on(dataset: Dataset, spec: Spec, streams: Collection[str]) -> set[str]:
    """The subjects of `dataset` that the model knows, judged by `streams` or else all it reads."""
    chosen = {name.casefold() for name in streams} or spec.streams
    inputs = {stream.name: stream for stream in spec.inputs if stream.name in chosen}
    known: set[str] = set()
    for recording in dataset.recordings:
        marks = set(spec.trained_on.get(recording.subject, ()))
        if not marks or recording.subject in known:
            continue
        if marks.intersection(marks_of(recording, read_tracks([recording], inputs)[0])):
            known.add(recording.subject)
    return known


def describe_input(
    name: str, preparation: Preparation, tracks: Sequence[Tracks], prefixes: Sequence[str]
) -> InputSpec:
    """The channels that most training recordings have, in the units that most of them state."""
    own = [found[name] for found in tracks if name in found]
    if not own:
        raise HarlabError(
            f"No training recording has the stream {name}. Leave it out of --streams."
        )
    usual = Counter(frozenset(track.channels) for track in own).most_common(1)[0][0]
    if extra := {channel for track in own for channel in track.channels} - usual:
        log.warning("Stream %s: few recordings have %s, so it is left out.", name, listing(extra))
    prefixes = prefixes if own[0].kind == "sensor" else ()
    # Sorted, so that the order of columns in the files cannot change a result.
    channels = sorted(c for c in usual if not prefixes or c.startswith(tuple(prefixes)))
    if not channels:
        raise HarlabError(
            f"No channel of {name} starts with {listing(prefixes)} (data.channels); it has "
            f"{listing(sorted(usual))}."
        )
    stated = Counter(pair for t in own for pair in zip(t.channels, t.units, strict=True) if pair[1])
    units = dict(pair for pair, _ in reversed(stated.most_common()))
    return InputSpec(
        name=name,
        kind=own[0].kind,
        channels=tuple(channels),
        units=tuple(map(units.get, channels)),
        **preparation.model_copy(update={"rate": own[0].model_rate}).plain(),
    )
