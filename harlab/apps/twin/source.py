"""What every source of the twin gives: its streams, and their rows as they come."""

import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from harlab.kinematics.skeleton import Axes
from harlab.recording import Attribute, Dataset, Signal, Span

Rows = tuple[np.ndarray, np.ndarray]
"""Times, and values `[row, channel]`."""
Block = dict[str, Rows]
"""By stream, its next rows."""


class Source:
    backlog = 1024
    """How many blocks may wait for their analysis."""
    can_wait = True
    """It loses nothing when its blocks are not taken at once."""
    is_in_order = True
    can_repeat = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.streams: dict[str, Signal] = {}
        """Each with its channels, units and kind, but no rows. Known once `open` has returned."""
        self.axes: Axes | None = None
        """Of its skeleton, where they are known beforehand."""
        self.subject = ""
        self.dataset: Dataset | None = None
        """That of a replayed recording."""
        self.attributes: Mapping[str, Attribute] = {}
        self.labels: Sequence[Span] = ()
        self.newest: dict[str, np.ndarray] = {}
        """By stream, the latest row. The figure is drawn from it, ahead of any analysis."""
        self.arrival = -math.inf
        """When the latest row came, by `time.monotonic`."""

    def open(self) -> None:
        """Waits until the streams are known."""

    def blocks(self, stopping: threading.Event) -> Iterator[Block]:
        raise NotImplementedError

    def notes(self) -> list[str]:
        return []

    def close(self) -> None:
        pass

    def _arrived(self, rows: Mapping[str, np.ndarray]) -> None:
        self.newest, self.arrival = {**self.newest, **rows}, time.monotonic()


def without_rows(channels: Sequence[str], units: Sequence[str | None]) -> Signal:
    values = np.empty((0, len(channels)), np.float32)
    return Signal(np.empty(0), values, tuple(channels), tuple(units))


def joined(pieces: Sequence[Rows]) -> Rows:
    times, values = zip(*pieces, strict=True)
    return np.concatenate(times), np.concatenate(values)
