"""Model-made values in label tables: marked as such, and never in the place of a user's."""

from collections.abc import Mapping, Sequence

from harlab.recording import MODEL_LABELLED, Span


def filled(span: Span, column: str, value: str | None, source: str) -> Span:
    if column in span.values or not value:
        return span
    marks = [span.values.get(MODEL_LABELLED), f"{column} by {source}"]
    values = {**span.values, column: value, MODEL_LABELLED: "; ".join(filter(None, marks))}
    return Span(span.start, span.end, values)


def sticky(
    spans: Sequence[Span], column: str, classes: Mapping[str, str], source: str
) -> list[Span]:
    """A class holds from its sentence until another is named, through pauses and remarks.

    `classes` are by sentence. Time that the user labelled is left as it is.
    """
    ordered = sorted(spans, key=lambda span: span.start)
    by_user = [span for span in ordered if column in span.values]
    labelled, current, reached, upcoming = [], None, None, 0
    for span in ordered:
        if "text" not in span.values and column not in span.values:
            labelled.append(span)
            continue
        if current and reached is not None and span.start > reached:
            labelled.append(filled(Span(reached, span.start, {}), column, current, source))
        reached = span.end if reached is None else max(reached, span.end)
        while upcoming < len(by_user) and by_user[upcoming].end <= span.start:
            upcoming += 1
        overlaps = upcoming < len(by_user) and by_user[upcoming].start < span.end
        if column in span.values or overlaps:
            current = None
        else:
            current = classes[span.values["text"]] or current
        labelled.append(filled(span, column, current, source))
    return labelled
