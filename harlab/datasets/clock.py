"""A recording's one clock: every file's times become seconds from the same zero."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io.description import ClockDescription
from harlab.io.tables.times import DAY, NS, Basis, Instants, Uptime

log = logging.getLogger(__name__)

MAX_DAYS = 14
MIN_LABEL_OVERLAP = 0.2
_SET_ZONE = "State the local time zone in dataset.yaml, for instance `timezone: Europe/Berlin`."
_MIXED = f" One is in local time, and the other in UTC. {_SET_ZONE}"


@dataclass(frozen=True)
class Extent:
    path: Path
    first: int
    last: int
    basis: Basis
    uptime: Uptime | None = None
    time_of_day: bool = False

    @classmethod
    def of(cls, path: Path, instants: Instants) -> "Extent":
        ns = instants.ns
        first, last = int(ns.min()), int(ns.max())
        extent = cls(path, first, last, instants.basis, instants.uptime, instants.time_of_day)
        if extent.last - extent.first > MAX_DAYS * 86400 * NS:
            raise HarlabError(
                f"{path} runs {extent}, past the limit of {MAX_DAYS} days. Remove the stray "
                "timestamp, or state `time_unit` in dataset.yaml if its times are not in seconds."
            )
        return extent

    def __str__(self) -> str:
        first, last = _format_time(self.first, self.basis), _format_time(self.last, self.basis)
        return f"from {first} to {last}"


def _format_time(ns: int, basis: Basis) -> str:
    if basis == "elapsed":
        return f"{ns / NS:.10g} s"
    date = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=ns // 1000)
    return f"{date:%Y-%m-%d %H:%M:%S}{' UTC' if basis == 'epoch' else ''}"


def _zone_hint(one: Extent, other: Extent) -> str:
    hours = (one.first + one.last - other.first - other.last) / (2 * 3600 * NS)
    whole = round(hours)
    if "elapsed" in (one.basis, other.basis) or not 0 < abs(whole) <= 14:
        return ""
    if abs(hours - whole) > 0.25 and one.basis == other.basis:
        return ""
    return f" They differ by about {abs(whole)} h, which suggests a time zone. {_SET_ZONE}"


def check_start_times(recording: object, starts: Mapping[str, float]) -> None:
    """Refuse streams that start weeks apart: the time between them would be windowed too."""
    first, last = (pick(starts, key=starts.__getitem__, default="") for pick in (min, max))
    if starts and starts[last] - starts[first] > MAX_DAYS * 86400:
        raise HarlabError(
            f"{recording}: {first} starts at {starts[first]:.10g} s and {last} at "
            f"{starts[last]:.10g} s, past the limit of {MAX_DAYS} days. Give one an `offset` "
            "under `clocks` in dataset.yaml."
        )


class Clock:
    """Elapsed times stay as they are. For dates and uptimes, zero is the earliest sample."""

    def __init__(
        self,
        extents: Mapping[str, Callable[[], Extent]],
        corrections: Mapping[str, ClockDescription],
        zero_from: tuple[str, ...],
    ) -> None:
        """`zero_from` are the streams that may set zero."""
        self._measure = extents
        self._corrections = corrections
        self._zero_from = zero_from
        self._extents: dict[str, Extent] = {}

    def _extent(self, stream: str) -> Extent:
        if stream not in self._extents:
            self._extents[stream] = self._measure[stream]()
        return self._extents[stream]

    @cached_property
    def origin(self) -> int | None:
        extents = {name: self._extent(name) for name in self._zero_from}
        dated = {name: extent for name, extent in extents.items() if extent.basis != "elapsed"}
        if not dated:
            return None
        uncorrected = [extent for name, extent in dated.items() if name not in self._corrections]
        earliest = min(uncorrected or dated.values(), key=lambda extent: extent.first)
        for extent in uncorrected:
            message = f"{extent.path} runs {extent}, but {earliest.path} runs {earliest}."
            if extent.last - earliest.first > MAX_DAYS * DAY:
                raise HarlabError(f"{message} Put them into separate recordings.")
            if extent.basis != earliest.basis:
                raise HarlabError(message + (_zone_hint(extent, earliest) or _MIXED))
        return earliest.first

    def stream_seconds(self, stream: str, path: Path, instants: Instants) -> np.ndarray:
        self._extents[stream] = Extent.of(path, instants)
        return self.corrected(stream, instants.ns)

    def _session_start(self, extent: Extent) -> int:
        """The first sample of the streams that ran on the same uptime, at the same time."""
        assert extent.uptime
        leads, period = [0], extent.uptime.period
        for other in map(self._extent, self._zero_from):
            lead = extent.first - other.first
            lead = (lead + period // 2) % period - period // 2 if period else lead
            if other.uptime == extent.uptime and lead <= other.last - other.first:
                leads.append(lead)
        return extent.first - max(leads)

    def _starts_after_midnight(self, extent: Extent) -> bool:
        """Whether another stream with times of day ran from the evening before into this one."""
        return extent.time_of_day and any(
            other.time_of_day and other.first - extent.first > DAY // 2 and other.last > DAY
            for other in map(self._extent, self._zero_from)
        )

    def corrected(self, stream: str, ns: np.ndarray) -> np.ndarray:
        extent = self._extent(stream)
        # Subtract in integers first: a float cannot hold epoch nanoseconds.
        zero = 0 if extent.basis == "elapsed" else self.origin or extent.first
        zero = self._session_start(extent) if extent.uptime else zero
        zero -= DAY * self._starts_after_midnight(extent)
        correction = self._corrections.get(stream, ClockDescription())
        drift = (ns - extent.first) / NS * correction.drift_ppm * 1e-6
        return (ns - zero) / NS + correction.offset + drift

    def _past_midnight(self, seconds: np.ndarray) -> np.ndarray:
        """Times of day that lie before the signal, but within it a day later, are moved there."""
        extents = [extent for extent in map(self._extent, self._zero_from) if extent.time_of_day]
        if not (overnight := [extent for extent in extents if extent.last > DAY]):
            return seconds
        first, last = min(e.first for e in overnight) / NS, max(e.last for e in overnight) / NS
        return seconds + 86400 * (seconds < min(first, (first + last - 86400) / 2))

    def label_seconds(
        self, path: Path, starts: Instants, ends: Instants
    ) -> tuple[np.ndarray, np.ndarray]:
        """The labels' starts and ends on this clock. They must overlap the signal."""
        labels = Extent.of(path, Instants(np.append(starts.ns, ends.ns), starts.basis))
        zero = 0 if labels.basis == "elapsed" else self.origin
        if zero is None:
            raise HarlabError(
                f"{path} has dates ({labels}), but the streams beside it count elapsed seconds. "
                "Write the labels in seconds too."
            )
        start, end = (starts.ns - zero) / NS, (ends.ns - zero) / NS
        if starts.time_of_day:
            start, end = self._past_midnight(start), self._past_midnight(end)
        first, last, covered, bases = np.inf, -np.inf, 0.0, set()
        # Streams that have been read come first: usually one of them covers the labels.
        for stream in sorted(self._measure, key=lambda name: name not in self._extents):
            extent = self._extent(stream)
            bases.add(extent.basis)
            low, high = self.corrected(stream, np.array([extent.first, extent.last]))
            first, last = min(first, low), max(last, high)
            overlap = (np.minimum(end, last + 1) - np.maximum(start, first - 1)).clip(min=0)
            covered = overlap.sum() / (end - start).sum() if (end > start).any() else 1.0
            if covered > 0.98 and labels.basis in ({"elapsed"} | bases):
                return start, end
        signal = Extent(
            path,
            zero + round(first * NS),
            zero + round(last * NS),
            "elapsed" if labels.basis == "elapsed" else min(bases - {"elapsed"}),
        )
        message = f"{path}: the labels run {labels}, but the signal runs {signal}."
        if covered < MIN_LABEL_OVERLAP or labels.basis != signal.basis:
            if hint := _zone_hint(labels, signal):
                raise HarlabError(message + hint)
            if labels.basis != signal.basis:
                raise HarlabError(message + _MIXED)
            raise HarlabError(
                f"{message} Check that they belong to this recording, and their unit "
                "(`labels: {time_unit: ms}` in dataset.yaml)."
            )
        log.warning("%s %.0f%% of the labelled time has no signal.", message, 100 * (1 - covered))
        return start, end
