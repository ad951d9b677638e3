"""`report.html`: one page that opens offline."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from harlab.recording import Segment, label_key
from harlab.report import figures
from harlab.report.figures import View


def render(
    title: str,
    facts: Mapping[str, str],
    notes: Sequence[str],
    classes: Sequence[str],
    views: Sequence[View],
    metrics: Mapping[str, Any] | None = None,
) -> str:
    """Without `metrics`, the page is that of unlabelled recordings."""
    labels = [label for view in views for segment in view.true for label in segment.labels]
    names = {label_key(name): name for name in [*reversed(labels), *classes]}
    colour = figures.colours([*classes, *labels])
    seconds = {"predicted": _seconds((view.predicted for view in views), names)}
    drawn = {}
    if metrics:
        seconds["true"] = _seconds((view.true for view in views), names)
        drawn["confusion"] = figures.confusion(**metrics["confusion"])
        if metrics.get("history"):
            drawn["curves"] = figures.curves(metrics["history"])
    drawn["time"] = figures.time_per_activity(seconds)
    return _template("report.html").render(
        title=title,
        facts=facts,
        notes=notes,
        metrics=metrics,
        figures=drawn,
        recordings=[view.name for view in views],
        timelines=[figures.timeline(view, colour) for view in views],
    )


def comparison(
    title: str,
    facts: Mapping[str, str],
    notes: Sequence[str],
    cells: Sequence[Sequence[str]],
    runs: Sequence[Mapping[str, Any]],
) -> str:
    drawn = {"runs": figures.runs(runs)}
    return _template("comparison.html").render(
        title=title, facts=facts, notes=notes, cells=cells, figures=drawn
    )


def _template(name: str) -> Any:
    environment = Environment(
        loader=PackageLoader("harlab.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["score"] = lambda value: "" if value is None else f"{value:.3f}"
    return environment.get_template(name, globals={"plotly": get_plotlyjs()})


def _seconds(timelines: Iterable[list[Segment]], names: Mapping[str, str]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for segments in timelines:
        for start, end, labels in segments:
            for label in labels:
                totals[names[label_key(label)]] += end - start
    return dict(sorted(totals.items(), key=lambda item: -item[1]))
