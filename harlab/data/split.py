"""Who, or what stretch of time, is trained on, validated on and tested on."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from typing import TypeVar

import numpy as np

from harlab.data.signals import Part
from harlab.errors import HarlabError, listing
from harlab.recording import Dataset, Interval, Segment, clip, label_key

Group = TypeVar("Group")

FEWEST_PEOPLE = 3
"""With fewer people outside the test set, validation takes blocks of time."""
BLOCKS = 20


@dataclass(frozen=True)
class Split:
    train: list[Part]
    val: list[Part]
    test: list[Part]
    development: list[Part]
    """Training and validation together, with no gaps cut out."""
    val_by_time: bool
    test_by_time: bool


@dataclass(frozen=True)
class SplitRequest:
    test: Sequence[str] = ()
    val: Sequence[str] = ()
    labelled: Sequence[str] = ()
    train_until: float | None = None
    val_share: float = 0.15
    known: Sequence[str] = ()
    """The subjects whom an earlier model was trained on. They are not chosen to validate."""

    def check(self, dataset: Dataset) -> None:
        dataset.require_subjects([*self.test, *self.val, *self.labelled])
        if both := dataset.ids_of(self.test) & set(self.val):
            raise HarlabError(
                f"{listing(sorted(both))} cannot be in --val: the same person is in --test."
            )
        held_out = dataset.ids_of([*self.test, *self.val])
        if self.train_until is not None and not self.test:
            held_out |= dataset.ids_of(self.labelled or dataset.subjects)
        for recording in filter(lambda recording: recording.source_subjects, dataset.recordings):
            if recording.subject in (*self.test, *self.val):
                raise HarlabError(f"{recording} is synthetic, so it cannot be in --test or --val.")
            if both := held_out & recording.source_subjects.keys():
                raise HarlabError(
                    f"{recording} was synthesized from {listing(sorted(both))}, who would be "
                    "scored. Synthesize without them, or let the recipe's `synthesis` do it in "
                    "the fold."
                )


def split(
    dataset: Dataset,
    whole: Sequence[Part],
    truth: Sequence[list[Segment]],
    request: SplitRequest,
    gap: float,
    seed: int,
) -> Split:
    """`whole` has one part per recording. Parts of one recording stay `gap` seconds apart.

    Synthetic recordings are trained on, and the people they were made from never validate.
    """
    synthetic = [part for part in whole if dataset.recordings[part.recording].source_subjects]
    sources = dataset.ids_of(
        subject for recording in dataset.recordings for subject in recording.source_subjects
    )
    real_parts = sorted(set(whole) - set(synthetic))
    real = _split_real(dataset, real_parts, truth, request, sources, gap, seed)
    return replace(real, train=real.train + synthetic, development=real.development + synthetic)


def _split_real(
    dataset: Dataset,
    whole: Sequence[Part],
    truth: Sequence[list[Segment]],
    request: SplitRequest,
    sources: set[str],
    gap: float,
    seed: int,
) -> Split:
    def subject(part: Part) -> str:
        return dataset.recordings[part.recording].subject

    def classes(parts: Sequence[Part]) -> Counter[str]:
        return Counter(
            label_key(label)
            for part in parts
            for segment in clip(truth[part.recording], part.start, part.end)
            for label in segment.labels
        )

    held_out = dataset.ids_of([*request.test, *request.val])
    test = [part for part in whole if subject(part) in request.test]
    val = [part for part in whole if subject(part) in request.val and classes([part])]
    pool = [part for part in whole if subject(part) not in held_out and part.end > part.start]
    if request.labelled:
        pool = [part for part in pool if subject(part) in request.labelled]
    test_by_time = request.train_until is not None and not request.test
    if (until := request.train_until) is not None:
        if test_by_time:
            test = [
                p._replace(start=max(p.start, until + gap)) for p in pool if p.end > until + gap
            ]
            if not test:
                raise HarlabError(f"--train-until {until:g} leaves nothing to test on; lower it.")
        pool = [part._replace(end=min(part.end, until)) for part in pool if part.start < until]
    pool = [part for part in pool if classes([part])]
    if not pool:
        raise HarlabError(
            "No labelled time is left to train on. Check --test, --val, --labelled, "
            "--train-until and --exclude-labels."
        )
    if request.val:
        if not val:
            raise HarlabError(f"--val {listing(request.val)}: these subjects have no labels.")
        return Split(pool, val, test, pool, False, test_by_time)

    people: dict[str, list[Part]] = {}
    for part in pool:
        people.setdefault(min(dataset.ids_of([subject(part)])), []).append(part)
    unfit = sources | dataset.ids_of(request.known)
    barred = [parts for name, parts in people.items() if name in unfit]
    if len(people) >= FEWEST_PEOPLE and (
        chosen := _choose_validation([*people.values()], classes, request.val_share, seed, barred)
    ):
        val = sorted(part for parts in chosen for part in parts)
        return Split(sorted(set(pool) - set(val)), val, test, pool, False, test_by_time)
    train, val = _split_time(pool, lambda block: classes([block]), request.val_share, gap, seed)
    return Split(train, val, test, pool, True, test_by_time)


def without(split: Split, holes: Sequence[list[Interval]], shortest: float) -> Split:
    """Cuts each recording's `holes` out of the training and validation parts.

    Pieces of under `shortest` seconds that this leaves are dropped too.
    """

    def cut(parts: list[Part]) -> list[Part]:
        kept = []
        for index, start, end in parts:
            inside = [hole for hole in holes[index] if hole[0] < end and hole[1] > start]
            edges = [start, *chain.from_iterable(inside), end]
            pieces = [Part(index, *ends) for ends in zip(edges[::2], edges[1::2], strict=True)]
            kept += [piece for piece in pieces if not inside or piece.end - piece.start >= shortest]
        return kept

    if not (train := cut(split.train)):
        raise HarlabError("--exclude-labels leaves no time to train on.")
    return replace(split, train=train, val=cut(split.val), development=cut(split.development))


def _choose_validation(
    groups: list[Group],
    classes: Callable[[Group], Counter[str]],
    share: float,
    seed: int,
    barred: Sequence[Group] = (),
) -> list[Group]:
    """A random `share` of `groups` whose removal takes no class away from the rest."""
    counted = [(group, classes(group)) for group in groups]
    remaining: Counter[str] = sum((counts for _, counts in counted), Counter())
    random.Random(seed).shuffle(counted)
    wanted = max(1, round(share * len(groups)))
    chosen: list[Group] = []
    for group, counts in counted:
        spare = all(remaining[name] > count for name, count in counts.items())
        if len(chosen) < wanted and counts and spare and group not in barred:
            chosen.append(group)
            remaining -= counts
    return chosen


def _split_time(
    pool: list[Part], classes: Callable[[Part], Counter[str]], share: float, gap: float, seed: int
) -> tuple[list[Part], list[Part]]:
    """A short recording is one block; the gap comes out of the validation block."""
    length = max(sum(part.end - part.start for part in pool) / BLOCKS, 3 * gap)
    blocks = [
        Part(part.recording, start, end)
        for part in pool
        for start, end in pairwise(
            np.linspace(part.start, part.end, max(1, int((part.end - part.start) / length)) + 1)
            .round(6)
            .tolist()
        )
    ]
    chosen = set(_choose_validation(blocks, classes, share, seed))
    outer = {part.recording: part for part in pool}
    train, val = [], []
    for (recording, held_out), neighbours in groupby(blocks, lambda b: (b.recording, b in chosen)):
        joined = list(neighbours)
        start, end = joined[0].start, joined[-1].end
        if held_out:
            start += gap if start > outer[recording].start else 0
            end -= gap if end < outer[recording].end else 0
            val.append(Part(recording, start, end))
        else:
            train.append(Part(recording, start, end))
    return train, [part for part in val if classes(part)]
