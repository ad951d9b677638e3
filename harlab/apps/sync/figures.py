"""Streams before and after their clocks are corrected."""

from collections.abc import Mapping

import numpy as np

from harlab.apps.sync.matching import Match
from harlab.dsp.motion_energy import Stirring
from harlab.report.figures import LAYOUT, Figure, as_plain, colours, numbers


def before_and_after(
    curves: Mapping[str, Stirring], matches: Mapping[str, Match], points: int
) -> Figure:
    data, shades = [], list(colours([str(place) for place in range(len(curves))]).values())[1:]
    for lane, (name, own) in enumerate(curves.items()):
        block = len(own.times) // points + 1
        peaks = np.fmax.reduceat(own.curves["shaking"], np.arange(0, len(own.times), block))
        heights = 0.9 * np.sqrt(peaks / (np.nanmax(peaks) or 1)) - lane
        first = own.times[0] + (block - 1) / 2 * (
            step := np.ptp(own.times) / max(1, len(own.times) - 1)
        )
        for axis, match in (("y", Match(0, 0)), ("y2", matches.get(name))):
            if match:
                times = {"x0": float(match(first)), "dx": block * step * (1 + match.drift)}
                line = {"mode": "lines", "line": {"width": 1, "color": shades[lane]}}
                data.append(
                    {**times, **line, "y": numbers(heights), "yaxis": axis, "name": as_plain(name)}
                )
    lanes = {
        "tickvals": [0.3 - lane for lane in range(len(curves))],
        "ticktext": [as_plain(name) for name in curves],
        "range": [0.9 - len(curves), 1],
        **{"fixedrange": True, "zeroline": False, "showgrid": False, "automargin": True},
    }
    layout = {
        **LAYOUT,
        "height": 120 + 130 * len(curves),
        "showlegend": False,
        "xaxis": {"title": {"text": "seconds"}, "anchor": "y2", "zeroline": False},
        "yaxis": {**lanes, "domain": [0.53, 1], "title": {"text": "before"}},
        "yaxis2": {**lanes, "domain": [0, 0.47], "title": {"text": "after"}},
    }
    return {"data": data, "layout": layout}
