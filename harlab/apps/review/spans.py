"""The spans that a page sends: checked, and put into the form in which `fit` reads them."""

import math
import re
from collections.abc import Collection, Iterable, Sequence

from harlab.datasets.clock import MIN_LABEL_OVERLAP
from harlab.errors import HarlabError
from harlab.io.annotations.labels import is_time_column
from harlab.io.tables.table import split_header
from harlab.recording import MARKS, MODEL_LABELLED, Interval, Span, label_key

MAX_SPANS = 100_000
MAX_COLUMNS = 250
MAX_LABEL_LENGTH = 200
MAX_TEXT_LENGTH = 10_000
MAX_SECONDS = 1e8
"""Larger numbers would be read as dates."""
DECIMALS = 9
"""harlab reads times to the nanosecond."""
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def in_order(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: (span.start, -span.end))


def storable(span: Span) -> Span:
    """As a table can hold it. A column such as `start_ms` would replace the span's own times."""
    values = {
        f"source_{column}" if is_time_column(column) else column: value
        for column, value in span.values.items()
    }
    return Span(round(span.start, DECIMALS) + 0.0, round(span.end, DECIMALS) + 0.0, values)


def class_name(name: object) -> str:
    if not isinstance(name, str) or not (tidy := " ".join(name.split())):
        raise HarlabError("A class needs a name.")
    _check_text("label", tidy)
    return tidy


def parsed(rows: object) -> list[Span]:
    """From JSON. Runs of white space become one space, as in every label table."""
    if not isinstance(rows, list) or len(rows) > MAX_SPANS:
        raise HarlabError(f"`spans` should be a list of at most {MAX_SPANS:,} spans.")
    return in_order(map(_parsed_span, rows))


def _parsed_span(row: object) -> Span:
    if not isinstance(row, dict) or not isinstance(values := row.get("values", {}), dict):
        raise HarlabError("A span should have `start`, `end` and `values`.")
    if not all(isinstance(value, str) for value in values.values()):
        raise HarlabError("A span's values should be text.")
    tidy = {column: text for column, value in values.items() if (text := " ".join(value.split()))}
    if marks := tidy.get(MODEL_LABELLED):  # the reports look for `COLUMN by SOURCE`
        tidy[MODEL_LABELLED] = "; ".join(
            f"{mark} by review" if mark in ("label", "text") else mark for mark in marks.split("; ")
        )
    return storable(Span(_seconds(row.get("start")), _seconds(row.get("end")), tidy))


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise HarlabError("A span's `start` and `end` should be numbers of seconds.")
    if not abs(value) < MAX_SECONDS or math.isnan(value):
        raise HarlabError(f"A span's times should lie within {MAX_SECONDS:,.0f} s of zero.")
    return float(value)


def check_edit(
    spans: Sequence[Span], before: Sequence[Span], extent: Interval, classes: Collection[str]
) -> None:
    """Only what is new is checked, so that a point event or a long text of the data's own stays.

    `extent` is the recording's, and `classes` are the keys of the user's classes.
    """
    _check_times(spans, {(span.start, span.end) for span in before}, extent)
    cells = {cell for span in spans for cell in span.values.items()}
    for column, text in cells - {cell for span in before for cell in span.values.items()}:
        if not column or split_header(column)[0] != column or column.startswith("unnamed_"):
            raise HarlabError(
                f"{column[:60]!r} is no name for a column. Use lower-case words, joined by `_`."
            )
        _check_text(column, text)
    if len({column for column, _ in cells}) > MAX_COLUMNS:
        raise HarlabError(f"A label table holds at most {MAX_COLUMNS} columns.")
    for span in spans:
        key = label_key(span.values.get("label", ""))
        is_suggested = "label by " in span.values.get(MODEL_LABELLED, "") and not span.mark
        if key in MARKS and is_suggested and key not in classes:
            raise HarlabError(f"`{key}` is no class, so it cannot be accepted. Choose a class.")


def _check_text(column: str, text: str) -> None:
    limit = MAX_LABEL_LENGTH if column == "label" else MAX_TEXT_LENGTH
    if len(text) > limit:
        raise HarlabError(f"A span's {column} holds at most {limit:,} characters.")
    if _CONTROL_CHARACTER.search(text):
        raise HarlabError(f"A span's {column} cannot hold control characters.")


def _check_times(spans: Sequence[Span], earlier: Collection[Interval], extent: Interval) -> None:
    first, last = extent
    runs = f"the recording, which runs from {first:.10g} to {last:.10g} s"
    for span in spans:
        if (span.start, span.end) not in earlier:
            if span.end <= span.start:
                raise HarlabError(f"The span at {span.start:.10g} s should end after it starts.")
            if span.end <= first or span.start >= last:
                raise HarlabError(f"The span at {span.start:.10g} s lies outside {runs}.")
    inside = sum(max(0.0, min(span.end, last) - max(span.start, first)) for span in spans)
    if inside < MIN_LABEL_OVERLAP * sum(span.end - span.start for span in spans):
        raise HarlabError(f"`fit` would refuse these labels: most of them lie outside {runs}.")
