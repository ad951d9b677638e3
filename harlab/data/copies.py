"""Streams that hold the same samples, whole or in part, whatever their files are called."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from harlab.data.survey import survey_of
from harlab.errors import HarlabError, listing
from harlab.recording import Recording

FEWEST_SHARED_LANDMARKS = 4


class Place(NamedTuple):
    recording: Recording
    stream: str

    def __str__(self) -> str:
        files = self.recording.streams[self.stream].files
        return listing(files, 2) if files else f"{self.recording}/{self.stream}"


def places_in(recordings: Iterable[Recording], streams: Collection[str]) -> list[Place]:
    """Synthetic recordings are left out: they state whom they were made from."""
    real = (recording for recording in recordings if not recording.source_subjects)
    return [Place(r, name) for r in real for name in streams if name in r.streams]


def copies(places: Sequence[Place], originals: Sequence[Place]) -> list[tuple[Place, Place]]:
    """Each of `places` that shares samples with another recording's stream, and that stream."""
    if not places or not originals:
        return []
    surveys = [survey_of(recording.streams[name]) for recording, name in originals]
    by_digest: dict[str | None, list[int]] = {}
    for number, survey in enumerate(surveys):
        by_digest.setdefault(survey.digest, []).append(number)
    by_digest.pop(None, None)
    landmarks = np.concatenate([survey.landmarks for survey in surveys])
    owners = np.repeat(np.arange(len(surveys)), [len(survey.landmarks) for survey in surveys])
    order = landmarks.argsort(kind="stable")
    landmarks, owners = landmarks[order], owners[order]
    pairs = []
    for place in places:
        survey = survey_of(place.recording.streams[place.stream])
        low = np.searchsorted(landmarks, survey.landmarks, "left")
        high = np.searchsorted(landmarks, survey.landmarks, "right")
        sizes = high - low
        hits = owners[np.repeat(high - sizes.cumsum(), sizes) + np.arange(sizes.sum())]
        numbers, shared = np.unique(hits, return_counts=True)
        matches = [*by_digest.get(survey.digest, ()), *numbers[shared >= FEWEST_SHARED_LANDMARKS]]
        others = (originals[n] for n in matches if originals[n].recording is not place.recording)
        if original := next(others, None):
            pairs.append((place, original))
    return pairs


def refuse_copies(held_out: Sequence[Place], learnt: Sequence[Place]) -> None:
    if not (pairs := copies(held_out, learnt)):
        return
    people = [place.recording.subject for place in pairs[0]]
    remedy = "Remove the copies"
    if people[0] != people[1]:
        remedy += (
            f"; or, if that is one person, put `same_person: [[{people[0]}, {people[1]}]]` in "
            "dataset.yaml; or, if they shared a device, leave its stream out of --streams"
        )
    raise HarlabError(
        "Held-out data is also training data, so its score would be false: "
        f"{listing((f'{copy} holds samples of {original}' for copy, original in pairs), 4)}. "
        f"{remedy}."
    )
