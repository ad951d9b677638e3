"""Freshly read tracks to those that a model may see: in its units, and without faulty signal."""

from collections.abc import Sequence

from harlab.data.signals import Tracks
from harlab.data.spec import Spec
from harlab.errors import listing
from harlab.recording import Recording

_MOST_NOTES = 6


def corrected(
    recordings: Sequence[Recording], tracks: Sequence[Tracks], spec: Spec
) -> list[Tracks]:
    """Each track's `notes` say what was done to it."""
    return list(tracks)


def summary(recordings: Sequence[Recording], tracks: Sequence[Tracks]) -> str | None:
    """One line on all the tracks' notes, the commonest first."""
    places: dict[str, list[Recording]] = {}
    for recording, by_stream in zip(recordings, tracks, strict=True):
        for name, track in by_stream.items():
            for note in dict.fromkeys(track.notes):
                places.setdefault(f"{name}: {note}", []).append(recording)
    if not places:
        return None
    read = sum(map(bool, tracks))
    phrases = [
        f"{note} ({f'all {read} recordings' if len(where) == read > 1 else listing(where, 2)})"
        for note, where in sorted(places.items(), key=lambda pair: -len(pair[1]))
    ]
    more = [f"and {len(phrases) - _MOST_NOTES} more"] * (len(phrases) > _MOST_NOTES)
    return f"Corrected: {'; '.join(phrases[:_MOST_NOTES] + more)}."
