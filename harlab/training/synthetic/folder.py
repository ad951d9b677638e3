"""Synthetic rows as an ordinary data folder."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from harlab.files import as_csv
from harlab.io.description import PROVENANCE_FILE
from harlab.progress import with_progress
from harlab.training.synthetic.orders import arranged
from harlab.training.synthetic.rows import LabelledRows
from harlab.training.synthetic.settings import Synthesis

SUBJECT = "synthetic"
_ROWS_AT_ONCE = 2**16


def write_folder(
    folder: Path,
    real: LabelledRows,
    settings: Synthesis,
    sample: Callable[[np.ndarray], np.ndarray] | None,
    people: Mapping[str, Sequence[str]],
    seed: int,
) -> LabelledRows:
    """One recording for each pass over the real rows, written in pieces. Returns the first one.

    `sample` makes rows of the given classes; without it the real ones are rearranged. `people` are
    the subjects that `real` is from, with the fingerprints of their recordings.
    """
    random, size = np.random.default_rng(seed), len(real.labels)
    units = real.segments if settings.unit == "segment" else np.arange(size)
    origin = yaml.safe_dump({"people": {name: list(marks) for name, marks in people.items()}})
    first_blocks = []
    for number in with_progress(range(math.ceil(settings.amount)), "Writing"):
        recording = folder / SUBJECT / f"r{number + 1:04}"
        recording.mkdir(parents=True)
        (recording / PROVENANCE_FILE).write_text(origin, encoding="utf-8")
        count = max(1, round(size * min(1, settings.amount - number)))
        chosen = arranged(real.labels, units, settings.order, count, random)
        labels = real.labels[chosen]
        for start in range(0, len(chosen), _ROWS_AT_ONCE):
            block = chosen[start : start + _ROWS_AT_ONCE]
            values = sample(real.labels[block]) if sample else real.values[block]
            _append(recording, real, values, start)
            if number == 0:
                first_blocks.append(values)
        segments = np.cumsum(np.diff(labels, prepend=-1) != 0)
        edges = np.flatnonzero(np.diff(segments, prepend=0, append=0))
        seconds = (edges / real.streams[0].rate).round(6)
        spans = {
            "start": seconds[:-1],
            "end": seconds[1:],
            "label": np.array(real.classes)[labels[edges[:-1]]],
        }
        (recording / "labels.csv").write_text(as_csv(pd.DataFrame(spans)), encoding="utf-8")
        if number == 0:
            values = np.concatenate(first_blocks)
            first = LabelledRows(real.streams, real.classes, values, labels, segments)
    return first


def _append(recording: Path, real: LabelledRows, values: np.ndarray, start: int) -> None:
    edges = np.cumsum([len(stream.channels) for stream in real.streams])[:-1]
    for stream, block in zip(real.streams, np.split(values, edges, 1), strict=True):
        header = [
            f"{c} ({unit})" if unit else c
            for c, unit in zip(stream.channels, stream.units, strict=True)
        ]
        table = pd.DataFrame(block, columns=header)
        table.insert(0, "time (s)", ((start + np.arange(len(block))) / stream.rate).round(6))
        table.to_csv(recording / f"{stream.name}.csv", mode="a", header=not start, index=False)
