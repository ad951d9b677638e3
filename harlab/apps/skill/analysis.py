"""All that is measured of one recording, which is small enough to keep for every recording."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from harlab.apps.skill import rula
from harlab.apps.skill.clips import Clip
from harlab.apps.skill.cycles import Step
from harlab.apps.skill.measures import LEAST_SEEN, Measured, measure
from harlab.apps.skill.motion import RATE, motion_of
from harlab.data.truth import segments_of
from harlab.datasets.clock import check_together
from harlab.dsp.timing import covered
from harlab.errors import HarlabError, listing
from harlab.recording import NULL, Attribute, Recording, Signal, Span, label_key, merge_intervals

Use = Literal["active", "idle", "tool care", "unlabelled"]
USES: tuple[Use, ...] = ("active", "idle", "tool care", "unlabelled")
_IDLE = re.compile(rf"{NULL}|idle(ness)?|wait(ing)?|rest(ing)?|break|pause")
_TOOL_CARE = re.compile(r"(steel|hone|honing)(ing)?|sharpen.*|tool (care|change)|maintenance")


class Uses(NamedTuple):
    """The labels that are idle time and tool care. Where none are named, their words tell."""

    idle: Collection[str] = ()
    tool_care: Collection[str] = ()

    def of(self, label: str) -> Use:
        key = label_key(label)
        if key in map(label_key, self.tool_care) or (
            not self.tool_care and _TOOL_CARE.fullmatch(key)
        ):
            return "tool care"
        named = key in (NULL, *map(label_key, self.idle))
        return "idle" if named or (not self.idle and _IDLE.fullmatch(key)) else "active"


@dataclass
class Analysis:
    recording: Recording
    spans: list[Span]
    """Those that are not idle."""
    measured: list[Measured]
    steps: list[Step]
    seconds: dict[str, float]
    """By use, of all the time with signal."""
    clip: Clip | None = None
    risk: np.ndarray = field(default_factory=lambda: np.zeros(8))
    """Seconds at each RULA score."""
    worst: list[tuple[float, int, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def analyse(
    recording: Recording,
    signals: Mapping[str, Signal],
    spans: Sequence[Span],
    uses: Uses,
    unlabelled_is_idle: bool,
    unseen: Mapping[str, Attribute],
) -> Analysis:
    """`unseen` holds for what the recording's own attributes leave open."""
    check_together(recording, {name: own.times[0] for name, own in signals.items()})
    try:
        motion = motion_of(signals, recording.attributes)
    except HarlabError as error:
        raise HarlabError(f"{recording}, {error}") from None
    seconds: dict[str, float] = dict.fromkeys(USES, 0.0)
    for start, end, labels in segments_of(spans, "label", (), []):
        seconds[uses.of(labels[0])] += end - start
    stretches = [
        own for signal in signals.values() if not signal.events for own in covered(signal.times)
    ]
    whole = sum(b - a for a, b in merge_intervals([*stretches, *((s.start, s.end) for s in spans)]))
    seconds["idle" if unlabelled_is_idle and spans else "unlabelled"] += max(
        0, whole - sum(seconds.values())
    )
    work = [span for span in spans if uses.of(span.values["label"]) != "idle"]
    steps = [
        (s.values["label"], s.start, s.end) for s in work if uses.of(s.values["label"]) == "active"
    ]
    found = Analysis(
        recording, work, [measure(motion, s.start, s.end) for s in work], steps, seconds
    )
    if motion is None:
        return found

    found.notes += motion.notes
    scores = None
    if motion.skeleton:
        seen = {name: np.isfinite(own[:, 0]).mean() for name, own in motion.skeleton.joints.items()}
        if lost := [n for n, own in seen.items() if own < LEAST_SEEN * max(seen.values())]:
            found.notes.append(
                f"{recording.subject}: often not seen, and then left out of scores and RULA: "
                f"{listing(lost, 8).replace('_', ' ')}."
            )
        stated = {
            name: own
            for name, own in recording.attributes.items()
            if name in rula.Unseen.model_fields
        }
        given = rula.Unseen.parse({**unseen, **stated}, f"The attributes of {recording}")
        angles = {name: own for (name, kind), own in motion.curves.items() if kind == "angle"}
        if rated := rula.rula(motion.skeleton, angles, given):
            scores, found.risk = rated.scores, np.bincount(rated.scores, minlength=8) / RATE
            found.worst = [
                (motion.seconds(at), level, words)
                for at, level, words in rula.worst_moments(rated, RATE)
            ]
            neutral = f"; not seen, so taken as neutral: {', '.join(rated.assumed)}" * bool(
                rated.assumed
            )
            found.notes.append(f"Assumed for RULA: {given}{neutral}.")
            for span, own in zip(work, found.measured, strict=True):
                if (inside := scores[motion.frames(span.start, span.end)]).any():
                    own.overall["rula"] = float(inside[inside > 0].mean())
        else:
            found.notes.append("RULA needs a trunk and an arm with shoulder, elbow and wrist.")
    found.clip = Clip.of(motion, scores)
    return found
