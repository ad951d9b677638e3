"""The rows of a timeline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harlab.decoding import unknown
from harlab.decoding.calibration import Calibration
from harlab.decoding.labels import Labels, labels_of
from harlab.decoding.outputs import Outputs
from harlab.metrics.segments import runs_of
from harlab.recording import UNKNOWN

_SHARPNESS = 10
"""Logits per unit of similarity."""
_MOST_CANDIDATES = 256
_WINDOWS_AT_ONCE = 1024


class TimelineRow(NamedTuple):
    start: float
    end: float
    name: str
    confidence: float


class Decoder(NamedTuple):
    names: Sequence[str]
    calibration: Calibration
    concurrent: bool = False
    causal: bool = False

    def labels(self, person: Sequence[Outputs]) -> list[Labels]:
        return labels_of(person, self.calibration, self.concurrent, self.causal)

    def decode(self, person: Sequence[Outputs]) -> list[list[TimelineRow]]:
        """For each of one person's recordings, a row for each run of a class or of unknown work."""
        labels, timelines = self.labels(person), []
        limit = self._limit(person, labels)
        for logits, decided in zip(person, labels, strict=True):
            active, confidence = decided.active, self.calibration.confidence(decided.log_odds)
            if limit is not None:
                distances = distances_of(logits, decided)
                is_unknown = unknown.is_unknown(distances, limit, logits.hop, self.causal)
                active = np.column_stack([active & ~is_unknown[:, None], is_unknown])
                confidence = np.column_stack([confidence, unknown.confidence(distances, limit)])
            timelines.append(_rows(logits, active, confidence, [*self.names, UNKNOWN]))
        return timelines

    def _limit(self, person: Sequence[Outputs], labels: Sequence[Labels]) -> float | None:
        """The distance beyond which this person's work is unknown."""
        familiarity = self.calibration.familiarity
        if not familiarity or person[0].distances is None:
            return None
        if self.causal:
            return familiarity.limit
        distances = np.concatenate(list(map(distances_of, person, labels)))
        classes = np.concatenate([one.likeliest for one in labels])
        return unknown.limit_for(familiarity, distances, classes, person[0].hop)

    def nearest(self, points: Outputs, candidates: np.ndarray) -> list[TimelineRow]:
        """The most similar candidate at each time. They are in the order of `names`.

        From a long list, only those that are the nearest somewhere in a block of windows compete.
        """
        if len(self.names) <= _MOST_CANDIDATES:
            return self.decode([points._replace(values=_SHARPNESS * points.values @ candidates.T)])[
                0
            ]
        rows: list[TimelineRow] = []
        for first in range(0, len(points.steps), _WINDOWS_AT_ONCE):
            steps, values = (array[first : first + _WINDOWS_AT_ONCE] for array in points[:2])
            logits = _SHARPNESS * values @ candidates.T
            kept = np.unique(logits.argmax(1))
            low, high = steps[0] * points.hop, (steps[-1] + 1) * points.hop
            covered = [
                (max(a, low), min(b, high)) for a, b in points.covered if a < high and b > low
            ]
            plain = Calibration.uniform(
                len(kept), self.calibration.switch_costs[0], self.calibration.adapt
            )
            among_kept = self._replace(
                names=[self.names[index] for index in kept], calibration=plain
            )
            rows += among_kept.decode([Outputs(steps, logits[:, kept], points.hop, covered)])[0]
        return joined(rows)


def distances_of(logits: Outputs, labels: Labels) -> np.ndarray:
    """Each window's distance to the nearest of its active classes."""
    assert logits.distances is not None
    return np.where(labels.active, logits.distances, np.inf).min(1)


def _rows(
    outputs: Outputs, active: np.ndarray, confidence: np.ndarray, names: Sequence[str]
) -> list[TimelineRow]:
    """A row's confidence is the mean of its windows'."""
    rows = []
    for start, end in outputs.covered:
        windows = outputs.during(start, end)
        times = [start, *(outputs.steps[windows][1:] * outputs.hop).tolist(), end]
        runs = runs_of(active[windows], np.zeros(len(active[windows]), bool))
        rows += [
            TimelineRow(
                times[a], times[b], names[index], float(confidence[windows][a:b, index].mean())
            )
            for a, b, index in zip(*runs, strict=True)
        ]
    return sorted(rows)


def joined(rows: Sequence[TimelineRow]) -> list[TimelineRow]:
    """Neighbours that say the same become one row."""
    kept: list[TimelineRow] = []
    for row in rows:
        if kept and (last := kept[-1]).name == row.name and last.end == row.start:
            share = (row.end - row.start) / (row.end - last.start)
            confidence = last.confidence + share * (row.confidence - last.confidence)
            kept[-1] = TimelineRow(last.start, row.end, row.name, confidence)
        else:
            kept.append(row)
    return kept
