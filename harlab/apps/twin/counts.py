"""Repetitions and work cycles, counted as the work goes on, in constant memory."""

import math
from collections import Counter, deque
from typing import Any

import numpy as np

from harlab.movement import cycles
from harlab.movement.motion import Motion
from harlab.movement.references import References
from harlab.movement.repetitions import Repetitions, repetitions_in
from harlab.recording import label_key

_WINDOWS = (60.0, 15.0)
"""The last seconds in which repetitions are looked for. The shorter finds a bout that is new."""
_OPEN = 30.0
"""Seconds for which a repetition may still be revised."""
_STEPS_KEPT, _CYCLES_IN_THE_MEAN = 300, 10


class RepetitionCount:
    """Of the work since `start`. `latest` holds those that are still going on."""

    def __init__(self, start: float) -> None:
        self._start = self._settled_until = start
        self._settled, self._open = 0, np.empty((0, 2))
        self.latest: Repetitions | None = None
        self.counted_until = start

    @property
    def count(self) -> int:
        return self._settled + len(self._open)

    def update(self, motion: Motion, now: float) -> None:
        starts = dict.fromkeys(max(self._start, now - seconds) for seconds in _WINDOWS)
        searches = (repetitions_in(motion, start, now) for start in starts)
        self.latest, self.counted_until = next(filter(None, searches), None), now
        if self.latest:
            intervals = self.latest.intervals
            # By their middles, since another search may start each one at another phase.
            earlier = self._open[self._open.mean(1) < intervals[0, 0]]
            self._open = np.vstack([earlier, intervals[intervals.mean(1) > self._settled_until]])
            if now - intervals[-1, 1] > 2 * self.latest.periods.mean():
                self.latest = None
        if now - self._start > _WINDOWS[0] and (is_old := self._open[:, 1] < now - _OPEN).any():
            self._settled, self._settled_until = (
                self._settled + int(is_old.sum()),
                self._open[is_old][-1, 1],
            )
            self._open = self._open[~is_old]


class CycleCount:
    """A cycle begins with `step`, or the references' most regular step, or else the worker's."""

    def __init__(self, step: str | None, references: References | None) -> None:
        jobs = list(references.steps.values()) if references else []
        self._stated = step or cycles.best_cycle_step(jobs)
        self._spellings = {label_key(label): label for label in filter(None, [self._stated])}
        jobs = [[(self._spelt(label), start, end) for label, start, end in job] for job in jobs]
        usual = cycles.cycles_of(jobs, self._stated).seconds if self._stated else []
        self._reference = float(np.mean(usual)) if usual else None
        self._steps, self._marks = (deque[cycles.Step](maxlen=_STEPS_KEPT) for _ in range(2))
        self._spans, self._starts = Counter[str](), Counter[str]()
        self.summary: dict[str, Any] | None = None

    def _spelt(self, label: str) -> str:
        return self._spellings.setdefault(label_key(label), label)

    def mark(self, name: str, start: float, end: float) -> None:
        self._marks.append((name, start, end))

    def begin(self, label: str, start: float) -> None:
        """A step of work begins."""
        label = self._spelt(label)
        self._spans[label] += 1
        self._starts[label] += not self._steps or self._steps[-1][0] != label
        self._steps.append((label, start, math.inf))
        steps = list(self._steps)
        if not (step := self._stated or cycles.best_cycle_step([steps])):
            return
        seconds = cycles.cycles_of([steps], step, [list(self._marks)]).seconds
        self.summary = {
            "step": step,
            "begun": (self._starts if len(self._spans) > 1 else self._spans)[step],
            "last": seconds[-1] if seconds else None,
            "mean": float(np.mean(seconds[-_CYCLES_IN_THE_MEAN:])) if seconds else None,
            "reference": self._reference,
        }
