"""The checks of the input for a live stream: those of `predict`, on the last minutes of rows."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO

import numpy as np

from harlab.data import corrections
from harlab.data.cache import Facts, MemoryEntry, write_rows
from harlab.data.sensor_stream import SensorStream
from harlab.data.spec import InputSpec, Spec
from harlab.data.tracks import Track
from harlab.dsp import causal
from harlab.dsp.channels import conversion
from harlab.dsp.faults import mixed
from harlab.dsp.timing import grid_range, tidy
from harlab.dsp.wear import LEAST_SECONDS
from harlab.errors import HarlabError, listing
from harlab.recording import Interval, Recording, Signal, Stream

log = logging.getLogger(__name__)

_LONGEST_MEMORY = 1200
_RATE = 24.0
"""Of the rows in which the turning of gravity is followed."""


class CheckedRows:
    """One stream's past, and what the checks have made of it. A correction stays once made."""

    def __init__(self, spec: Spec, stream: InputSpec, channels: Sequence[str]) -> None:
        self.spec, self.channels, self.learnt = (
            stream,
            tuple(channels),
            spec.statistics[stream.name],
        )
        self.units: tuple[str | None, ...] = ()
        stillness = (vector.longest_stillness or 0 for vector in self.learnt.vectors.values())
        self._memory = min(2 * max([LEAST_SECONDS, *stillness]) + 10, _LONGEST_MEMORY)
        self._times, self._values = np.empty(0), np.empty((0, len(channels)), np.float32)
        self._matrix = np.eye(len(channels), dtype=np.float32)
        self._offset = np.zeros(len(channels), np.float32)
        self._masks: dict[str, list[Interval]] = {}
        self._said: set[str] = set()
        self.is_corrected = False
        self._resting: tuple[np.ndarray, float] | None = None
        self.unusable: list[Interval] = []
        self.unworn: list[Interval] = []

    def remember(self, times: np.ndarray, values: np.ndarray) -> None:
        kept = self._times > times[-1] - self._memory
        self._times = np.append(self._times[kept], times)
        self._values = np.vstack([self._values[kept], values])

    def signal(self, times: np.ndarray, values: np.ndarray) -> Signal:
        """The past and these latest rows, with the corrections so far."""
        times, values = tidy(np.append(self._times, times), np.vstack([self._values, values]))
        return Signal(times, self._corrected(values), self.channels, self.units)

    def _corrected(self, rows: np.ndarray) -> np.ndarray:
        return mixed(rows, self._matrix) - self._offset

    def take_over(self, stream: SensorStream) -> None:
        matrix, offset = np.eye(len(self.channels)), np.zeros(len(self.channels))
        units = list(self.units)
        for motion in (motion for motion in stream.motions if motion.terms):
            matrix[:, motion.track_columns], offset[motion.track_columns] = 0, motion.offset
            for track, columns, gain in motion.terms:
                if track is not stream.track:
                    raise HarlabError(
                        f"Stream {self.spec.name}: {motion.name} holds gravity, and the model "
                        "learnt without it. Send the linear acceleration."
                    )
                matrix[columns, motion.track_columns] += gain
            self.is_corrected = True
            for column in motion.track_columns:
                units[column] = motion.model_unit
        self._matrix = (self._matrix @ matrix).astype(np.float32)
        self._offset = (self._offset @ matrix + offset).astype(np.float32)
        self.units = tuple(units)
        self._stay_unworn(stream)
        self._masks, unusable = corrections.masks_of(stream, self.learnt)
        self.unusable, self.unworn = unusable + stream.unworn, stream.unworn
        if notes := [note for note in corrections.notes_on(stream) if note not in self._said]:
            log.warning("Corrected: %s.", "; ".join(f"{self.spec.name}: {note}" for note in notes))
            self._said.update(notes)
            if unusable:
                log.warning("%s gives no decisions for as long as that lasts.", self.spec.name)

    def _stay_unworn(self, stream: SensorStream) -> None:
        """A sensor that lies somewhere is not worn again until it moves."""
        motions = [motion for motion in stream.motions if motion.vector.quantity == "acceleration"]
        if not motions:
            return
        latest = stream.seconds.columns(motions[0].vector.columns).rows(slice(-3, -1))
        if stream.unworn and stream.unworn[-1][1] == np.inf:
            self._resting = latest.mean.mean(0), float(latest.movement.max())
        elif self._resting:
            mean, noise = self._resting
            distance = np.hypot(np.linalg.norm(latest.mean - mean, axis=1), latest.movement)
            if (distance <= 3 * noise).all():
                stream.unworn = [(-np.inf, np.inf)]
            else:
                self._resting = None

    def for_model(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """In the model's channels and units, with NaN where a channel is masked."""
        rows, wanted = self._corrected(rows), self.spec
        converted = np.full((len(rows), len(wanted.channels)), np.nan, np.float32)
        for place, (name, unit) in enumerate(zip(wanted.channels, wanted.units, strict=True)):
            if name in self.channels:
                column = self.channels.index(name)
                if (factor := conversion(self.units[column], unit)) is None:
                    raise HarlabError(
                        f"Stream {wanted.name} is in {listing(self.units)}, which does not "
                        f"convert to the model's {listing(wanted.units)}."
                    )
                sound = np.searchsorted(np.ravel(self._masks[name]), times, "right") % 2 == 0
                converted[sound, place] = rows[sound, column] * factor
        return converted


def check(spec: Spec, signals: Sequence[tuple[CheckedRows, Signal]]) -> None:
    """All streams together, as a gyroscope may be in another one than its accelerometer."""
    streams = {
        rows.spec.name: Stream(rows.spec.name, None, partial(_itself, signal))
        for rows, signal in signals
    }
    recording = Recording("live", "rows", streams, list, None, lambda: None)
    tracks = {rows.spec.name: _track(signal) for rows, signal in signals}
    by_name = {rows.spec.name: rows for rows, _ in signals}
    for stream in corrections.checked([recording], [tracks], spec):
        by_name[stream.spec.name].take_over(stream)


def _itself(signal: Signal) -> Signal:
    return signal


def _track(signal: Signal) -> Track:
    """The latest sample at each step, which is quick, and enough for the checks."""
    times, values = causal.completed(signal.times, signal.values, np.zeros(len(signal.channels)))
    stretches = causal.covered(times, 1 / _RATE)
    pieces = [grid_range(*stretch, _RATE) for stretch in stretches]

    def build(file: BinaryIO) -> Facts:
        for piece in pieces:
            instants = np.arange(piece.start, piece.stop) / _RATE
            write_rows(file, values[(np.searchsorted(times, instants, "right") - 1).clip(0)])
        return {}

    entry = MemoryEntry(build)
    return Track(entry, "sensor", signal.channels, signal.units, _RATE, _RATE, pieces, stretches)
