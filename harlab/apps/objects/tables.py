"""One video's tracks on its recording's clock, and how long each object is in view."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harlab.datasets.computed import on_clock_of
from harlab.recording import Interval, Recording, Stream, Video, merge_intervals
from harlab.vision.objects import Objects

BOX = ["left", "top", "right", "bottom"]
COLUMNS = ["subject", "recording", "stream", "time", "object", "track", "score", *BOX]
COLUMNS += ["hand_distance"]
AT_HAND = 0.02
"""In picture diagonals."""


@dataclass(frozen=True)
class VideoTracks:
    name: str
    stream: Stream
    video: Video
    objects: Objects
    table: pd.DataFrame
    """With `COLUMNS`, and `until`: when the next frame was searched."""

    @classmethod
    def of(cls, recording: Recording, stream: Stream, objects: Objects) -> "VideoTracks":
        video, rows = stream.load(), objects.rows
        assert isinstance(video, Video)
        edges = np.append(on_clock_of(stream)(objects.times), video.end)
        columns = {
            "subject": recording.subject,
            "recording": recording.name,
            "stream": stream.name,
            "time": edges[rows["frame"]],
            "object": np.array(objects.search.names)[rows["name"]],
            "track": rows["track"],
            "score": rows["score"],
            **dict(zip(BOX, rows["box"].T, strict=True)),
            "hand_distance": objects.hand_distances,
            "until": edges[rows["frame"] + 1],
        }
        return cls(f"{recording}/{stream.name}", stream, video, objects, pd.DataFrame(columns))

    def in_view(self, name: str, at_hand: bool = False) -> list[Interval]:
        rows = self.table[self.table["object"] == name]
        rows = rows[rows["hand_distance"] <= AT_HAND] if at_hand else rows
        return merge_intervals(zip(rows["time"], rows["until"], strict=True))


def summary(videos: list[VideoTracks]) -> pd.DataFrame:
    """By object, the longest in view first. Two of one name in a frame count once."""
    rows = [
        {
            "object": name,
            "searched": tracks.video.end - tracks.video.start,
            "in view": sum(end - start for start, end in tracks.in_view(name)),
            "at a hand": sum(end - start for start, end in tracks.in_view(name, at_hand=True)),
            "tracks": tracks.table["track"][tracks.table["object"] == name].nunique(),
        }
        for tracks in videos
        for name in tracks.objects.search.names
    ]
    totals = pd.DataFrame(rows).groupby("object", sort=False).sum()
    return totals.sort_values("in view", ascending=False, kind="stable")
