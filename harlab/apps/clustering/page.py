"""What a user needs to name each cluster: its time, its bouts, its place and its moments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harlab.apps.clustering.contrast import Contrast, Plotted, contrasts, in_words, most_similar
from harlab.apps.clustering.figures import BOUTS, Moment, bout_lengths, typical_moments, window_map
from harlab.apps.clustering.moments import Stretch, spanning, stretches_of
from harlab.data.signals import Part, Tracks
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import TimelineRow
from harlab.recording import Recording, Segment, Video
from harlab.report import figures, page
from harlab.report.pictures import thumbnail
from harlab.report.traces import thinned

_MOMENTS = "Typical moments"
_HINTS = {
    "Time per cluster": "Clusters are each person's own, largest first. A bout lasts until another "
    "cluster or a gap interrupts it. A name leads to the cluster's typical moments.",
    "Bout lengths": "Long bouts of sitting matter more for health than the same time in short "
    "ones.",
    "Map of the windows": "Each dot is a window, on the two directions in which windows differ "
    "most.",
    _MOMENTS: "A moment for each kind of movement in the cluster, the commonest first, in the "
    "signals that set it apart. A signal has one scale for all of a person's clusters. Name each "
    "cluster in this run's dataset.yaml, then train with --dataset.",
}


class ClusterReport:
    def __init__(self, people: int, recordings: int) -> None:
        self.summary: list[dict[str, Any]] = []
        self._figures: dict[str, page.Choices] = defaultdict(page.Choices)
        self._dots = int(np.clip(20_000 // people, 50, 700))
        self._moment_points = int(np.clip(3000 // people, 60, 300))
        self._points = int(np.clip(100_000 // recordings, 16, 6000))

    def add(
        self,
        recordings: Sequence[Recording],
        tracks: Sequence[Tracks],
        windows: Sequence[Outputs],
        rows: Sequence[list[TimelineRow]],
    ) -> None:
        """One person. The values of `windows` are their points."""
        subject, bouts = recordings[0].subject, defaultdict(list)
        for index, decoded in enumerate(rows):
            for row in decoded:
                bouts[row.name].append((index, row))
        names = sorted(bouts, key=lambda name: int(name.rpartition(" ")[2]))
        lengths = {
            name: np.array([row.end - row.start for _, row in bouts[name]]) for name in names
        }
        points = {
            name: np.vstack(
                [windows[i].values[windows[i].during(row.start, row.end)] for i, row in bouts[name]]
            )
            for name in names
        }
        stretches = {name: stretches_of(bouts[name], windows) for name in names}
        similar = most_similar(points)
        apart = contrasts(tracks, stretches, similar)
        moments = {
            name: _moments(recordings, tracks, stretches[name], apart[name], self._moment_points)
            for name in names
        }
        ranges, total = _ranges(apart, moments), sum(map(np.sum, lengths.values()))
        for name, seconds in lengths.items():
            signals = [contrast.signal for contrast in apart[name]]
            scales = [(_axis_title(signal), ranges[signal]) for signal in signals]
            caption = in_words(similar.get(name, ""), apart[name])
            self._figures[_MOMENTS][name] = typical_moments(moments[name], scales, caption)
            long_bouts = seconds[seconds >= max(BOUTS.values())]
            self.summary.append(
                {
                    "subject": subject,
                    "cluster": name,
                    "seconds": round(float(seconds.sum()), 3),
                    "share": round(float(seconds.sum() / total), 4),
                    "bouts": len(seconds),
                    "median_bout": round(float(np.median(seconds)), 3),
                    "longest_bout": round(float(seconds.max()), 3),
                    "seconds_in_long_bouts": round(float(long_bouts.sum()), 3),
                    "moments": [list(moment[:3]) for moment in moments[name]],
                    "set_apart_by": [signal.title for signal in signals],
                    "description": caption,
                }
            )
        dots = {name: cloud[:: len(cloud) // self._dots + 1] for name, cloud in points.items()}
        pooled = np.vstack(list(dots.values()))
        axes = np.linalg.svd(pooled - pooled.mean(0), full_matrices=False)[2][:2].T
        colour, whole = figures.colours(names), Part(0, -np.inf, np.inf)
        for recording, streams, decoded in zip(recordings, tracks, rows, strict=True):
            segments = [Segment(row.start, row.end, (row.name,)) for row in decoded]
            traces = [thinned(name, track, whole, self._points) for name, track in streams.items()]
            view = figures.View(str(recording), segments, traces=list(filter(None, traces))[:2])
            self._figures["Timeline"][view.name] = figures.timeline(view, colour, "cluster")
        self._figures["Bout lengths"][subject] = bout_lengths(lengths)
        self._figures["Map of the windows"][subject] = window_map(
            {name: cloud @ axes for name, cloud in dots.items()}
        )

    def page(self, title: str, facts: Mapping[str, str], notes: Sequence[str]) -> str:
        table = cells(self.summary)
        for row, cluster in zip(table[1:], self.summary, strict=True):
            chosen = {_MOMENTS: cluster["cluster"]}
            chosen |= dict.fromkeys(("Bout lengths", "Map of the windows"), cluster["subject"])
            state = {page.key_of(heading): choice for heading, choice in chosen.items()}
            row[0] = page.Link(cluster["cluster"], state)
        parts = {"Time per cluster": table, **self._figures}
        return page.sections(title, facts, notes, parts, _HINTS)


def cells(summary: Sequence[Mapping[str, Any]]) -> list[list[object]]:
    bouts = {
        "median_bout": "median bout",
        "longest_bout": "longest",
        "seconds_in_long_bouts": "in bouts of 30 min or more",
    }
    rows = (
        [row["cluster"], f"{row['share']:.0%}", figures.duration(row["seconds"]), row["bouts"]]
        + [figures.duration(row[key]) for key in bouts]
        for row in summary
    )
    return [["cluster", "share", "time", "bouts", *bouts.values()], *rows]


def _moments(
    recordings: Sequence[Recording],
    tracks: Sequence[Tracks],
    stretches: Sequence[Stretch],
    apart: Sequence[Contrast],
    points: int,
) -> list[Moment]:
    moments = []
    for (index, start, end, *_), share in spanning(stretches):
        recording, part = recordings[index], Part(index, start, end)
        traces = [_trace(signal, tracks[index], part, points) for signal, *_ in apart]
        picture = _picture(recording, (start + end) / 2)
        moments.append(
            Moment(recording.name, round(start, 2), round(end, 2), share, traces, picture)
        )
    return moments


def _trace(signal: Plotted, tracks: Tracks, part: Part, points: int) -> figures.Trace | None:
    track = tracks.get(signal.stream)
    if not track or (columns := signal.columns(track)) is None:
        return None
    return thinned(signal.stream, track, part, points, columns)


def _picture(recording: Recording, seconds: float) -> str | None:
    videos = (stream.load() for stream in recording.streams.values() if stream.medium == "video")
    return next((thumbnail(video, seconds) for video in videos if isinstance(video, Video)), None)


def _ranges(
    apart: Mapping[str, Sequence[Contrast]], moments: Mapping[str, Sequence[Moment]]
) -> dict[Plotted, list[float]]:
    """For each signal, the range that holds it in all of a person's moments."""
    values: dict[Plotted, list[np.ndarray]] = defaultdict(list)
    for cluster, examples in moments.items():
        for moment in examples:
            for (signal, *_), trace in zip(apart[cluster], moment.traces, strict=True):
                values[signal].append(
                    trace.values[np.isfinite(trace.values)] if trace else np.empty(0)
                )
    ranges = {}
    for signal, parts in values.items():
        drawn = np.concatenate(parts)
        low, high = (float(drawn.min()), float(drawn.max())) if len(drawn) else (0, 0)
        margin = 0.05 * (high - low) or 1
        ranges[signal] = [low - margin, high + margin]
    return ranges


def _axis_title(signal: Plotted) -> str:
    return f"{signal.title} ({(signal.unit or 'unit not stated').replace('^2', '²')})"
