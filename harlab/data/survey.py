"""What the checks need to know of a stream's raw samples. It is the same for every model."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from harlab.data.cache import Entry, Facts
from harlab.recording import Audio, Signal, Stream, Video

MOST_LANDMARKS = 1024
"""A stream keeps its smallest landmarks, so that two copies keep the same ones."""
PEAKS = 12
"""In a landmark, which then spans about 90 samples."""
_PEAK_REACH = 3
_FEWEST_DIFFERENT_STEPS = 5
"""A periodic signal has at most three different distances between its peaks."""
_ROUNDING_NOISE = 1e-4
"""As a share of a channel's standard deviation."""
_FEWEST_TURNS = 8
_MOST_LEVELS, _MOST_CHANGES, _MOST_CHANGES_A_SECOND = 1000, 100_000, 2


class Levels(NamedTuple):
    """A channel that holds `values[i]` from `times[i]` on."""

    times: np.ndarray
    values: np.ndarray


class Survey(NamedTuple):
    digest: str | None
    """Of all the values. None for a stream so plain that anybody's could be the same."""
    landmarks: np.ndarray
    """Sorted hashes of short stretches, which survive cutting, rounding and a change of unit."""
    levels: dict[str, Levels]
    """The channels that change seldom, between few values."""


_in_memory: WeakKeyDictionary[Callable, Survey] = WeakKeyDictionary()


def survey_of(stream: Stream, loaded: Signal | Video | Audio | None = None) -> Survey:
    """Through the cache. `loaded` saves a second read of the file."""
    if stream.searching and stream.video:  # its values depend on the names, and may well be plain
        return survey_of(stream.video)
    if stream.key:
        entry = Entry(("survey", stream.key), lambda _: _facts(loaded or stream.load()))
        return _parsed(entry.facts)
    if stream.load not in _in_memory:
        _in_memory[stream.load] = _parsed(_facts(loaded or stream.load()))
    return _in_memory[stream.load]


def _parsed(facts: Facts) -> Survey:
    landmarks = np.frombuffer(bytes.fromhex(facts.get("landmarks", "")), "<u8")
    levels = {name: Levels(*map(np.array, pair)) for name, pair in facts.get("levels", {}).items()}
    return Survey(facts["digest"], landmarks, levels)


def _facts(loaded: Signal | Video | Audio) -> Facts:
    if not isinstance(loaded, Signal):
        return {"digest": _media_digest(Path(loaded.source))}
    if loaded.events:
        return {"digest": None}
    digests, landmarks, levels = [], np.empty(0, "<u8"), {}
    most = min(_MOST_CHANGES, _MOST_CHANGES_A_SECOND * np.ptp(loaded.times))
    for name, column in zip(loaded.channels, loaded.values.T, strict=True):
        filled = np.flatnonzero(np.isfinite(column))
        values = column[filled]
        changes = np.flatnonzero(steps := np.diff(values))
        firsts = np.append(0, changes + 1)
        if len(values) and len(changes) <= most and len(set(values[firsts])) <= _MOST_LEVELS:
            levels[name] = loaded.times[filled[firsts]].tolist(), values[firsts].tolist()
        is_code = name in levels and len(changes) < len(values) / 5
        if not is_code and np.count_nonzero(np.diff(steps[changes] > 0)) >= _FEWEST_TURNS:
            digests.append(_digest(values.astype(np.float32).tobytes()))
            landmarks = np.union1d(landmarks, _landmarks(values))[:MOST_LANDMARKS]
    return {
        "digest": _digest("".join(sorted(digests)).encode()) if digests else None,
        "landmarks": landmarks.astype("<u8").tobytes().hex(),
        "levels": levels,
    }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _media_digest(path: Path) -> str | None:
    """Of the file's size and middle. Silence has none."""
    with path.open("rb") as file:
        file.seek((size := path.stat().st_size) // 2)
        middle = file.read(2**16)
    return _digest(middle + size.to_bytes(8)) if len(set(middle)) > 2 else None


def _landmarks(values: np.ndarray) -> np.ndarray:
    """A hash for each run of peaks in the sensor's noise: their distances, and which are higher.

    The fourth difference leaves the noise and little of the motion, which people may share.
    """
    if len(values) < PEAKS * (_PEAK_REACH + 1):
        return np.empty(0, np.uint64)
    noise = np.abs(np.diff(values.astype(np.float64), 4))
    is_peak = noise == maximum_filter1d(noise, 2 * _PEAK_REACH + 1)
    peaks = np.flatnonzero(is_peak & (noise > _ROUNDING_NOISE * values.std(dtype=np.float64)))
    peaks = peaks[np.diff(peaks, prepend=-_PEAK_REACH - 1) > _PEAK_REACH]  # the first of a tie
    if len(peaks) < PEAKS:
        return np.empty(0, np.uint64)
    distances = np.diff(peaks)
    symbols = (2 * distances + (np.diff(noise[peaks]) > 0)).astype(np.uint64)
    hashes, seen = np.zeros((2, len(peaks) - PEAKS + 1), np.uint64)
    bits = np.uint64(1) << distances.clip(max=63).astype(np.uint64)
    for symbol, bit in zip(
        *(sliding_window_view(x, PEAKS - 1).T for x in (symbols, bits)), strict=True
    ):
        hashes = (hashes ^ symbol) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        seen |= bit
    return hashes[np.bitwise_count(seen) >= _FEWEST_DIFFERENT_STEPS]
