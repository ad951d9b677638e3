"""The recordings' analyses brought together: scores, time, cycles, risk and comparisons."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harlab.apps.skill import cycles, rula
from harlab.apps.skill.analysis import USES, Analysis
from harlab.apps.skill.contrasts import MOST_VALUES, contrasts
from harlab.apps.skill.differences import unusual
from harlab.apps.skill.measures import OVERALL
from harlab.apps.skill.references import SPAN, References, features_table, rating_of
from harlab.apps.skill.scoring import Scored, score
from harlab.errors import listing
from harlab.kinematics.forward import PROPORTIONS
from harlab.recording import Dataset, label_key

_LONGEST_CLIP = 200
"""Frames. A longer reference span is thinned to this."""


class Assessment:
    """`spans` and `figures` have a row for each span of work, of every worker."""

    def __init__(
        self,
        analyses: Sequence[Analysis],
        dataset: Dataset,
        reference: Collection[str],
        earlier: References | None,
        best_only: bool,
        marker: str | None,
    ) -> None:
        self.analyses, self._same_person = analyses, lambda subject: dataset.ids_of([subject])
        self.notes = list(dict.fromkeys(note for own in analyses for note in own.notes))
        everyone = not reference and earlier is None
        self.reference = set(dataset.subjects if everyone else reference)
        self._owners = [own for own in analyses for _ in own.spans]
        self._measured = [each for own in analyses for each in own.measured]
        rows = [
            (
                *(
                    subject := own.recording.subject,
                    own.recording.name,
                    s.start,
                    s.end,
                    s.values["label"],
                ),
                rating_of(
                    s.values.get("rating") if subject in self.reference else None, own.recording
                ),
            )
            for own in analyses
            for s in own.spans
        ]
        spans = pd.DataFrame(rows, columns=[*SPAN, "rating"])
        self.figures = pd.DataFrame([own.figures for own in self._measured])
        features = features_table([(own.names, own.features) for own in self._measured])
        overall = pd.DataFrame([own.overall for own in self._measured], columns=list(OVERALL))
        usable = pd.Series([not own.reason for own in self._measured])

        def subset(chosen: pd.Series) -> References:
            return References(spans[chosen].join(overall), self.figures[chosen], features[chosen])

        self.references = subset(usable & spans.subject.isin(self.reference))
        self.references.steps = {
            str(own.recording): own.steps
            for own in analyses
            if own.recording.subject in self.reference
        }
        self.references.clips = self._clips(self.references)
        if earlier:
            self.references = self.references.with_earlier(earlier)
        scored = ~spans.subject.isin(self.reference) | everyone
        self.scored: Scored = score(
            subset(usable & scored), self.references, self._same_person, best_only
        )
        self.spans = (
            spans.join(self.scored.spans)
            .join(overall)
            .assign(scored=scored, activity=spans.label.map(label_key))
        )
        self.spans["note"] = self.spans.note.fillna(
            pd.Series([own.reason for own in self._measured])
        )
        for name in ("mirrored", "flip"):
            self.spans[name] = self.spans[name].eq(True)
        self.marker = marker or cycles.most_regular([own.steps for own in analyses])
        self.conditions = self._conditions()
        compared = self.references.spans.assign(activity=self.references.spans.label.map(label_key))
        attributes = pd.DataFrame([own.recording.attributes for own in self._owners]).reindex(
            columns=self.conditions
        )
        self.contrasts = contrasts(self.spans, compared, attributes, ["score", *OVERALL])
        if everyone:
            self.notes.insert(
                0, "No --reference was named, so each worker is held against all the others."
            )
        if own_ids := sorted(
            set(spans.subject[scored]) & set(self.references.spans.subject) if earlier else ()
        ):
            self.notes.append(
                f"The saved references include {listing(own_ids)}, whose own spans are left out "
                "of their score."
            )

    def _conditions(self) -> list[str]:
        values = defaultdict(set)
        for own in self.analyses:
            for name, value in own.recording.attributes.items():
                values[name].add(value)
        body = ("height", *PROPORTIONS)
        return [
            name for name, own in values.items() if 1 < len(own) <= MOST_VALUES and name not in body
        ]

    def _clips(self, references: References) -> dict[str, dict[str, Any]]:
        """For each activity, the good span that is nearest to all the others."""
        clips = {}
        for label in references.spans.label.unique():
            rows = (good := references.rated(label, (), best_only=True)).index
            if len(good):
                own = references.features.loc[rows]
                row = (own - own.median()).abs().mean(axis=1).fillna(np.inf).idxmin()
                span, analysis = references.spans.loc[row], self._owners[row]
                if analysis.clip:
                    step = int((span.end - span.start) * analysis.clip.rate // _LONGEST_CLIP) + 1
                    clip = analysis.clip.cut(span.start, span.end, step).plain()
                    clips[label_key(label)] = clip | {
                        "name": span.subject,
                        "span": [span.subject, span.recording, span.start],
                    }
        return clips

    def unusual(self) -> list[dict[str, Any]]:
        """One for each span that has any, the furthest out first."""
        found: dict[int, tuple[float, str, str]] = {}
        for _, own in self.spans.groupby(["subject", "activity"]):
            for row, name, size, words in unusual(self.figures.loc[own.index], self.scored.largest):
                found[row] = max(found.get(row, (0.0, "", "")), (size, name, words))
        return [
            {
                **self.spans.loc[row, ["subject", "recording", "label"]].to_dict(),
                "at": round(self._measured[row].peaks[name], 2),
                "finding": words,
            }
            for row, (_, name, words) in sorted(found.items(), key=lambda item: -item[1][0])
        ]

    def _group(self, subject: str, analyses: Sequence[Analysis]) -> dict[str, Any]:
        """Time, cycles and risk over some recordings of one worker."""
        seconds = {use: sum(own.seconds[use] for own in analyses) for use in USES}
        total, risk = sum(seconds.values()), np.sum([own.risk for own in analyses], 0)
        own_cycles, person = (
            cycles.cycles_of([own.steps for own in analyses], self.marker),
            self._same_person(subject),
        )
        jobs = [
            job for name, job in self.references.steps.items() if name.split("/")[0] not in person
        ]
        usual = cycles.usual_order(cycles.cycles_of(jobs, self.marker).orders)
        times = own_cycles.seconds
        return {
            "seconds": round(total, 3),
            "shares": {use: round(own / (total or 1), 4) for use, own in seconds.items()},
            "cycles": own_cycles.number,
            "cycle_times": np.round(times, 3).tolist(),
            "cycle_time": round(float(np.mean(times)), 3) if times else None,
            "cycle_time_deviation": round(float(np.std(times, ddof=1)), 3)
            if len(times) > 1
            else None,
            "steps": cycles.departures(own_cycles.orders, usual) if usual and times else None,
            "rula": {
                band: round(risk[a : b + 1].sum() / risk[1:].sum(), 4)
                for band, (a, b) in rula.BANDS.items()
            }
            if risk[1:].any()
            else None,
        }

    def _activity(self, subject: str, spans: pd.DataFrame) -> dict[str, Any]:
        def plain(value: float) -> float | None:
            return None if np.isnan(value) else round(float(value), 3)

        scores, between = spans.score.dropna(), spans.groupby("recording").start.diff()
        reasons = spans.note[spans.score.isna() & (spans.note != "")].mode()
        return {
            "repetitions": len(spans),
            **{name: plain(spans[name].mean()) for name in ("score", *OVERALL)},
            "duration_deviation": plain(spans.duration.std()),
            "every": plain(between.mean()),
            "every_deviation": plain(between.std()),
            "differences": self.scored.advice.get((subject, spans.activity.iloc[0]), []),
            "reason": None
            if len(scores)
            else "a reference worker"
            if not spans.scored.any()
            else reasons.iloc[0],
        }

    def metrics(self) -> dict[str, Any]:
        workers: dict[str, Any] = {}
        by_subject = dict(list(self.spans.groupby("subject")))
        for subject in sorted({own.recording.subject for own in self.analyses}):
            own = [each for each in self.analyses if each.recording.subject == subject]
            groups = defaultdict(list)
            for each in own:
                for name in each.recording.attributes.keys() & self.conditions:
                    groups[f"{name}: {each.recording.attributes[name]}"].append(each)
            spans = by_subject.get(subject, self.spans[:0])
            moments: list[dict[str, Any]] = [
                {
                    "recording": each.recording.name,
                    "at": round(at, 2),
                    "rula": level,
                    "causes": words,
                }
                for each in own
                for at, level, words in each.worst
            ]
            workers[subject] = {
                **self._group(subject, own),
                "conditions": {
                    name: self._group(subject, some)
                    for name, some in sorted(groups.items())
                    if len(some) < len(own)
                },
                "activities": {
                    label: self._activity(subject, rows) for label, rows in spans.groupby("label")
                },
                "worst_moments": sorted(moments, key=lambda moment: -moment["rula"])[:3],
            }
        return {
            "references": sorted(set(self.references.spans.subject)),
            "learnt_from_both_ratings": sorted(self.scored.from_both),
            "cycle_step": self.marker,
            "workers": workers,
            "unusual": self.unusual(),
        }
