"""What a model gives for one recording, window by window."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from harlab.decoding.disk_rows import DiskRows
from harlab.dsp.timing import grid_range
from harlab.recording import Interval

Result = TypeVar("Result")


class Outputs(NamedTuple):
    """Row `i` of `values` labels step `steps[i]`."""

    steps: np.ndarray
    values: np.ndarray
    hop: float
    covered: list[Interval]
    unworn: Sequence[Interval] = ()
    """Where no sensor was worn."""
    distances: np.ndarray | None = None
    """`[window, class]`: from each class's training windows, where the model keeps some."""
    embeddings: np.ndarray | DiskRows | None = None
    """`[window, width]`: what a classifier's head reads."""

    @classmethod
    def empty(cls, size: int, hop: float) -> "Outputs":
        return cls(np.empty(0, int), np.empty((0, size), np.float32), hop, [])

    @property
    def centres(self) -> np.ndarray:
        return (self.steps + 0.5) * self.hop

    def during(self, start: float, end: float) -> slice:
        """The windows that the stretch touches."""
        steps = grid_range(start, end, 1 / self.hop)
        return slice(*np.searchsorted(self.steps, [steps.start, steps.stop]))


def person_by_person(
    decode: Callable[[list[Outputs]], list[Result]],
    outputs: Sequence[Outputs],
    subjects: Sequence[str],
) -> list[Result]:
    """`decode` gets all of one subject's outputs. The results are in the order of `outputs`."""
    people: dict[str, list[Outputs]] = {}
    for subject, of_recording in zip(subjects, outputs, strict=True):
        people.setdefault(subject, []).append(of_recording)
    decoded = {subject: iter(decode(person)) for subject, person in people.items()}
    return [next(decoded[subject]) for subject in subjects]
