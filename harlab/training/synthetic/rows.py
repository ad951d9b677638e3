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
class Rows:
    streams: list[InputSpec]
    classes: tuple[str, ...]
    values: np.ndarray
    """`[row, column]`: the streams' channels side by side, at the streams' one rate."""
    labels: np.ndarray
    segments: np.ndarray
    """Rows of one unbroken stretch of one class have one number."""

    @property
    def columns(self) -> list[str]:
        return [f"{stream.name}.{name}" for stream in self.streams for name in stream.channels]

    def take(self, chosen: np.ndarray) -> "Rows":
        own = {name: getattr(self, name)[chosen] for name in ("values", "labels", "segments")}
        return replace(self, **own)


def rows_of(module: WindowDataModule, parts: Sequence[Part]) -> Rows:
    """Every time step of `parts` that has a label and all of the sensors."""
    if not (streams := [own for own in module.spec.inputs if own.kind == "sensor"]):
        raise HarlabError(
            f"Only sensors are synthesized, and {listing(module.spec.streams)} is none."
        )
    if module.spec.concurrent:
        raise HarlabError("A synthetic row has one class: set --data.concurrent false.")
    step = 1 / streams[0].rate
    spec = module.spec.model_copy(update={"window": step, "hop": step})
    signals = Signals(module.dataset.recordings, module.tracks, streams, step)
    targets, found = Targets(module.truth, signals, spec, spec.classes), []
    for number, part in enumerate(parts):
        owners, starts = tile([part], spec, 1)
        for first in range(0, len(starts), _ROWS_AT_ONCE):
            own = slice(first, first + _ROWS_AT_ONCE)
            runs = WindowSequences.inside(owners[own], starts[own], np.ones((1, 1)))
            (values, present), labels = signals.cut(runs), targets.of(runs).numpy()[:, 0]
            kept = np.all([mask.numpy()[:, 0] for mask in present.values()], 0) & (labels >= 0)
            table = np.concatenate([x.numpy()[:, 0, 0] for x in values.values()], 1)
            found.append((table[kept], labels[kept], np.flatnonzero(kept) + first + number * 2**40))
    table, labels, places = map(np.concatenate, zip(*found, strict=True))
    breaks = (np.diff(places, prepend=-2) != 1) | (np.diff(labels, prepend=-1) != 0)
    return Rows(streams, spec.classes, table, labels, breaks.cumsum())


def worth_synthesizing(rows: Rows) -> tuple[Rows, list[str]]:
    """Without null, as in SOS, and without classes of too few rows; and a note on the latter."""
    counts = np.bincount(rows.labels, minlength=len(rows.classes))
    work = np.array(rows.classes) != NULL
    if not (kept := work & (counts >= FEWEST_ROWS)).any():
        raise HarlabError(
            f"No class of work has {FEWEST_ROWS} rows in which every sensor has signal."
        )
    thin = np.array(rows.classes)[work & ~kept]
    note = f"Not synthesized, as these people have under {FEWEST_ROWS} rows of it: {listing(thin)}."
    return rows.take(kept[rows.labels]), [note] * bool(len(thin))
