"""Timelines, scores and the report of a set of recordings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harlab.data.signals import Part, Tracks
from harlab.data.spec import Spec
from harlab.data.tracks import Track
from harlab.data.truth import segments_of
from harlab.metrics.timeline import Case, Scores, official_f1
from harlab.recording import NULL, Dataset, Segment, Span, clip, label_key
from harlab.report import page
from harlab.report.figures import Trace, View
from harlab.tasks.predictor import Predictor

SIMULATED = "This data is simulated. Its scores say nothing about real workers."
POINTS_PER_PAGE = 600_000
POINTS_PER_TRACE = 6000


@dataclass(frozen=True)
class Run:
    """What `fit` and `evaluate` return."""

    folder: Path
    metrics: dict[str, Any]
    timeline: pd.DataFrame


class Results:
    """The predictions for `parts` of a data set; `truth` is by recording, where there is any."""

    def __init__(
        self,
        predictor: Predictor,
        dataset: Dataset,
        tracks: Sequence[Tracks],
        parts: Sequence[Part],
        truth: Sequence[list[Segment]] | None = None,
    ) -> None:
        self._spec, self._dataset, self._tracks = predictor.spec, dataset, tracks
        self._parts = sorted(parts)
        used = sorted({part.recording for part in parts})
        whole = predictor.timeline([dataset.recordings[i] for i in used], [tracks[i] for i in used])
        rows: dict[tuple[str, str], list[Any]] = {}
        for row in whole.itertuples(index=False):
            rows.setdefault((row.subject, row.recording), []).append(row)
        kept, self.cases = [], []
        for index, start, end in self._parts:
            recording = dataset.recordings[index]
            own = [
                row._replace(start=max(row.start, start), end=min(row.end, end))
                for row in rows.get((recording.subject, recording.name), [])
                if row.start < end and row.end > start
            ]
            kept += own
            spans = [Span(row.start, row.end, {"label": row.label}) for row in own]
            true = clip(truth[index], start, end) if truth else []
            if not self._spec.concurrent:
                true = [segment._replace(labels=segment.labels[:1]) for segment in true]
            origin = recording.origin() if truth and dataset.official_classes else None
            predicted = segments_of(spans, "label", (), [])
            self.cases.append(
                Case(recording.subject, true, predicted, origin, recording.attributes)
            )
        self.timeline = pd.DataFrame(kept, columns=whole.columns)

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.cases, self._spec.classes, min(1.0, self._spec.hop))

    def metrics(self) -> dict[str, Any]:
        metrics = self.scores.everything()
        if fixed := self._dataset.official_classes:
            return {
                "official_macro_f1": official_f1(self.cases, self._spec.classes, fixed),
                **metrics,
            }
        return metrics

    def notes(self) -> list[str]:
        notes = []
        if self._dataset.simulated:
            notes.append(SIMULATED)
        if NULL not in self._spec.classes:
            notes.append("This model has no null class, so it labels breaks as work.")
        known = set(map(label_key, self._spec.classes))
        found = {label for case in self.cases for span in case.true for label in span.labels}
        if unseen := sorted(label for label in found if label_key(label) not in known):
            notes.append(f"The model never learnt {', '.join(unseen)}; that time counts as missed.")
        return notes

    def page(
        self,
        facts: Mapping[str, str],
        notes: Sequence[str],
        metrics: Mapping[str, Any] | None = None,
    ) -> str:
        traces = 3 * max(1, sum(len(self._tracks[part.recording]) for part in self._parts))
        points = max(16, min(POINTS_PER_TRACE, POINTS_PER_PAGE // traces))
        views = [
            View(
                str(self._dataset.recordings[part.recording])
                + (f" from {part.start:.0f} s" if math.isfinite(part.start) else ""),
                case.predicted,
                case.true,
                [
                    trace
                    for name, track in self._tracks[part.recording].items()
                    if (trace := _thinned(name, track, part, points))
                ],
            )
            for part, case in zip(self._parts, self.cases, strict=True)
        ]
        facts = {**facts, "Model": _describe(self._spec)}
        return page.render(
            f"harlab: {self._dataset.name}", facts, notes, self._spec.classes, views, metrics
        )


def everything_in(recordings: Sequence[int]) -> list[Part]:
    """Parts with no bounds, so that labelled time without any signal is scored too, as missed."""
    return [Part(index, -math.inf, math.inf) for index in recordings]


def _describe(spec: Spec) -> str:
    return (
        f"{len(spec.classes)} classes from {', '.join(spec.streams)}; "
        f"{spec.window:g} s windows, {spec.run} at a time"
    )


def _telling(track: Track, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """What to draw: a sensor's first channels, the liveliest joints, or one summary of features."""
    if track.kind == "sensor":
        return list(track.channels[:3]), rows[:, :3]
    if track.kind == "skeleton":
        liveliest = np.argsort(rows[:: len(rows) // 1000 + 1].std(0))[-3:]
        return [track.channels[i] for i in liveliest], rows[:, liveliest]
    moving = [name.startswith("motion") for name in track.channels]
    if any(moving):
        return ["motion"], rows[:, moving.index(True) :].mean(1, keepdims=True)
    return ["mean of the features"], rows.mean(1, keepdims=True)


def _thinned(name: str, track: Track, part: Part, points: int) -> Trace | None:
    """The lowest and highest value of each block in turn, which keeps peaks visible."""
    times = (track.first + np.arange(track.length)) / track.rate
    first, stop = np.searchsorted(times, [part.start, part.end])
    if stop - first < 2:
        return None
    times = times[first:stop]
    channels, values = _telling(track, track.entry.rows(len(track.channels))[first:stop])
    if (block := math.ceil(2 * len(times) / points)) > 2:
        starts = np.arange(0, len(times), block)
        extremes = [extreme.reduceat(values, starts) for extreme in (np.minimum, np.maximum)]
        values = np.stack(extremes, 1).reshape(-1, values.shape[1])
        times = times[0] + (np.arange(len(values)) + 0.5) * block / 2 / track.rate
    gaps = np.searchsorted(np.ravel(track.covered), times, side="right") % 2 == 0
    return Trace(name, channels, times, np.where(gaps[:, None], np.nan, values))
