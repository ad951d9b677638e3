"""`inspect` as a page. It keeps a thinned view of each recording as that is read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from harlab.apps.inspect.figures import on_one_axis
from harlab.apps.inspect.tables import coverage, tables
from harlab.data.truth import segments_of
from harlab.dsp.motion_energy import motion_energy
from harlab.dsp.timing import covered
from harlab.recording import Audio, Signal, Span, Video
from harlab.report import figures, page
from harlab.report.figures import Trace, View
from harlab.report.pictures import thumbnail

MAX_RECORDINGS = 300
_POINTS, _FRAMES = 600_000, 1200
"""On the whole page."""


def _trace(
    name: str, channels: list[str], times: np.ndarray, values: np.ndarray, points: int
) -> Trace:
    """The lowest and highest value of each block of time, and NaN in the gaps."""
    stretches = np.ravel(covered(times))
    count = max(1, min(points, len(times)) // 2)
    middles = times[0] + (np.arange(2 * count) + 0.5) * (np.ptp(times) or 1) / (2 * count)
    starts = np.searchsorted(times, np.linspace(times[0], times[-1], count, endpoint=False))
    firsts = starts.clip(max=len(times) - 1)
    extremes = np.stack([np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)], 1)
    empty = np.repeat(np.diff(starts, append=len(times)) == 0, 2)
    gaps = empty & (np.searchsorted(stretches, middles) % 2 == 0)
    envelope = np.where(gaps[:, None], np.nan, extremes.reshape(2 * count, -1))
    return Trace(name, channels, middles, envelope)


class InspectPage:
    def __init__(self, recordings: int, streams: int) -> None:
        self._every = -(-recordings // MAX_RECORDINGS)
        shown = -(-recordings // self._every)
        self._points = int(np.clip(_POINTS // (3 * streams * shown), 40, 6000))
        self._frames_per_video, self._seen = int(np.clip(_FRAMES // shown, 1, 10)), 0
        self._views: list[tuple[View, dict[str, list[tuple[float, str]]]]] = []
        self._traces: list[Trace] = []
        self._frames: dict[str, list[tuple[float, str]]] = {}

    def add_stream(self, name: str, loaded: Signal | Video | Audio) -> None:
        if self._seen % self._every:
            return
        if isinstance(loaded, Video):
            count = self._frames_per_video
            times = loaded.start + (np.arange(count) + 0.5) * (loaded.end - loaded.start) / count
            self._frames[name] = [
                (time, picture) for time in times.tolist() if (picture := thumbnail(loaded, time))
            ]
            self._traces.append(
                Trace(name, [""], np.array([loaded.start, loaded.end]), np.full((2, 1), np.nan))
            )
        elif isinstance(loaded, Audio):
            sound = motion_energy(name, loaded)
            self._traces.append(
                _trace(
                    name, ["loudness"], sound.times, sound.curves["shaking"][:, None], self._points
                )
            )
        else:
            sample = loaded.values[:: len(loaded.values) // 1000 + 1]
            most_varied = np.argsort(-np.nan_to_num(sample - sample[0]).std(0))[:3]
            columns = (
                most_varied if loaded.kind == "skeleton" else np.arange(len(loaded.channels))[:3]
            )
            channels = [loaded.channels[column] for column in columns]
            self._traces.append(
                _trace(name, channels, loaded.times, loaded.values[:, columns], self._points)
            )

    def end_recording(self, name: str, spans: list[Span]) -> None:
        if self._traces:
            named = []
            for span in spans:
                label = span.values.get("label") or next(iter(span.values.values()), "?")
                named.append(Span(span.start, span.end, {"label": label}))
            segments = [
                segment._replace(labels=segment.labels[:4])
                for segment in segments_of(named, "label", (), [])
            ]
            self._views.append((View(name, segments, traces=self._traces), self._frames))
        self._traces, self._frames, self._seen = [], {}, self._seen + 1

    def render(self, title: str, facts: Mapping[str, Any]) -> str:
        colour = figures.colours(list(page.labels_in([view for view, _ in self._views])))
        findings = [[kind, text] for kind, texts in facts["findings"].items() for text in texts]
        parts = {
            "What may hurt training": [
                ["kind", "finding"],
                *(findings or [["", "Nothing found."]]),
            ],
            "Recording": page.Choices(
                {view.name: on_one_axis(view, colour, frames) for view, frames in self._views}
            ),
            **tables(facts, most_names=200),
        }
        hints = {
            "Recording": "Three channels of each stream, thinned to fit the page. Hover over "
            "a line for its name."
        }
        notes = []
        if self._every > 1:
            notes.append(f"The page draws one recording in {self._every}; the findings cover all.")
        return page.sections(title, {"Labels": coverage(facts)}, notes, parts, hints)
