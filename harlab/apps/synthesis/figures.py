"""Real against synthetic rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from harlab.report.figures import LAYOUT, LEGEND, OVER_TIME, Figure, as_plain

COLOURS = {"real": "#1d4f91", "synthetic": "#ee7733"}
SHOWN_ROWS, SHOWN_COLUMNS = 1000, 6
_BOX_QUANTILES = {"lowerfence": 0.01, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.99}


def _grid(data: list[dict], rows: int, columns: int, height: int, titles: Sequence[str]) -> Figure:
    """`titles` label the y axes of the subplots, in order."""
    layout = {
        **LAYOUT,
        "height": 90 + rows * height,
        "grid": {"rows": rows, "columns": columns, "pattern": "independent"},
        "legend": LEGEND,
        "boxmode": "group",
    }
    for subplot, title in enumerate(titles):
        layout[f"yaxis{subplot + 1}"] = {"title": {"text": as_plain(title)}, "automargin": True}
    return {"data": data, "layout": layout}


def _in_subplot(subplot: int, name: str) -> dict:
    axes = {"xaxis": f"x{subplot + 1}", "yaxis": f"y{subplot + 1}"}
    return {**axes, "name": name, "legendgroup": name, "showlegend": not subplot}


def real_against_synthetic(
    rows: Mapping[str, tuple[np.ndarray, np.ndarray]],
    spectra: Mapping[str, tuple[np.ndarray, np.ndarray]],
    columns: Sequence[str],
    classes: Sequence[str],
) -> dict[str, Figure]:
    """By heading. `rows` has the values and labels of `real` and of `synthetic`."""
    shown, signals, boxes, powers = columns[:SHOWN_COLUMNS], [], [], []
    for name, (values, labels) in rows.items():
        line = {"mode": "lines", "line": {"width": 1, "color": COLOURS[name]}}
        first = np.column_stack([values[:SHOWN_ROWS, : len(shown[:3])], labels[:SHOWN_ROWS]])
        signals += [
            {**line, **_in_subplot(subplot, name), "y": signal.round(4).tolist()}
            for subplot, signal in enumerate(first.T.astype(float))
        ]
        present = np.unique(labels)
        class_names = [as_plain(classes[label]) for label in present]
        frequencies, power = spectra[name]
        decibels = (10 * np.log10(power.astype(float) + 1e-12)).round(1)
        for column in range(len(shown)):
            subplot = _in_subplot(column, name)
            by_class = [values[labels == label, column] for label in present]
            box = {
                part: [float(np.quantile(samples, quantile)) for samples in by_class]
                for part, quantile in _BOX_QUANTILES.items()
            }
            style = {"type": "box", "offsetgroup": name, "marker": {"color": COLOURS[name]}}
            boxes.append({**box, **style, **subplot, "x": class_names})
            spectrum = {"x": frequencies.tolist(), "y": decibels[:, column].tolist()}
            powers.append({**line, **subplot, **spectrum})
    titles = [*shown[:3], "class number"]
    first_rows = _grid(signals, len(titles), 1, 130, titles)
    first_rows["layout"] |= OVER_TIME
    return {
        f"The first {SHOWN_ROWS} rows": first_rows,
        "Distributions per class, from the 1st to the 99th percentile": _grid(
            boxes, len(shown), 1, 220, shown
        ),
        "Spectra, in dB against Hz": _grid(powers, -(-len(shown) // 3), 3, 220, shown),
    }
