"""The ground truth: spans turned into disjoint segments, for training and scoring alike."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from harlab.data.cache import Entry
from harlab.recording import NULL, Interval, Recording, Segment, Span, label_key, merge_intervals

CONCURRENT_SHARE = 0.05
"""Less overlap than this share of the labelled time is taken for loose boundaries."""


def spans_of(recording: Recording) -> list[Span]:
    """Through the cache, since placing dated labels takes a read of every stream."""
    if recording.spans_key is None:
        return recording.spans()
    entry = Entry(
        ("spans", recording.spans_key),
        lambda _: {"spans": [(span.start, span.end, span.values) for span in recording.spans()]},
    )
    return [Span(*row) for row in entry.facts["spans"]]


def is_excluded(span: Span, column: str, keys: Collection[str]) -> bool:
    """The column `label` is matched too, so that a caption or verb can be excluded by its class."""
    labels = (label_key(span.values.get(name, "")) for name in (column, "label"))
    return bool(span.mark) or any(label in keys for label in labels)


def excluded_time(recording: Recording, column: str, excluded: Collection[str]) -> list[Interval]:
    keys = set(map(label_key, excluded))
    return merge_intervals(
        (span.start, span.end) for span in spans_of(recording) if is_excluded(span, column, keys)
    )


def segments_of(
    spans: Iterable[Span], column: str, excluded: Collection[str], null_over: list[Interval]
) -> list[Segment]:
    """Disjoint segments in order. Unlabelled time within `null_over` becomes the null class.

    Time under an excluded label stays unlabelled; it is not null.
    """
    dropped = {label_key(label) for label in excluded}
    pending = [
        (span.start, span.end, 1, "" if is_excluded(span, column, dropped) else span.values[column])
        for span in spans
        if column in span.values and span.end > span.start
    ]
    null = "" if NULL in dropped else NULL
    pending = sorted([*pending, *((start, end, 0, null) for start, end in null_over)], reverse=True)
    segments: list[Segment] = []
    open_spans: list[tuple[float, float, int, str]] = []
    for start, end in pairwise(sorted({edge for span in pending for edge in span[:2]})):
        while pending and pending[-1][0] <= start:
            began, ends, is_span, label = pending.pop()
            heapq.heappush(open_spans, (ends, began, is_span, label))
        while open_spans and open_spans[0][0] <= start:
            heapq.heappop(open_spans)
        real = [span for span in open_spans if span[2]] or open_spans
        latest_first = sorted(real, key=lambda span: (-span[1], span[0]))
        if labels := tuple(dict.fromkeys(span[3] for span in latest_first if span[3])):
            segments.append(Segment(start, end, labels))
    return segments


def labels_are_concurrent(segments: Sequence[Segment]) -> bool:
    seconds = [(end - start, len(set(map(label_key, labels)))) for start, end, labels in segments]
    shared = sum(length for length, classes in seconds if classes > 1)
    return shared > CONCURRENT_SHARE * sum(length for length, _ in seconds)


def class_order(key: str) -> tuple[float, str]:
    """Numbers come first and by value, so that the classes 0 to n have their own index."""
    return float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else math.inf, key


def class_names(segments: Iterable[Segment]) -> tuple[str, ...]:
    """Each class once, in its most frequent spelling."""
    spellings = Counter(label for segment in segments for label in segment.labels)
    names = {label_key(label): label for label, _ in reversed(spellings.most_common())}
    return tuple(NULL if key == NULL else names[key] for key in sorted(names, key=class_order))
