"""The figures that show how far a timeline's confidence can be trusted."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from harlab.report.figures import LAYOUT, LEGEND, Figure

Points = Sequence[Mapping[str, float]]


def _share_axis(title: str) -> dict[str, Any]:
    return {
        "title": {"text": title},
        "range": [0, 1.03],
        "dtick": 0.2,
        "tickformat": ".0%",
        "fixedrange": True,
        "automargin": True,
    }


def _layout(x_title: str, y_title: str) -> dict[str, Any]:
    axes = {"xaxis": _share_axis(x_title), "yaxis": _share_axis(y_title)}
    return {**LAYOUT, "height": 360, "legend": LEGEND, **axes}


def reliability(bins: Points) -> Figure:
    time = {
        "type": "bar",
        "name": "share of the time",
        "x": [(row["low"] + row["high"]) / 2 for row in bins],
        "y": [row["share"] for row in bins],
        "width": [0.9 * (row["high"] - row["low"]) for row in bins],
        "marker": {"color": "#d5dce5"},
        "hovertemplate": "%{y:.1%} of the time<extra></extra>",
    }
    diagonal = {
        "mode": "lines",
        "x": [0, 1],
        "y": [0, 1],
        "line": {"color": "#7b8794", "dash": "dash", "width": 1},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    dots = {
        "mode": "markers",
        "name": "accuracy",
        "x": [row["confidence"] for row in bins],
        "y": [row["accuracy"] for row in bins],
        "marker": {"color": "#1d4f91", "size": 10},
        "hovertemplate": "confidence %{x:.1%}<br>accuracy %{y:.1%}<extra></extra>",
    }
    return {"data": [time, diagonal, dots], "layout": _layout("confidence", "accuracy")}


def accuracy_by_share_kept(points: Points) -> Figure:
    curve = {
        "mode": "lines+markers",
        "x": [point["share"] for point in points],
        "y": [point["accuracy"] for point in points],
        "customdata": [point["confidence"] for point in points],
        "line": {"color": "#1d4f91"},
        "marker": {"size": 4},
        "hovertemplate": "confidence of %{customdata} or more<br>"
        "keeps %{x:.1%} of the time<br>at accuracy %{y:.1%}<extra></extra>",
    }
    layout = _layout("share of the time kept", "accuracy")
    low = min(0.9, math.floor(10 * min(point["accuracy"] for point in points)) / 10)
    layout["yaxis"] |= {"range": [low, 1 + 0.03 * (1 - low)], "dtick": None}
    return {"data": [curve], "layout": layout}
