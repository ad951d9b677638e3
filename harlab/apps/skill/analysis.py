"""The analysis of one recording. It is small enough to keep in memory for every recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from harlab.apps.skill.clips import Clip
from harlab.data.truth import segments_of
from harlab.datasets.clock import check_start_times
from harlab.dsp.faults import without
from harlab.dsp.timing import covered
from harlab.errors import HarlabError, listing
from harlab.kinematics.skeleton import Skeleton
from harlab.movement import rula
from harlab.movement.body_parts import Sensor, sensors_in
from harlab.movement.cycles import NO_LABEL, Step
from harlab.movement.measures import MIN_COVERAGE, Measurement, measure
from harlab.movement.motion import RATE, motion_of
from harlab.movement.repetitions import muscle_use_frames
from harlab.movement.time_use import TIME_USES, TimeUseLabels
from harlab.recording import (
    MARKS,
    Attribute,
    Interval,
    Recording,
    Signal,
    Span,
    WornOn,
    merge_intervals,
)


@dataclass(frozen=True)
class RecordingFacts:
    """A recording without its readers, which are slow to send between processes."""

    subject: str
    name: str
    attributes: Mapping[str, Attribute]

    def __str__(self) -> str:
        return f"{self.subject}/{self.name}"


@dataclass
class Analysis:
    recording: RecordingFacts
    spans: list[Span]
    """The spans that are not idle."""
    measurements: list[Measurement]
    """One for each of `spans`."""
    steps: list[Step]
    marks: list[Step]
    """The stretches that a model found `unknown` or `not worn`."""
    seconds: dict[str, float]
    """By time use or mark. They add up to the time that has a signal or a label."""
    unlabelled: list[Step]
    """The stretches between the spans, unless they count as idle."""
    clip: Clip | None = None
    sensors: list[Sensor] = field(default_factory=list)
    """The IMUs that were measured."""
    rula_seconds: np.ndarray = field(default_factory=lambda: np.zeros(8))
    """Seconds at each RULA score; index 0 is the time when the body was not seen."""
    worst_moments: list[tuple[float, int, str]] = field(default_factory=list)
    """Time, RULA score and causes."""
    angles: dict[str, dict[str, float]] = field(default_factory=dict)
    """Of a recording without work: each joint angle's usual value, range and share of time seen."""
    notes: list[str] = field(default_factory=list)

    @property
    def can_play(self) -> bool:
        return bool(self.clip and self.clip.curves)

    def span_at(self, time: float) -> Span | None:
        """Of overlapping spans, the one that began last."""
        return next((span for span in reversed(self.spans) if span.start <= time < span.end), None)


def analyse(
    recording: Recording,
    signals: Mapping[str, Signal],
    spans: Sequence[Span],
    marks: list[Step],
    labels: TimeUseLabels,
    unlabelled_is_idle: bool,
    rula_defaults: Mapping[str, Attribute],
    worn_on: WornOn,
) -> Analysis:
    """The recording's attributes override `rula_defaults`, the fields of `rula.Assumptions`."""
    check_start_times(recording, {name: signal.times[0] for name, signal in signals.items()})
    try:
        motion = motion_of(signals, recording.attributes)
    except HarlabError as error:
        raise HarlabError(f"{recording}, {error}") from None
    work = [span for span in spans if labels.use_of(span.values["label"]) != "idle"]
    steps = [
        (span.values["label"], span.start, span.end)
        for span in work
        if labels.use_of(span.values["label"]) == "active"
    ]
    measurements = [measure(motion, span.start, span.end) for span in work]
    seconds = _seconds_by_use(signals, spans, marks, labels, unlabelled_is_idle)
    known = [(span.start, span.end) for span in spans] + [mark[1:] for mark in marks]
    extent = [(min(known)[0], max(end for _, end in known))] if known else []
    unlabelled = [] if unlabelled_is_idle else [(NO_LABEL, *s) for s in without(extent, known)]
    facts = RecordingFacts(recording.subject, recording.name, recording.attributes)
    analysis = Analysis(facts, work, measurements, steps, marks, seconds, unlabelled)
    if motion is None:
        return analysis

    analysis.notes += motion.notes
    measured = {part for part, _ in motion.curves}
    sensors = sensors_in(signals, worn_on, motion.skeleton.joints if motion.skeleton else ())
    analysis.sensors = [sensor for sensor in sensors if sensor.name in measured]
    scores = None
    if motion.skeleton:
        if hidden := _hidden_joints(motion.skeleton):
            analysis.notes.append(
                f"{recording.subject}: often not seen, and then left out of scores and RULA: "
                f"{listing(hidden, 8).replace('_', ' ')}."
            )
        assumptions = rula.Assumptions.of(recording.attributes, rula_defaults, recording)
        angles = motion.angles
        if not work:
            analysis.angles = {name: _spread(curve) for name, curve in angles.items()}
        repeated = muscle_use_frames(motion, [m.repetitions for m in measurements])
        if posture := rula.rula(motion.skeleton, angles, assumptions, repeated):
            scores = posture.scores
            analysis.rula_seconds = np.bincount(scores, minlength=8) / RATE
            analysis.worst_moments = [
                (motion.seconds(frame), score, causes)
                for frame, score, causes in rula.worst_moments(posture, RATE)
            ]
            note = f"Assumed for RULA: {assumptions}"
            if posture.missing:
                note += f"; not seen, so taken as neutral: {', '.join(posture.missing)}"
            analysis.notes.append(f"{note}.")
            for span, measurement in zip(work, measurements, strict=True):
                if (inside := scores[motion.frames(span.start, span.end)]).any():
                    measurement.overall["rula"] = float(inside[inside > 0].mean())
        else:
            analysis.notes.append("RULA needs a trunk and an arm with shoulder, elbow and wrist.")
    analysis.clip = Clip.of(motion, scores)
    return analysis


def _spread(angle: np.ndarray) -> dict[str, float]:
    low, median, high = np.nanpercentile(angle.astype(float), [5, 50, 95]).round(1).tolist()
    seen = round(float(np.isfinite(angle).mean()), 3)
    return {"median": median, "low": low, "high": high, "seen": seen}


def _seconds_by_use(
    signals: Mapping[str, Signal],
    spans: Sequence[Span],
    marks: Sequence[Step],
    labels: TimeUseLabels,
    unlabelled_is_idle: bool,
) -> dict[str, float]:
    seconds: dict[str, float] = dict.fromkeys(TIME_USES, 0.0)
    for segment in segments_of(spans, "label", (), []):
        seconds[labels.use_of(segment.labels[0])] += segment.end - segment.start
    intervals = [(span.start, span.end) for span in spans]
    for mark in MARKS:
        before = _length(intervals)
        intervals += [(start, end) for name, start, end in marks if name == mark]
        seconds[mark] = _length(intervals) - before
    for signal in signals.values():
        if not signal.events:
            intervals += covered(signal.times)
    unlabelled = max(0, _length(intervals) - sum(seconds.values()))
    seconds["idle" if unlabelled_is_idle and spans else "unlabelled"] += unlabelled
    return seconds


def _length(intervals: Sequence[Interval]) -> float:
    return sum(end - start for start, end in merge_intervals(intervals))


def _hidden_joints(skeleton: Skeleton) -> list[str]:
    """The joints that were seen much less often than the best-seen one."""
    coverage = {name: np.isfinite(xyz[:, 0]).mean() for name, xyz in skeleton.joints.items()}
    least = MIN_COVERAGE * max(coverage.values())
    return [name for name, share in coverage.items() if share < least]
