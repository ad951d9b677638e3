"""Timelines, scores and the report of a set of recordings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from harlab.data import corpus, corrections
from harlab.data.signals import Part, Tracks
from harlab.data.truth import segments_of, spans_of
from harlab.decoding.outputs import Outputs
from harlab.errors import HarlabError, listing
from harlab.inference.predictor import Predictor
from harlab.metrics.calibration import confidence_scores
from harlab.metrics.columns import columns_of
from harlab.metrics.means import MeanScores
from harlab.metrics.timeline import Case, Scores, official_f1
from harlab.models.aligner import Aligner
from harlab.models.captioner import Captioner
from harlab.recording import (
    MARKS,
    MODEL_LABELLED,
    NULL,
    UNKNOWN,
    Dataset,
    Recording,
    Segment,
    Span,
    clip,
    label_key,
    merge_intervals,
)
from harlab.report import page
from harlab.report.figures import View, duration
from harlab.report.marks import marked_time
from harlab.report.traces import thinned
from harlab.training.language_scores import ScoredPart, alignment_scores, caption_scores
from harlab.training.run_folder import SIMULATED

POINTS_PER_PAGE = 600_000
POINTS_PER_TRACE = 6000


@dataclass(frozen=True)
class RunResult:
    """What `fit` and `evaluate` return."""

    folder: Path
    metrics: dict[str, Any]
    timeline: pd.DataFrame


class Results:
    """The predictions for `parts` of a data set. Labels are read only where it is `scored`."""

    def __init__(
        self,
        predictor: Predictor,
        dataset: Dataset,
        tracks: Sequence[Tracks],
        parts: Sequence[Part],
        scored: bool = True,
        choices: Mapping[str, str] | None = None,
    ) -> None:
        self._model, self._spec = predictor.model, predictor.spec
        self._dataset, self._tracks, self._choices = dataset, tracks, choices
        self._parts, self._step = sorted(parts), min(1.0, self._spec.hop)
        self._doubts = predictor.doubts(dataset.recordings, tracks)
        used = {part.recording for part in parts}
        self._outputs = predictor.outputs(
            dataset.recordings, [tracks[i] if i in used else {} for i in range(len(tracks))]
        )
        # A model that was trained without labels has scores, but no timeline.
        named = self._outputs if self._spec.classes or not scored else {}
        whole = predictor.timeline(dataset.recordings, named, choices)
        rows: dict[tuple[str, str], list[Any]] = {}
        for row in whole.itertuples(index=False):
            rows.setdefault((row.subject, row.recording), []).append(row)
        kept, self.cases = [], []
        for part in self._parts:
            recording = dataset.recordings[part.recording]
            part_rows = [
                row._replace(start=max(row.start, part.start), end=min(row.end, part.end))
                for row in rows.get((recording.subject, recording.name), [])
                if row.start < part.end and row.end > part.start
            ]
            kept += part_rows
            spans = [Span(row.start, row.end, {"label": row[4]}) for row in part_rows]
            true = self._timeline_truth(part) if scored else []
            origin = recording.origin() if scored and dataset.official_classes else None
            predicted = segments_of(spans, "label", (), [])
            answers = [row[2:6] for row in part_rows]
            self.cases.append(
                Case(recording.subject, true, predicted, origin, recording.attributes, answers)
            )
        self.timeline = pd.DataFrame(kept, columns=whole.columns)

    def _as_recorded(self, index: int) -> Tracks:
        """Unworn time is covered too: its signal is drawn, and `null` may be its truth."""
        return {
            name: replace(track, covered=merge_intervals([*track.covered, *track.unworn]))
            for name, track in self._tracks[index].items()
        }

    def _truth(self, part: Part, column: str) -> list[Segment]:
        spec, index = self._spec, part.recording
        if not spec.classes:
            return []
        excluded = () if self._choices else spec.excluded_labels
        truth = corpus.truth_of(self._dataset, index, self._as_recorded(index), column, excluded)
        most = None if spec.concurrent else 1
        return [true._replace(labels=true.labels[:most]) for true in clip(truth, *part[1:])]

    def _timeline_truth(self, part: Part) -> list[Segment]:
        """A zero-shot timeline is scored on the classes that it could choose from."""
        spec = self._spec
        if not isinstance(self._model, Aligner):
            return self._truth(part, spec.label_column)
        if not self._choices:
            return self._truth(part, "label" if spec.descriptions else spec.label_column)
        offered = set(map(label_key, self._choices))
        for column in ("label", spec.label_column):
            if truth := [s for s in self._truth(part, column) if label_key(s.labels[0]) in offered]:
                return truth
        return []

    def _scored_parts(self) -> list[ScoredPart]:
        seen, hop = [], self._spec.hop
        for part, case in zip(self._parts, self.cases, strict=True):
            nothing = Outputs.empty(self._model.output_size, hop)
            whole = self._outputs.get(part.recording, nothing)
            inside = (whole.centres >= part.start) & (whole.centres < part.end)
            outputs = whole._replace(steps=whole.steps[inside], values=whole.values[inside])
            seen.append(ScoredPart(case, outputs, self._truth(part, self._spec.label_column)))
        return seen

    @cached_property
    def scores(self) -> Scores | MeanScores:
        if isinstance(self._model, Aligner):
            return alignment_scores(self._model, self._scored_parts())
        if not any(case.true for case in self.cases):
            raise self._nothing_to_score()
        if isinstance(self._model, Captioner):
            return caption_scores(self._model, self._scored_parts())
        return Scores(self.cases, self._spec.classes, self._step)

    def _nothing_to_score(self) -> HarlabError:
        subjects = listing(sorted({case.subject for case in self.cases}))
        second = " and no second stream" if isinstance(self._model, Aligner) else ""
        return HarlabError(f"{subjects}: there are no labels{second} to score against.")

    def metrics(self) -> dict[str, Any]:
        metrics = {"task": self._model.NAME, **self.scores.to_dict()}
        if not (columns := columns_of(metrics)):
            raise self._nothing_to_score()
        if isinstance(self.scores, Scores) and (fixed := self._dataset.official_classes):
            metrics["official_macro_f1"] = official_f1(self.cases, self._spec.classes, fixed)
        metrics |= confidence_scores(
            self.cases, [*(self._choices or self._spec.classes)], self._step
        )
        return {"headline": next(iter(columns)), **metrics}

    def notes(self) -> list[str]:
        notes, spec = [SIMULATED] if self._dataset.simulated else [], self._spec
        if made := self._model_labelled():
            notes.append(f"The labels are model-labelled ({listing(made)}), and may be wrong.")
        labelled = self._dataset.recordings if any(case.true for case in self.cases) else ()
        if any(span.mark for recording in labelled for span in spans_of(recording)):
            notes.append(
                'The labels come from a timeline, so its "unknown" and "not worn" rows count as '
                "unlabelled time. To make classes of them, delete the column confidence."
            )
        true = sum(span.end - span.start for case in self.cases for span in case.true)
        whole = sum(span.end - span.start for case in self.cases for span in case.predicted)
        if 0 < true < whole / 4:
            notes.append(
                f"Only {duration(true)} of {duration(whole)} is labelled, and the scores rest on "
                "that alone. Label more, and whole stretches, before you rely on them."
            )
        if corrected := corrections.summary(self._dataset.recordings, self._tracks):
            notes.append(corrected)
        notes += self._doubts
        if not spec.classes:
            return [*notes, "This model was trained without labels, so it has no timeline."]
        if any(row[2] in MARKS for case in self.cases for row in case.rows):
            notes.append(marked_time(self.timeline))
        if NULL not in (self._choices or spec.classes):
            otherwise = f', or else "{UNKNOWN}"' if self._model.exemplars else ""
            notes.append(
                "This model has no null class: a break gets the label of the activity that it "
                f"resembles{otherwise}."
            )
        if not self._model.calibration:
            notes.append(
                "This model is not calibrated: its confidence is its own estimate, and it never "
                "says that work is unknown."
            )
        known = {*map(label_key, spec.classes), *MARKS}
        labels = {label for case in self.cases for span in case.true for label in span.labels}
        unseen = sorted(label for label in labels if label_key(label) not in known)
        if unseen and not spec.text_encoder:
            notes.append(f"The model never learnt {', '.join(unseen)}; that time counts as missed.")
        return notes

    def _model_labelled(self) -> list[str]:
        scored = [part for part, case in zip(self._parts, self.cases, strict=True) if case.true]
        marks = {
            mark
            for index, *_ in scored
            for span in spans_of(self._dataset.recordings[index])
            for mark in span.values.get(MODEL_LABELLED, "").split("; ")
        }
        return sorted(mark for mark in marks if mark.startswith(f"{self._spec.label_column} by "))

    def views(self) -> list[View]:
        traces = 3 * max(1, sum(len(self._tracks[part.recording]) for part in self._parts))
        points = max(16, min(POINTS_PER_TRACE, POINTS_PER_PAGE // traces))
        return [
            View(
                str(self._dataset.recordings[part.recording])
                + (f" from {part.start:.0f} s" if math.isfinite(part.start) else ""),
                case.predicted,
                case.true,
                [
                    trace
                    for name, track in self._as_recorded(part.recording).items()
                    if (trace := thinned(name, track, part, points))
                ],
            )
            for part, case in zip(self._parts, self.cases, strict=True)
        ]

    def page(
        self,
        facts: Mapping[str, str],
        notes: Sequence[str],
        metrics: Mapping[str, Any] | None = None,
    ) -> str:
        spec = self._spec
        kinds = f"{len(spec.classes)} {'captions' if spec.text_encoder else 'classes'}"
        model = (
            f"{self._model.NAME} of {', '.join(spec.streams)}, with {kinds}; "
            f"{spec.window:g} s windows, {spec.run} at a time"
        )
        title = f"harlab: {self._dataset.name}"
        corrected = correction_table(self._dataset.recordings, self._tracks)
        return page.render(
            title, {**facts, "Model": model}, notes, self.views(), metrics, corrected
        )


def correction_table(recordings: Sequence[Recording], tracks: Sequence[Tracks]) -> list[list[str]]:
    """What was corrected in each recording, below a header. Empty where one line says it all."""
    by_recording = {
        str(recording): "; ".join(
            f"{name}: {', '.join(dict.fromkeys(track.notes))}"
            for name, track in by_stream.items()
            if track.notes
        )
        for recording, by_stream in zip(recordings, tracks, strict=True)
        if by_stream
    }
    rows = [[name, notes] for name, notes in by_recording.items() if notes]
    differ = len(rows) > 1 and len(set(by_recording.values())) > 1
    return [["recording", "corrected"], *rows] if differ else []


def everything_in(recordings: Sequence[int]) -> list[Part]:
    """Parts with no bounds, so that labelled time without any signal is scored too, as missed."""
    return [Part(index, -math.inf, math.inf) for index in recordings]
