"""Sound at any zoom. The cache holds its envelope; a close look decodes the file itself."""

import math
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from harlab.apps.review import pyramid, signals
from harlab.apps.review.arrays import Arrays
from harlab.data.cache import Facts
from harlab.recording import Audio

BLOCK = 128
"""Samples in a row of the cached envelope."""
_BLOCKS_AT_ONCE = 4096
_decoding = threading.Lock()
"""Close looks share the open files."""


def _decoded(audio: Audio, first: int, count: int, at_once: int) -> Iterator[np.ndarray]:
    """`count` samples from number `first` on, `at_once` at a time. Silence fills a shortfall."""
    blocks = audio.sound(audio.start + first / audio.rate, audio.rate)
    pending: list[np.ndarray] = [np.empty(0)]
    for done in range(0, count, at_once):
        wanted, held = min(at_once, count - done), len(pending[0])
        while held < wanted:
            block = next(blocks, None)
            pending.append(np.zeros(wanted - held) if block is None else block)
            held += len(pending[-1])
        joined = np.concatenate(pending, dtype=np.float32)
        pending = [joined[wanted:]]
        yield joined[:wanted]


def _sample_count(audio: Audio) -> int:
    return max(1, round((audio.end - audio.start) * audio.rate))


def prepared(audio: Audio) -> tuple[Facts, Arrays]:
    lows, highs = [], []
    for sound in _decoded(audio, 0, _sample_count(audio), BLOCK * _BLOCKS_AT_ONCE):
        firsts = np.arange(0, len(sound), BLOCK)
        lows.append(np.minimum.reduceat(sound, firsts))
        highs.append(np.maximum.reduceat(sound, firsts))
    low, high = np.concatenate(lows)[:, None], np.concatenate(highs)[:, None]
    facts = {
        "channels": ["sound"],
        "units": [None],
        "groups": [{"name": "sound", "channels": [0], **signals.plotting_range(low, high, [0])}],
    }
    return facts, {"low": low, "high": high, **pyramid.levels_above(low, high)}


def plot_points(
    arrays: Arrays, audio: Audio, start: float, end: float, width: int
) -> dict[str, Any]:
    instants, count = np.linspace(start, end, width + 1), _sample_count(audio)
    edges = np.ceil(((instants - audio.start) * audio.rate).round(5)).clip(0, count).astype(int)
    channel = np.zeros(1, int)
    if (end - start) * audio.rate >= BLOCK * width:
        rows = np.where(edges == count, math.ceil(count / BLOCK), edges // BLOCK)
        low, high = pyramid.extremes(arrays["low"], arrays["high"], arrays, rows, channel)
        return signals.envelope(instants, low, high)
    first, stop = max(edges[0] - 1, 0), min(edges[-1] + 1, count)
    with _decoding:
        sound = next(_decoded(audio, first, stop - first, stop - first))[:, None]
    if edges[-1] - edges[0] <= 2 * width:
        return signals.samples(audio.start + np.arange(first, stop) / audio.rate, sound)
    levels = pyramid.levels_above(sound, sound)
    low, high = pyramid.extremes(sound, sound, levels, edges - first, channel)
    return signals.envelope(instants, low, high)
