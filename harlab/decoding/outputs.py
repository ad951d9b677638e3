"""What a model gives for one recording, window by window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harlab.dsp.timing import grid_range
from harlab.recording import Interval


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
