"""What the replay holds: every moment that the page links to, and the whole recordings that fit."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from harlab.apps.skill import moments
from harlab.apps.skill.analysis import Analysis
from harlab.apps.skill.assessment import Assessment
from harlab.apps.skill.clips import Clip, title_and_meaning
from harlab.apps.skill.glossary import RULA_SCALE
from harlab.apps.skill.metrics import worst_postures
from harlab.apps.skill.moments import Moment, counted, rula_in_words, score_in_words
from harlab.errors import listing
from harlab.movement.motion import RATE
from harlab.movement.scoring import reference_clip
from harlab.recording import Interval, merge_intervals
from harlab.report.figures import colours, duration

REPLAY_BYTES = 8_500_000
"""The size of all clips before base64 encoding. This keeps the page below 20 MB."""
MAX_RECORDINGS = 200
"""Further ones are only in the replay if the page links to them."""
_SPAN_BYTES, _REPETITION_BYTES = 300, 15
_LONGEST_SPAN, _AROUND_AN_INSTANT, _MARGIN = 60, 5, 1
"""Seconds. An instant is played with its span, unless that is longer than this."""

SpanRow = Any
"""A row of `Assessment.spans`, as a named tuple."""


class Entry(NamedTuple):
    """An entry of the replay's menu: a whole recording, or the `excerpt` of it."""

    analysis: Analysis
    excerpt: Interval | None = None

    def clip(self, step: int = 1) -> Clip:
        assert self.analysis.clip
        return self.analysis.clip.cut(*self.excerpt or (-math.inf, math.inf), step)

    def holds(self, start: float, end: float) -> bool:
        return not self.excerpt or self.excerpt[0] <= start <= end <= self.excerpt[1]

    def nbytes(self, step: int) -> int:
        return self.clip(step).nbytes + sum(
            _SPAN_BYTES + _REPETITION_BYTES * (m.repetitions.count if m.repetitions else 0)
            for span, m in zip(self.analysis.spans, self.analysis.measurements, strict=True)
            if self.holds(span.start, span.end)
        )


def _played(moment: Moment, analysis: Analysis) -> Interval:
    if moment.end is not None:
        return moment.start, moment.end
    if (span := analysis.span_at(moment.start)) and span.end - span.start <= _LONGEST_SPAN:
        return round(span.start, 3), round(span.end, 3)
    return moment.start - _AROUND_AN_INSTANT, moment.start + _AROUND_AN_INSTANT


def _excerpts(analysis: Analysis, linked: Iterable[Moment]) -> list[Entry]:
    """The recording itself, where the linked moments cover it."""
    assert analysis.clip
    played = (_played(moment, analysis) for moment in linked)
    excerpts = merge_intervals((start - _MARGIN, end + _MARGIN) for start, end in played)
    if any(start <= analysis.clip.start and analysis.clip.end <= end for start, end in excerpts):
        return [Entry(analysis)]
    return [Entry(analysis, excerpt) for excerpt in excerpts]


def _by_priority(assessment: Assessment) -> list[Analysis]:
    """The scored recordings, from each worker in turn and lowest first. Then the others."""
    lowest = assessment.spans.groupby(["subject", "recording"]).score.min().dropna().to_dict()

    def score(analysis: Analysis) -> float:
        return lowest.get((analysis.recording.subject, analysis.recording.name), math.inf)

    by_worker = defaultdict(list)
    for analysis in sorted(filter(lambda a: a.can_play, assessment.analyses), key=score):
        by_worker[analysis.recording.subject].append(analysis)
    in_turn = [a for turn in zip_longest(*by_worker.values()) for a in turn if a]
    return sorted(in_turn, key=lambda analysis: score(analysis) == math.inf)


def _least_step(entries: Sequence[Entry], room: float) -> int:
    """The thinning, in powers of two, at which the entries fit. It stops at a frame in 6.4 s."""
    steps = (1, 2, 4, 8, 16, 32)
    return next((step for step in steps if sum(e.nbytes(step) for e in entries) <= room), 64)


def _chosen(
    assessment: Assessment, linked: Mapping[str, Sequence[Moment]]
) -> list[tuple[Entry, int]]:
    """The entries, each with the step by which its frames are thinned."""
    reference_bytes = len(json.dumps(assessment.references.clips)) * 3 / 4
    room = max(REPLAY_BYTES / 4, REPLAY_BYTES - reference_bytes)
    analyses = _by_priority(assessment)
    entries = [_excerpts(a, linked.get(str(a.recording), ())) for a in analyses]
    wanted = [Entry(analysis) for analysis in analyses[:MAX_RECORDINGS]]
    # Whole recordings halve the frame rate at most; the linked moments take what they need.
    step = max(
        min(2, _least_step([*wanted, *(e for es in entries[MAX_RECORDINGS:] for e in es)], room)),
        _least_step([entry for excerpts in entries for entry in excerpts], room),
    )
    room -= sum(entry.nbytes(step) for excerpts in entries for entry in excerpts)
    for number, whole in enumerate(wanted):
        extra = whole.nbytes(step) - sum(entry.nbytes(step) for entry in entries[number])
        if extra > room:
            break
        entries[number], room = [whole], room - extra
    chosen = [(entry, step) for excerpts in entries for entry in excerpts]
    if wanted and all(entry.excerpt for entry, _ in chosen):  # a long shift, as an overview
        coarse = _least_step(wanted[:1], room)
        chosen += [(wanted[0], coarse)] * (not chosen or wanted[0].nbytes(coarse) <= room)
    return chosen


def _contents(entry: Entry, clip: Clip, spans: Sequence[SpanRow]) -> str:
    """The entry's line in the menu."""
    labels = list(dict.fromkeys(span.label for span in spans))
    scores = [span.score for span in spans if not math.isnan(span.score)]
    words = [listing(labels) if len(labels) < 3 else f"{len(labels)} activities"] * bool(labels)
    if scores:
        words.append(f"{'lowest ' * (len(scores) > 1)}score {score_in_words(min(scores))}")
    elif labels:
        words.append("no score" if spans[0].scored else "a reference")
    if levels := [level for at, level, _ in entry.analysis.worst_moments if entry.holds(at, at)]:
        words.append(f"worst RULA {max(levels)}")
    extent = f"{clip.start:.0f} to {clip.end:.0f} s"
    extent = extent if entry.excerpt else duration(clip.end - clip.start)
    return f"{', '.join(words) or 'no labelled work'} · {entry.analysis.recording.name}, {extent}"


def _span(assessment: Assessment, row: SpanRow) -> dict[str, Any]:
    clip = reference_clip(assessment.references, row.activity, assessment.same_person(row.subject))
    if not row.scored:
        says = "A reference worker's span gets no score."
    elif math.isnan(row.score):
        says = f"No score: {row.note}."
    else:
        says = f"Score {score_in_words(row.score)}. {row.note or 'No single measure stands out.'}"
    if repetitions := assessment.measurements[row.Index].repetitions:
        says += f" It has {repetitions.count} repetitions, at {row.per_minute:.1f} a minute."
    return {
        "repetitions": repetitions.intervals.round(2).tolist() if repetitions else [],
        "start": round(row.start, 3),
        "end": round(row.end, 3),
        "label": row.label,
        "activity": row.activity,
        "reference": clip.get("name"),
        "flip": bool(row.flip),
        "says": says,
    }


def _notable(
    assessment: Assessment,
    entry: Entry,
    spans: Sequence[SpanRow],
    unusual: Sequence[Mapping[str, Any]],
) -> list[Moment]:
    """The entry's lowest scores, worst postures and unusual movements, the lowest score first."""
    recording, notable = entry.analysis.recording, []
    scored = [row for row in spans if not math.isnan(row.score)]
    for row in sorted(scored, key=lambda row: row.score)[:3]:
        measures = [d.measure for d in assessment.scores.span_differences[row.Index]]
        span = {"recording": recording.name, "start": round(row.start, 3), "end": round(row.end, 3)}
        title, curves = f"{row.label} scores {row.score:.0f}", moments.curves_of(measures)
        notable.append(moments.of_span("span", recording.subject, span, title, "", *curves))
    notable += [moments.of_posture(recording.subject, p) for p in worst_postures(entry.analysis)]
    notable += map(moments.of_unusual, unusual[:3])
    return [moment for moment in notable if entry.holds(*_played(moment, entry.analysis))]


def player(
    assessment: Assessment, linked: Iterable[Moment], unusual: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """The data that `replay.js` plays."""
    linked_in, unusual_in, spans_in = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in assessment.spans.itertuples():
        spans_in[f"{row.subject}/{row.recording}"].append(row)
    for moment in linked:
        linked_in[moment.recording].append(moment)
    for peak in unusual:
        unusual_in[f"{peak['subject']}/{peak['recording']}"].append(peak)
    chosen = _chosen(assessment, linked_in)
    # Scored workers first. The sort is stable, so each one's lowest score stays on top.
    scored = set(assessment.spans.subject[assessment.spans.scored])
    chosen.sort(key=lambda pair: ((s := pair[0].analysis.recording.subject) not in scored, s))
    entries: list[dict[str, Any]] = []
    playable: dict[str, dict[str, Any]] = {}
    curves = {"RULA": ("RULA", RULA_SCALE)}
    for entry, step in chosen:
        recording, clip = entry.analysis.recording, entry.clip(step)
        spans = spans_in[str(recording)]
        if entry.excerpt:  # a span that is too long to play whole reaches beyond it
            start, end = entry.excerpt
            spans = [
                row for row in spans if row.end > start + _MARGIN and row.start < end - _MARGIN
            ]
        notable = _notable(assessment, entry, spans, unusual_in[str(recording)])
        for moment in [*linked_in[str(recording)], *notable]:
            if entry.holds(*(played := _played(moment, entry.analysis))):
                details = {
                    "entry": len(entries),
                    "played": played,
                    "at": moment.start if moment.end is None else None,
                    "title": f"{moments.clock(moment.start)}: {moment.title}",
                    "says": moment.says,
                    "curves": moment.curves,
                }
                playable.setdefault(moment.key, details)
        curves |= {n: title_and_meaning(n, assessment.sensor_names) for n, *_ in clip.curves}
        entries.append(
            {
                "key": f"{recording}@{clip.start:.1f}" if entry.excerpt else str(recording),
                "recording": str(recording),
                "worker": recording.subject,
                "group": recording.subject
                + " (reference)" * (bool(scored) and recording.subject not in scored),
                "contents": _contents(entry, clip, spans),
                "clip": clip.plain(),
                "spans": [_span(assessment, row) for row in spans],
                "moments": [moment.key for moment in notable],
            }
        )
    return {
        "entries": entries,
        "moments": playable,
        "references": assessment.references.clips,
        "colours": colours(sorted(set(assessment.spans.label))),
        "curves": curves,
        "rula": {"rate": RATE, "words": list(map(rula_in_words, range(1, 8)))},
        "omission": _omission(assessment, [entry for entry, _ in chosen]),
    }


def _omission(assessment: Assessment, entries: Sequence[Entry]) -> str:
    total = sum(analysis.can_play for analysis in assessment.analyses)
    if (whole := sum(not entry.excerpt for entry in entries)) == total:
        return ""
    return (
        f"To keep the page small, it has {whole} of {counted(total, 'recording')} in full, those "
        "with the lowest scores first. Every moment that a table links to is here."
    )
