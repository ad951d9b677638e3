"""The page of `harlab objects`: time in view, when, and frames by which to check the boxes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from PIL import ImageColor

from harlab.apps.objects import masks
from harlab.apps.objects.tables import AT_HAND, VideoTracks
from harlab.io.media import Player
from harlab.report import page
from harlab.report.figures import (
    LAYOUT,
    LEGEND,
    OVER_TIME,
    Figure,
    as_plain,
    colours,
    duration,
    time_unit,
)
from harlab.report.pictures import data_url

MAX_FRAMES, MAX_TIMELINES = 12, 100
_SHADES = {"in view": "#1d4f91", "at a hand": "#c08a55"}
_NAMES_AXIS = {"type": "category", "automargin": True, "autorange": "reversed", "dtick": 1}
_NAMES_AXIS |= {"fixedrange": True}
_HINTS = {
    "Time in view": f"“At a hand” is within {AT_HAND:.0%} of the picture's diagonal from one. The "
    "picture has no depth, so an object behind a hand counts too.",
    "Check the boxes": "A dashed box is interpolated: the detector missed it in this frame.",
}

Shown = Mapping[str, Sequence[float]]
"""By video, the times of the frames on the page."""
Masks = Mapping[tuple[str, int], masks.Mask]
"""By video and row of its table."""


def frames_to_show(videos: Sequence[VideoTracks]) -> Shown:
    """Evenly among those with an object."""
    frames = [(tracks.name, time) for tracks in videos for time in tracks.table["time"].unique()]
    shown: dict[str, list[float]] = {tracks.name: [] for tracks in videos}
    for index in np.linspace(0, len(frames) - 1, min(len(frames), MAX_FRAMES)).round():
        name, time = frames[int(index)]
        shown[name].append(time)
    return shown


def cells_of(totals: pd.DataFrame) -> list[list[Any]]:
    return [["object", "in view", "share", "at a hand", "tracks"]] + [
        [name, duration(in_view), f"{in_view / searched:.0%}", duration(at_hand), count]
        for name, searched, in_view, at_hand, count in totals.itertuples()
    ]


def render(
    title: str,
    videos: Sequence[VideoTracks],
    totals: pd.DataFrame,
    notes: Sequence[str],
    shown: Shown,
    outlines: Masks,
) -> str:
    searches = [tracks.objects.search for tracks in videos]
    seconds = sum(tracks.video.end - tracks.video.start for tracks in videos)
    facts = {
        "Video": f"{duration(seconds)} in {len(videos)} {'file' if len(videos) == 1 else 'files'}",
        "Model-labelled by": ", ".join(sorted({search.detector for search in searches})),
        "Frames a second": ", ".join(sorted({f"{search.rate:g}" for search in searches})),
    }
    parts: dict[str, Any] = {
        "Time in view": _time_in_view(totals),
        "Objects": cells_of(totals),
        "When in view": page.Choices({one.name: _timeline(one) for one in videos[:MAX_TIMELINES]}),
    }
    pictures = page.Choices(
        (f"{tracks.name}, {time:.2f} s", _frame(tracks, time, outlines))
        for tracks in videos
        for time in shown[tracks.name]
    )
    if pictures:
        parts["Check the boxes"] = pictures
    hints = dict(_HINTS)
    if len(videos) > MAX_TIMELINES:
        hints["When in view"] = f"The first {MAX_TIMELINES} videos; tracks.csv has all."
    return page.sections(f"Objects in {title}", facts, notes, parts, hints)


def _time_in_view(totals: pd.DataFrame) -> Figure:
    unit, seconds = time_unit(totals["in view"].max())
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": series,
            "y": [as_plain(name) for name in totals.index],
            "x": (totals[series] / seconds).round(2).tolist(),
            "marker": {"color": shade},
        }
        for series, shade in _SHADES.items()
    ]
    return _by_object(data, len(totals), {"title": {"text": unit}, "rangemode": "nonnegative"})


def _timeline(tracks: VideoTracks) -> Figure:
    names, data = tracks.objects.search.names, []
    for series, shade in _SHADES.items():
        bars = [
            (as_plain(name), round(start, 2), round(end - start, 2))
            for name in names
            for start, end in tracks.in_view(name, series == "at a hand") or [(0.0, 0.0)]
        ]
        columns = dict(zip(("y", "base", "x"), zip(*bars, strict=True), strict=True))
        style = {"marker": {"color": shade}, "width": 0.7 if series == "in view" else 0.3}
        data.append({"type": "bar", "orientation": "h", "name": series, **columns, **style})
    axis = {"title": {"text": "seconds"}, "range": [tracks.video.start, tracks.video.end]}
    return _by_object(data, len(names), axis, barmode="overlay", dragmode="zoom", **OVER_TIME)


def _by_object(data: list[dict], count: int, xaxis: dict, **more: object) -> Figure:
    layout = {"height": 130 + 36 * count, "legend": LEGEND, "xaxis": xaxis, "yaxis": _NAMES_AXIS}
    return {"data": data, "layout": {**LAYOUT, **layout, "dragmode": False, **more}}


def _frame(tracks: VideoTracks, time: float, outlines: Masks) -> Figure:
    picture = Player(tracks.video.pictures, tracks.video.source).picture_at(time)
    width, height = picture.upright_size(masks.SIDE)
    image, data = picture.upright(width, height).copy(), []
    palette = list(colours([f"{n}" for n in range(len(tracks.objects.search.names))]).values())[1:]
    for row in tracks.table[tracks.table["time"] == time].itertuples():
        colour = palette[tracks.objects.search.names.index(row.object)]
        if mask := outlines.get((tracks.name, row.Index)):
            inside = masks.decoded(mask)
            image[inside] = (image[inside] + np.array(ImageColor.getrgb(colour))) // 2
        is_missed = np.isnan(row.score)
        corners = np.array([row.left, row.top, row.right, row.bottom], float) * (
            (width, height) * 2
        )
        data.append(
            {
                "mode": "lines",
                "name": f"{as_plain(row.object)} #{row.track}"
                + f", {row.score:.2f}" * (not is_missed),
                "x": corners[[0, 2, 2, 0, 0]].round(1).tolist(),
                "y": corners[[1, 1, 3, 3, 1]].round(1).tolist(),
                "line": {"color": colour, "width": 3, "dash": "dash" if is_missed else "solid"},
                "hoverinfo": "name",
                "hoverlabel": {"namelength": -1},
            }
        )
    backdrop = {"source": data_url(image), "xref": "x", "yref": "y", "layer": "below"}
    hidden = {"visible": False, "constrain": "domain", "fixedrange": True}
    layout = {
        "height": 620,
        "margin": dict.fromkeys("lrtb", 4),
        "showlegend": True,
        "legend": {"orientation": "h", "y": 0, "yanchor": "top"},
        "images": [backdrop | {"x": 0, "y": 0, "sizex": width, "sizey": height}],
        "xaxis": hidden | {"range": [0, width]},
        "yaxis": hidden | {"range": [height, 0], "scaleanchor": "x"},
    }
    return {"data": data, "layout": {**LAYOUT, **layout}}
