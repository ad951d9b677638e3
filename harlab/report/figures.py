"""The report's figures, as Plotly's plain data."""

import colorsys
import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harlab.recording import NOT_WORN, NULL, UNKNOWN, Segment, label_key

Figure = dict[str, Any]

_PALETTE = (
    *("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377"),
    *("#ee7733", "#332288", "#44aa99", "#882255", "#997700", "#eeaacc"),
)
_MOST_IN_LEGEND = 60
_GREY = "#c9ced6"
_MARK_COLOURS = {UNKNOWN: "#59616b", NOT_WORN: "#f4f5f7"}
_MARK_STYLES = {
    UNKNOWN: {"pattern": {"shape": "/", "fillmode": "overlay", "fgcolor": "#ffffff", "size": 6}},
    NOT_WORN: {
        "pattern": {"shape": ".", "fillmode": "overlay", "fgcolor": "#59616b", "size": 5},
        "line": {"width": 1, "color": "#8a929c"},
    },
}
SHADES = ("#33475b", "#7d93ab", "#c08a55")
"""The colours of a trace's channels."""
LEGEND = {"orientation": "h", "y": 1.01, "yanchor": "bottom"}
LAYOUT = {
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2933"},
    "margin": {"l": 60, "r": 36, "t": 30, "b": 44},
    "modebar": {"orientation": "v"},
}
OVER_TIME = {"meta": {"overTime": True}}
"""In a layout, it gives the plot keys and buttons that zoom and move along its x axis."""


@dataclass(frozen=True)
class Trace:
    """A stream, thinned for drawing. `values` is `[point, channel]`, NaN in gaps."""

    stream: str
    channels: Sequence[str]
    times: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class View:
    name: str
    predicted: list[Segment]
    true: list[Segment] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)


def as_plain(name: str) -> str:
    """Escapes a label, since Plotly would interpret tags and `%{...}` in it."""
    return html.escape(name, quote=False).replace("%", "&#37;")


def numbers(values: np.ndarray) -> list[float | None]:
    """Rounded to four significant digits to keep the page small. NaN becomes a gap."""
    return [None if math.isnan(x) else float(f"{x:.4g}") for x in np.asarray(values).tolist()]


def duration(seconds: float) -> str:
    """In the unit that suits it: "2.6 s", "24 s", "4.5 min" or "7.2 h"."""
    if seconds < 119.5:
        return f"{round(seconds, 2 if seconds < 0.1 else 1 if seconds < 10 else 0):g} s"
    return (
        f"{round(seconds / 60, 1):g} min" if seconds < 7200 else f"{round(seconds / 3600, 1):g} h"
    )


def time_unit(longest: float) -> tuple[str, int]:
    """The name of the unit for an axis of durations, and its seconds."""
    return (
        ("seconds", 1) if longest < 120 else ("minutes", 60) if longest < 7200 else ("hours", 3600)
    )


def colours(names: Sequence[str]) -> dict[str, str]:
    """By `label_key`. `null` comes first and the marks last, in greys that no class gets."""
    keys = [k for k in dict.fromkeys(map(label_key, names)) if k != NULL and k not in _MARK_COLOURS]
    if len(keys) <= len(_PALETTE):
        return {NULL: _GREY, **dict(zip(keys, _PALETTE, strict=False)), **_MARK_COLOURS}
    wheel = (colorsys.hls_to_rgb(i * 0.382 % 1, 0.38 + i % 3 * 0.12, 0.6) for i in range(len(keys)))
    hexes = ("#" + "".join(f"{round(255 * part):02x}" for part in rgb) for rgb in wheel)
    return {NULL: _GREY, **dict(zip(keys, hexes, strict=True)), **_MARK_COLOURS}


def _lanes(
    view: View, first: str
) -> tuple[list[str], dict[str, list[tuple[str, str, float, float]]]]:
    """Lane names from the bottom up, and bars by class. Concurrent classes take further lanes."""
    lanes: list[str] = []
    bars: dict[str, list[tuple[str, str, float, float]]] = {}
    for name, segments in ((first, view.predicted), ("true", view.true)):
        depth = max((len(segment.labels) for segment in segments), default=0)
        names = [name, *(f"{name} {level + 1}" for level in range(1, depth))][:depth]
        lanes += reversed(names)
        for start, end, labels in segments:
            for lane, label in zip(names, reversed(labels), strict=False):
                bars.setdefault(label_key(label), []).append((label, lane, start, end))
    return lanes, bars


def _extent(view: View) -> list[float]:
    times = [time for segment in (*view.predicted, *view.true) for time in segment[:2]]
    times += [time for trace in view.traces for time in trace.times[[0, -1]].tolist()]
    return [min(times, default=0), max(times, default=1)]


def timeline(view: View, colour: Mapping[str, str], lane: str = "predicted") -> Figure:
    lanes, bars = _lanes(view, lane)
    data: list[dict[str, Any]] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": as_plain(class_bars[0][0]),
            "y": [lane for _, lane, _, _ in class_bars],
            "base": [round(start, 3) for _, _, start, _ in class_bars],
            "x": [round(end - start, 3) for _, _, start, end in class_bars],
            "customdata": [round(end, 1) for _, _, _, end in class_bars],
            "marker": {"color": colour[key], "line": {"width": 0}, **_MARK_STYLES.get(key, {})},
            "hovertemplate": as_plain(class_bars[0][0])
            + "<br>%{base:.1f} to %{customdata} s<extra></extra>",
        }
        for key, class_bars in sorted(
            bars.items(), key=lambda pair: (pair[0] in _MARK_STYLES, pair[0])
        )
    ]
    lane_height, trace_height = 36 * max(1, len(lanes)), 120
    height = lane_height + trace_height * len(view.traces)
    layout: dict[str, Any] = {
        **LAYOUT,
        **OVER_TIME,
        "height": height + 90,
        "barmode": "overlay",
        "bargap": 0.15,
        "showlegend": len(bars) <= _MOST_IN_LEGEND,
        "legend": LEGEND,
        "xaxis": {
            "title": {"text": "seconds"},
            "range": _extent(view),
            "anchor": "free",
            "position": 0,
            "zeroline": False,
        },
        "yaxis": {
            "domain": [1 - lane_height / height, 1],
            "categoryarray": lanes,
            "fixedrange": True,
            "automargin": True,
        },
    }
    for row, trace in enumerate(reversed(view.traces)):
        layout[f"yaxis{row + 2}"] = {
            "domain": [row * trace_height / height, ((row + 1) * trace_height - 14) / height],
            "title": {"text": as_plain(trace.stream)},
            "fixedrange": True,
            "zeroline": False,
        }
        data += [
            {
                "mode": "lines",
                "name": as_plain(channel),
                "x0": float(trace.times[0]),
                "dx": float(np.ptp(trace.times) / max(1, len(trace.times) - 1)),
                "y": numbers(values),
                "yaxis": f"y{row + 2}",
                "line": {"width": 1, "color": shade},
                "showlegend": False,
            }
            for channel, values, shade in zip(trace.channels, trace.values.T, SHADES, strict=False)
        ]
    return {"data": data, "layout": layout}


def confusion(classes: Sequence[str], seconds: Sequence[Sequence[float]]) -> Figure:
    matrix, names = np.array(seconds), [as_plain(name) for name in classes]
    occurs = matrix.sum(1) > 0
    shares = 100 * matrix[occurs] / matrix[occurs].sum(1, keepdims=True)
    heatmap = {
        "type": "heatmap",
        "x": names,
        "y": [name for name, kept in zip(names, occurs, strict=True) if kept],
        "z": shares.round(1).tolist(),
        "zmin": 0,
        "zmax": 100,
        "text": [[f"{share:.0f}" if share >= 0.5 else "" for share in row] for row in shares],
        "texttemplate": "%{text}",
        "colorscale": [[0, "#f7f9fc"], [1, "#1d4f91"]],
        "showscale": False,
        "hovertemplate": "true %{y}<br>predicted %{x}<br>%{z}%<extra></extra>",
    }
    axis = {"type": "category", "automargin": True, "dtick": 1}
    layout = {
        **LAYOUT,
        "height": 220 + 24 * len(names),
        "xaxis": {**axis, "title": {"text": "predicted"}},
        "yaxis": {**axis, "title": {"text": "true", "standoff": 16}, "autorange": "reversed"},
    }
    return {"data": [heatmap], "layout": layout}


def time_per_activity(seconds: Mapping[str, Mapping[str, float]]) -> Figure:
    """`seconds` by series, such as true and predicted, and then by class."""
    unit, size = time_unit(max(value for series in seconds.values() for value in series.values()))
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": series,
            "y": [as_plain(name) for name in by_class],
            "x": [round(value / size, 3) for value in by_class.values()],
            "hovertext": list(map(duration, by_class.values())),
            "hoverinfo": "y+text+name",
            "marker": {"color": shade},
        }
        for (series, by_class), shade in zip(seconds.items(), ("#1d4f91", "#9aa5b1"), strict=False)
    ]
    layout = {
        **LAYOUT,
        "height": 130 + 30 * max(map(len, seconds.values())),
        "legend": LEGEND,
        "xaxis": {"title": {"text": unit}},
        "yaxis": {"type": "category", "automargin": True, "autorange": "reversed", "dtick": 1},
    }
    return {"data": data, "layout": layout}
