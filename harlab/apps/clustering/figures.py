"""Figures of a clustered day, and of the imbalance study."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from harlab.recording import label_key
from harlab.report.figures import LAYOUT, LEGEND, SHADES, Figure, Trace, as_plain, colours, numbers

BOUTS = {"under 1 min": 0, "1 to 5 min": 60, "5 to 30 min": 300, "30 min or more": 1800}


class Moment(NamedTuple):
    recording: str
    start: float
    end: float
    trace: Trace | None
    picture: str | None


def bout_lengths(bouts: Mapping[str, np.ndarray]) -> Figure:
    """`bouts` are by cluster, in seconds."""
    colour, edges = colours(list(bouts)), [*BOUTS.values(), np.inf]
    data = [
        {
            "type": "bar",
            "name": as_plain(name),
            "x": list(BOUTS),
            "y": numbers(np.histogram(seconds, edges, weights=seconds)[0] / 60),
            "marker": {"color": colour[label_key(name)]},
        }
        for name, seconds in bouts.items()
    ]
    axes = {"yaxis": {"title": {"text": "minutes in such bouts"}}}
    return {"data": data, "layout": {**LAYOUT, **axes, "height": 320, "legend": LEGEND}}


def window_map(points: Mapping[str, np.ndarray]) -> Figure:
    colour = colours(list(points))
    data = [
        {
            "mode": "markers",
            "name": as_plain(name),
            "x": numbers(cloud[:, 0]),
            "y": numbers(cloud[:, -1]),
            "marker": {"color": colour[label_key(name)], "size": 5, "opacity": 0.6},
            "hoverinfo": "name",
        }
        for name, cloud in points.items()
    ]
    bare = {"showticklabels": False, "zeroline": False}
    layout = {**LAYOUT, "height": 420, "legend": LEGEND, "xaxis": bare, "yaxis": bare}
    return {"data": data, "layout": layout}


def typical_moments(moments: Mapping[str, Sequence[Moment]]) -> Figure:
    """A row for each cluster, on one scale."""
    columns = max(map(len, moments.values()))
    grid = {
        "rows": len(moments),
        "columns": columns,
        "pattern": "independent",
        "ygap": 0.45,
        "xgap": 0.3,
    }
    layout: dict[str, Any] = {**LAYOUT, "height": 60 + 170 * len(moments), "grid": grid}
    layout |= {"showlegend": False, "images": []}
    data = []
    for row, (name, examples) in enumerate(moments.items()):
        for column, moment in enumerate(examples):
            place = (
                row * columns + column + 1 if row or column else ""
            )  # plotly's axes are x, x2, x3
            title = f"{as_plain(moment.recording)}, seconds"
            layout[f"xaxis{place}"] = {
                "title": {"text": title, "standoff": 2},
                "range": moment[1:3],
            }
            layout[f"yaxis{place}"] = {"title": {"text": "" if column else as_plain(name)}}
            layout[f"yaxis{place}"] |= {"matches": "y"} if place else {}
            axes, trace = {"xaxis": f"x{place}", "yaxis": f"y{place}"}, moment.trace
            for channel, shade in enumerate(SHADES[: len(trace.channels)] if trace else ()):
                assert trace
                curve = {"x": trace.times.round(2).tolist(), "y": numbers(trace.values[:, channel])}
                line = {"mode": "lines", "line": {"width": 1, "color": shade}}
                data.append({**axes, **curve, **line, "name": as_plain(trace.channels[channel])})
            if moment.picture:
                frame = {"xref": f"x{place} domain", "yref": f"y{place} domain", "x": 1.01, "y": 1}
                layout["images"].append(
                    {**frame, "source": moment.picture, "sizex": 0.28, "sizey": 1}
                )
    layout["margin"] = {**layout["margin"], "r": 90 if layout["images"] else 36}
    return {"data": data, "layout": layout}


def imbalance(scores: Mapping[str, Mapping[float, Sequence[float]]], main: str) -> Figure:
    """The paper's figure 4: by model and share, the mean and deviation over people."""
    colour = colours(list(scores))
    data = [
        {
            "mode": "lines+markers",
            "name": model,
            "x": [100 * share + 0.6 * (place - len(scores) / 2) for share in by_share],
            "y": numbers(np.mean(list(by_share.values()), 1)),
            "error_y": {"array": numbers(np.std(list(by_share.values()), 1)), "thickness": 1},
            "line": {"color": colour[label_key(model)]},
        }
        for place, (model, by_share) in enumerate(scores.items())
    ]
    shares = [round(100 * share) for share in next(iter(scores.values()))]
    layout = {
        **LAYOUT,
        "height": 440,
        "legend": LEGEND,
        "xaxis": {"title": {"text": f"per cent of {as_plain(main)}"}, "tickvals": shares},
        "yaxis": {"title": {"text": "adjusted Rand index"}, "rangemode": "tozero"},
    }
    return {"data": data, "layout": layout}
