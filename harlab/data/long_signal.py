"""A sensor's signal that is too long to hold, worked through in sections of whole seconds."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from harlab.dsp.faults import NOISE_ROWS, is_noiseless
from harlab.dsp.resample import FILTER_HALF_WIDTH, resampled_blocks
from harlab.dsp.seconds import Seconds, seconds_of
from harlab.dsp.timing import LONGEST_BRIDGED_GAP, grid_range
from harlab.parallel import in_threads
from harlab.recording import Interval, SignalPiece

_PIECES_AT_ONCE = 2


class _Section(NamedTuple):
    """The samples reach a margin past `start` and `end`."""

    start: float
    end: float
    times: np.ndarray
    values: np.ndarray


class LongSignal:
    """Of the pieces that `Stream.spooled` gives. Each result is that of the whole signal."""

    def __init__(self, pieces: Sequence[SignalPiece]) -> None:
        self._pieces, self.head = pieces, pieces[0]()
        ends, limits, around_gaps, rows = [], [], [], 0
        previous = self.head.times[:1]
        for signal in (piece() for piece in pieces):
            times = np.append(previous, signal.times)
            gaps = np.flatnonzero(np.diff(times) > LONGEST_BRIDGED_GAP)
            around_gaps += np.ravel([times[gaps], times[gaps + 1]], "F").tolist()
            ends.append(signal.times[[0, -1]])
            by_channel = signal.values.T.copy()
            limits += [by_channel.min(1), by_channel.max(1)]
            rows, previous = rows + len(signal.times), times[-1:]
        self._firsts, self._lasts = np.transpose(ends)
        self._limits = np.array([np.min(limits, 0), np.max(limits, 0)])
        starts, lasts = np.reshape([self._firsts[0], *around_gaps, self._lasts[-1]], (-1, 2)).T
        self.rate = float((rows - len(starts)) / (lasts - starts).sum())
        self.covered: list[Interval] = list(
            zip(starts.tolist(), (lasts + 1 / self.rate).tolist(), strict=True)
        )

    def is_noiseless(self) -> bool:
        values = self.head.values
        for piece in self._pieces[1:]:
            if len(values) >= NOISE_ROWS:
                break
            values = np.concatenate([values, piece().values])
        return is_noiseless(values)

    def seconds(self) -> Iterator[Seconds]:
        def summarise(section: _Section) -> Seconds:
            seconds = seconds_of(section.times, section.values, self._limits)
            return seconds.rows((section.start <= seconds.start) & (seconds.start < section.end))

        return in_threads(summarise, self._sections(margin=1))

    def resampled_blocks(
        self, grids: Sequence[range], rate: float, bandwidth: float
    ) -> Iterator[np.ndarray]:
        def resample(section: _Section) -> list[np.ndarray]:
            start, end, times, values = section
            first, stop = (grid_range(edge, edge, rate).start for edge in (start, end))
            inside = [range(max(grid.start, first), min(grid.stop, stop)) for grid in grids]
            return list(resampled_blocks(times, values, inside, rate, bandwidth, self.rate))

        sections = self._sections(margin=FILTER_HALF_WIDTH / bandwidth)
        return chain.from_iterable(in_threads(resample, sections))

    def _sections(self, margin: float) -> Iterator[_Section]:
        """The outer ones reach well past the signal, as a slow grid does."""
        inner = np.unique(np.floor(self._firsts[_PIECES_AT_ONCE::_PIECES_AT_ONCE])).tolist()
        for start, end in pairwise([self._firsts[0] - 1e6, *inner, self._lasts[-1] + 1e6]):
            yield _Section(start, end, *self._around(start - margin, end + margin))

    def _around(self, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
        """The times and values from the last sample before `start` to the first after `end`."""
        first = max(int(self._firsts.searchsorted(start)) - 1, 0)
        last = int(self._lasts.searchsorted(end, "right"))
        signals = [piece() for piece in self._pieces[first : last + 1]]
        times = np.concatenate([signal.times for signal in signals])
        rows = slice(max(times.searchsorted(start) - 1, 0), times.searchsorted(end, "right") + 1)
        return times[rows], np.concatenate([signal.values for signal in signals])[rows]
