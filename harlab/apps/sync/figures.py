"""Streams before and after their clocks are corrected."""

from collections.abc import Mapping

import numpy as np

from harlab.apps.sync.matching import Match
from harlab.dsp.motion_energy import MotionEnergy
from harlab.report.figures import LAYOUT, OVER_TIME, Figure, as_plain, colours, numbers


def before_and_after(
    energies: Mapping[str, MotionEnergy], matches: Mapping[str, Match], points: int
) -> Figure:
    data, shades = [], list(colours([str(place) for place in range(len(energies))]).values())[1:]
    for lane, (name, energy) in enumerate(energies.items()):
        block = len(energy.times) // points + 1
        peaks = np.fmax.reduceat(energy.curves["shaking"], np.arange(0, len(energy.times), block))
        heights = 0.9 * np.sqrt(peaks / (np.nanmax(peaks) or 1)) - lane
        step = np.ptp(energy.times) / max(1, len(energy.times) - 1)
        first = energy.times[0] + (block - 1) / 2 * step
        for axis, match in (("y", Match(0, 0)), ("y2", matches.get(name))):
            if match:
                times = {"x0": float(match(first)), "dx": block * step * (1 + match.drift)}
                line = {"mode": "lines", "line": {"width": 1, "color": shades[lane]}}
                data.append(
                    {**times, **line, "y": numbers(heights), "yaxis": axis, "name": as_plain(name)}
                )
    lanes = {
        "tickvals": [0.3 - lane for lane in range(len(energies))],
        "ticktext": [as_plain(name) for name in energies],
        "range": [0.9 - len(energies), 1],
        **{"fixedrange": True, "zeroline": False, "showgrid": False, "automargin": True},
    }
    layout = {
        **LAYOUT,
        **OVER_TIME,
        "height": 120 + 130 * len(energies),
        "showlegend": False,
        "xaxis": {"title": {"text": "seconds"}, "anchor": "y2", "zeroline": False},
        "yaxis": {**lanes, "domain": [0.53, 1], "title": {"text": "before"}},
        "yaxis2": {**lanes, "domain": [0, 0.47], "title": {"text": "after"}},
    }
    return {"data": data, "layout": layout}
