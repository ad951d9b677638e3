"""The counted repetitions, as columns of `spans.csv` and as `repetitions.csv`."""

from collections.abc import Sequence

import pandas as pd

from harlab.movement.measures import Measurement

FILE_NAME = "repetitions.csv"
TEMPO = ("per_minute", "tempo_spread", "slowing")


def span_columns(measurements: Sequence[Measurement]) -> pd.DataFrame:
    """A row for each span, which is empty where its work does not repeat."""
    rows = [
        {"repetitions": counted.count, **{name: getattr(counted, name) for name in TEMPO}}
        if (counted := measurement.repetitions)
        else {}
        for measurement in measurements
    ]
    table = pd.DataFrame(rows, columns=["repetitions", *TEMPO], dtype=float)
    return table.astype({"repetitions": "Int64"})


def each_repetition(spans: pd.DataFrame, measurements: Sequence[Measurement]) -> pd.DataFrame:
    rows = [
        (span.subject, span.recording, start, end, span.label, span.start, number)
        for span, measurement in zip(spans.itertuples(), measurements, strict=True)
        if measurement.repetitions
        for number, (start, end) in enumerate(measurement.repetitions.intervals.tolist(), 1)
    ]
    columns = ["subject", "recording", "start", "end", "label", "span_start", "repetition"]
    return pd.DataFrame(rows, columns=columns)
