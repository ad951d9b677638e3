"""The latest rows of each live stream, from which its windows are cut."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from harlab.data.lost_joints import unusable_time
from harlab.data.signals import TOLERANCE
from harlab.data.spec import InputSpec, Spec, StreamStatistics
from harlab.data.track_rows import OVERSAMPLING
from harlab.dsp import causal
from harlab.dsp.channels import canonical_unit, triples, vectors
from harlab.dsp.faults import without
from harlab.dsp.filters import accelerations_in
from harlab.dsp.timing import sample_position, tidy
from harlab.errors import HarlabError, listing, unknown
from harlab.inference.live_checks import CheckedRows
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples
from harlab.io.tables.table import split_header
from harlab.io.tables.times import Instants
from harlab.io.tables.units import resolve_units
from harlab.kinematics.centred import TRAVEL
from harlab.kinematics.online import OnlineCentring, lost_stretches
from harlab.recording import Interval, Signal

log = logging.getLogger(__name__)

HISTORY = 4.0
"""Seconds of rows kept behind a window, from which bursts and units are recognised."""

Row = tuple[float, np.ndarray]


def _arrays(rows: Iterable[Row]) -> tuple[np.ndarray, np.ndarray]:
    times, values = zip(*rows, strict=True)
    return np.array(times), np.array(values)


class Buffer:
    """`columns` are the stream's places in a pushed row, and `channels` name what it keeps."""

    def __init__(
        self,
        spec: InputSpec,
        learnt: StreamStatistics,
        columns: list[int],
        channels: tuple[str, ...],
    ) -> None:
        self.spec, self.learnt, self.columns, self.channels = spec, learnt, columns, channels
        self.rate = spec.rate * OVERSAMPLING
        self.margin = causal.margin(self.rate, spec.rate / 2) / self.rate + 2 / self.rate
        self._accelerations = accelerations_in(spec.name, channels, spec.vocabulary)
        self.history = HISTORY + (spec.filters.past(self.rate) / self.rate if spec.filters else 0)
        self.arrived: list[Row] = []
        """The rows that were pushed since the last `advance`."""
        self.rows: deque[Row] = deque()
        self.first, self.latest = math.inf, -math.inf
        """The times of the first row that it could use, and of the latest that was pushed."""
        self._carried = np.full(len(channels), np.nan, np.float32)
        self.covered: list[Interval] = []

    def advance(self, until: float) -> None:
        """Drops the rows before `until` but the last, then sorts the rest and fills their gaps."""
        if self.arrived:
            self.rows += (taken := self._taken_in(self.arrived))
            self.first, self.arrived = min([self.first, *(time for time, _ in taken)]), []
        dropped = []
        while len(self.rows) > 1 and self.rows[1][0] < until:
            dropped.append(self.rows.popleft())
            self._carried = np.where(np.isnan(row := dropped[-1][1]), self._carried, row)
        if self.rows:
            times, values = tidy(*_arrays(self.rows))
            self._review(times, values, dropped)
            self._times, self._values = causal.completed(times, values, self._carried)
            self.covered = (
                causal.covered(self._times, 1 / self.spec.rate) if len(self._times) else []
            )

    def _taken_in(self, rows: list[Row]) -> list[Row]:
        return rows

    def _review(self, times: np.ndarray, values: np.ndarray, dropped: list[Row]) -> None:
        """Sees the rows that are kept, before their empty cells are filled."""
        raise NotImplementedError

    def _for_model(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @property
    def usable(self) -> list[Interval]:
        raise NotImplementedError

    def overlaps(self, start: float, end: float) -> bool:
        return any(a < end - TOLERANCE / 2 and b >= start + TOLERANCE / 2 for a, b in self.usable)

    def window(self, instants: np.ndarray) -> np.ndarray:
        """In the model's channels and units, with NaN where a channel is masked."""
        position = sample_position(instants, self.rate)
        grid = range(math.floor(position[0]), math.floor(position[-1]) + 2)
        rows = causal.resample(
            self._times,
            self._values,
            grid,
            self.rate,
            self.spec.rate / 2,
            self.spec.filters,
            self._accelerations,
        )
        rows = self._for_model(rows, np.array(grid) / self.rate)
        below = np.floor(position).astype(int) - grid.start
        weight = (position % 1)[:, None].astype(np.float32)
        return rows[below] + weight * (rows[below + 1] - rows[below])


class SensorBuffer(Buffer):
    def __init__(
        self,
        checked: CheckedRows,
        columns: list[int],
        units: list[str | None],
        description: StreamDescription,
    ) -> None:
        super().__init__(checked.spec, checked.learnt, columns, checked.channels)
        self.checked, self._description = checked, description
        checked.units = tuple(units)
        self._is_optional = np.isin(checked.channels, [*chain(*checked.learnt.optional)])

    def _review(self, times: np.ndarray, values: np.ndarray, dropped: list[Row]) -> None:
        if dropped:
            self.checked.remember(*_arrays(dropped))
        # The rows do not wait for a channel that never comes, if the model can do without it.
        self._carried[self._is_optional & np.isnan(self._carried) & np.isnan(values).all(0)] = 0

    def _for_model(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self.checked.for_model(rows, times)

    def signal(self) -> Signal:
        checked = self.checked
        if (None in checked.units or self._description.units) and not checked.is_corrected:
            # The first window may be all there is to tell gravity from, so its rows are repeated.
            rows = np.tile(self._values, (1 + 32 // len(self._values), 1))
            samples = Samples(
                Instants(self._times, "elapsed"), rows, checked.channels, checked.units
            )
            checked.units = resolve_units(self.spec.name, samples, self._description)
        return checked.signal(*_arrays(self.rows))

    @property
    def usable(self) -> list[Interval]:
        return without(self.covered, self.checked.unusable)


class SkeletonBuffer(Buffer):
    """It keeps the rows body-centred. `channels` are the pushed ones, of the model's joints."""

    def __init__(
        self,
        spec: InputSpec,
        learnt: StreamStatistics,
        columns: list[int],
        channels: list[str],
        up: str | None,
    ) -> None:
        self._centring = OnlineCentring(spec.name, channels, up)
        super().__init__(spec, learnt, columns, self._centring.channels)
        self._carried[:] = 0
        self._optional = set(triples([*chain(*learnt.optional)]))
        lacking = triples(spec.channels).keys() - triples(self.channels).keys()
        self._lacking = {name: [(-math.inf, math.inf)] for name in lacking}
        self._masks, self._said = dict(self._lacking), set[str]()

    def _taken_in(self, rows: list[Row]) -> list[Row]:
        return list(zip(*self._centring.feed(*tidy(*_arrays(rows))), strict=True))

    def _review(self, times: np.ndarray, values: np.ndarray, dropped: list[Row]) -> None:
        self._masks = lost_stretches(times, values, self.channels) | self._lacking
        lost = {name for name, stretches in self._masks.items() if stretches[0][0] < times[-1]}
        if news := sorted(lost - self._said):
            log.warning("Corrected: %s: %s masked where lost.", self.spec.name, listing(news, 3))
            self._said |= lost

    def _for_model(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        converted = np.full((len(rows), len(self.spec.channels)), np.nan, np.float32)
        sources = triples(self.channels)
        for name, xyz in triples(self.spec.channels).items():
            is_seen = np.searchsorted(np.ravel(self._masks.get(name, [])), times, "right") % 2 == 0
            if is_seen.any():
                converted[np.ix_(is_seen, xyz)] = rows[np.ix_(is_seen, sources[name])]
        return converted

    @property
    def usable(self) -> list[Interval]:
        joints = len(self.spec.channels) // 3
        return without(self.covered, unusable_time(self._masks, joints, self._optional))


def buffers_for(
    spec: Spec, columns: Sequence[str], chosen: list[str], described: dict[str, StreamDescription]
) -> list[Buffer]:
    """One for each of the model's streams that `columns` hold."""
    buffers: list[Buffer] = []
    for name in set(chosen) - set(spec.streams):
        raise unknown("stream of this model", name, spec.streams)
    names, units = zip(*map(split_header, columns), strict=True)
    inputs = [stream for stream in spec.inputs if stream.name in (chosen or spec.streams)]
    for stream in inputs:
        is_skeleton, prefix = stream.kind == "skeleton", f"{split_header(stream.name)[0]}_"
        wanted = [c for c in stream.channels if not (is_skeleton and c.startswith(f"{TRAVEL}_"))]
        if len(inputs) == 1 and not {prefix + name for name in wanted} & set(names):
            prefix = ""
        offered = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        missing = [name for name in wanted if offered.count(name) != 1]
        channels = [name for name in wanted if name not in missing]
        if not channels or not set(missing) <= _dispensable(spec, stream, offered):
            if chosen or channels:
                raise HarlabError(
                    f"Stream {stream.name} needs one column each for {listing(missing)}."
                )
            continue
        channels += [] if is_skeleton else _gravity_among(stream, offered)
        indices = [names.index(prefix + name) for name in channels]
        description = described.get(stream.name, StreamDescription())
        if is_skeleton:
            learnt = spec.statistics[stream.name]
            buffers.append(SkeletonBuffer(stream, learnt, indices, channels, description.up))
        else:
            stated = [units[i] and canonical_unit(units[i]) for i in indices]
            checked = CheckedRows(spec, stream, channels)
            buffers.append(SensorBuffer(checked, indices, stated, description))
    if not buffers:
        first = spec.inputs[0]
        raise HarlabError(
            f"The columns ({listing(columns)}) hold none of {listing(spec.streams)}. Name "
            f"them as {first.name}.{first.channels[0]}, or name their one stream in --streams."
        )
    return buffers


def _dispensable(spec: Spec, stream: InputSpec, offered: Sequence[str]) -> set[str]:
    """The model's optional joints, or optional vectors that no column holds under any name."""
    optional = set(chain(*spec.statistics[stream.name].optional))
    if stream.kind == "skeleton":
        return optional
    others = [name for name in offered if name not in stream.channels and "grav" not in name]
    renamed = {vector.quantity for vector in vectors(stream.name, others)}
    triples = (
        {stream.channels[column] for column in vector.columns}
        for vector in vectors(stream.name, stream.channels)
        if vector.quantity not in renamed
    )
    return set(chain(*(names for names in triples if names <= optional.difference(offered))))


def _gravity_among(stream: InputSpec, offered: Sequence[str]) -> list[str]:
    """The model does not read these columns, but they can restore an acceleration's gravity."""
    others = [name for name in offered if name not in stream.channels and "grav" in name]
    return [others[column] for vector in vectors(stream.name, others) for column in vector.columns]
