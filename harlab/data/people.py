"""Whom a model was trained on. It knows them by id, and by fingerprints of their samples.

A fingerprint is `=` and the digest of a stream, or `~` and one of the person's landmarks. Those of
release 0.2.0 have neither sign.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from harlab.data import corpus
from harlab.data.copies import copies, places_in
from harlab.data.signals import Tracks
from harlab.data.spec import Spec
from harlab.data.survey import survey_of
from harlab.errors import listing
from harlab.recording import Dataset, Recording, Signal, label_key

LANDMARKS_A_PERSON = 256
_FEWEST_KNOWN_LANDMARKS = 3
_SAME_ID = "the same id"


def fingerprints_of(
    recordings: Iterable[Recording], streams: Collection[str], most: int | None = LANDMARKS_A_PERSON
) -> tuple[str, ...]:
    surveys = [survey_of(r.streams[name]) for r, name in places_in(recordings, streams)]
    landmarks = np.unique(np.concatenate([np.empty(0, "<u8"), *(s.landmarks for s in surveys)]))
    digests = sorted({f"={survey.digest}" for survey in surveys if survey.digest})
    return (*digests, *(f"~{landmark:x}" for landmark in landmarks[:most].tolist()))


def is_early(fingerprint: str) -> bool:
    return not fingerprint.startswith(("=", "~"))


def early_fingerprints_of(recording: Recording, tracks: Tracks) -> set[str]:
    """As release 0.2.0 stored them. They depend on the recording's name and the model's rate."""
    fingerprints = set()
    for name in tracks:
        track = tracks[name].as_read or tracks[name]
        identity: object
        if track.in_memory:
            signal = recording.streams[name].load()
            assert isinstance(signal, Signal)
            identity = signal.values.tobytes()
        else:
            magnitude = abs(track.entry.rows(len(track.channels))[:256]).mean()
            steps = track.pieces[-1].stop - track.pieces[0].start
            identity = (recording.name, name, steps, f"{magnitude:.3g}")
        fingerprints.add(hashlib.sha256(repr(identity).encode()).hexdigest()[:8])
    return fingerprints


def known_people(
    dataset: Dataset,
    spec: Spec,
    subjects: Collection[str],
    streams: Collection[str],
    new_people: Collection[str] = (),
) -> dict[str, str]:
    """Those of `subjects` whom the model of `spec` was trained on, each with how that shows.

    `new_people` are someone else than the training people of their ids, unless their samples say
    otherwise.
    """
    ids = dataset.ids_of(subjects)
    trained_ids = {label_key(subject): subject for subject in spec.trained_on}
    by_id = {subject for subject in dataset.subjects if label_key(subject) in trained_ids}
    by_id -= set(new_people)
    evidence = dict.fromkeys(by_id & ids, _SAME_ID)
    by_subject: dict[str, list[Recording]] = {}
    for recording in dataset.recordings:
        if recording.subject in ids - by_id and not recording.source_subjects:
            by_subject.setdefault(recording.subject, []).append(recording)
    for subject, recordings in by_subject.items():
        stated_new = subject in new_people
        if person := _person_in(recordings, spec, streams) or _early_person_in(
            recordings, spec, streams, stated_new
        ):
            evidence[subject] = f"the recordings of {person}"

    # An excerpt may have none of the few landmarks that a checkpoint holds.
    tables = [s.name for s in spec.inputs if s.name in streams and s.medium == "table"]
    strangers = [r for subject in by_subject.keys() - evidence.keys() for r in by_subject[subject]]
    familiar = [r for r in dataset.recordings if r.subject in by_id or r.subject in evidence]
    for copy, original in copies(places_in(strangers, tables), places_in(familiar, tables)):
        evidence.setdefault(copy.recording.subject, f"{copy} holds samples of {original}")

    return {
        subject: evidence.get(subject) or f"the same person as {min(known)}"
        for subject in sorted(subjects)
        if (known := dataset.ids_of([subject]) & evidence.keys())
    }


def _person_in(recordings: list[Recording], spec: Spec, streams: Collection[str]) -> str | None:
    present = set(fingerprints_of(recordings, streams, most=None))
    for person, fingerprints in spec.trained_on.items():
        shared = present.intersection(fingerprints)
        if len(shared) >= _FEWEST_KNOWN_LANDMARKS or any(mark[0] == "=" for mark in shared):
            return person
    return None


def _early_person_in(
    recordings: list[Recording], spec: Spec, streams: Collection[str], stated_new: bool
) -> str | None:
    """These can agree by chance, so under another id the user's word overrules them."""
    early = {name: set(filter(is_early, marks)) for name, marks in spec.trained_on.items()}
    if stated_new:
        early = {name: marks for name, marks in early.items() if name == recordings[0].subject}
    inputs = {stream.name: stream for stream in spec.inputs if stream.name in streams}
    for recording in recordings if any(early.values()) else ():
        present = early_fingerprints_of(recording, corpus.read_tracks([recording], inputs)[0])
        for person, fingerprints in early.items():
            if present and present <= fingerprints:
                return person
    return None


def described(known: Mapping[str, str]) -> str:
    """The result of `known_people`, for a message."""
    return listing(
        subject if how == _SAME_ID else f"{subject} ({how})" for subject, how in known.items()
    )


def advice_on_namesakes(known: Mapping[str, str], option: str = "--new-people") -> str:
    if not (namesakes := [subject for subject, how in known.items() if how == _SAME_ID]):
        return ""
    return f" If these ids are someone else's here, say so with {option} {' '.join(namesakes)}."
