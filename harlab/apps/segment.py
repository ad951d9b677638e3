"""Tasks cut out of unlabelled recordings, as spans to edit."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from harlab.datasets import open_dataset
from harlab.dsp import segmentation
from harlab.dsp.channels import conversion, vectors
from harlab.dsp.resample import on_common_grid
from harlab.errors import HarlabError, listing, unknown
from harlab.recording import MODEL_LABELLED, Interval, Recording, Signal, Span
from harlab.training import label_folder

log = logging.getLogger(__name__)

RATE = 100
Method = Literal["onsets", "jumps"]


def segment(
    data: str | Path,
    method: Method = "onsets",
    stream: str | None = None,
    *,
    shortest: float = 15.0,
    threshold: float | None = None,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Cuts recordings into tasks, and returns them as `subject, recording, start, end, label`.

    With `out`, it also writes a label table for each recording, and a `dataset.yaml` for them.
    """
    label_folder.check_free(out, data, overwrite)
    opened = open_dataset(data, dataset)
    rows, spans, skipped = [], {}, []
    if stream and stream.casefold() not in opened.streams:
        raise unknown("stream", stream, opened.streams)
    for recording in opened.recordings:
        if isinstance(signal := _acceleration(recording, stream), str):
            skipped.append(f"{recording}: {signal}")
            continue
        tasks = _tasks(recording, signal, method, shortest, threshold)
        if not tasks:
            log.warning("%s: no task was found. Try a lower --threshold or --shortest.", recording)
        named = [(start, end, f"task {n}") for n, (start, end) in enumerate(tasks, 1)]
        rows += [(recording.subject, recording.name, *task) for task in named]
        spans[str(recording)] = [
            Span(start, end, {"label": label, MODEL_LABELLED: f"label by {method}"})
            for start, end, label in named
        ]
    if not spans:
        raise HarlabError(skipped[0])
    for reason in skipped:
        log.warning("%s It is left out.", reason)
    if out is not None:
        with label_folder.writing(out, "tasks", overwrite) as (_, staging):
            label_folder.write(staging, opened, spans)
    return pd.DataFrame(rows, columns=["subject", "recording", "start", "end", "label"])


def _acceleration(recording: Recording, stream: str | None) -> Signal | str:
    """The first accelerometer that is not flat, or the reason why there is none."""
    names = [stream.casefold()] if stream else list(recording.streams)
    reason = f"segmenting needs an accelerometer (such as acc_x), and {listing(names)} has none."
    for name in names:
        if name not in recording.streams:
            return f"there is no stream {name}."
        signal = recording.streams[name].load()
        for vector in vectors(name, signal.channels):
            if vector.quantity == "acceleration" and isinstance(signal, Signal):
                values, unit = signal.values[:, vector.columns], signal.units[vector.columns[0]]
                if np.nanstd(values, 0).max() > 1e-6 * np.nanmax(np.abs(values)):
                    return Signal(signal.times, values, ("x", "y", "z"), (unit,) * 3)
                reason = f"{name} is flat."
    return reason


def _tasks(
    recording: Recording, signal: Signal, method: Method, shortest: float, threshold: float | None
) -> list[Interval]:
    factor = signal.units[0] and conversion(signal.units[0], "m/s^2")
    if method == "jumps" and not factor and not threshold:
        raise HarlabError(
            f"{recording}: the unit of acceleration is unknown. State `units` in dataset.yaml, or "
            "give --threshold in the file's own unit."
        )
    cut = segmentation.by_jumps if method == "jumps" else segmentation.by_onsets
    tasks = []
    for grid, rows in on_common_grid([signal], RATE):
        if len(grid) >= shortest * RATE and (up := segmentation.vertical(rows, RATE)).any():
            spans = cut(up * (factor or 1), RATE, shortest, threshold)
            tasks += [
                (round(a + grid.start / RATE, 2), round(b + grid.start / RATE, 2)) for a, b in spans
            ]
    return tasks
