"""How much of a timeline is `unknown` or `not worn`, in words."""

from collections import defaultdict

import pandas as pd

from harlab.recording import MARKS, merge_intervals
from harlab.report.figures import duration


def marked_time(timeline: pd.DataFrame) -> str:
    """Time under concurrent rows counts once."""
    intervals: dict[tuple[str, str], list[tuple[float, float]]] = {}
    seconds: dict[str, float] = defaultdict(float)
    for subject, recording, start, end, label, *_ in timeline.itertuples(index=False):
        intervals.setdefault((subject, recording), []).append((start, end))
        seconds[label] += end - start
    total = sum(end - start for rows in intervals.values() for start, end in merge_intervals(rows))
    amounts = (
        f'{duration(seconds[mark])} ({seconds[mark] / total:.1%}) is "{mark}"'
        if seconds[mark]
        else f'none is "{mark}"'
        for mark in MARKS
    )
    return f"Of the timeline's {duration(total)}, {' and '.join(amounts)}."
