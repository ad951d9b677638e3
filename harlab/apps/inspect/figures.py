"""A recording's streams, frames and labels on one time axis."""

from collections.abc import Mapping, Sequence

from harlab.report.figures import Figure, View, timeline


def on_one_axis(
    view: View, colour: Mapping[str, str], frames: Mapping[str, Sequence[tuple[float, str]]]
) -> Figure:
    """`frames` are times and pictures, by the name of a trace that is left empty for them."""
    figure, images = timeline(view, colour, "labels"), []
    for row, trace in enumerate(reversed(view.traces)):
        if trace.stream in frames:
            axis, width = f"y{row + 2}", trace.times[-1] - trace.times[0]
            figure["layout"][f"yaxis{row + 2}"] |= {"showticklabels": False, "showgrid": False}
            place = {"xref": "x", "yref": f"{axis} domain", "y": 1, "sizey": 1, "xanchor": "center"}
            size = {"sizex": width / max(1, len(frames[trace.stream]))}
            images += [
                {**place, **size, "x": time, "source": picture}
                for time, picture in frames[trace.stream]
            ]
    figure["layout"]["images"] = images
    return figure
