"""A long sensor table, parsed once into a scratch file from which any piece can be read again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np

from harlab.dsp.timing import are_steady, steadiness
from harlab.errors import HarlabError
from harlab.io.tables.pieces import NotPlain
from harlab.io.tables.sensors import Samples
from harlab.io.tables.times import NS, Instants
from harlab.recording import Signal, SignalPiece


@contextmanager
def spooled(
    pieces: Iterable[Samples],
    signal_of: Callable[[Samples, np.ndarray], Signal],
    clock_for: Callable[[Instants], Callable[[np.ndarray], np.ndarray]],
    folder: Path,
) -> Iterator[list[SignalPiece]]:
    """There are no pieces where they might differ from the table as it is read whole.

    `clock_for` takes the table's first and last time, and gives its map of nanoseconds to seconds.
    """
    with ExitStack() as stack:
        file: BinaryIO | None = None
        positions, ends, paces, units = [], [], [], set()
        try:
            for samples in pieces:
                ns = samples.instants.ns
                signal = signal_of(samples, times := (ns - ns[0]) / NS)
                units.add(signal.units)
                if signal.kind != "sensor" or len(units) > 1 or np.isnan(signal.values).any():
                    raise NotPlain
                file = file or stack.enter_context(TemporaryFile(dir=folder))
                positions.append(file.tell())
                ends += [ns[0], ns[-1]]
                paces.append(steadiness(times))
                np.save(file, ns)
                np.save(file, signal.values)
        except (NotPlain, HarlabError):  # the reader of the whole table words what is wrong
            file = None
        if file is None or not are_steady(paces):
            stack.close()
            yield []
            return
        seconds = clock_for(replace(samples.instants, ns=np.array([ends[0], ends[-1]])))
        yield [partial(_read, file, position, signal, seconds) for position in positions]


def _read(
    file: BinaryIO, position: int, like: Signal, seconds: Callable[[np.ndarray], np.ndarray]
) -> Signal:
    file.seek(position)
    return replace(like, times=seconds(np.load(file)), values=np.load(file))
