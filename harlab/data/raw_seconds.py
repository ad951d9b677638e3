"""A sensor's raw seconds and empty stretches, through the cache. No model's filter alters them."""

from collections.abc import Callable
from functools import partial
from typing import BinaryIO, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from harlab.data.cache import Entry, Facts, MemoryEntry, write_rows
from harlab.data.long_signal import LongSignal
from harlab.dsp.faults import Fault, empty_stretches, is_noiseless
from harlab.dsp.seconds import Seconds, seconds_of
from harlab.recording import Signal, Stream

_WORD = 2**20
"""A second's number is stored in two parts, as float32 cannot count to an epoch time."""

_in_memory: WeakKeyDictionary[Callable, MemoryEntry] = WeakKeyDictionary()


class RawSeconds(NamedTuple):
    seconds: Seconds
    empty: list[Fault]
    is_noiseless: bool


def entry_of(stream: Stream, loaded: Signal | LongSignal | None = None) -> Entry | MemoryEntry:
    """`loaded` saves a second read of the file."""
    if stream.key and stream.load not in _in_memory:
        return Entry(("seconds", stream.key), partial(_write, stream, loaded))
    if loaded or stream.load not in _in_memory:
        _in_memory[stream.load] = MemoryEntry(partial(_write, stream, loaded))
    return _in_memory[stream.load]


def raw_seconds(stream: Stream) -> RawSeconds | None:
    """None for a stream of events."""
    entry, fields = entry_of(stream), len(Seconds._fields) - 1
    if not entry.facts["channels"]:
        return None
    rows = np.array(entry.rows(2 + fields * entry.facts["channels"]))
    start = rows[:, :2].astype(np.int64) @ (_WORD, 1)
    empty = [Fault(*fault) for fault in entry.facts["empty"]]
    seconds = Seconds(start, *np.split(rows[:, 2:], fields, axis=1))
    return RawSeconds(seconds, empty, entry.facts["noiseless"])


def _write_seconds(file: BinaryIO, seconds: Seconds) -> None:
    write_rows(file, np.column_stack([*np.divmod(seconds.start, _WORD), *seconds[1:]]))


def _write(stream: Stream, loaded: Signal | LongSignal | None, file: BinaryIO) -> Facts:
    signal = loaded or stream.load()
    if isinstance(signal, LongSignal):
        for seconds in signal.seconds():
            _write_seconds(file, seconds)
        channels = len(signal.head.channels)
        return {"channels": channels, "empty": [], "noiseless": signal.is_noiseless()}
    if not isinstance(signal, Signal) or signal.events:
        return {"channels": 0}
    _write_seconds(file, seconds_of(signal.times, signal.values))
    empty = list(empty_stretches(signal.times, signal.values))
    return {
        "channels": len(signal.channels),
        "empty": empty,
        "noiseless": is_noiseless(signal.values),
    }
