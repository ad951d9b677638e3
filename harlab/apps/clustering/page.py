"""What a user needs to name each cluster: its time, its bouts, its place and its moments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harlab.apps.clustering import figures as clusters
from harlab.apps.clustering.figures import BOUTS, Moment
from harlab.data.signals import Part, Tracks
from harlab.inference.decoding import Outputs, TimelineRow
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
                bouts[row.name].append(
                    (index, row, windows[index].values[windows[index].during(*row[:2])])
                )
        names = sorted(bouts, key=lambda name: int(name.rpartition(" ")[2]))
        lengths = {
            name: np.array([row.end - row.start for _, row, _ in bouts[name]]) for name in names
        }
        points = {name: np.vstack([own for *_, own in bouts[name]]) for name in names}
        moments: dict[str, list[Moment]] = {name: [] for name in names}
        for name in names:
            centre = np.median(points[name], 0)
            nearest = sorted(
                bouts[name],
                key=lambda own: (
                    len(own[2]) * windows[0].hop < MOMENT_SECONDS,
                    np.abs(own[2] - centre).mean(),
                ),
            )
            moments[name] = [
                _moment(recordings[i], tracks[i], row) for i, row, _ in nearest[:MOMENTS]
            ]
            own = lengths[name]
            self.summary.append(
                {
                    "subject": subject,
                    "cluster": name,
                    "seconds": round(float(own.sum()), 3),
                    "share": round(float(own.sum() / sum(map(np.sum, lengths.values()))), 4),
                    "bouts": len(own),
                    "median_bout": round(float(np.median(own)), 3),
                    "longest_bout": round(float(own.max()), 3),
                    "seconds_in_long_bouts": round(float(own[own >= max(BOUTS.values())].sum()), 3),
                    "moments": [list(moment[:3]) for moment in moments[name]],
                }
            )
        dots = {name: own[:: len(own) // self._dots + 1] for name, own in points.items()}
        pooled = np.vstack(list(dots.values()))
        axes = np.linalg.svd(pooled - pooled.mean(0), full_matrices=False)[2][:2].T
        colour = figures.colours(names)
        for recording, own_tracks, own_rows in zip(recordings, tracks, rows, strict=True):
            whole, segments = (
                Part(0, -np.inf, np.inf),
                [Segment(*r[:2], (r.name,)) for r in own_rows],
            )
            traces = [
                thinned(name, track, whole, self._points) for name, track in own_tracks.items()
            ]
            view = figures.View(str(recording), segments, traces=list(filter(None, traces))[:2])
            self._figures["Timeline"][view.name] = figures.timeline(view, colour, "cluster")
        self._figures["Typical moments"][subject] = clusters.typical_moments(moments)
        self._figures["Bout lengths"][subject] = clusters.bout_lengths(lengths)
        self._figures["Map of the windows"][subject] = clusters.window_map(
            {n: own @ axes for n, own in dots.items()}
        )

    def page(self, title: str, facts: Mapping[str, str], notes: Sequence[str]) -> str:
        parts = {"Time per cluster": cells(self.summary), **self._figures}
        return page.sections(title, facts, notes, parts, _HINTS)


def cells(summary: Sequence[Mapping[str, Any]]) -> list[list[object]]:
    header = [
        "cluster",
        "share",
        "time",
        "bouts",
        "median bout",
        "longest",
        "in bouts of 30 min or more",
    ]
    rows = (
        [own["cluster"], f"{own['share']:.0%}", figures.duration(own["seconds"]), own["bouts"]]
        + [
            figures.duration(own[key])
            for key in ("median_bout", "longest_bout", "seconds_in_long_bouts")
        ]
        for own in summary
    )
    return [[*header], *rows]


def _moment(recording: Recording, tracks: Tracks, row: TimelineRow) -> Moment:
    middle = (row.start + row.end) / 2
    start, end = (
        max(row.start, middle - MOMENT_SECONDS / 2),
        min(row.end, middle + MOMENT_SECONDS / 2),
    )
    name, track = next(iter(tracks.items()))
    videos = (own.load() for own in recording.streams.values() if own.medium == "video")
    picture = next((thumbnail(own, middle) for own in videos if isinstance(own, Video)), None)
    trace = thinned(name, track, Part(0, start, end), 150)
    return Moment(recording.name, round(start, 2), round(end, 2), trace, picture)
