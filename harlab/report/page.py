"""`report.html`: one page that opens offline."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from harlab.metrics.columns import RETRIEVAL_COLUMNS, as_text, columns_of, flat, tables_of
from harlab.metrics.meanings import PER_ACTIVITY, PER_STREAM, label_meanings, score_meanings
from harlab.recording import NULL, Segment, label_key
from harlab.report import confidence, figures, learning
from harlab.report.figures import View

MAX_BARS = 40
_LONG_TEXT = 30
"""Letters above which a cell is prose, whatever it begins with."""
HTML_PREFIX = b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">'


def render(
    title: str,
    facts: Mapping[str, str],
    notes: Sequence[str],
    views: Sequence[View],
    metrics: Mapping[str, Any] | None = None,
    corrections: Sequence[Sequence[str]] = (),
) -> str:
    """Without `metrics`, the page is that of unlabelled recordings. `corrections` is a table."""
    names = labels_in(views)
    colour = figures.colours(list(names))
    seconds = {"predicted": _seconds((view.predicted for view in views), names)}
    plots = {}
    if metrics:
        seconds["true"] = _seconds((view.true for view in views), names)
        if "confusion" in metrics:
            plots["confusion"] = figures.confusion(**metrics["confusion"])
        if metrics.get("reliability"):
            plots["reliability"] = confidence.reliability(metrics["reliability"])
        if metrics.get("accuracy_by_share_kept"):
            plots["kept"] = confidence.accuracy_by_share_kept(metrics["accuracy_by_share_kept"])
        if metrics.get("attention"):
            plots["attention"] = learning.attention({"": metrics["attention"]})
        if metrics.get("history"):
            plots["curves"] = learning.curves(metrics["history"])
    if names:
        plots["time"] = figures.time_per_activity(seconds)
    return _template("report.html").render(
        title=title,
        facts=facts,
        notes=notes,
        metrics=metrics,
        **_explained_scores(metrics) if metrics else {"tables": {}},
        label_meanings=label_meanings(*names),
        corrections=corrections,
        figures=plots,
        recordings=[view.name for view in views],
        timelines=[figures.timeline(view, colour) for view in views],
    )


def _explained_scores(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """The tiles and the tables. A score is explained on its tile, or else below its table."""
    scores, columns = flat(metrics), columns_of(metrics)
    extra = {"official_macro_f1": "official macro F1", "calibration_error": "calibration error"}
    headings = columns | {key: heading for key, heading in extra.items() if key in scores}
    repeats = {
        key: heading
        for key, heading in headings.items()
        if key.endswith("_no_null") and scores[key] == scores[key.removesuffix("_no_null")]
    }
    lines = score_meanings(headings)
    per_activity = [
        [name, figures.duration(row["seconds"]), row["precision"], row["recall"], row["f1"]]
        for name, row in metrics.get("per_class", {}).items()
    ]
    examples = [
        [row["subject"], row["true"], row["predicted"]] for row in metrics.get("examples", ())
    ]
    null = label_meanings(NULL) if any(key.endswith("_no_null") for key in columns) else {}
    return {
        "tiles": [
            (scores[k], name, lines[name]) for k, name in headings.items() if k not in repeats
        ],
        "tables": tables_of(metrics),
        "per_activity": per_activity and [["Activity", "Time", *PER_ACTIVITY], *per_activity],
        "examples": examples and [["Subject", "True", "Predicted"], *examples],
        "meanings": {
            "Per person": score_meanings(repeats) | null,
            "Per stream": PER_STREAM,
            "Retrieval": score_meanings(RETRIEVAL_COLUMNS),
            "Per activity": PER_ACTIVITY,
        },
    }


def labels_in(views: Sequence[View]) -> dict[str, str]:
    """The views' labels by `label_key`, in the model's spelling where it has one."""
    timelines = [view.true for view in views] + [view.predicted for view in views]
    labels = (label for segments in timelines for segment in segments for label in segment.labels)
    return dict(sorted({label_key(label): label for label in labels}.items()))


class Choices(dict[str, figures.Figure]):
    """Figures of which a menu shows one at a time."""


@dataclass(frozen=True)
class Link:
    """A table cell that puts `state` into the page's address. In a terminal it is `text`."""

    text: str
    state: Mapping[str, object]

    def __str__(self) -> str:
        return self.text


def key_of(heading: str) -> str:
    """The key under which the menu of a part keeps its choice in the address."""
    return heading.lower().replace(" ", "-")


def sections(
    title: str,
    facts: Mapping[str, str],
    notes: Sequence[str],
    parts: Mapping[str, Any],
    hints: Mapping[str, str] | None = None,
    template: str = "sections.html",
    meanings: Mapping[str, Mapping[str, str]] | None = None,
    **variables: Any,
) -> str:
    """`parts` are by heading: a table as rows below a header, a figure, or `Choices`.

    `hints` stand above a part, and `meanings`, which explain its terms, below it.
    """
    plots, choices = {}, {}
    for number, part in enumerate(parts.values(), 1):
        if isinstance(part, Choices):
            choices[f"part{number}"] = list(part.values())
        elif isinstance(part, dict):
            plots[f"part{number}"] = part
    variables |= {"parts": parts, "hints": hints or {}, "figures": plots, "choices": choices}
    variables["meanings"] = meanings or {}
    return _template(template).render(title=title, facts=facts, notes=notes, **variables)


def _text_columns(cells: Sequence[Sequence[object]]) -> set[int]:
    texts = (cell for row in cells[1:] for cell in enumerate(map(as_text, row)))
    return {column for column, text in texts if text[:1].isalpha() or len(text) > _LONG_TEXT}


def _template(name: str) -> Any:
    environment = Environment(
        loader=PackageLoader("harlab.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["score"] = as_text
    environment.tests["link"] = lambda cell: isinstance(cell, Link)
    environment.globals |= {
        "text_columns": _text_columns,
        "long_text": _LONG_TEXT,
        "key_of": key_of,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name, globals={"plotly": get_plotlyjs()})


def _seconds(timelines: Iterable[list[Segment]], names: Mapping[str, str]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for segments in timelines:
        for start, end, labels in segments:
            for label in labels:
                totals[names[label_key(label)]] += end - start
    return dict(sorted(totals.items(), key=lambda item: -item[1])[:MAX_BARS])
