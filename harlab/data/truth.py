"""What the labels say about each instant: the one reading that training and scoring share."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from harlab.data.cache import Entry
from harlab.recording import NULL, Interval, Recording, Segment, Span, label_key

CONCURRENT_SHARE = 0.05
"""Less overlap than this share of the labelled time is taken for loose boundaries."""


def spans_of(recording: Recording) -> list[Span]:
    """Through the cache, since placing dated labels takes a read of every stream."""
    entry = Entry(
        ("spans", recording.spans_key),
        lambda _: {"spans": [(span.start, span.end, span.values) for span in recording.spans()]},
    )
    return [Span(*row) for row in entry.facts["spans"]]


def segments_of(
    spans: Iterable[Span], column: str, excluded: Collection[str], null_over: list[Interval]
) -> list[Segment]:
    """Disjoint segments in order. Unlabelled time within `null_over` becomes the null class.

    Time under an excluded label stays unlabelled; it is not null.
    """
    named = sorted((s.start, s.end, s.values[column]) for s in spans if column in s.values)
    waiting = [(start, end, 1, label) for start, end, label in named if end > start]
    waiting = sorted([*waiting, *((start, end, 0, NULL) for start, end in null_over)], reverse=True)
    dropped = {label_key(label) for label in excluded}
    segments: list[Segment] = []
    open_spans: list[tuple[float, float, int, str]] = []
    for start, end in pairwise(sorted({edge for span in waiting for edge in span[:2]})):
        while waiting and waiting[-1][0] <= start:
            began, ends, is_span, label = waiting.pop()
            heapq.heappush(open_spans, (ends, began, is_span, label))
        while open_spans and open_spans[0][0] <= start:
            heapq.heappop(open_spans)
        real = [span for span in open_spans if span[2]] or open_spans
        latest_first = sorted(real, key=lambda span: (-span[1], span[0]))
        labels = tuple(
            dict.fromkeys(span[3] for span in latest_first if label_key(span[3]) not in dropped)
        )
        if labels:
            segments.append(Segment(start, end, labels))
    return segments


def overlap_much(segments: Sequence[Segment]) -> bool:
    seconds = [(end - start, len(set(map(label_key, labels)))) for start, end, labels in segments]
    shared = sum(length for length, classes in seconds if classes > 1)
    return shared > CONCURRENT_SHARE * sum(length for length, _ in seconds)


def class_names(segments: Iterable[Segment]) -> tuple[str, ...]:
    """Each class once, in its most frequent spelling."""
    spellings = Counter(label for segment in segments for label in segment.labels)
    names = {label_key(label): label for label, _ in reversed(spellings.most_common())}
    return tuple(NULL if key == NULL else names[key] for key in sorted(names))
