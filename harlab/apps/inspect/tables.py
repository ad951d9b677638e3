"""The result of `inspect`, in words and tables."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from harlab.errors import listing
from harlab.report.figures import duration

MIN_SHARE_LOST = 0.01
"""Smaller losses of samples go unmentioned."""


def coverage(facts: Mapping[str, Any]) -> str:
    share, whole = facts["label_coverage"], duration(facts["duration"])
    if not facts["spans"]:
        return f"None of the {whole} is labelled. `harlab review` makes labels."
    return f"{facts['spans']} spans cover {share:.0%} of {whole}."


def channels_of(stream: Mapping[str, Any]) -> str:
    if stream.get("backbone") or stream.get("motion"):
        return " and ".join(filter(None, [stream["backbone"], stream["motion"] and "motion"]))
    pairs = zip(stream["channels"], stream["units"], strict=True)
    return listing((f"{name} ({unit})" if unit else name for name, unit in pairs), 9)


def tables(facts: Mapping[str, Any], most_names: int) -> dict[str, list[list[Any]]]:
    """What the terminal and the page show alike. `most_names` limits the files in a row."""

    def rates(stream: Mapping[str, Any]) -> str:
        limits = stream.get("rate_range", [stream["rate"]])
        texts = (f"{rate:.4g}" if rate < 1000 else f"{rate:.0f}" for rate in limits)
        lost = f", {stream['share_lost']:.0%} lost" * (stream["share_lost"] >= MIN_SHARE_LOST)
        return " to ".join(dict.fromkeys(texts)) + lost

    by_reason = defaultdict(list)
    for file, why in facts["passed_over"].items():
        by_reason[why].append(file)
    cells = {
        "Streams": [["stream", "kind", "recordings", "Hz", "seconds", "gaps", "channels"]]
        + [
            [
                s["name"],
                s["kind"],
                s.get("recordings", 1),
                rates(s),
                f"{s['duration']:.1f}",
                len(s["gaps"]),
                channels_of(s),
            ]
            for s in facts["streams"]
        ],
        "Labels": [
            ["label", "seconds"],
            *([name, f"{seconds:.1f}"] for name, seconds in facts["labels"].items()),
        ],
        "Files passed over": [
            ["passed over", "why"],
            *([listing(files, most_names), why] for why, files in by_reason.items()),
        ],
        "Left out": [["left out", "of", "in", "why"]]
        + [
            [part["what"], part["of"], listing(part["recordings"], 2), part["why"]]
            for part in facts["left_out"]
        ],
    }
    return {heading: rows for heading, rows in cells.items() if len(rows) > 1}
