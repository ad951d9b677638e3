"""The scores that tables show for each task, under their headings. The first is the headline."""

from collections.abc import Mapping
from typing import Any

_COLUMNS = {
    "classifier": {
        "macro_f1": "macro F1",
        "macro_f1_no_null": "macro F1, no null",
        "accuracy": "accuracy",
        "segment_f1_50": "segment F1@50",
        "edit_score": "edit",
        "span_accuracy": "per span",
    },
    "captioner": {
        "cosine": "cosine",
        "cosine_no_null": "cosine, no null",
        "cosine_of_mean": "always the mean",
        "cosine_of_caption": "cosine of caption",
        "accuracy": "accuracy",
        "span_accuracy": "per span",
    },
    "aligner": {
        "recall_at_1": "R@1",
        "recall_at_5": "R@5",
        "gallery": "gallery",
        "chance_at_1": "chance@1",
        "top_1": "Top-1",
        "span_accuracy": "per span",
    },
}
_COLUMNS["forest"] = _COLUMNS["classifier"] | {"frame_split_accuracy": "frame split: accuracy"}
RETRIEVAL_COLUMNS = {
    "recall_at_1": "R@1",
    "recall_at_5": "R@5",
    "gallery": "gallery",
    "chance_at_1": "chance@1",
    "chance_at_5": "chance@5",
}


def flat(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the scores under `without_null` at the top level, as `NAME_no_null`."""
    without = scores.get("without_null", {})
    return {**scores, **{f"{name}_no_null": value for name, value in without.items()}}


def columns_of(metrics: Mapping[str, Any]) -> dict[str, str]:
    scores = flat(metrics)
    return {key: heading for key, heading in _COLUMNS[metrics["task"]].items() if key in scores}


def tables_of(metrics: Mapping[str, Any]) -> dict[str, list[list[Any]]]:
    """The tables that both the terminal and the report show, by title, each with its header."""
    columns = columns_of(metrics)

    def table(first: str, rows: Mapping[str, Mapping[str, Any]]) -> list[list[Any]]:
        cells = ([name, *map(flat(scores).get, columns)] for name, scores in rows.items())
        return [[first, *columns.values()], *cells]

    tables = {"Per person": table(metrics["split"], metrics["per_subject"])}
    tables["Per person"] += table("", {"all": metrics})[1:]
    if by := metrics.get("by"):
        tables[f"By {by['attribute']}"] = table(f"by {by['attribute']}", by["groups"])
    if streams := metrics.get("per_stream"):
        key = metrics["headline"]
        tables["Per stream"] = [["stream", f"{columns[key]} alone", "without it", "adds"]] + [
            [name, stream["alone"].get(key), stream["without"].get(key), f"{stream['adds']:+.3f}"]
            for name, stream in streams.items()
        ]
    if stages := metrics.get("class_counts"):
        rows = ([name, *(counts[name] for counts in stages.values())] for name in stages["real"])
        tables["Training rows after each stage"] = [["class", *stages], *rows]
    if pairs := metrics.get("retrieval"):
        shown = {"from": "from", "to": "to", **RETRIEVAL_COLUMNS}
        tables["Retrieval"] = [[*shown.values()], *([pair[key] for key in shown] for pair in pairs)]
    return tables


def as_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}" if abs(cell) <= 1.5 else f"{cell:.0f}"
    return "" if cell is None else str(cell)
