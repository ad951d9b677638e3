"""Sensor streams as one table of labelled time steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harlab.data.batches import tile
from harlab.data.module import WindowDataModule
from harlab.data.signals import Part, Signals, WindowSequences
from harlab.data.spec import InputSpec
from harlab.data.targets import Targets
from harlab.errors import HarlabError, listing
from harlab.recording import NULL

FEWEST_ROWS = 20
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class LabelledRows:
    streams: list[InputSpec]
    classes: tuple[str, ...]
    values: np.ndarray
    """`[row, column]`: the streams' channels side by side, at the streams' one rate."""
    labels: np.ndarray
    segments: np.ndarray
    """Each row's segment number. A segment is an unbroken stretch of one class."""

    @property
    def columns(self) -> list[str]:
        return [f"{stream.name}.{name}" for stream in self.streams for name in stream.channels]

    def take(self, rows: np.ndarray) -> "LabelledRows":
        return replace(
            self, values=self.values[rows], labels=self.labels[rows], segments=self.segments[rows]
        )


def rows_of(module: WindowDataModule, parts: Sequence[Part]) -> LabelledRows:
    """Every time step of `parts` that has a label and all of the sensors."""
    if not (streams := [stream for stream in module.spec.inputs if stream.kind == "sensor"]):
        raise HarlabError(
            f"Only sensors are synthesized, and {listing(module.spec.streams)} is none."
        )
    if module.spec.concurrent:
        raise HarlabError("A synthetic row has one class: set --data.concurrent false.")
    step = 1 / streams[0].rate
    spec = module.spec.model_copy(update={"window": step, "hop": step})
    signals = Signals(module.dataset.recordings, module.tracks, streams, step)
    targets, blocks = Targets(module.truth, signals, spec, spec.classes), []
    for number, part in enumerate(parts):
        owners, starts = tile([part], spec, 1)
        for first in range(0, len(starts), _ROWS_AT_ONCE):
            block = slice(first, first + _ROWS_AT_ONCE)
            windows = WindowSequences.inside(owners[block], starts[block], np.ones((1, 1)))
            values, present = signals.cut(windows)
            labels = targets.of(windows).numpy()[:, 0]
            kept = np.all([mask.numpy()[:, 0] for mask in present.values()], 0) & (labels >= 0)
            table = np.concatenate([x.numpy()[:, 0, 0] for x in values.values()], 1)
            steps = np.flatnonzero(kept) + first + number * 2**40  # no two parts are adjacent
            blocks.append((table[kept], labels[kept], steps))
    table, labels, steps = map(np.concatenate, zip(*blocks, strict=True))
    breaks = (np.diff(steps, prepend=-2) != 1) | (np.diff(labels, prepend=-1) != 0)
    return LabelledRows(streams, spec.classes, table, labels, breaks.cumsum())


def worth_synthesizing(rows: LabelledRows) -> tuple[LabelledRows, list[str]]:
    """Drops the null class, as SOS does, and classes of too few rows, which a note names."""
    counts = np.bincount(rows.labels, minlength=len(rows.classes))
    work = np.array(rows.classes) != NULL
    if not (kept := work & (counts >= FEWEST_ROWS)).any():
        raise HarlabError(
            f"No class of work has {FEWEST_ROWS} rows in which every sensor has signal."
        )
    rare = np.array(rows.classes)[work & ~kept]
    note = f"Not synthesized, as these people have under {FEWEST_ROWS} rows of it: {listing(rare)}."
    return rows.take(kept[rows.labels]), [note] if len(rare) else []
