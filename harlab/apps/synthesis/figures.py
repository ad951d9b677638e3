"""Real against synthetic rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from harlab.report.figures import LAYOUT, LEGEND, Figure, as_plain

SHADES = {"real": "#1d4f91", "synthetic": "#ee7733"}
SHOWN_ROWS, SHOWN_COLUMNS = 1000, 6


def _grid(data: list[dict], rows: int, columns: int, height: int, titles: Sequence[str]) -> Figure:
    """Trace `n` of the titles goes on the axes `n + 1`."""
    layout = {
        **LAYOUT,
        "height": 90 + rows * height,
        "grid": {"rows": rows, "columns": columns, "pattern": "independent"},
        "legend": LEGEND,
        "boxmode": "group",
    }
    for place, title in enumerate(titles):
        layout[f"yaxis{place + 1}"] = {"title": {"text": as_plain(title)}, "automargin": True}
    return {"data": data, "layout": layout}


def _on(place: int, name: str) -> dict:
    axes = {"xaxis": f"x{place + 1}", "yaxis": f"y{place + 1}"}
    return {**axes, "name": name, "legendgroup": name, "showlegend": not place}


def figures(
    rows: Mapping[str, tuple[np.ndarray, np.ndarray]],
    spectra: Mapping[str, tuple[np.ndarray, np.ndarray]],
    columns: Sequence[str],
    classes: Sequence[str],
) -> dict[str, Figure]:
    """By heading. `rows` has the values and labels of `real` and of `synthetic`."""
    shown, signals, boxes, powers = columns[:SHOWN_COLUMNS], [], [], []
    for name, (values, labels) in rows.items():
        line = {"mode": "lines", "line": {"width": 1, "color": SHADES[name]}}
        first = np.column_stack([values[:SHOWN_ROWS, : len(shown[:3])], labels[:SHOWN_ROWS]])
        signals += [
            {**line, **_on(n, name), "y": own.round(4).tolist()}
            for n, own in enumerate(first.T.astype(float))
        ]
        present = np.unique(labels)
        for place in range(len(shown)):
            marks = np.array(
                [
                    np.quantile(values[labels == own, place], [0.01, 0.25, 0.5, 0.75, 0.99])
                    for own in present
                ]
            )
            box = dict(
                zip(
                    ("lowerfence", "q1", "median", "q3", "upperfence"),
                    marks.T.tolist(),
                    strict=True,
                )
            )
            box |= {"type": "box", "offsetgroup": name, "marker": {"color": SHADES[name]}}
            boxes.append(
                {**box, **_on(place, name), "x": [as_plain(classes[own]) for own in present]}
            )
            frequencies, power = spectra[name]
            decibels = 10 * np.log10(power[:, place].astype(float) + 1e-12)
            powers.append(
                {
                    **line,
                    **_on(place, name),
                    "x": frequencies.tolist(),
                    "y": decibels.round(1).tolist(),
                }
            )
    titles = [*shown[:3], "class number"]
    return {
        f"The first {SHOWN_ROWS} rows": _grid(signals, len(titles), 1, 130, titles),
        "Distributions per class, from the 1st to the 99th percentile": _grid(
            boxes, len(shown), 1, 220, shown
        ),
        "Spectra, in dB against Hz": _grid(powers, -(-len(shown) // 3), 3, 220, shown),
    }
