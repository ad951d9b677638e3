"""Figures of how models learnt: their curves, their runs and their attention."""

from collections.abc import Mapping, Sequence
from typing import Any

from harlab.report.figures import LAYOUT, LEGEND, Figure, as_plain


def curves(history: Sequence[Mapping[str, float]]) -> Figure:
    shades = {"train/loss": "#9aa5b1", "val/loss": "#1d4f91"}
    shades |= {name: "#228833" for name in ("val/macro_f1", "val/cosine") if name in history[0]}
    data = [
        {
            "mode": "lines+markers",
            "name": name,
            "x": [row["epoch"] for row in history if name in row],
            "y": [row[name] for row in history if name in row],
            "yaxis": "y" if name.endswith("loss") else "y2",
            "line": {"color": shade},
        }
        for name, shade in shades.items()
    ]
    layout = {
        **LAYOUT,
        "height": 340,
        "legend": LEGEND,
        "xaxis": {"title": {"text": "epoch"}},
        "yaxis": {"title": {"text": "loss"}, "rangemode": "tozero"},
        "yaxis2": {
            "title": {"text": "score"},
            "overlaying": "y",
            "side": "right",
            "range": [0, 1.02],
            "tickmode": "linear",
            "dtick": 0.2,
            "showgrid": False,
            "automargin": True,
        },
    }
    return {"data": data, "layout": layout}


def runs(rows: Sequence[Mapping[str, Any]], score: str, heading: str) -> Figure:
    dots = {
        "mode": "markers",
        "x": [row.get(score) for row in rows],
        "y": [as_plain(f"{row['name']} {row['column']}") for row in rows],
        "text": [as_plain(f"{row['test']}, seed {row['seed']}") for row in rows],
        "marker": {"color": "#1d4f91", "size": 10, "opacity": 0.6},
    }
    layout = {
        **LAYOUT,
        "height": 110 + 34 * len({(row["name"], row["column"]) for row in rows}),
        "xaxis": {"title": {"text": heading}},
        "yaxis": {"type": "category", "automargin": True, "autorange": "reversed", "dtick": 1},
    }
    return {"data": [dots], "layout": layout}


def attention(maps: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]) -> Figure:
    """`maps` holds attention weights `[query, key]`, by model and then by epoch."""
    columns = max(map(len, maps.values()))
    layout = {**LAYOUT, "height": 60 + 250 * len(maps)}
    layout["grid"] = {"rows": len(maps), "columns": columns, "pattern": "independent", "ygap": 0.3}
    data = []
    for row, (name, by_epoch) in enumerate(maps.items()):
        for column, (epoch, weights) in enumerate(by_epoch.items()):
            subplot = row * columns + column + 1
            axes = {"xaxis": f"x{subplot}", "yaxis": f"y{subplot}"}
            data.append(
                {
                    "type": "heatmap",
                    "z": weights,
                    "colorscale": "Viridis",
                    "showscale": False,
                    **axes,
                }
            )
            layout[f"xaxis{subplot}"] = {"title": {"text": f"key, {epoch}", "standoff": 0}}
            title = "" if column else f"{as_plain(name)}<br>query"
            layout[f"yaxis{subplot}"] = {
                "title": {"text": title},
                "autorange": "reversed",
                "automargin": True,
            }
    return {"data": data, "layout": layout}
