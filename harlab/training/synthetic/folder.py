"""Synthetic rows as an ordinary data folder."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from harlab.files import as_csv
from harlab.io.description import ORIGIN_FILE
from harlab.progress import with_progress
from harlab.training.synthetic.orders import arranged
from harlab.training.synthetic.rows import Rows
from harlab.training.synthetic.settings import Synthesis

SUBJECT = "synthetic"
_ROWS_AT_ONCE = 2**16


def write_folder(
    folder: Path,
    real: Rows,
    settings: Synthesis,
    sample: Callable[[np.ndarray], np.ndarray] | None,
    people: Mapping[str, Sequence[str]],
    seed: int,
) -> Rows:
    """One recording for each pass over the real rows, written in pieces. Returns the first one.

    `sample` makes rows of the given classes; without it the real ones are rearranged. `people` are
    the subjects that `real` is from, with the marks of their recordings.
    """
    random, size, first = np.random.default_rng(seed), len(real.labels), []
    units = real.segments if settings.unit == "segment" else np.arange(size)
    for number in with_progress(range(math.ceil(settings.amount)), "Writing"):
        (place := folder / SUBJECT / f"r{number + 1:04}").mkdir(parents=True)
        origin = {"people": {name: list(marks) for name, marks in people.items()}}
        (place / ORIGIN_FILE).write_text(yaml.safe_dump(origin), encoding="utf-8")
        count = max(1, round(size * min(1, settings.amount - number)))
        chosen = arranged(real.labels, units, settings.order, count, random)
        labels = real.labels[chosen]
        for start in range(0, len(chosen), _ROWS_AT_ONCE):
            own = chosen[start : start + _ROWS_AT_ONCE]
            values = sample(real.labels[own]) if sample else real.values[own]
            _append(place, real, values, start)
            first += [values] * (number == 0)
        segments = np.cumsum(np.diff(labels, prepend=-1) != 0)
        edges = np.flatnonzero(np.diff(segments, prepend=0, append=0))
        seconds = (edges / real.streams[0].rate).round(6)
        spans = {
            "start": seconds[:-1],
            "end": seconds[1:],
            "label": np.array(real.classes)[labels[edges[:-1]]],
        }
        (place / "labels.csv").write_text(as_csv(pd.DataFrame(spans)), encoding="utf-8")
        if number == 0:
            written = Rows(real.streams, real.classes, np.concatenate(first), labels, segments)
    return written


def _append(place: Path, real: Rows, values: np.ndarray, start: int) -> None:
    edges = np.cumsum([len(stream.channels) for stream in real.streams])[:-1]
    for stream, own in zip(real.streams, np.split(values, edges, 1), strict=True):
        header = [
            f"{c} ({unit})" if unit else c
            for c, unit in zip(stream.channels, stream.units, strict=True)
        ]
        table = pd.DataFrame(own, columns=header)
        table.insert(0, "time (s)", ((start + np.arange(len(own))) / stream.rate).round(6))
        table.to_csv(place / f"{stream.name}.csv", mode="a", header=not start, index=False)
