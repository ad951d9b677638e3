"""Several data folders as one data set."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from harlab.errors import HarlabError, listing
from harlab.recording import Dataset, Recording, label_key

log = logging.getLogger(__name__)


def join(datasets: Sequence[Dataset]) -> Dataset:
    """An id that several folders use is one person, who so stays on one side of every split.

    Recordings that would share a name get their folder's in front, as in `p01/site2-monday`.
    """
    as_null = [dataset.name for dataset in datasets if dataset.unlabelled_is_null]
    if others := [d.name for d in datasets if as_null and not d.unlabelled_is_null]:
        raise HarlabError(
            f"Unlabelled time is the class null in {listing(as_null)}, but is ignored in "
            f"{listing(others)}. State the same `unlabelled` in each folder's dataset.yaml."
        )
    spellings: dict[str, list[str]] = defaultdict(list)
    for dataset in datasets:
        for subject in dataset.subjects:
            spellings[label_key(subject)].append(subject)
    if shared := [ids for ids in spellings.values() if len(ids) > 1]:
        log.warning(
            "Several folders have %s. Each id counts as one person; if they are different "
            "people, rename them in one folder.",
            listing((ids[0] for ids in shared), 4),
        )
    defaults = [dataset.default_streams or dataset.streams for dataset in datasets]
    official = {dataset.official_classes for dataset in datasets}
    return Dataset(
        "+".join(dict.fromkeys(dataset.name for dataset in datasets))[:80],
        _recordings(datasets),
        same_person=(
            *chain.from_iterable(dataset.same_person for dataset in datasets),
            *(tuple(sorted({*ids})) for ids in shared if len({*ids}) > 1),
        ),
        unlabelled_is_null=bool(as_null),
        descriptions={k: v for dataset in datasets for k, v in dataset.descriptions.items()},
        default_streams=tuple(dict.fromkeys(chain(*defaults)))
        if any(dataset.default_streams for dataset in datasets)
        else (),
        official_classes=official.pop() if len(official) == 1 else (),
        simulated=any(dataset.simulated for dataset in datasets),
        worn_on={k: v for dataset in datasets for k, v in dataset.worn_on.items()},
        folders=tuple(datasets),
        passed_over={
            f"{dataset.name}/{file}": reason
            for dataset in datasets
            for file, reason in dataset.passed_over.items()
        },
    )


def _recordings(datasets: Sequence[Dataset]) -> tuple[Recording, ...]:
    uses = Counter(str(recording).casefold() for d in datasets for recording in d.recordings)
    names = [dataset.name for dataset in datasets]
    prefixes = names if len({*names}) == len(names) else map(str, range(1, len(names) + 1))
    recordings = [
        replace(recording, name=f"{prefix}-{recording.name}")
        if uses[str(recording).casefold()] > 1
        else recording
        for prefix, dataset in zip(prefixes, datasets, strict=True)
        for recording in dataset.recordings
    ]
    return tuple(sorted(recordings, key=lambda recording: (recording.subject, recording.name)))
