"""The tracks of many recordings, from which a batch of windows is cut in one indexing step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from harlab.data.cache import Entry, Facts, write_rows
from harlab.data.spec import InputSpec
from harlab.data.tracks import Track
from harlab.dsp.faults import without
from harlab.dsp.timing import grid_range, sample_position
from harlab.recording import Interval, Recording, merge_intervals

TOLERANCE = 1e-4
_VALUES_AT_ONCE = 2**21
_MOST_IN_MEMORY = 2**23

Tracks = Mapping[str, Track]
"""The tracks that one recording has, by stream."""
Located = dict[str, tuple[Tensor, ...]]
"""By stream: its values or, if it is on the device, the row indices and interpolation weights."""


class Part(NamedTuple):
    """A stretch of one recording. Windows cut for it see nothing outside it."""

    recording: int
    start: float
    end: float


@dataclass(frozen=True)
class WindowSequences:
    """Where to cut. Every array is `[batch, window]`, but `pace` is `[batch, 1]`.

    A window covers `pace` times its length from `start`, within `low` to `high`.
    """

    recording: np.ndarray
    start: np.ndarray
    low: np.ndarray
    high: np.ndarray
    pace: np.ndarray

    @classmethod
    def inside(cls, parts: np.ndarray, start: np.ndarray, pace: np.ndarray) -> "WindowSequences":
        """`parts` holds each window's `Part` along its last axis."""
        recording, low, high = np.moveaxis(np.broadcast_to(parts, (*start.shape, 3)), -1, 0)
        return cls(recording.astype(np.int64), start, low, high, pace)

    def take(self, rows: np.ndarray) -> "WindowSequences":
        return WindowSequences(*(values[rows] for values in vars(self).values()))

    def instants(self, offsets: np.ndarray) -> np.ndarray:
        """`[batch, window, offset]`: the times `offsets` into each window, within its part."""
        times = self.start[..., None] + self.pace[..., None] * offsets
        return times.clip(self.low[..., None], self.high[..., None] - TOLERANCE)


def covered_by(tracks: Tracks) -> list[Interval]:
    return merge_intervals(stretch for track in tracks.values() for stretch in track.covered)


def extent_of(tracks: Tracks) -> Interval:
    """Masked and unworn time is within it."""
    starts, ends = zip(*[track.extent for track in tracks.values()] or [(0.0, 0.0)], strict=True)
    return min(starts), max(ends)


def unworn_in(tracks: Tracks) -> list[Interval]:
    """When a sensor was off the body, and no other stream has signal."""
    unworn = merge_intervals(stretch for track in tracks.values() for stretch in track.unworn)
    return without(unworn, covered_by(tracks))


class Signals:
    def __init__(
        self,
        recordings: Sequence[Recording],
        tracks: Sequence[Tracks],
        inputs: Sequence[InputSpec],
        window: float,
        mapped: bool = True,
    ) -> None:
        """Without `mapped`, small signals are joined in memory and leave no file behind."""
        self.window = window
        self.extents = np.array([extent_of(by_stream) for by_stream in tracks])
        # Laid end to end, all recordings share one axis, and one search serves a whole batch.
        lengths = np.ceil(self.extents[:, 1]) - np.floor(self.extents[:, 0]) + 2
        self.shift = np.cumsum(lengths) - lengths - np.floor(self.extents[:, 0])
        self._packs: dict[str, _PackedStream] = {}
        for spec in inputs:
            stream_tracks = [by_stream.get(spec.name) for by_stream in tracks]
            self._packs[spec.name] = _PackedStream(
                spec, recordings, stream_tracks, self.shift, mapped
            )

    def cut(self, sequences: WindowSequences) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """By stream: values `[batch, window, sample, channel]` and presence `[batch, window]`."""
        return self.gather(self.locate(sequences)), self.presence(sequences)

    def move_to(self, device: torch.device, room: float) -> None:
        """The smallest streams first, while they fit into `room` bytes. The rest stay mapped."""
        for pack in sorted(self._packs.values(), key=lambda pack: pack.rows.nbytes):
            room -= pack.rows.nbytes
            pack.resident = pack.rows.to(device) if room >= 0 else None
            pack.fill = None if pack.fill is None else pack.fill.to(device)

    def release(self) -> None:
        """Maps the files anew, so that the rows read so far leave memory."""
        for pack in self._packs.values():
            pack.release()

    def locate(self, sequences: WindowSequences) -> Located:
        """The half of `cut` that runs on the CPU."""
        return {name: pack.locate(sequences, self.window) for name, pack in self._packs.items()}

    def gather(self, located: Located) -> dict[str, Tensor]:
        """The half of `cut` that runs on the device."""
        return {name: pack.gather(located[name]) for name, pack in self._packs.items()}

    def presence(self, sequences: WindowSequences) -> dict[str, Tensor]:
        """A stream is present in a window if it has signal in any part of it."""
        shift = self.shift[sequences.recording]
        start = np.maximum(sequences.start, sequences.low) + shift + TOLERANCE / 2
        end = (
            np.minimum(sequences.start + sequences.pace * self.window, sequences.high)
            + shift
            - TOLERANCE / 2
        )
        present = {}
        for name, pack in self._packs.items():
            begun = np.searchsorted(pack.covered[:, 0], end)
            ended = np.searchsorted(pack.covered[:, 1], start)
            present[name] = torch.from_numpy((begun > ended) & (start < end))
        return present

    def any_present(self, sequences: WindowSequences) -> np.ndarray:
        return np.any([mask.numpy() for mask in self.presence(sequences).values()], axis=0)

    def moments(self, stream: str, parts: Sequence[Part]) -> tuple[Tensor, Tensor]:
        """Mean and standard deviation of each channel over its unmasked signal in `parts`."""
        pack = self._packs[stream]
        count, mean, squares = torch.zeros(3, len(pack.spec.channels), dtype=torch.float64)
        for part in parts:
            for rows in pack.slices(part):
                for block in rows.split(_VALUES_AT_ONCE // rows.shape[1]):
                    values, size = block.double(), (~block.isnan()).sum(0)
                    centre = values.nansum(0) / size.clamp(min=1)
                    share = size / (count + size).clamp(min=1)
                    squares += (values - centre).square_().nansum(0)
                    squares += (centre - mean) ** 2 * count * share
                    mean += (centre - mean) * share
                    count += size
        return mean.float(), (squares / count.clamp(min=1)).sqrt().float()


def _interpolate(rows: Tensor, pair: Tensor, weight: Tensor) -> Tensor:
    before, after = embedding(pair, rows)
    return before.lerp_(after, weight)


class _PackedStream:
    """One stream of every recording, in one memory-mapped array."""

    def __init__(
        self,
        spec: InputSpec,
        recordings: Sequence[Recording],
        tracks: Sequence[Track | None],
        shift: np.ndarray,
        mapped: bool,
    ) -> None:
        self.spec, self.tracks = spec, tracks
        present = [(i, track) for i, track in enumerate(tracks) if track]
        self.rate = present[0][1].rate if present else 1.0
        # The pieces of all tracks, in order. A recording without the stream reads the first row.
        pieces = [track.pieces if track else [range(0)] for track in tracks]
        counts = np.array(list(map(len, pieces)))
        self.first_piece, self.last_piece = counts.cumsum() - counts, counts.cumsum() - 1
        self.first, stops = np.array([(p.start, p.stop) for p in chain(*pieces)]).T
        lengths = stops - self.first
        self.last = np.maximum(lengths - 1, 0)
        self.offset = np.where(lengths > 0, np.cumsum(lengths) - lengths, 0)
        self.shift = shift
        self.gap_middles = np.array(
            [
                (before.stop + after.start) / 2 / self.rate + shift[i]
                for i, track in present
                for before, after in pairwise(track.pieces)
            ]
        )
        self.covered = np.array(
            [
                (start + shift[i], end + shift[i])
                for i, track in present
                for start, end in track.covered
            ]
        ).reshape(-1, 2)

        def blocks() -> Iterator[np.ndarray]:
            return (block for i, track in present for block in track.blocks(spec, recordings[i]))

        def build(file: BinaryIO) -> Facts:
            for block in blocks():
                write_rows(file, block)
            return {}

        keys = [track.key for _, track in present]
        self._entry: Entry | None = None
        if not present:
            rows = np.zeros((1, len(spec.channels)), np.float32)
        elif all(keys) and (mapped or lengths.sum() * len(spec.channels) > _MOST_IN_MEMORY):
            self._entry = Entry(("pack", keys, spec.channels, spec.units), build)
            rows = self._entry.rows(len(spec.channels))
        else:
            rows = np.ascontiguousarray(np.concatenate(list(blocks())))
        self.rows = torch.from_numpy(rows)
        self.resident: Tensor | None = None
        self.fill = next((torch.tensor(track.fill) for _, track in present if track.fill), None)

    def release(self) -> None:
        if self._entry and self.resident is None:
            self.rows = torch.from_numpy(self._entry.rows(len(self.spec.channels)))

    def locate(self, sequences: WindowSequences, window: float) -> tuple[Tensor, ...]:
        times = sequences.instants(np.arange(self.spec.samples(window)) / self.spec.rate)
        piece = self._piece_at(sequences.recording[..., None], times)
        last = self.last[piece]
        position = (sample_position(times, self.rate) - self.first[piece]).clip(0, last)
        below = position.astype(np.int64)
        pair = np.stack([below, np.minimum(below + 1, last)]) + self.offset[piece]
        located = torch.from_numpy(pair), torch.from_numpy((position - below)[..., None]).float()
        return (_interpolate(self.rows, *located),) if self.resident is None else located

    def _piece_at(self, recording: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The nearest piece of each recording's track."""
        if not len(self.gap_middles):
            return recording
        piece = recording + np.searchsorted(self.gap_middles, times + self.shift[recording])
        return piece.clip(self.first_piece[recording], self.last_piece[recording])

    def gather(self, located: tuple[Tensor, ...]) -> Tensor:
        values = located[0] if self.resident is None else _interpolate(self.resident, *located)
        if self.fill is None:
            return values
        return torch.where(values.isnan(), self.fill.to(values.device), values)

    def slices(self, part: Part) -> list[Tensor]:
        track = self.tracks[part.recording]
        slices = []
        for start, end in track.covered if track else []:
            if max(start, part.start) < min(end, part.end):
                steps = grid_range(max(start, part.start), min(end, part.end), self.rate)
                ends = np.array([steps.start, steps.stop])
                low, high = self._piece_at(np.full(2, part.recording), ends / self.rate)
                for piece in range(low, high + 1):
                    rows = self.rows[self.offset[piece] :][: self.last[piece] + 1]
                    slices.append(rows[slice(*(ends - self.first[piece]).clip(0))])
        return list(filter(len, slices))
