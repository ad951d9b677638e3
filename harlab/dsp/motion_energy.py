"""How much a stream stirs at each instant: what an IMU, a microphone and a camera all share."""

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


class Stirring(NamedTuple):
    """Step `i` is at `(first + i) / RATE` seconds, and NaN in a gap."""

    first: int
    curves: dict[str, np.ndarray]
    """`shaking` for any stream, and `turning` for one that senses rotation."""

    @property
    def times(self) -> np.ndarray:
        return (self.first + np.arange(len(self.curves["shaking"]))) / RATE


def _length(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1)


def _of_signal(name: str, signal: Signal) -> Stirring:
    grid = grid_range(signal.times[0], signal.times[-1] + 1e-6, RATE)
    instants = np.arange(grid.start, grid.stop) / RATE
    if signal.events:
        counts = np.histogram(signal.times, len(grid), (instants[0], instants[-1] + 1 / RATE))[0]
        return Stirring(grid.start, {"shaking": uniform_filter1d(counts.astype(float), 10)})

    def rows(quantity: str | None) -> np.ndarray | None:
        found = [
            c
            for own in vectors(name, signal.channels)
            if own.quantity == quantity
            for c in own.columns
        ]
        values = signal.values if quantity is None else signal.values[:, found]
        return resample(signal.times, values, grid, RATE, _BANDWIDTH) if values.size else None

    def quick(x: np.ndarray) -> np.ndarray:
        return x - uniform_filter1d(x, RATE // 2, axis=0, mode="nearest")

    acceleration, rotation, curves = rows("acceleration"), rows("rotation"), {}
    if rotation is not None:
        curves = {"turning": _length(rotation), "shaking": _length(quick(rotation))}
    if acceleration is not None:
        curves["shaking"] = _length(quick(acceleration))
    if not curves and (direction := rows("direction")) is not None:
        turning = _length(np.gradient(direction, axis=0)) if len(grid) > 1 else np.zeros(1)
        curves = {"turning": turning, "shaking": turning}
    if not curves and (others := rows(None)) is not None:
        moved = quick(others)
        alike = 3 * len(triples(signal.channels)) == len(signal.channels)
        curves["shaking"] = _length(moved if alike else moved / moved.std(0).clip(min=1e-12))
    gaps = np.searchsorted(np.ravel(covered(signal.times)), instants + 1e-6) % 2 == 0
    return Stirring(grid.start, {key: np.where(gaps, np.nan, own) for key, own in curves.items()})


def _loudness(audio: Audio, grid: range) -> Iterator[np.ndarray]:
    size, held = _SOUND_RATE // RATE, np.empty(0, np.float32)
    for block in audio.sound((grid.start - 0.5) / RATE, _SOUND_RATE):
        held = np.concatenate([held, block])
        whole = len(held) // size * size
        yield held[:whole].reshape(-1, size).std(1)
        held = held[whole:]


def _changes(video: Video) -> Iterator[tuple[float, float]]:
    frames = (
        (time, own.square(SIDE, colour=False).astype(np.float32))
        for time, own in video.pictures(video.start)
    )
    for then, before in islice(frames, 1):
        for time, frame in frames:
            if time > then:
                yield (then + time) / 2, float(np.abs(frame - before).mean())
                then, before = time, frame


def stirring(name: str, loaded: Signal | Video | Audio) -> Stirring:
    if isinstance(loaded, Signal):
        return _of_signal(name, loaded)
    grid = grid_range(loaded.start, loaded.end, RATE)
    if isinstance(loaded, Audio):
        curve = uniform_filter1d(np.concatenate([*_loudness(loaded, grid), [0.0]]), 3)
    else:
        times, changes = np.array(list(_changes(loaded)) or [(0, 0)]).T
        curve = np.interp(np.arange(grid.start, grid.stop) / RATE, times, changes)
    return Stirring(grid.start, {"shaking": curve})
