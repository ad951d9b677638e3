"""One pass over a source's rows: the current work, its posture and counts, and finished spans."""

import math
from collections import deque
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harlab.apps.twin import scores
from harlab.apps.twin.activities import Activity, Labelled, Recognised
from harlab.apps.twin.body import Body
from harlab.apps.twin.counts import CycleCount, RepetitionCount
from harlab.apps.twin.figure import Figure
from harlab.apps.twin.source import Block, Source
from harlab.io.description import Description
from harlab.movement import rula
from harlab.movement.references import References
from harlab.movement.repetitions import muscle_use_frames
from harlab.movement.time_use import TimeUseLabels
from harlab.recording import NOT_WORN, Attribute, WornOn

if TYPE_CHECKING:
    from harlab.models.classifier import Classifier

SPANS_SHOWN = 50
_POSTURE_EVERY, _COUNT_EVERY = 0.2, 1.0
"""Seconds of signal."""
_GAP = 2.0
"""Seconds without rows, across which no cycle is timed."""
_LONGEST_DELAY = 3.0
"""Seconds of rows without a decision, after which the current span is over."""
_MOST_UNSCORED = 8


@dataclass(frozen=True)
class Setup:
    """What the user has chosen."""

    model: "Classifier | None"
    references: References | None
    dataset: str | Path | None
    description: Description
    subject_ids: Collection[str]
    attributes: Mapping[str, Attribute]
    worn_on: WornOn
    assumptions: rula.Assumptions
    time_uses: TimeUseLabels
    cycle_step: str | None


class Shift:
    """One thread feeds it, and any may read `state` and `finished`."""

    def __init__(self, source: Source, setup: Setup) -> None:
        self._setup, self.figure = setup, Figure(source.streams, setup.attributes)
        self.body = Body(source, setup.attributes, setup.description)
        self._activities: Recognised | Labelled = Labelled(source.labels)
        if setup.model:
            self._activities = Recognised(setup.model, source, setup.dataset)
        self.named_by = "model" if setup.model else "labels" if source.labels else None
        self._cycles = CycleCount(setup.cycle_step, setup.references)
        self._current: Activity | None = None
        self._repetitions = None if self.named_by else RepetitionCount(-math.inf)
        self._finished_until, self._follows_a_gap = -math.inf, False
        self._posture: dict[str, Any] | None = None
        self._scorer, self._unscored = ThreadPoolExecutor(1), deque[Future[None]]()
        self.finished: list[dict[str, Any]] = []
        """The latest first. It is replaced, never changed."""

    def take(self, block: Block) -> None:
        body, before = self.body, self.body.now
        body.extend(block)
        times = np.sort(np.concatenate([[before], *(times for times, _ in block.values())]))
        for row in np.flatnonzero((np.diff(times) > _GAP) & np.isfinite(times[:-1])):
            self._cycles.mark(NOT_WORN, times[row], times[row + 1])
        for activity in (activities := self._activities.in_rows(block, body.now)):
            self._follow(activity)
        if self._current and body.now - self._current.end > self._longest_delay():
            self._finish(is_cut=True)
        if body.now - body.analysed_until >= _POSTURE_EVERY:
            body.analyse()
            latest = self._repetitions.latest if self._repetitions else None
            frames = muscle_use_frames(body.motion, [latest]) if body.motion else []
            self._posture = body.posture(self._setup.assumptions, frames)
        # Right after a model's decision, so that the next one does not wait for the count.
        count = self._repetitions if activities or self.named_by != "model" else None
        if count and body.motion and body.now - count.counted_until >= 0.9 * _COUNT_EVERY:
            count.update(body.motion, body.now)

    def _longest_delay(self) -> float:
        spec = self._setup.model.spec if self._setup.model else None
        return _LONGEST_DELAY + spec.window + spec.hop if spec else 0.0

    def pause(self) -> None:
        """The signal is gone, so the current span ends with its last row."""
        if self._current:
            self._current = self._current._replace(end=max(self._current.end, self.body.now))
            self._finish(is_cut=True)

    def end(self) -> None:
        """Returns once every span has its score."""
        for activity in self._activities.at_the_end(self.body.now):
            self._follow(activity)
        self._finish()
        self._wait_for_scores(0)

    def close(self) -> None:
        self._scorer.shutdown(wait=False, cancel_futures=True)

    def _follow(self, activity: Activity) -> None:
        current = self._current
        latest = current.end if current else self._finished_until
        if self.named_by == "model" and not current and activity.end <= latest + 0.1:
            return  # it was still undecided when the signal went, and its span is finished
        follows_a_gap = latest + 1e-3 < activity.start and latest > -math.inf
        if current and (current.label != activity.label or follows_a_gap):
            self._finish(is_cut=follows_a_gap)
        if self._current:
            self._current = activity._replace(start=self._current.start)
        else:
            self._current = activity._replace(start=max(activity.start, self._finished_until))
            use, self._follows_a_gap = self._use_of(activity), follows_a_gap
            self._repetitions = RepetitionCount(activity.start) if use != "idle" else None
            if use == "active":
                self._cycles.begin(activity.label, self._current.start)
            elif activity.is_mark:
                self._cycles.mark(activity.label, activity.start, activity.end)
        if activity.is_whole:
            self._finish()

    def _use_of(self, activity: Activity) -> str:
        if activity.is_mark:
            return "idle" if activity.label == NOT_WORN else "unknown"
        return self._setup.time_uses.use_of(activity.label)

    def _finish(self, is_cut: bool = False) -> None:
        if not (span := self._current):
            return
        count = self._repetitions.count if self._repetitions else 0
        self._current, self._repetitions, self._finished_until = None, None, span.end
        if self._use_of(span) in ("idle", "unknown"):
            return
        is_kept = span.end - span.start <= scores.LONGEST
        edges = span.start - scores.MARGIN, span.end + scores.MARGIN
        signals = self.body.signals(*edges) if is_kept else {}
        is_cut = (is_cut or self._follows_a_gap) and self.named_by == "model"
        finished = scores.Finished(span, signals, self.body.axes, count, is_cut)
        self._unscored.append(self._scorer.submit(self._score, finished))
        self._wait_for_scores(_MOST_UNSCORED)

    def _wait_for_scores(self, most_left: int) -> None:
        while self._unscored and (len(self._unscored) > most_left or self._unscored[0].done()):
            self._unscored.popleft().result()

    def _score(self, span: scores.Finished) -> None:
        setup = self._setup
        row = scores.assessed(
            span, setup.attributes, setup.references, setup.subject_ids, setup.worn_on
        )
        self.finished = [row, *self.finished[: SPANS_SHOWN - 1]]

    def state(self) -> dict[str, Any]:
        current, count, motion = self._current, self._repetitions, self.body.motion
        latest = count and count.latest
        problems = [self.body.problem, self._activities.problem, *(motion.notes if motion else ())]
        return {
            "time": self.body.now if math.isfinite(self.body.now) else None,
            "named_by": self.named_by,
            "has_figure": self.figure.stream is not None,
            "activity": current
            and {name: getattr(current, name) for name in ("label", "start", "end", "confidence")},
            "rula": self._posture,
            "repetitions": {
                "count": count.count,
                "per_minute": latest.per_minute if latest else None,
            }
            if count and count.count
            else None,
            "cycles": self._cycles.summary,
            "notes": list(filter(None, problems)),
        }
