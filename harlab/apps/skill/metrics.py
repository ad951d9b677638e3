"""`metrics.json`: an assessment's figures by worker and activity. The page's tables show these."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from harlab.apps.skill.analysis import Analysis
from harlab.apps.skill.assessment import Assessment
from harlab.apps.skill.repetitions import TEMPO
from harlab.apps.skill.time_lost import ranked_steps
from harlab.movement import cycles, rula
from harlab.movement.differences import Difference
from harlab.movement.measures import OVERALL
from harlab.movement.scoring import band_of
from harlab.movement.time_use import TIME_USES
from harlab.recording import MARKS

REFERENCE_WORKER = "a reference worker"


def metrics_of(assessment: Assessment) -> dict[str, Any]:
    by_subject = dict(list(assessment.spans.groupby("subject")))
    marked = {mark for analysis in assessment.analyses for mark, _, _ in analysis.marks}
    time_uses = [*TIME_USES, *(mark for mark in MARKS if mark in marked)]
    workers = {
        name: _worker(assessment, name, by_subject.get(name, assessment.spans[:0]), time_uses)
        for name in sorted({analysis.recording.subject for analysis in assessment.analyses})
    }
    return {
        "references": sorted(set(assessment.references.spans.subject)),
        "learnt_from_both_ratings": sorted(assessment.scores.learnt_from_both_ratings),
        "cycle_step": assessment.cycle_step,
        "sensors": assessment.sensor_names,
        "time_lost": ranked_steps(workers),
        "workers": workers,
        "unusual": assessment.unusual_movements(),
    }


def _worker(
    assessment: Assessment, subject: str, spans: pd.DataFrame, time_uses: Sequence[str]
) -> dict[str, Any]:
    analyses = [a for a in assessment.analyses if a.recording.subject == subject]
    by_condition = defaultdict(list)
    for analysis in analyses:
        for name in analysis.recording.attributes.keys() & assessment.conditions:
            by_condition[f"{name}: {analysis.recording.attributes[name]}"].append(analysis)
    postures = [posture for analysis in analyses for posture in worst_postures(analysis)]
    return {
        **_summary(assessment, analyses, time_uses),
        "conditions": {
            condition: _summary(assessment, subset, time_uses)
            for condition, subset in sorted(by_condition.items())
            if len(subset) < len(analyses)
        },
        "activities": {
            label: _activity(assessment, rows) for label, rows in spans.groupby("label")
        },
        "angles": {a.recording.name: a.angles for a in analyses if a.angles},
        "worst_moments": _three_worst(postures),
    }


def _three_worst(postures: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Within a level, each activity comes once before any comes again."""
    taken, ranks = Counter[tuple[int, str | None]](), []
    for number, posture in enumerate(postures):
        taken[kind := (posture["rula"], posture["label"])] += 1
        ranks.append((-posture["rula"], taken[kind], number))
    return [postures[number] for _, _, number in sorted(ranks)[:3]]


def worst_postures(analysis: Analysis) -> list[dict[str, Any]]:
    return [
        {
            "recording": analysis.recording.name,
            "at": round(time, 2),
            "label": span.values["label"] if (span := analysis.span_at(time)) else None,
            "rula": level,
            "causes": causes,
        }
        for time, level, causes in analysis.worst_moments
    ]


def _summary(
    assessment: Assessment, analyses: Sequence[Analysis], time_uses: Sequence[str]
) -> dict[str, Any]:
    """Time use, cycles and RULA over some recordings of one worker."""
    seconds = {use: sum(analysis.seconds[use] for analysis in analyses) for use in time_uses}
    total, step = sum(seconds.values()), assessment.cycle_step
    marks = [analysis.marks + analysis.unlabelled for analysis in analyses]
    worked = cycles.cycles_of([a.steps for a in analyses], step, marks)
    times = worked.seconds
    ids = assessment.same_person(analyses[0].recording.subject)
    jobs = [
        job for name, job in assessment.references.steps.items() if name.split("/")[0] not in ids
    ]
    standard = cycles.standard_order(cycles.cycles_of(jobs, step).orders)
    return {
        "seconds": round(total, 3),
        "shares": {use: round(seconds[use] / (total or 1), 4) for use in time_uses},
        "cycles": worked.number,
        "cycle_times": np.round(times, 3).tolist(),
        "cycle_time": round(float(np.mean(times)), 3) if times else None,
        "cycle_time_deviation": round(float(np.std(times, ddof=1)), 3) if len(times) > 1 else None,
        "steps": cycles.departures(worked, standard) if standard and times else None,
        "rula": rula.band_shares(np.sum([analysis.rula_seconds for analysis in analyses], 0)),
    }


def _rounded(value: float) -> float | None:
    return None if pd.isna(value) else round(float(value), 3)


def _activity(assessment: Assessment, spans: pd.DataFrame) -> dict[str, Any]:
    """One worker's spans of one activity."""
    if spans.score.notna().any():
        reason = None
    elif spans.scored.any():
        reason = spans.note[spans.note != ""].mode().iloc[0]
    else:
        reason = REFERENCE_WORKER
    periods = spans.groupby("recording").start.diff()
    key = spans.subject.iloc[0], spans.activity.iloc[0]
    differences = assessment.scores.differences.get(key, [])
    playable = spans.loc[[row for row in spans.index if assessment.analysis_of_row[row].can_play]]
    no_better = playable[~(playable.score > spans.score.mean() + 1e-6)]
    examples = no_better if len(no_better) else playable
    by_typical_time = (playable.duration - spans.duration.mean()).abs().sort_values(kind="stable")
    counted = spans.dropna(subset="repetitions")
    return {
        "spans": len(spans),
        **{name: _rounded(spans[name].mean()) for name in ("score", *OVERALL)},
        "far_off_spans": sum(band_of(score) == "far off" for score in spans.score.dropna()),
        "duration_deviation": _rounded(spans.duration.std()),
        "reference_duration": _rounded(spans.reference_duration.mean()),
        "longer_by": _rounded(spans.duration.mean() - spans.reference_duration.mean()),
        "every": _rounded(periods.mean()),
        "every_deviation": _rounded(periods.std()),
        "counted_spans": len(counted),
        "repetitions": int(counted.repetitions.sum()) if len(counted) else None,
        **{name: _rounded(counted[name].mean()) for name in TEMPO},
        "differences": assessment.sentences(differences, list(spans.index)),
        "differing_measures": [difference.measure for difference in differences],
        "reason": reason,
        "example": _first(_by_fit_to_advice(assessment, examples, differences)),
        "typical_span": _first(playable.loc[by_typical_time.index]),
        "most_repeated_span": _first(
            counted.sort_values("repetitions", ascending=False, kind="stable")
        ),
    }


def _by_fit_to_advice(
    assessment: Assessment, spans: pd.DataFrame, advice: Sequence[Difference]
) -> pd.DataFrame:
    """First the spans that show the most of the advice, and among those the lowest score."""

    def directions(differences: Sequence[Difference]) -> set[tuple[str, bool]]:
        return {(d.topic, d.value > d.reference) for d in differences}

    by_row = assessment.scores.span_differences
    missed = [len(directions(advice) - directions(by_row.get(row, []))) for row in spans.index]
    return spans.assign(missed=missed).sort_values(["missed", "score"])


def _first(spans: pd.DataFrame) -> dict[str, Any] | None:
    if spans.empty:
        return None
    span = spans.iloc[0]
    return {"recording": span.recording, "start": _rounded(span.start), "end": _rounded(span.end)}
