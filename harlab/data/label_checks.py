"""Labels that cannot be what the user meant: a misspelt `rename`, or times in minutes."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from statistics import median

from harlab.data import truth
from harlab.data.cache import Entry
from harlab.datasets.assembly import table_in
from harlab.errors import HarlabError, listing, unknown
from harlab.io.description import FILE_NAME, Description
from harlab.recording import Dataset, Interval, Recording, Span, label_key

SpansOf = Callable[[Recording], list[Span]]


def check_labels(
    dataset: Dataset, extents: Mapping[str, Interval], spans_of: SpansOf = truth.spans_of
) -> None:
    for problem in label_problems(dataset, extents, spans_of):
        raise HarlabError(problem)


def label_problems(
    dataset: Dataset, extents: Mapping[str, Interval], spans_of: SpansOf = truth.spans_of
) -> Iterator[str]:
    """`extents` has, by `subject/recording`, the first and last second of the signals."""
    settled: set[str | None] = {None}
    for folder in dataset.folders or [dataset]:
        description = Description.parse(folder.description, FILE_NAME)
        yield from _misspelt(folder, description)
        if description.labels.time_unit:
            settled |= {recording.spans_key for recording in folder.recordings}
        elif label_folder := description.label_folder:  # whose tables are always in seconds
            settled |= {
                recording.spans_key
                for recording in folder.recordings
                if table_in(Path(label_folder), recording.subject, recording.name).is_file()
            }
    doubtful = [
        recording
        for recording in dataset.recordings
        if str(recording) in extents
        and recording.spans_key not in settled
        and _look_like_minutes(spans_of(recording), extents[str(recording)])
    ]
    if doubtful:
        last, end = max(span.end for span in spans_of(doubtful[0])), extents[str(doubtful[0])][1]
        yield (
            f"Are the labels of {listing(doubtful, 3)} in minutes? Those of {doubtful[0]} end at "
            f"{last:g}, and its signals at {end:.0f} s. Put `labels: {{time_unit: min}}` in "
            "dataset.yaml if all label tables are, or `labels: {time_unit: s}` if they are in "
            "seconds."
        )


def _look_like_minutes(spans: list[Span], extent: Interval) -> bool:
    """Whether they end within the first sixtieth, and either near its end or after no time."""
    if not spans or (last := max(span.end for span in spans)) <= 0:
        return False
    are_brief = median(span.end - span.start for span in spans) < 1
    return 55 * last <= extent[1] and (120 * last >= extent[1] or are_brief)


def _misspelt(folder: Dataset, description: Description) -> Iterator[str]:
    """A description of more than these recordings may name other labels, but no near misses."""
    if not description.rename:
        return
    written = {label_key(label): label for r in folder.recordings for label in _written_labels(r)}
    named = {label_key(name or "") for pair in description.rename.items() for name in pair}
    for old in description.rename if written else ():
        if (key := label_key(old)) in written:
            continue
        alike = [other for other in written.keys() - named if _digits(other) == _digits(key)]
        is_whole = folder.whole and not description.label_folder
        if is_whole or get_close_matches(key, alike, cutoff=0.85):
            yield f"{FILE_NAME}, rename: {unknown('label', old, sorted(written.values()))}"


def _digits(label: str) -> list[str]:
    return re.findall(r"\d+", label)


def _written_labels(recording: Recording) -> Collection[str]:
    if recording.spans_key is None:
        return recording.written_labels()
    key = ("written labels", recording.spans_key)
    return Entry(key, lambda _: {"labels": [*recording.written_labels()]}).facts["labels"]
