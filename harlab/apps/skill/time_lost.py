"""The time that each step loses against the reference workers."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from harlab.movement.references import References


def reference_durations(
    spans: pd.DataFrame,
    reference_spans: pd.DataFrame,
    saved: References | None,
    same_person: Callable[[str], Collection[str]],
) -> pd.Series:
    """For each of `spans`, the mean duration of other people's good spans of its activity.

    A reference span counts whether or not the sensors saw it, since its label gives its time.
    """
    references = References(reference_spans, reference_spans[[]], reference_spans[[]])
    references = references.merged_with(saved) if saved else references
    seconds = pd.Series(np.nan, spans.index)
    for (subject, label), rows in spans.groupby(["subject", "label"]):
        good = references.rated(label, same_person(subject), best_only=True)
        seconds[rows.index] = references.spans.duration[good.index].mean()
    return seconds


def ranked_steps(workers: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The steps by the seconds that `workers`, as in `metrics.json`, lose in them.

    One worker's gain does not make up for another's loss.
    """
    by_step: dict[str, dict[str, Any]] = {}
    for name, worker in workers.items():
        for label, activity in worker["activities"].items():
            if activity["longer_by"] is not None:
                by_step.setdefault(label, {})[name] = activity
    steps = []
    for label, activities in by_step.items():
        lost = sum(max(0, a["longer_by"]) * a["spans"] for a in activities.values())
        longer_by, slowest = max((a["longer_by"], name) for name, a in activities.items())
        steps.append(
            {"label": label, "seconds": round(lost, 3), "slowest": slowest, "longer_by": longer_by}
        )
    return sorted(steps, key=lambda step: (-step["seconds"], -step["longer_by"]))
