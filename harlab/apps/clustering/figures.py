"""Figures of a clustered day, and of the imbalance study."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from harlab.dsp.channels import triples
from harlab.recording import label_key
from harlab.report.figures import (
    LAYOUT,
    LEGEND,
    SHADES,
    Figure,
    Trace,
    as_plain,
    colours,
    numbers,
    time_unit,
)

BOUTS = {"under 1 min": 0, "1 to 5 min": 60, "5 to 30 min": 300, "30 min or more": 1800}


class Moment(NamedTuple):
    """`share` is of the cluster's time that is like it. `traces` has an entry for each plot."""

    recording: str
    start: float
    end: float
    share: float
    traces: list[Trace | None]
    picture: str | None


def bout_lengths(bouts: Mapping[str, np.ndarray]) -> Figure:
    """`bouts` are by cluster, in seconds."""
    colour, edges = colours(list(bouts)), [*BOUTS.values(), np.inf]
    unit, size = time_unit(max(seconds.sum() for seconds in bouts.values()))
    data = [
        {
            "type": "bar",
            "name": as_plain(name),
            "x": list(BOUTS),
            "y": numbers(np.histogram(seconds, edges, weights=seconds)[0] / size),
            "marker": {"color": colour[label_key(name)]},
        }
        for name, seconds in bouts.items()
    ]
    axes = {"yaxis": {"title": {"text": f"{unit} in such bouts"}}}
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


def typical_moments(
    moments: Sequence[Moment], scales: Sequence[tuple[str, Sequence[float]]], caption: str
) -> Figure:
    """A row for each moment. `scales` has the title and the range of each column's y axis."""
    columns = len(scales) + any(moment.picture for moment in moments)
    grid = {"rows": len(moments), "columns": columns, "pattern": "independent"}
    layout: dict[str, Any] = {**LAYOUT, "height": 60 + 170 * len(moments), "legend": LEGEND}
    layout |= {"grid": grid | {"ygap": 0.4, "xgap": 0.2}, "meta": {"caption": caption}}
    layout |= {"showlegend": True, "images": []}
    data, in_legend = list[dict[str, Any]](), set()
    for row, column in product(range(len(moments)), range(columns)):
        moment = moments[row]
        place = row * columns + column + 1 if row or column else ""  # plotly's axes are x, x2, x3
        axes = {"xaxis": f"x{place}", "yaxis": f"y{place}"}
        data.append({**axes, "x": [], "y": [], "showlegend": False})  # it keeps the place
        if column == len(scales):
            layout[f"xaxis{place}"] = layout[f"yaxis{place}"] = {"visible": False}
            frame = {"xref": f"x{place} domain", "yref": f"y{place} domain", "x": 0, "y": 1}
            if moment.picture:
                layout["images"].append({**frame, "source": moment.picture, "sizex": 1, "sizey": 1})
            continue
        share = f"{moment.share:.0%}" if moment.share >= 0.01 else "under 1%"
        title = as_plain(f"{share} of the cluster: {moment.recording}, seconds")
        layout[f"xaxis{place}"] = {"title": {"text": title, "standoff": 2}, "range": moment[1:3]}
        name, limits = scales[column]
        layout[f"yaxis{place}"] = {"title": {"text": as_plain(name)}, "range": limits}
        for line in _lines(trace) if (trace := moment.traces[column]) else ():
            data.append({**axes, **line, "showlegend": line["name"] not in in_legend})
            in_legend.add(line["name"])
    return {"data": data, "layout": layout}


def _lines(trace: Trace) -> list[dict[str, Any]]:
    """The axes of all vectors share their entries in the legend."""
    is_vector = bool(triples(trace.channels))
    names = "xyz" if is_vector else map(as_plain, trace.channels)
    return [
        {
            "mode": "lines",
            "name": name,
            "legendgroup": name,
            "x0": float(trace.times[0]),
            "dx": float(np.ptp(trace.times) / (len(trace.times) - 1)),
            "y": numbers(values),
            "line": {"width": 1.2, "color": shade},
        }
        for name, values, shade in zip(names, trace.values.T, SHADES, strict=False)
    ]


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
