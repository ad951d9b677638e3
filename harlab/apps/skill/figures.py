"""Figures of the skill report."""

from collections.abc import Mapping

import pandas as pd

from harlab.recording import label_key
from harlab.report.figures import LAYOUT, LEGEND, Figure, as_plain, colours, numbers

_RULA_COLOURS = ("#228833", "#ccbb44", "#ee7733", "#cc3311")
_CATEGORIES = {"type": "category", "automargin": True, "autorange": "reversed", "dtick": 1}


def by_body_part(table: pd.DataFrame, unit: str) -> Figure:
    """A dot for each worker (the columns) and body part (the rows)."""
    colour = colours(list(table))
    data = [
        {
            "mode": "markers",
            "name": as_plain(worker),
            "x": numbers(column.to_numpy()),
            "y": [as_plain(part) for part in table.index],
            "marker": {"color": "#1f2933", "size": 13, "symbol": "diamond-open"}
            if worker == "reference"
            else {"color": colour[label_key(worker)], "size": 9, "opacity": 0.8},
        }
        for worker, column in table.items()
    ]
    axes = {"xaxis": {"title": {"text": unit}, "rangemode": "tozero"}, "yaxis": _CATEGORIES}
    return {
        "data": data,
        "layout": {**LAYOUT, **axes, "height": 140 + 20 * len(table), "legend": LEGEND},
    }


def rula_bands(shares: pd.DataFrame) -> Figure:
    """`shares` has a row for each worker and a column for each band."""
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": band,
            "y": [as_plain(name) for name in shares.index],
            "x": numbers(100 * column.to_numpy()),
            "texttemplate": "%{x:.0f}",
            "marker": {"color": shade},
        }
        for (band, column), shade in zip(shares.items(), _RULA_COLOURS, strict=True)
    ]
    axes = {"xaxis": {"title": {"text": "per cent of the time"}}, "yaxis": _CATEGORIES}
    legend = {"legend": {**LEGEND, "traceorder": "normal"}, "barmode": "stack"}
    return {"data": data, "layout": {**LAYOUT, **axes, **legend, "height": 120 + 28 * len(shares)}}


def intervals(rows: Mapping[str, tuple[float, float]], unit: str) -> Figure:
    """Differences with their margins. A dot is dark where its interval excludes zero."""
    differences, margins = zip(*rows.values(), strict=True)
    dots = {
        "mode": "markers",
        "x": numbers(pd.Series(differences).to_numpy()),
        "y": [as_plain(name) for name in rows],
        "error_x": {
            "array": numbers(pd.Series(margins).to_numpy()),
            "thickness": 1.5,
            "color": "#7d93ab",
        },
        "marker": {
            "size": 10,
            "color": ["#1d4f91" if abs(d) > m else "#b8c2cc" for d, m in rows.values()],
        },
    }
    axes = {"xaxis": {"title": {"text": unit}, "rangemode": "tozero"}, "yaxis": _CATEGORIES}
    return {"data": [dots], "layout": {**LAYOUT, **axes, "height": 110 + 26 * len(rows)}}
