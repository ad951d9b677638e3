"""Reads and analyses each recording, in several processes where there are many."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from harlab.apps.skill import video
from harlab.apps.skill.analysis import Analysis, analyse
from harlab.movement.time_use import TimeUseLabels
from harlab.parallel import in_processes
from harlab.recording import Attribute, Dataset, Interval, Recording, Signal, Span, label_key

if TYPE_CHECKING:
    from harlab.apps.skill.prediction import Prediction

_WORTH_PROCESSES = 300
"""Fewer recordings are measured before the processes would have started."""


class Measured(NamedTuple):
    analysis: Analysis
    written: list[Span]
    """The spans of the label table."""
    work: list[Span]
    """The labelled or predicted spans that have a label, the idle ones too."""
    extent: Interval | None
    """The first and last second of the signals."""
    filmed: video.Filmed | None

    def spelt_as(self, spellings: dict[str, str]) -> "Measured":
        """Every label keeps the first spelling that was met. New ones are added to `spellings`."""
        for span in self.work:
            spellings.setdefault(label_key(span.values["label"]), span.values["label"])
        analysis = replace(
            self.analysis,
            spans=[
                _labelled(span, spellings[label_key(span.values["label"])])
                for span in self.analysis.spans
            ],
            steps=[
                (spellings[label_key(label)], start, end)
                for label, start, end in self.analysis.steps
            ],
        )
        return self._replace(analysis=analysis)


@dataclass(frozen=True)
class Measurer:
    dataset: Dataset
    streams: Sequence[str]
    """Empty for all."""
    label_column: str
    time_uses: TimeUseLabels
    rula_defaults: Mapping[str, Attribute]
    wants_pose: bool
    prediction: "Prediction | None"
    finder: video.PoseFinder = field(default_factory=video.PoseFinder)

    def all_of(self, recordings: Sequence[Recording]) -> Iterator[Measured]:
        """Networks stay in this process, since each takes every core by itself."""
        has_video = any(s.medium == "video" for r in recordings for s in r.streams.values())
        if len(recordings) < _WORTH_PROCESSES or has_video or self.prediction:
            return map(self.measure, recordings)
        alone = replace(self, dataset=replace(self.dataset, recordings=(), folders=()))
        return in_processes(alone.measure, recordings)

    def measure(self, recording: Recording) -> Measured:
        signals, filmed = _signals(recording, self.streams), None
        if self.wants_pose:
            signals |= self.finder.pose_for(recording, signals, self.streams)
        skeleton = next((name for name in signals if signals[name].kind == "skeleton"), None)
        if skeleton and (camera := recording.streams[skeleton].video):
            filmed = video.Filmed.of(self.dataset, recording, camera, signals[skeleton])
        written = recording.spans()
        spans = [span for span in written if span.end > span.start]
        if self.prediction:
            spans = self.prediction.spans(recording, spans)
        work = [
            _labelled(span, label)
            for span in spans
            if not span.mark and (label := span.values.get(self.label_column))
        ]
        analysis = analyse(
            recording,
            signals,
            work,
            [(span.mark, span.start, span.end) for span in spans if span.mark],
            self.time_uses,
            self.dataset.has_null_time(recording),
            self.rula_defaults,
            self.dataset.worn_on,
        )
        edges = [signal.times[end] for signal in signals.values() for end in (0, -1)]
        extent = (min(edges), max(edges)) if edges else None
        return Measured(analysis, written, work, extent, filmed)


def _labelled(span: Span, label: str) -> Span:
    return Span(span.start, span.end, {**span.values, "label": label})


def _signals(recording: Recording, chosen: Sequence[str]) -> dict[str, Signal]:
    """The `chosen` table streams, or all by default, with the orientations of a motion capture."""
    streams = recording.streams
    names = [
        name
        for name in recording.stream_names(chosen)
        if (name in chosen if chosen else not streams[name].extra)
    ]
    names += [
        name for name in streams if streams[name].extra and name.removesuffix(".quat") in names
    ]
    tables = [name for name in dict.fromkeys(names) if streams[name].medium == "table"]
    loaded = {name: streams[name].load() for name in tables}
    return {name: signal for name, signal in loaded.items() if isinstance(signal, Signal)}
