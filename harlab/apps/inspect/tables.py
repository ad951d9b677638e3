"""What `inspect` found, in words and tables."""

from collections.abc import Mapping
from typing import Any

from harlab.errors import listing


def coverage(found: Mapping[str, Any]) -> str:
    return (
        f"{found['spans']} spans cover {found['label_coverage']:.0%} of {found['duration']:.1f} s."
    )


def channels_of(stream: Mapping[str, Any]) -> str:
    if stream.get("backbone") or stream.get("motion"):
        return " and ".join(filter(None, [stream["backbone"], stream["motion"] and "motion"]))
    pairs = zip(stream["channels"], stream["units"], strict=True)
    return listing((f"{name} ({unit})" if unit else name for name, unit in pairs), 9)


def tables(found: Mapping[str, Any]) -> dict[str, list[list[Any]]]:
    """What the terminal and the page show alike."""

    def rates(stream: Mapping[str, Any]) -> str:
        return " to ".join(
            dict.fromkeys(
                f"{r:.4g}" if r < 1000 else f"{r:.0f}"
                for r in stream.get("rate_range", [stream["rate"]])
            )
        )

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
            for s in found["streams"]
        ],
        "Labels": [
            ["label", "seconds"],
            *([name, f"{own:.1f}"] for name, own in found["labels"].items()),
        ],
        "Files passed over": [["passed over", "why"], *map(list, found["passed_over"].items())],
    }
    return {heading: rows for heading, rows in cells.items() if len(rows) > 1}
