"""What a user needs to name each cluster: its time, its bouts, its place and its moments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from harlab.apps.clustering.figures import BOUTS, Moment, bout_lengths, typical_moments, window_map
from harlab.data.signals import Part, Tracks
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import TimelineRow
from harlab.recording import Recording, Segment, Video
from harlab.report import figures, page
from harlab.report.pictures import thumbnail
from harlab.report.traces import thinned

MOMENTS, MOMENT_SECONDS = 3, 6.0
_HINTS = {
    "Time per cluster": "Clusters are each person's own, largest first. A bout lasts until another "
    "cluster or a gap interrupts it.",
    "Bout lengths": "Long bouts of sitting matter more for health than the same time in short "
    "ones.",
    "Map of the windows": "Each dot is a window, on the two directions in which windows differ "
    "most.",
    "Typical moments": "Name each cluster in this run's dataset.yaml, then train with --dataset.",
}


class _Bout(NamedTuple):
    recording: int
    row: TimelineRow
    points: np.ndarray


class ClusterReport:
    def __init__(self, people: int, recordings: int) -> None:
        self.summary: list[dict[str, Any]] = []
        self._figures: dict[str, page.Choices] = defaultdict(page.Choices)
        self._dots = int(np.clip(20_000 // people, 50, 700))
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
                inside = windows[index].during(row.start, row.end)
                bouts[row.name].append(_Bout(index, row, windows[index].values[inside]))
        names = sorted(bouts, key=lambda name: int(name.rpartition(" ")[2]))
        lengths = {
            name: np.array([bout.row.end - bout.row.start for bout in bouts[name]])
            for name in names
        }
        points = {name: np.vstack([bout.points for bout in bouts[name]]) for name in names}
        total, moments = sum(map(np.sum, lengths.values())), {}
        for name, seconds in lengths.items():
            centre = np.median(points[name], 0)
            nearest = sorted(
                bouts[name],
                key=lambda bout: (
                    len(bout.points) * windows[0].hop < MOMENT_SECONDS,
                    np.abs(bout.points - centre).mean(),
                ),
            )
            moments[name] = [
                _moment(recordings[i], tracks[i], row) for i, row, _ in nearest[:MOMENTS]
            ]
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
        self._figures["Typical moments"][subject] = typical_moments(moments)
        self._figures["Bout lengths"][subject] = bout_lengths(lengths)
        self._figures["Map of the windows"][subject] = window_map(
            {name: cloud @ axes for name, cloud in dots.items()}
        )

    def page(self, title: str, facts: Mapping[str, str], notes: Sequence[str]) -> str:
        parts = {"Time per cluster": cells(self.summary), **self._figures}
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


def _moment(recording: Recording, tracks: Tracks, row: TimelineRow) -> Moment:
    middle = (row.start + row.end) / 2
    start = max(row.start, middle - MOMENT_SECONDS / 2)
    end = min(row.end, middle + MOMENT_SECONDS / 2)
    name, track = next(iter(tracks.items()))
    videos = (stream.load() for stream in recording.streams.values() if stream.medium == "video")
    picture = next((thumbnail(video, middle) for video in videos if isinstance(video, Video)), None)
    trace = thinned(name, track, Part(0, start, end), 150)
    return Moment(recording.name, round(start, 2), round(end, 2), trace, picture)
