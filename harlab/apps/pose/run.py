"""Writes the skeletons of the people in a video."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from harlab.apps.pose import portraits
from harlab.datasets import open_dataset
from harlab.datasets.computed import POSE, on_clock_of, settings_of
from harlab.errors import HarlabError, listing, unknown
from harlab.files import check_replaceable, replacing
from harlab.io.tables.columns import PERSON
from harlab.recording import Dataset, Stream
from harlab.vision.people import People, people_in
from harlab.vision.pose import CHANNELS, SkeletonTrack

_SECONDS_AT_ONCE = 60


@dataclass(frozen=True)
class PoseRun:
    table: Path
    people: pd.DataFrame
    """A row for each: their number, and when and where they are in view."""
    portraits: Path | None
    """A picture of who has which number, where there are several."""


def write_pose(
    video: str | Path,
    out: str | Path,
    person: int | None = None,
    stream: str | None = None,
    dataset: str | Path | None = None,
) -> PoseRun:
    """Writes the skeletons of the people in a video to the table `out`, as `harlab pose` does.

    `video` is a file, or a recording's folder. Without `person`, everybody is written. The result
    has the path of the `table`, and `people`: when and where each is in view.
    """
    out = Path(out)
    if out.suffix.casefold() != ".csv":
        raise HarlabError(f"--out takes a file that ends in .csv, not {out}.")
    picture = out.with_suffix(".people.jpg")
    _check_replaceable(out)
    check_replaceable(picture, b"\xff\xd8\xff", "a picture")
    opened = open_dataset(video, dataset)
    source = _video_in(opened, stream, video)
    settings = settings_of(opened, source.name, POSE, opened.recordings[0])
    everybody = people_in(source.files)
    everybody.rows_of(person)  # refuses nobody, and a number that nobody has
    numbers = [person] if person else everybody.numbers
    skeletons = {number: SkeletonTrack(everybody, number, settings.tilt) for number in numbers}
    if out.exists():  # its picture would show other people than the new table
        picture.unlink(missing_ok=True)
    _write_table(out, skeletons, source)
    if has_several := len(everybody.numbers) > 1:
        with replacing(picture) as scratch:
            portraits.sheet(everybody, source.files).save(scratch, quality=88)
    return PoseRun(out, _summary(everybody, source), picture if has_several else None)


def _check_replaceable(out: Path) -> None:
    """Only a table with exactly these columns, and so never a suit's skeleton."""
    try:
        check_replaceable(out, _header(True).encode(), "a table of poses")
    except HarlabError:
        check_replaceable(out, _header(False).encode(), "a table of poses")


def _header(has_several: bool) -> str:
    return ",".join(["time", *[PERSON] * has_several, *CHANNELS]) + "\n"


def _video_in(opened: Dataset, name: str | None, path: str | Path) -> Stream:
    if len(opened.recordings) > 1:
        raise HarlabError(f"{path} holds several recordings. Name one video, or one recording.")
    streams = opened.recordings[0].streams
    videos = [stream.name for stream in streams.values() if stream.medium == "video"]
    if not videos:
        raise HarlabError(f"{path} is no video and holds none.")
    if name is None and len(videos) > 1:
        raise HarlabError(f"{path} has the videos {listing(videos)}. Choose one with --stream.")
    if (name := (name or videos[0]).casefold().removesuffix(POSE)) not in videos:
        raise unknown("video", name, videos)
    return streams[name]


def _write_table(out: Path, skeletons: Mapping[int, SkeletonTrack], video: Stream) -> None:
    """In order of time, and then of person."""
    clock = on_clock_of(video)
    first = min(track.times[0] for track in skeletons.values())
    last = max(track.times[-1] for track in skeletons.values())
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(_header(len(skeletons) > 1))
        for start in range(int(first) - 1, int(last) + 1, _SECONDS_AT_ONCE):
            parts = []
            for number, track in skeletons.items():
                rows = slice(*np.searchsorted(track.times, [start, start + _SECONDS_AT_ONCE]))
                if rows.start == rows.stop:
                    continue
                part = pd.DataFrame(track.values(rows).astype(float).round(4))
                part.insert(0, "time", clock(track.times[rows]).round(6))
                if len(skeletons) > 1:
                    part.insert(1, PERSON, number)
                parts.append(part)
            if parts:
                block = pd.concat(parts).sort_values("time", kind="stable")
                block.to_csv(file, header=False, index=False, lineterminator="\n")


def _summary(everybody: People, video: Stream) -> pd.DataFrame:
    clock, summaries = on_clock_of(video), []
    for number in everybody.numbers:
        rows = everybody.rows_of(number)
        first, last = clock(everybody.times[rows[[0, -1]]])
        across = np.median(everybody.boxes(rows[:: len(rows) // 200 + 1])[:, ::2].mean(1))
        summaries.append(
            {
                PERSON: number,
                "in view": f"{len(rows) / everybody.frames:.0%}",
                "from": f"{first:.1f} s",
                "to": f"{last:.1f} s",
                "mostly at the": ("left", "middle", "right")[min(2, int(3 * across))],
            }
        )
    return pd.DataFrame(summaries)
