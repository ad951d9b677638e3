"""What the leak checks need of a split: its recordings, their labels and their fingerprints."""

from collections.abc import Collection, Sequence

from harlab.data import people
from harlab.data.copies import places_in, refuse_copies
from harlab.data.signals import Part, Tracks
from harlab.data.split import Split
from harlab.recording import Recording, Segment, clip


def recordings_of(parts: Sequence[Part], recordings: Sequence[Recording]) -> list[Recording]:
    return [recordings[index] for index in sorted({part.recording for part in parts})]


def refuse_copies_across(
    split: Split, recordings: Sequence[Recording], streams: Collection[str]
) -> None:
    """Overlapping examples of one person's arrays are no mistake."""
    for held_out, learnt, by_time in (
        (split.test, [*split.train, *split.val], split.test_by_time),
        (split.val, split.train, split.val_by_time),
    ):
        if not by_time or any(recording.spans_key for recording in recordings):
            sides = (recordings_of(parts, recordings) for parts in (held_out, learnt))
            refuse_copies(*(places_in(side, streams) for side in sides))


def labels_of(
    parts: Sequence[Part], recordings: Sequence[Recording], truth: Sequence[list[Segment]]
) -> list[tuple[Recording, list[Segment]]]:
    by_recording: dict[int, list[Segment]] = {}
    for index, start, end in sorted(parts):
        by_recording.setdefault(index, []).extend(clip(truth[index], start, end))
    return [(recordings[index], segments) for index, segments in by_recording.items()]


def fingerprints_of(
    parts: Sequence[Part], recordings: Sequence[Recording], tracks: Sequence[Tracks]
) -> dict[str, tuple[str, ...]]:
    """By subject. A synthetic recording has those of the people that it was made from."""
    real: dict[str, list[Recording]] = {}
    by_subject: dict[str, dict[str, None]] = {}
    for recording in recordings_of(parts, recordings):
        for subject, fingerprints in recording.source_subjects.items():
            by_subject.setdefault(subject, {}).update(dict.fromkeys(fingerprints))
        if not recording.source_subjects:
            real.setdefault(recording.subject, []).append(recording)
    streams = {name for part in parts for name in tracks[part.recording]}
    for subject in real:
        fingerprints = people.fingerprints_of(real[subject], streams)
        by_subject.setdefault(subject, {}).update(dict.fromkeys(fingerprints))
    return {subject: tuple(fingerprints) for subject, fingerprints in by_subject.items()}
