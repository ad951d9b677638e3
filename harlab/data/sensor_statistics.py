"""What the checks of the input learn from the training people."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median_low

import numpy as np

from harlab.data import acceleration, lost_joints, rotation
from harlab.data.sensor_stream import (
    Motion,
    SensorStream,
    accelerometers_in,
    by_vector,
    neutral_values,
    scalars_in,
    streams_by_person,
    stuck_in,
    vectors_of,
)
from harlab.data.signals import Part, Tracks
from harlab.data.spec import InputSpec, Spec, StreamStatistics, VectorStatistics
from harlab.dsp.channels import vectors
from harlab.dsp.faults import flat_runs
from harlab.dsp.scales import (
    FEWEST_COUNTS,
    HUMAN_ROTATION,
    ONE_G,
    ONE_RADIAN_A_SECOND,
    Gravity,
    is_near,
)
from harlab.dsp.wear import still_seconds
from harlab.recording import Recording, merge_intervals

LEAST_SHARE_LEARNT = 0.02
"""A model can do without a channel that this share of its training time lacks."""
_LEAST_SECONDS_SEEN = 30

Key = tuple[str, str]
"""A stream, and a channel or a vector's first channel."""


def fitted(
    recordings: Sequence[Recording],
    tracks: Sequence[Tracks],
    parts: Sequence[Part],
    spec: Spec,
    with_accelerometer_alone: bool,
    start: Spec | None = None,
) -> dict[str, StreamStatistics]:
    """From `parts` alone. Every figure is the typical person's, so one faulty device sets none.

    `with_accelerometer_alone` says that augmentation hides each sensor's other vectors at times.
    A model that is fine-tuned from `start` keeps its scales.
    """
    stretches = defaultdict(list)
    for part in parts:
        stretches[part.recording].append((part.start, part.end))
    chosen = [by_stream if index in stretches else {} for index, by_stream in enumerate(tracks)]
    tally = _Tally()
    for streams in streams_by_person(recordings, chosen, spec.inputs):
        for stream in streams:
            inside = stream.seconds.during(merge_intervals(stretches[stream.index]))
            stream.seconds = stream.seconds.rows(inside)
        tally.add([stream for stream in streams if len(stream.seconds.start)])
    statistics = {
        stream.name: tally.statistics(stream, spec, with_accelerometer_alone, start)
        for stream in spec.inputs
        if tally.seconds[stream.name]
    }
    for skeleton in (stream for stream in spec.inputs if stream.kind == "skeleton"):
        training = [
            (by_stream[skeleton.name], merge_intervals(stretches[index]))
            for index, by_stream in enumerate(chosen)
            if skeleton.name in by_stream
        ]
        statistics[skeleton.name] = lost_joints.fitted(skeleton, training, LEAST_SHARE_LEARNT)
    return statistics


class _Tally:
    """Each list has one value for each person."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._rates: dict[str, list[float]] = defaultdict(list)
        self._empty: Counter[Key] = Counter()
        self._stuck: Counter[Key] = Counter()
        self._means: dict[Key, list[float]] = defaultdict(list)
        self._never_flat: dict[Key, list[bool]] = defaultdict(list)
        self._scales: dict[Key, list[float]] = defaultdict(list)
        self._gravity: dict[Key, list[bool | None]] = defaultdict(list)
        self._stillness: dict[Key, list[float]] = defaultdict(list)
        self._ratios: dict[Key, list[float]] = defaultdict(list)

    def add(self, streams: Sequence[SensorStream]) -> None:
        accelerometers = accelerometers_in(streams)
        for name in {stream.spec.name for stream in streams}:
            self._add_channels([s for s in streams if s.spec.name == name], accelerometers)
        for key, motions in by_vector(streams, "acceleration").items():
            self._add_acceleration(key, motions)
        for key, motions in by_vector(streams, "rotation").items():
            if groups := rotation.measured(motions, accelerometers_in(streams)):
                self._add_rotation(key, max(groups, key=lambda group: len(group.pairs)))

    def _add_channels(self, streams: list[SensorStream], accelerometers: dict) -> None:
        spec = streams[0].spec
        if rates := list(filter(None, (stream.samples_a_second for stream in streams))):
            self._rates[spec.name].append(median_low(rates))
        changes, counts, totals, flat = np.zeros((4, len(spec.channels)))
        for stream in streams:
            seconds = stream.seconds
            stream.faults += stuck_in(stream, accelerometers)
            flat[[c for c in scalars_in(stream) if flat_runs(seconds, c, 1)]] = np.inf
            has = seconds.samples > 0
            changes += np.where(has, seconds.changes, 0).sum(0)
            counts += has.sum(0)
            totals += np.where(has, seconds.mean, 0).sum(0, dtype=float) * stream.conversions
            self.seconds[spec.name] += len(seconds.start)
            for column, channel in enumerate(spec.channels):
                if not has[:, column].any():
                    self._empty[spec.name, channel] += len(seconds.start)
            for column, cause in {fault[:2] for fault in stream.faults}:
                stretches = merge_intervals(
                    f[2:] for f in stream.faults if f[:2] == (column, cause)
                )
                count = int(seconds.during(stretches).sum())
                tally = self._empty if cause == "empty" else self._stuck
                tally[spec.name, spec.channels[column]] += count
                flat[column] += count * (cause != "empty")
        in_vectors = {column for vector in vectors_of(spec) for column in vector.columns}
        for column in np.flatnonzero(counts).tolist():
            key = spec.name, spec.channels[column]
            is_seen = column in in_vectors or counts[column] >= _LEAST_SECONDS_SEEN
            is_lively = changes[column] and flat[column] < LEAST_SHARE_LEARNT * counts[column]
            self._never_flat[key].append(bool(is_seen and is_lively))
            self._means[key].append(totals[column] / counts[column])

    def _add_acceleration(self, key: Key, motions: list[Motion]) -> None:
        scales, seconds, is_named, is_physical = [], [], True, True
        for group, gravity in acceleration.measured(motions):
            for motion in group:
                claimed = ONE_G.get(motion.unit or "")
                size = acceleration.one_g(gravity, claimed, claimed is not None)
                motion.size, motion.zero = size or claimed, gravity.offset
                motion.has_gravity = size is not None
                scales += [size * motion.conversion] if size else []
                is_named &= size is None or size in ONE_G.values()
                is_physical &= size is None or _is_physical(gravity, size)
                # A unit that fits only if all the work is a swung arm sets no standard.
                is_physical &= size is None or is_near(gravity.length, size, 2.2)
            seconds.append((gravity.seconds, group[0].has_gravity))
        if not seconds:
            return
        # Classes that differ in their offset, as made-up data has them, are no change of unit.
        is_one_scale = is_named or is_near(min(scales), max(scales), 1.5)
        share = np.average([has for _, has in seconds], weights=[count for count, _ in seconds])
        self._gravity[key].append(bool(share >= 0.5) if is_one_scale and is_physical else None)
        self._scales[key] += [median_low(scales)] if scales else []
        tables = [motion.in_g() for motion in motions if motion.size]
        still = [length for table in tables for length in still_seconds(table)]
        is_mostly_still = sum(still) > 0.9 * sum(len(table.start) for table in tables)
        self._stillness[key].append(np.inf if is_mostly_still else max(still, default=0))

    def _add_rotation(self, key: Key, group: rotation.Group) -> None:
        motion, ratio = group.pairs[0].gyroscope, group.rotation.ratio
        sizes = ONE_RADIAN_A_SECOND
        claimed = sizes.get(motion.unit or "", 1.0)
        size = rotation.one_radian(group, claimed, motion.unit in sizes, None)
        size = size or ratio / HUMAN_ROTATION
        self._scales[key].append(size * motion.conversion)
        self._ratios[key].append(ratio / size)

    def statistics(
        self, stream: InputSpec, spec: Spec, with_accelerometer_alone: bool, start: Spec | None
    ) -> StreamStatistics:
        name, channels = stream.name, stream.channels
        never_flat = [c for c in channels if np.mean(self._never_flat[name, c] or 0) >= 0.5]
        often_masked = {
            c
            for c in channels
            if self._empty[name, c] + self._stuck[name, c] * (c in never_flat)
            >= LEAST_SHARE_LEARNT * self.seconds[name]
        }
        by_first = {}
        for vector in vectors_of(stream):
            first = channels[vector.columns[0]]
            learnt = self._vector((name, first), vector.quantity, stream.units[vector.columns[0]])
            by_first[first] = _inherited(learnt, stream, first, start)
        optional = _optional(stream, spec, often_masked, with_accelerometer_alone)
        means = [float(np.median(self._means[name, channel] or 0)) for channel in channels]
        return StreamStatistics(
            neutral=neutral_values(stream, means),
            never_flat=tuple(never_flat),
            optional=optional,
            samples_a_second=median_low(self._rates[name]) if self._rates[name] else None,
            vectors=by_first,
        )

    def _vector(self, key: Key, quantity: str, unit: str | None) -> VectorStatistics:
        """Where people differ, the scale is that of the model's unit. Else it is theirs."""
        nominal = (ONE_G if quantity == "acceleration" else ONE_RADIAN_A_SECOND).get(unit or "")
        scales = self._scales[key]
        is_confirmed = nominal and any(is_near(scale, nominal, 1.001) for scale in scales)
        scale = nominal if is_confirmed or not scales else median_low(scales)
        if quantity == "rotation":
            ratio = median_low(self._ratios[key]) if scales else None
            return VectorStatistics(scale=scale, rotation_per_g=ratio)
        votes = self._gravity[key]
        if not votes or votes.count(None) > len(votes) / 2:
            return VectorStatistics()
        has_gravity = votes.count(True) >= max(1, votes.count(False))
        longest = median_low(self._stillness[key])
        return VectorStatistics(
            scale=scale if has_gravity else nominal,
            has_gravity=has_gravity,
            longest_stillness=longest if np.isfinite(longest) else None,
        )


def _is_physical(gravity: Gravity, size: float) -> bool:
    """A model of unsigned counts, or of numbers that no device gives, takes them as they come."""
    if gravity.offset.any() or (gravity.is_diagonal and size > FEWEST_COUNTS):
        return False
    return size in ONE_G.values() or size > FEWEST_COUNTS


def _inherited(
    learnt: VectorStatistics, stream: InputSpec, first: str, start: Spec | None
) -> VectorStatistics:
    if not (start and stream.name in start.statistics):
        return learnt
    before = start.statistics[stream.name].vectors.get(first)
    if not (before and before.scale and learnt.scale):
        return learnt
    earlier = start.inputs[start.streams.index(stream.name)]
    unit = earlier.units[earlier.channels.index(first)]
    if unit not in (None, stream.units[stream.channels.index(first)]):
        return learnt
    stillness = [before.longest_stillness, learnt.longest_stillness]
    longest = None if None in stillness else max(filter(None, stillness), default=0)
    return learnt.model_copy(update={"scale": before.scale, "longest_stillness": longest})


def _optional(
    stream: InputSpec, spec: Spec, often_masked: set[str], with_accelerometer_alone: bool
) -> tuple[tuple[str, ...], ...]:
    with_accelerometer = {
        vector.sensor
        for other in spec.inputs
        for vector in vectors(other.name, other.channels, other.vocabulary)
        if vector.quantity == "acceleration" and with_accelerometer_alone
    }
    groups: dict[object, tuple[str, ...]] = {}
    for vector in vectors_of(stream):
        names = tuple(stream.channels[column] for column in vector.columns)
        if vector.quantity != "acceleration" and often_masked.intersection(names):
            groups[names] = names
        elif vector.quantity != "acceleration" and vector.sensor in with_accelerometer:
            groups[vector.sensor] = groups.get(vector.sensor, ()) + names
        often_masked = often_masked.difference(names)
    return (*groups.values(), *((name,) for name in sorted(often_masked)))
