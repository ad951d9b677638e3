"""How much a stream moves at each instant: a signal that IMUs, microphones and cameras share."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from harlab.dsp.channels import triples, vectors
from harlab.dsp.flow import SIDE
from harlab.dsp.resample import resample
from harlab.dsp.timing import covered, grid_range
from harlab.recording import Audio, Signal, Video

RATE = 100
_BANDWIDTH = 15
_SOUND_RATE = 8000


class MotionEnergy(NamedTuple):
    """Sample `i` is at `(first + i) / RATE` seconds. Samples in a gap are NaN."""

    first: int
    curves: dict[str, np.ndarray]
    """`shaking` for any stream, and `turning` for one that senses rotation."""

    @property
    def times(self) -> np.ndarray:
        return (self.first + np.arange(len(self.curves["shaking"]))) / RATE


def _norm(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1)


def _of_signal(name: str, signal: Signal) -> MotionEnergy:
    grid = grid_range(signal.times[0], signal.times[-1] + 1e-6, RATE)
    instants = np.arange(grid.start, grid.stop) / RATE
    if signal.events:
        counts = np.histogram(signal.times, len(grid), (instants[0], instants[-1] + 1 / RATE))[0]
        return MotionEnergy(grid.start, {"shaking": uniform_filter1d(counts.astype(float), 10)})

    def rows(quantity: str | None) -> np.ndarray | None:
        sensors = (v for v in vectors(name, signal.channels) if v.quantity == quantity)
        columns = [column for vector in sensors for column in vector.columns]
        values = signal.values if quantity is None else signal.values[:, columns]
        return resample(signal.times, values, grid, RATE, _BANDWIDTH) if values.size else None

    def high_passed(x: np.ndarray) -> np.ndarray:
        return x - uniform_filter1d(x, RATE // 2, axis=0, mode="nearest")

    acceleration, rotation, curves = rows("acceleration"), rows("rotation"), {}
    if rotation is not None:
        curves = {"turning": _norm(rotation), "shaking": _norm(high_passed(rotation))}
    if acceleration is not None:
        curves["shaking"] = _norm(high_passed(acceleration))
    if not curves and (direction := rows("direction")) is not None:
        turning = _norm(np.gradient(direction, axis=0)) if len(grid) > 1 else np.zeros(1)
        curves = {"turning": turning, "shaking": turning}
    if not curves and (others := rows(None)) is not None:
        change = high_passed(others)
        same_unit = 3 * len(triples(signal.channels)) == len(signal.channels)
        curves["shaking"] = _norm(change if same_unit else change / change.std(0).clip(min=1e-12))
    gaps = np.searchsorted(np.ravel(covered(signal.times)), instants + 1e-6) % 2 == 0
    curves = {kind: np.where(gaps, np.nan, curve) for kind, curve in curves.items()}
    return MotionEnergy(grid.start, curves)


def _loudness(audio: Audio, grid: range) -> Iterator[np.ndarray]:
    size, buffer = _SOUND_RATE // RATE, np.empty(0, np.float32)
    for block in audio.sound((grid.start - 0.5) / RATE, _SOUND_RATE):
        buffer = np.concatenate([buffer, block])
        whole = len(buffer) // size * size
        yield buffer[:whole].reshape(-1, size).std(1)
        buffer = buffer[whole:]


def _frame_differences(video: Video) -> Iterator[tuple[float, float]]:
    frames = (
        (time, picture.square(SIDE, colour=False).astype(np.float32))
        for time, picture in video.pictures(video.start)
    )
    for then, before in islice(frames, 1):
        for time, frame in frames:
            if time > then:
                yield (then + time) / 2, float(np.abs(frame - before).mean())
                then, before = time, frame


def motion_energy(name: str, loaded: Signal | Video | Audio) -> MotionEnergy:
    if isinstance(loaded, Signal):
        return _of_signal(name, loaded)
    grid = grid_range(loaded.start, loaded.end, RATE)
    if isinstance(loaded, Audio):
        curve = uniform_filter1d(np.concatenate([*_loudness(loaded, grid), [0.0]]), 3)
    else:
        times, differences = np.array(list(_frame_differences(loaded)) or [(0, 0)]).T
        curve = np.interp(np.arange(grid.start, grid.stop) / RATE, times, differences)
    return MotionEnergy(grid.start, {"shaking": curve})
