"""The analyses of all recordings, combined into scores, time use, cycles, RULA and contrasts."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harlab.apps.skill.analysis import Analysis
from harlab.apps.skill.contrasts import MAX_LEVELS, contrasts
from harlab.errors import listing
from harlab.kinematics.forward import PROPORTIONS
from harlab.movement import cycles, rula
from harlab.movement.differences import unusual_peaks
from harlab.movement.measures import OVERALL
from harlab.movement.references import SPAN_COLUMNS, References, features_table, rating_of
from harlab.movement.scoring import score_spans
from harlab.movement.time_use import TIME_USES
from harlab.recording import MARKS, Dataset, label_key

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
        marked = {mark for analysis in analyses for mark, _, _ in analysis.marks}
        self._time_uses = [*TIME_USES, *(mark for mark in MARKS if mark in marked)]
        self._same_person = lambda subject: dataset.ids_of([subject])
        self._analysis_of_row = [analysis for analysis in analyses for _ in analysis.spans]
        self._measurements = [m for analysis in analyses for m in analysis.measurements]
        everyone = not reference_workers and saved is None
        reference_workers = set(dataset.subjects if everyone else reference_workers)

        spans = _spans_table(analyses, reference_workers)
        self.measures = pd.DataFrame([m.measures for m in self._measurements])
        features = features_table([(m.feature_names, m.features) for m in self._measurements])
        overall = pd.DataFrame([m.overall for m in self._measurements], columns=list(OVERALL))
        reasons = pd.Series([m.reason for m in self._measurements], dtype="str")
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
        self.references.clips = self._typical_clips(self.references)
        if saved:
            self.references = self.references.merged_with(saved)
        self.scores = score_spans(
            with_features(is_scored), self.references, self._same_person, best_only
        )
        self.spans = (
            spans.join(self.scores.spans)
            .join(overall)
            .assign(scored=is_scored, activity=spans.label.map(label_key))
        )
        self.spans["note"] = self.spans.note.fillna(reasons)
        for name in ("mirrored", "flip"):
            self.spans[name] = self.spans[name].eq(True)

        jobs = [analysis.steps for analysis in analyses]
        self.cycle_step = cycle_step or cycles.best_cycle_step(jobs)
        self.conditions = self._conditions()
        attributes = pd.DataFrame([a.recording.attributes for a in self._analysis_of_row])
        self.contrasts = contrasts(
            self.spans,
            self.references.spans.assign(activity=self.references.spans.label.map(label_key)),
            attributes.reindex(columns=self.conditions),
            ["score", *OVERALL],
        )

        self.notes = list(dict.fromkeys(note for analysis in analyses for note in analysis.notes))
        if everyone and len(spans):
            self.notes.insert(
                0, "No --reference was named, so each worker is held against all the others."
            )
        in_both = set(spans.subject[is_scored]) & set(self.references.spans.subject)
        if saved and in_both:
            self.notes.append(
                f"The saved references include {listing(sorted(in_both))}, whose own spans are "
                "left out of their score."
            )

    def _conditions(self) -> list[str]:
        """The attributes that take a few values and are not body measurements."""
        levels = defaultdict(set)
        for analysis in self.analyses:
            for name, value in analysis.recording.attributes.items():
                levels[name].add(value)
        body = ("height", *PROPORTIONS)
        return [name for name in levels if 1 < len(levels[name]) <= MAX_LEVELS and name not in body]

    def _typical_clips(self, references: References) -> dict[str, dict[str, Any]]:
        """For each activity, the clip of the good span whose features are nearest the median."""
        clips = {}
        for label in references.spans.label.unique():
            features = references.features.loc[references.rated(label, (), best_only=True).index]
            if not len(features):
                continue
            row = (features - features.median()).abs().mean(axis=1).fillna(np.inf).idxmin()
            span, clip = references.spans.loc[row], self._analysis_of_row[row].clip
            if clip:
                step = int((span.end - span.start) * clip.rate // _MAX_CLIP_FRAMES) + 1
                clips[label_key(label)] = clip.cut(span.start, span.end, step).plain() | {
                    "name": span.subject,
                    "span": [span.subject, span.recording, span.start],
                }
        return clips

    def _unusual_movements(self) -> list[dict[str, Any]]:
        """The most unusual peak of each span that has one, the most extreme first."""
        peaks: dict[int, tuple[float, str, str]] = {}
        for _, spans in self.spans.groupby(["subject", "activity"]):
            measures = self.measures.loc[spans.index]
            for row, name, z, finding in unusual_peaks(measures, self.scores.reference_maxima):
                peaks[row] = max(peaks.get(row, (0.0, "", "")), (z, name, finding))
        return [
            {
                **self.spans.loc[row, ["subject", "recording", "label"]].to_dict(),
                "at": round(self._measurements[row].peak_times[name], 2),
                "finding": finding,
            }
            for row, (_, name, finding) in sorted(peaks.items(), key=lambda item: -item[1][0])
        ]

    def _summary(self, subject: str, analyses: Sequence[Analysis]) -> dict[str, Any]:
        """Time use, cycles and RULA over some recordings of one worker."""
        uses = self._time_uses
        seconds = {use: sum(analysis.seconds[use] for analysis in analyses) for use in uses}
        total = sum(seconds.values())
        worked = cycles.cycles_of(
            [a.steps for a in analyses], self.cycle_step, [a.marks for a in analyses]
        )
        times = worked.seconds
        ids = self._same_person(subject)
        jobs = [job for name, job in self.references.steps.items() if name.split("/")[0] not in ids]
        standard = cycles.standard_order(cycles.cycles_of(jobs, self.cycle_step).orders)
        deviation = round(float(np.std(times, ddof=1)), 3) if len(times) > 1 else None
        return {
            "seconds": round(total, 3),
            "shares": {use: round(seconds[use] / (total or 1), 4) for use in uses},
            "cycles": worked.number,
            "cycle_times": np.round(times, 3).tolist(),
            "cycle_time": round(float(np.mean(times)), 3) if times else None,
            "cycle_time_deviation": deviation,
            "steps": cycles.departures(worked, standard) if standard and times else None,
            "rula": rula.band_shares(np.sum([analysis.rula_seconds for analysis in analyses], 0)),
        }

    def _activity(self, subject: str, spans: pd.DataFrame) -> dict[str, Any]:
        def rounded(value: float) -> float | None:
            return None if np.isnan(value) else round(float(value), 3)

        if spans.score.notna().any():
            reason = None
        elif spans.scored.any():
            reason = spans.note[spans.note != ""].mode().iloc[0]
        else:
            reason = "a reference worker"
        periods = spans.groupby("recording").start.diff()
        return {
            "repetitions": len(spans),
            **{name: rounded(spans[name].mean()) for name in ("score", *OVERALL)},
            "duration_deviation": rounded(spans.duration.std()),
            "every": rounded(periods.mean()),
            "every_deviation": rounded(periods.std()),
            "differences": self.scores.differences.get((subject, spans.activity.iloc[0]), []),
            "reason": reason,
        }

    def _worker(self, subject: str, spans: pd.DataFrame) -> dict[str, Any]:
        analyses = [analysis for analysis in self.analyses if analysis.recording.subject == subject]
        by_condition = defaultdict(list)
        for analysis in analyses:
            for name in analysis.recording.attributes.keys() & self.conditions:
                by_condition[f"{name}: {analysis.recording.attributes[name]}"].append(analysis)
        moments: list[dict[str, Any]] = [
            {"recording": a.recording.name, "at": round(time, 2), "rula": score, "causes": causes}
            for a in analyses
            for time, score, causes in a.worst_moments
        ]
        return {
            **self._summary(subject, analyses),
            "conditions": {
                condition: self._summary(subject, subset)
                for condition, subset in sorted(by_condition.items())
                if len(subset) < len(analyses)
            },
            "activities": {
                label: self._activity(subject, rows) for label, rows in spans.groupby("label")
            },
            "angles": {a.recording.name: a.angles for a in analyses if a.angles and not a.spans},
            "worst_moments": sorted(moments, key=lambda moment: -moment["rula"])[:3],
        }

    def metrics(self) -> dict[str, Any]:
        by_subject = dict(list(self.spans.groupby("subject")))
        return {
            "references": sorted(set(self.references.spans.subject)),
            "learnt_from_both_ratings": sorted(self.scores.learnt_from_both_ratings),
            "cycle_step": self.cycle_step,
            "workers": {
                subject: self._worker(subject, by_subject.get(subject, self.spans[:0]))
                for subject in sorted({analysis.recording.subject for analysis in self.analyses})
            },
            "unusual": self._unusual_movements(),
        }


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
