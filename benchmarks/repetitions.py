"""Counted repetitions against the truth, and counts where nothing repeats.

HARLAB_DATA=DIR python benchmarks/repetitions.py PART...
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from common import DATA, Options, main, named

from harlab import open_dataset
from harlab.movement.motion import RATE, Motion, motion_of
from harlab.movement.repetitions import repetitions_in

ULIFT_TEST = {f"Subject{number}" for number in (139, 303, 455, 516, 711, 867)}


class Work(NamedTuple):
    subject: str
    label: str
    truth: float
    traces: np.ndarray

    def counted(self) -> int:
        motion = Motion(range(len(self.traces)), traces={"all": self.traces})
        repetitions = repetitions_in(motion, 0, len(self.traces) / RATE)
        return repetitions.count if repetitions else 0


def spans_of(name: str, rating: str | None = None) -> Iterator[Work]:
    for recording in open_dataset(DATA / name).recordings:
        if spans := [span for span in recording.spans() if span.values.get("rating") == rating]:
            motion = motion_of({name: s.load() for name, s in recording.streams.items()}, {})
            for span in spans:
                truth = float(span.values.get("repetitions") or 1)
                traces = np.hstack([*motion.traces.values()])[motion.frames(span.start, span.end)]
                yield Work(recording.subject, span.values["label"], truth, traces)


def joined(*parts: Work) -> Work:
    truth, traces = sum(part.truth for part in parts), np.vstack([part.traces for part in parts])
    return parts[0]._replace(truth=truth, traces=traces)


def pairs(sets: list[Work], field: str) -> list[Work]:
    """Each two sets in a row that agree in `field`, without the time between them."""
    ordered = sorted(sets, key=lambda work: getattr(work, field))
    groups = (list(group) for _, group in groupby(ordered, lambda work: getattr(work, field)))
    return [
        joined(*pair) for group in groups for pair in zip(group[::2], group[1::2], strict=False)
    ]


def score(name: str, sets: list[Work]) -> None:
    """A set without a count is taken as 0."""
    errors = np.abs([work.counted() - work.truth for work in sets])
    print(
        f"{name}, {len(sets)} sets: {np.mean(errors == 0):.1%} exact, {np.mean(errors <= 1):.1%} "
        f"within one, mean error {errors.mean():.2f}",
        flush=True,
    )


def with_a_count(name: str, spans: list[Work]) -> None:
    print(f"{name}: {sum(work.counted() > 0 for work in spans)} of {len(spans)} get a count")


def ulift(options: Options) -> None:
    spans = list(spans_of("ulift"))
    for people, is_test in (("test people", True), ("training people", False)):
        theirs = [work for work in spans if (work.subject in ULIFT_TEST) == is_test]
        sets = [work for work in theirs if work.label != "rest"]
        several = [work for work in sets if work.truth > 1]
        halves = [
            work._replace(truth=work.truth / 2, traces=half)
            for work in sets
            if work.truth % 2 == 0
            for half in np.array_split(work.traces, 2)
        ]
        score(f"{people}, whole", sets)
        score(f"{people}, halved", halves)
        score(f"{people}, joined to itself", [joined(work, work) for work in several])
        score(f"{people}, joined to another person's", pairs(several, "label"))
        score(f"{people}, joined to their next exercise", pairs(several, "subject"))
        with_a_count(f"{people}, rests", [work for work in theirs if work.label == "rest"])


def skeletons(options: Options) -> None:
    """UI-PRMD's correct repetitions come one to a file. The method was chosen on s01 and s02."""
    singles = [work for work in spans_of("ui-prmd", "1") if work.subject not in ("s01", "s02")]
    exercises = [list(group) for _, group in groupby(singles, lambda work: work[:2])]
    for count in (3, 7, 10):
        score(f"{count} joined", [joined(*exercise[:count]) for exercise in exercises])
    with_a_count("Single repetitions", singles)


if __name__ == "__main__":
    main(__doc__, named(ulift, skeletons))
