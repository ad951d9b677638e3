"""Label Studio's JSON and JSON-MIN exports: time series, audio, video timelines and box tracks."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from harlab.errors import HarlabError
from harlab.io.annotations.base import MAX_BYTES, Tool, counted, span_table
from harlab.io.description import TimeDescription
from harlab.io.tables.table import Table, read_text

_LABEL_KEYS = ("timeserieslabels", "timelinelabels", "labels")


def _values(path: Path, export: Any, left_out: Counter[tuple[str, str]]) -> list[dict[str, Any]]:
    """The results of the task's last annotation that was not cancelled."""
    entries = export if isinstance(export, list) else [export]
    if entries and all("annotation_id" in entry for entry in entries):  # JSON-MIN
        tasks = {str(entry.get("id")): entries for entry in entries}
    else:
        tasks = {str(n): task["annotations"] for n, task in enumerate(entries)}
    if len(annotated := list(filter(None, tasks.values()))) > 1:
        raise HarlabError(f"{path} holds {len(annotated)} tasks. Export one for each recording.")
    annotations = annotated[0] if annotated else []
    kept = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    left_out["annotations", "cancelled"] += len(annotations) - len(kept)
    left_out["earlier annotations", "the task's last annotation counts"] += len(kept[:-1])
    if not kept:
        return []
    if "annotation_id" not in kept[-1]:
        return [result.get("value", {}) for result in kept[-1]["result"]]
    lists = (field for field in kept[-1].values() if isinstance(field, list))
    return [value for field in lists for value in field if isinstance(value, dict)]


def _frame_ranges(path: Path, value: dict[str, Any], rate: float | None) -> Iterator[Any]:
    """Frames count from 1, and a range includes its last."""
    if not rate:
        raise HarlabError(
            f"{path} counts frames, and does not say how many make a second. State the frameRate "
            "of the project's Video tag (24 where it has none) in dataset.yaml: "
            "`labels: {rate: 25}`."
        )
    for frames in value["ranges"]:
        yield f"{(frames['start'] - 1) / rate:.9f}", f"{frames['end'] / rate:.9f}"


def _box_track(value: dict[str, Any]) -> Iterator[Any]:
    """A box shows from an enabled key frame to the next key frame, or to the end of the video."""
    start = None
    for key_frame in sorted(value["sequence"], key=lambda key_frame: key_frame["time"]):
        start = key_frame["time"] if start is None else start
        if not key_frame["enabled"]:
            yield start, key_frame["time"]
            start = None
    if start is not None:
        yield start, max(start, value["duration"])


def _read(path: Path, settings: TimeDescription) -> Table:
    rows, left_out = [], Counter[tuple[str, str]]()
    try:
        export = json.loads(read_text(path, MAX_BYTES, settings.encoding))
        for value in _values(path, export, left_out):
            if not (labels := next(filter(None, map(value.get, _LABEL_KEYS)), None)):
                left_out["results", "no labelled region, but a choice, text or relation"] += 1
            elif not value.keys() & {"ranges", "sequence", "start"}:
                left_out["regions", "they have no time"] += 1
            else:
                if "ranges" in value:
                    times = list(_frame_ranges(path, value, settings.rate))
                elif "sequence" in value:
                    times = list(_box_track(value))
                else:
                    times = [(value["start"], value["end"])]
                rows += [
                    {"start": str(start), "end": str(end), "label": str(label)}
                    for start, end in times
                    for label in labels
                ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as e:
        raise HarlabError(f"{path} is not Label Studio's JSON export ({e!r:.80}).") from None
    table = span_table(path, dict(enumerate(rows, 1)), None)
    return replace(table, left_out=counted(left_out))


LABEL_STUDIO = Tool(
    "Label Studio", lambda path, head: re.search(r'"(annotations|annotation_id)"\s*:', head), _read
)
