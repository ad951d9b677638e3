"""How a live stream's sensors are worn, from its past alone. `predict` finds the same turns."""

import logging
import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from harlab.data.mounting import note_on
from harlab.data.spec import InputSpec, Spec
from harlab.data.worn_sensors import OFFSETS, StreamVector, describe_scaled, known_sensors
from harlab.dsp.faults import mixed
from harlab.dsp.motion_density import SECONDS, without_rotation
from harlab.dsp.mounting import OnlineMounting
from harlab.dsp.timing import sample_position
from harlab.recording import Interval

log = logging.getLogger(__name__)


class Rows(Protocol):
    spec: InputSpec
    rate: float

    @property
    def usable(self) -> list[Interval]: ...

    def window(self, instants: np.ndarray) -> np.ndarray: ...


class LiveMounting:
    def __init__(self, spec: Spec, streams: Sequence[Rows]) -> None:
        self._streams = {rows.spec.name: rows for rows in streams}
        self._sensors = known_sensors(spec.inputs, spec.motion)
        self._searches = [OnlineMounting(motion.density) for _, motion in self._sensors]
        self._turns = [np.eye(3) for _ in self._sensors]
        self._ends = [-math.inf for _ in self._sensors]
        """Of the last window that each sensor's search has seen."""

    def follow(self, now: float) -> None:
        """Takes in the latest whole window before `now`."""
        end = math.floor(sample_position(now, 1 / SECONDS)) * SECONDS
        for place, (sensor, motion) in enumerate(self._sensors):
            if end <= self._ends[place]:
                continue
            vectors = filter(None, (sensor.acceleration, sensor.rotation))
            samples = [self._samples(one, end - SECONDS) for one in vectors]
            description = describe_scaled(samples, motion.scales)
            if np.isfinite(without_rotation(description)).all():
                turn = self._searches[place].step(description[0], end - SECONDS)
                if (turn != self._turns[place]).any():
                    name = sensor.acceleration.stream.name
                    log.warning("Corrected: %s: %s.", name, note_on(sensor, turn, end))
                self._turns[place], self._ends[place] = turn, end

    def _samples(self, one: StreamVector, start: float) -> np.ndarray:
        rows = self._streams.get(one.stream.name)
        if not rows or not any(a <= start and start + SECONDS <= b for a, b in rows.usable):
            return np.full((1, len(OFFSETS), 3), np.nan)
        instants = sample_position(start + OFFSETS, rows.rate).round() / rows.rate
        return rows.window(instants)[None, :, one.vector.columns]

    def turned(self, stream: InputSpec, rows: np.ndarray) -> np.ndarray:
        matrix = np.eye(len(stream.channels))
        for (sensor, _), turn in zip(self._sensors, self._turns, strict=True):
            matrix = matrix @ sensor.matrix(stream, turn)
        return mixed(rows, matrix)
