"""The analyses of all recordings, combined into scores, advice, time lost and contrasts."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harlab.apps.skill import repetitions
from harlab.apps.skill.analysis import Analysis
from harlab.apps.skill.contrasts import MAX_LEVELS, contrasts
from harlab.apps.skill.time_lost import reference_durations
from harlab.errors import listing
from harlab.io.description import FILE_NAME, Description
from harlab.kinematics.forward import PROPORTIONS
from harlab.movement import cycles
from harlab.movement.body_parts import Sensor, sensor_names
from harlab.movement.differences import (
    DURATION,
    Difference,
    as_advice,
    unusual_peaks,
    without_overhead_swings,
)
from harlab.movement.measures import OVERALL
from harlab.movement.references import SPAN_COLUMNS, References, features_table, rating_of
from harlab.movement.scoring import score_spans
from harlab.recording import Dataset, label_key

_MAX_CLIP_FRAMES = 200
"""A longer reference span is thinned to this."""


class Assessment:
    """`spans` and `measures` have a row for each span of work, of every worker.

    Without `reference_workers` or `saved` references, everyone is both a reference and scored.
    """

    def __init__(
        self,
        analyses: Sequence[Analysis],
        dataset: Dataset,
        reference_workers: Collection[str],
        saved: References | None,
        best_only: bool,
        cycle_step: str | None,
    ) -> None:
        self.analyses = analyses
        self.same_person = lambda subject: dataset.ids_of([subject])
        self.analysis_of_row = [analysis for analysis in analyses for _ in analysis.spans]
        self.measurements = [m for analysis in analyses for m in analysis.measurements]
        sensors = [sensor for analysis in analyses for sensor in analysis.sensors]
        joints = {joint for a in analyses if a.clip for joint in a.clip.joints}
        self.sensor_names = sensor_names(sensors, joints)
        self.unplaced_sensors = _unplaced_note(sensors, dataset)
        everyone = not reference_workers and saved is None
        self.is_against_all_others = everyone
        reference_workers = set(dataset.subjects if everyone else reference_workers)

        spans = _spans_table(analyses, reference_workers)
        self.measures = pd.DataFrame([m.measures for m in self.measurements])
        features = features_table([(m.feature_names, m.features) for m in self.measurements])
        overall = pd.DataFrame([m.overall for m in self.measurements], columns=list(OVERALL))
        reasons = pd.Series([m.reason for m in self.measurements], dtype="str")
        is_reference = spans.subject.isin(reference_workers)
        is_scored = ~is_reference | everyone

        def with_features(rows: pd.Series) -> References:
            rows = rows & (reasons == "")
            return References(spans[rows].join(overall), self.measures[rows], features[rows])

        self.references = with_features(is_reference)
        self.references.steps = {
            str(analysis.recording): analysis.steps
            for analysis in analyses
            if analysis.recording.subject in reference_workers
        }
        self.references.clips = self._typical_clips(self.references, everyone)
        if saved:
            self.references = self.references.merged_with(saved)
        self.scores = score_spans(
            with_features(is_scored), self.references, self.same_person, best_only
        )
        self.spans = (
            spans.join(self.scores.spans)
            .join(overall)
            .join(repetitions.span_columns(self.measurements))
            .assign(scored=is_scored, activity=spans.label.map(label_key))
        )
        self.spans["note"] = self.spans.note.fillna(reasons)
        for name in ("mirrored", "flip"):
            self.spans[name] = self.spans[name].eq(True)
        self.spans["reference_duration"] = reference_durations(
            self.spans[is_scored], self.spans[is_reference], saved, self.same_person
        )
        by_row = self.scores.span_differences
        notes = [as_advice(self.sentences(by_row[row], [row])) for row in by_row]
        self.spans.loc[list(by_row), "note"] = notes

        jobs = [analysis.steps for analysis in analyses]
        self.cycle_step = cycle_step or cycles.best_cycle_step(jobs)
        self.conditions = self._conditions()
        attributes = pd.DataFrame([a.recording.attributes for a in self.analysis_of_row])
        self.contrasts = contrasts(
            self.spans,
            self.references.spans.assign(activity=self.references.spans.label.map(label_key)),
            attributes.reindex(columns=self.conditions),
            ["score", *OVERALL],
        )

        self.notes = list(dict.fromkeys(note for analysis in analyses for note in analysis.notes))
        self.warnings = []
        reasons = self.spans.note[is_scored & (self.spans.note != "")]
        if self.spans.score.isna().all() and len(reasons):
            self.warnings.append(
                f'Nothing has a score: {reasons.mode().iloc[0]}. "All scores" has each reason. '
                "More reference workers, or more of their work, may help."
            )
        elif everyone and len(spans):
            self.warnings.append(
                "No --reference was named, so each worker is held against all the others. A low "
                "score then means different from them, and not worse: the best worker may have one."
            )
        in_both = set(spans.subject[is_scored]) & set(self.references.spans.subject)
        if saved and in_both:
            self.notes.append(
                f"The saved references include {listing(sorted(in_both))}, whose own spans are "
                "left out of their score."
            )

    def sentences(self, differences: Sequence[Difference], rows: Sequence[int]) -> list[str]:
        """The advice on those rows of `spans`. Its time is the one figure of `time_lost`."""
        seconds, reference = (
            self.spans[name].to_numpy()[rows].mean() for name in ("duration", "reference_duration")
        )
        timed = Difference(DURATION, seconds, reference)
        return [
            (timed if difference.measure == DURATION else difference).sentence(self.sensor_names)
            for difference in differences
        ]

    def _conditions(self) -> list[str]:
        """The attributes that take a few values and are not body measurements."""
        levels = defaultdict(set)
        for analysis in self.analyses:
            for name, value in analysis.recording.attributes.items():
                levels[name].add(value)
        body = ("height", *PROPORTIONS)
        return [name for name in levels if 1 < len(levels[name]) <= MAX_LEVELS and name not in body]

    def _typical_clips(self, references: References, everyone: bool) -> dict[str, dict[str, Any]]:
        """By activity. If `everyone` is scored, each has a second clip for its own worker."""
        clips = {}
        for label in references.spans.label.unique():
            if clip := self._typical_clip(references, label, ()):
                clips[label_key(label)] = clip
                ids = self.same_person(clip["name"])
                if everyone and (other := self._typical_clip(references, label, ids)):
                    clip["of_another"] = other
        return clips

    def _typical_clip(
        self, references: References, label: str, excluded: Collection[str]
    ) -> dict[str, Any] | None:
        """That of the good span whose features are nearest the median."""
        features = references.features.loc[references.rated(label, excluded, best_only=True).index]
        if not len(features):
            return None
        row = (features - features.median()).abs().mean(axis=1).fillna(np.inf).idxmin()
        span, clip = references.spans.loc[row], self.analysis_of_row[row].clip
        if not clip:
            return None
        step = int((span.end - span.start) * clip.rate // _MAX_CLIP_FRAMES) + 1
        source = {"name": span.subject, "span": [span.subject, span.recording, span.start]}
        return clip.cut(span.start, span.end, step).plain() | source

    def unusual_movements(self) -> list[dict[str, Any]]:
        """The most unusual peak of each span that has one, the most extreme first."""
        peaks: dict[int, tuple[float, str, str]] = {}
        for _, spans in self.spans.groupby(["subject", "activity"]):
            measures = without_overhead_swings(self.measures.loc[spans.index])
            maxima = self.scores.reference_maxima
            for row, name, z, finding in unusual_peaks(measures, maxima, self.sensor_names):
                peaks[row] = max(peaks.get(row, (0.0, "", "")), (z, name, finding))
        return [
            {
                **self.spans.loc[row, ["subject", "recording", "label"]].to_dict(),
                "at": round(self.measurements[row].peak_times[name], 2),
                "measure": name,
                "finding": finding,
            }
            for row, (_, name, finding) in sorted(peaks.items(), key=lambda item: -item[1][0])
        ]


def _unplaced_note(sensors: Sequence[Sensor], dataset: Dataset) -> str:
    """How to name the sensors whose body part is unknown. Empty if there are none."""
    if not (unplaced := {sensor.name: sensor for sensor in sensors if not sensor.body_part}):
        return ""
    first = next(iter(unplaced.values()))
    stream, setting = first.stream, "left wrist"
    parent, _, device = stream.rpartition(".")
    if Description.parse(dataset.description, FILE_NAME).of_stream(parent).devices:
        stream, setting = parent, f"{{{device}: {setting}}}"
    elif len({sensor.name for sensor in sensors if sensor.stream == stream}) > 1:
        setting = f"{{{first.channel.removesuffix('_x')}: {setting}}}"
    return (
        f"It is not known where on the body these sensors sit: {listing(unplaced, 6)}. To have the "
        f"advice name the body part, state it in dataset.yaml, as in "
        f"`streams: {{{stream}: {{worn_on: {setting}}}}}`."
    )


def _spans_table(analyses: Sequence[Analysis], reference_workers: Collection[str]) -> pd.DataFrame:
    """Only the ratings of reference workers are read."""
    rows = []
    for analysis in analyses:
        recording = analysis.recording
        for span in analysis.spans:
            text = span.values.get("rating") if recording.subject in reference_workers else None
            label, rating = span.values["label"], rating_of(text, recording)
            rows.append((recording.subject, recording.name, span.start, span.end, label, rating))
    return pd.DataFrame(rows, columns=[*SPAN_COLUMNS, "rating"])
