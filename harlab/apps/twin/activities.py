"""What the worker is doing: by a causal model, or by the labels of a replayed recording."""

import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harlab.apps.twin.source import Block, Source
from harlab.errors import HarlabError
from harlab.recording import MARKS, Span, label_key

if TYPE_CHECKING:
    from harlab.models.classifier import Classifier

log = logging.getLogger(__name__)


class Activity(NamedTuple):
    label: str
    start: float
    end: float
    confidence: float | None = None
    is_mark: bool = False
    """It is `unknown` or `not worn`, and no class of that name."""
    is_whole: bool = False
    """It is known to end here, even if the same label follows."""


class Recognised:
    """`problem` says why the model has refused the latest rows. It then begins anew."""

    def __init__(self, model: "Classifier", source: Source, dataset: str | Path | None) -> None:
        self._model, self._source, self._dataset = model, source, dataset
        self._classes = set(map(label_key, model.spec.classes))
        self._columns: dict[str, slice] = {}
        self._header: list[str] = []
        for name in filter(source.streams.__contains__, model.spec.streams):
            signal, first = source.streams[name], len(self._header)
            for channel, unit in zip(signal.channels, signal.units, strict=True):
                self._header.append(f"{name}.{channel}" + f" ({unit})" * bool(unit))
            self._columns[name] = slice(first, len(self._header))
        if not self._columns:
            raise HarlabError(
                f"The model reads {', '.join(model.spec.streams)}, but the {source.name} gives "
                f"{', '.join(source.streams)}. A stream is named by its file, or "
                "by the start of its columns, as in wrist.acc_x. Rename it, or train on it."
            )
        self.problem = ""
        self._begin()

    def _begin(self) -> None:
        from harlab.inference.live import Live  # torch is slow to import

        source, streams = self._source, list(self._columns)
        up = {name: axis for name in streams if (axis := source.streams[name].up)}
        self._live = Live(
            self._model, self._header, streams, self._dataset, in_order=source.is_in_order, up=up
        )

    def in_rows(self, block: Block, now: float) -> list[Activity]:
        rows = [
            (time, name, values[index])
            for name, (times, values) in block.items()
            if name in self._columns
            for index, time in enumerate(times.tolist())
        ]
        decisions = []
        for time, name, values in sorted(rows, key=lambda row: row[0]):
            row = np.full(len(self._header), np.nan, np.float32)
            row[self._columns[name]] = values
            try:
                decisions += self._live.push(time, row)
            except HarlabError as error:
                self._refused(error)
        self.problem = "" if decisions else self.problem
        return list(self._activities(decisions))

    def at_the_end(self, now: float) -> list[Activity]:
        try:
            return list(self._activities(self._live.close()))
        except HarlabError as error:
            self._refused(error)
            return []

    def _refused(self, error: HarlabError) -> None:
        if self.problem != (problem := f"No activity: {error}"):
            log.warning("%s", problem)
        self.problem = problem
        self._begin()

    def _activities(self, decisions: Sequence[dict]) -> Iterator[Activity]:
        for decision in decisions:
            label = decision["label"]
            is_mark = label in MARKS and label not in self._classes
            yield Activity(
                label, decision["start"], decision["end"], decision["confidence"], is_mark
            )


class Labelled:
    """A span that begins within another ends that one."""

    problem = ""

    def __init__(self, spans: Sequence[Span]) -> None:
        ordered = sorted((s for s in spans if s.end > s.start), key=lambda s: (s.start, -s.end))
        starts = [*(span.start for span in ordered[1:]), math.inf]
        self._ahead = deque(
            Activity(
                span.values["label"], span.start, min(span.end, end), None, bool(span.mark), True
            )
            for span, end in zip(ordered, starts, strict=False)
            if end > span.start
        )

    def in_rows(self, block: Block, now: float) -> list[Activity]:
        activities = []
        while self._ahead and self._ahead[0].end <= now:
            activities.append(self._ahead.popleft())
        if self._ahead and (current := self._ahead[0]).start < now:
            activities.append(current._replace(end=now, is_whole=False))
            self._ahead[0] = current._replace(start=now)
        return activities

    def at_the_end(self, now: float) -> list[Activity]:
        """A span may last until the end of the last row."""
        return self.in_rows({}, now + 0.1)
