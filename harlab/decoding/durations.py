"""How long and how rare each class is, by the labels of the training people."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from harlab.recording import Segment, label_key

_COST_SCALE, _COST_POWER, _MOST_COST = 0.25, 0.8, 4.0
"""A change to a class costs `scale * seconds ** power`, by its spans' mean duration in training."""
_SCATTERED_SHARE = 0.5
"""Labels that cover less of the signal are taken for samples of the work."""
_TOUCHING = 0.5
"""Seconds between two spans, within which one is seen to follow the other."""


class Training(NamedTuple):
    """`seconds` and `spans` are by class."""

    seconds: np.ndarray
    spans: np.ndarray
    are_scattered: bool = False

    @classmethod
    def of(
        cls, parts: Sequence[Sequence[Segment]], classes: Sequence[str], signal_seconds: float
    ) -> "Training":
        """A scattered span ends where the labelling stopped, which says nothing of the work.

        So there a class has as many spans as changes were seen, and one more of the mean length.
        """
        index = {label_key(name): place for place, name in enumerate(classes)}

        def held(segment: Segment) -> np.ndarray:
            places = [index[key] for key in map(label_key, segment.labels) if key in index]
            return np.isin(np.arange(len(classes)), places)

        seconds, spans, changes = np.zeros((3, len(classes)))
        for segments in parts:
            for before, segment in pairwise([Segment(-np.inf, -np.inf, ()), *segments]):
                earlier, now = held(before), held(segment)
                seconds += now * (segment.end - segment.start)
                spans += now & ~(earlier & (before.end == segment.start))
                changes += (earlier ^ now) * (segment.start - before.end <= _TOUCHING) / 2
        labelled = sum(end - start for segments in parts for start, end, _ in segments)
        if labelled >= _SCATTERED_SHARE * signal_seconds:
            return cls(seconds, spans)
        durations = (seconds + seconds.sum() / (changes.sum() + 1)) / (changes + 1)
        return cls(seconds, seconds / durations.clip(min=1e-9), are_scattered=True)

    def _filled(self, values: np.ndarray) -> np.ndarray:
        """A class that a fine-tuned model only inherits counts as a typical one."""
        return np.where(self.spans > 0, values, np.median(values[self.spans > 0]))

    @property
    def switch_costs(self) -> np.ndarray:
        durations = self._filled(self.seconds / self.spans.clip(min=1e-9))
        return np.minimum(_COST_SCALE * durations**_COST_POWER, _MOST_COST)

    @property
    def rarity(self) -> np.ndarray:
        logarithms = np.log(self._filled(self.seconds))
        return logarithms.mean() - logarithms
