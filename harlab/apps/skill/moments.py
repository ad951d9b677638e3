"""The moments that the page links to, and what the replay says about each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harlab.apps.skill.clips import curve_name
from harlab.movement import rula, scoring
from harlab.movement.differences import as_advice, longer_by
from harlab.report.page import Link


@dataclass(frozen=True)
class Moment:
    """A span from `start` to `end`, or the instant `start`."""

    kind: str
    recording: str
    """As `subject/recording`."""
    start: float
    end: float | None
    title: str
    says: str = ""
    curves: tuple[str, ...] = ()
    """The replay shows the first of these that it has."""

    @property
    def key(self) -> str:
        """In the page's address. Spans may overlap, so their end belongs to it."""
        return f"{self.kind}@{self.recording}@{self.start}" + (f"-{self.end}" if self.end else "")

    def link(self, text: str) -> "MomentLink":
        return MomentLink(text, {"moment": self.key}, self)


@dataclass(frozen=True)
class MomentLink(Link):
    moment: Moment


def score_in_words(score: float) -> str:
    shown = round(score)
    return f"{shown} ({scoring.band_of(shown)})"


def rula_in_words(level: int) -> str:
    return f"RULA {level} of 7: {rula.MEANINGS[rula.band_of(level)]}"


def clock(seconds: float) -> str:
    """A moment of a recording, as the replay writes it: "12.5 s", or "17:35.6" from two minutes."""
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{seconds:.1f} s" if minutes < 2 else f"{minutes:.0f}:{rest:04.1f}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def curves_of(measures: Sequence[str]) -> tuple[str, ...]:
    return tuple(curve_name(*measure.rsplit(".", 2)[:2]) for measure in measures)


def advice_of(activity: Mapping[str, Any]) -> str:
    if activity["reason"]:
        return f"No score: {activity['reason']}."
    return as_advice(activity["differences"]) or "No single measure stands out."


def of_span(
    kind: str, worker: str, span: Mapping[str, Any], title: str, says: str = "", *curves: str
) -> Moment:
    recording = f"{worker}/{span['recording']}"
    return Moment(kind, recording, span["start"], span["end"], title, says, curves)


def of_advice(worker: str, label: str, activity: Mapping[str, Any]) -> Moment | None:
    """`activity` is as in `metrics.json`. None where no span of it can be played."""
    if not (span := activity["example"]):
        return None
    says = ""  # the replay has the advice on a single span already
    if activity["spans"] > 1 and not activity["reason"]:
        says = (
            f"Over all {activity['spans']} spans of {label}, {worker} averages "
            f"{score_in_words(activity['score'])}. {advice_of(activity)}"
        )
    curves = curves_of(activity["differing_measures"])
    return of_span("advice", worker, span, f"the advice on {label}", says, *curves)


def of_time_lost(worker: str, label: str, activity: Mapping[str, Any]) -> Moment | None:
    if not (span := activity["typical_span"]):
        return None
    says = f"{worker} takes {longer_by(activity['longer_by'])} for {label} than the reference"
    if activity["spans"] > 1:
        says += f", on average over {activity['spans']} spans. This one is nearest that average"
    return of_span("time", worker, span, f"the time for {label}", f"{says}.")


def of_repetitions(worker: str, label: str, activity: Mapping[str, Any]) -> Moment:
    return of_span("count", worker, activity["most_repeated_span"], f"the repetitions of {label}")


def of_posture(worker: str, posture: Mapping[str, Any]) -> Moment:
    at, level = posture["at"], posture["rula"]
    says = f"At {clock(at)}, {rula_in_words(level)}. The highest part scores: {posture['causes']}."
    recording = f"{worker}/{posture['recording']}"
    return Moment("posture", recording, at, None, f"RULA {level}", says, ("RULA",))


def of_unusual(peak: Mapping[str, Any]) -> Moment:
    recording, at = f"{peak['subject']}/{peak['recording']}", peak["at"]
    says = f"An unusual movement at {clock(at)}. {peak['finding']}."
    curves = curves_of([peak["measure"]])
    return Moment("unusual", recording, at, None, "an unusual movement", says, curves)
