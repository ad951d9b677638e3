"""Freshly read tracks to those that a model may see: in its units, and without faulty signal."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import BinaryIO

import numpy as np

from harlab.data import acceleration, lost_joints, rotation
from harlab.data.cache import Entry, Facts, MemoryEntry, write_rows
from harlab.data.sensor_stream import (
    Motion,
    Sensor,
    SensorStream,
    accelerometers_in,
    by_vector,
    name_of,
    streams_by_person,
    stuck_in,
    vectors_of,
)
from harlab.data.signals import Tracks
from harlab.data.spec import Spec, StreamStatistics, VectorStatistics
from harlab.data.tracks import Track
from harlab.dsp.channels import vectors
from harlab.dsp.faults import Fault, within, without
from harlab.dsp.wear import WINDOW, unworn_clips, unworn_stretches
from harlab.errors import HarlabError, listing
from harlab.recording import Interval, Recording, merge_intervals

log = logging.getLogger(__name__)

_MOST_NOTES = 6
_LOWEST_RATE = 8
"""In Hz. At 5, a walk looks like stairs."""
_ALWAYS: Interval = (-np.inf, np.inf)


def corrected(
    recordings: Sequence[Recording], tracks: Sequence[Tracks], spec: Spec
) -> list[Tracks]:
    """Each track's `notes` say what was done to it. One that needs nothing stays as it is."""
    mended = [dict(by_stream) for by_stream in tracks]
    for stream in checked(recordings, tracks, spec):
        name = stream.spec.name
        mended[stream.index][name] = _mended(stream, spec.statistics[name])
    for by_stream, skeleton in product(mended, spec.inputs):
        if (track := by_stream.get(skeleton.name)) and track.kind == skeleton.kind == "skeleton":
            learnt = spec.statistics.get(skeleton.name)
            by_stream[skeleton.name] = lost_joints.masked(track, skeleton, learnt)
    return list(mended)


def checked(
    recordings: Sequence[Recording], tracks: Sequence[Tracks], spec: Spec
) -> Iterator[SensorStream]:
    inputs = [stream for stream in spec.inputs if stream.name in spec.statistics]
    for streams in streams_by_person(recordings, tracks, inputs):
        _check(streams, spec)
        yield from streams


def summary(recordings: Sequence[Recording], tracks: Sequence[Tracks]) -> str | None:
    """One line on all the tracks' notes, the commonest first."""
    places: dict[str, list[Recording]] = {}
    for recording, by_stream in zip(recordings, tracks, strict=True):
        for name, track in by_stream.items():
            for note in dict.fromkeys(track.notes):
                places.setdefault(f"{name}: {note}", []).append(recording)
    if not places:
        return None
    read = sum(map(bool, tracks))
    phrases = [
        f"{note} ({f'all {read} recordings' if len(where) == read > 1 else listing(where, 2)})"
        for note, where in sorted(places.items(), key=lambda pair: -len(pair[1]))
    ]
    more = [f"and {len(phrases) - _MOST_NOTES} more"] * (len(phrases) > _MOST_NOTES)
    return f"Corrected: {'; '.join(phrases[:_MOST_NOTES] + more)}."


def refuse_unusable(recordings: Sequence[Recording], tracks: Sequence[Tracks]) -> None:
    """A wholly masked recording has no answer. It is refused, unless others have one."""
    unusable = {
        str(recording): by_stream
        for recording, by_stream in zip(recordings, tracks, strict=True)
        if by_stream and not any(track.covered or track.unworn for track in by_stream.values())
    }
    if not unusable:
        return
    causes = dict.fromkeys(
        f"{name}: {note}"
        for by_stream in unusable.values()
        for name, track in by_stream.items()
        for note in track.notes
    )
    problem = (
        f"{listing(unusable, 3)}: no signal left that the model can read ({listing(causes, 4)})."
    )
    if len(unusable) == sum(map(bool, tracks)):
        raise HarlabError(f"{problem} Check the sensor, or train a model without these channels.")
    log.warning("%s The timeline has no rows there.", problem)


def _check(streams: Sequence[SensorStream], spec: Spec) -> None:
    """Each step sees only the seconds that the steps before it have left."""

    def learnt(name: str, channel: str) -> VectorStatistics:
        return spec.statistics[name].vectors.get(channel, VectorStatistics())

    accelerometers = accelerometers_in(streams)
    for stream in streams:
        statistics, channels = spec.statistics[stream.spec.name], stream.spec.channels
        _refuse_a_low_rate(stream, statistics)
        stream.lacking = _lacking(stream, statistics)
        if not (statistics.assumes_noise and stream.is_noiseless):
            stuck = stuck_in(stream, accelerometers)
            stream.faults += [f for f in stuck if channels[f.column] in statistics.never_flat]
    for key, motions in by_vector(streams, "acceleration").items():
        acceleration.correct(motions, learnt(*key))
    accelerometers, unworn = accelerometers_in(streams), dict[Sensor, list[Interval]]()
    for key, motions in by_vector(streams, "acceleration").items():
        chosen = [m for m in motions if m.size and accelerometers[m.sensor] is m]
        if (longest := learnt(*key).longest_stillness) is not None:
            unworn |= _unworn(chosen, 2 * longest)
    for stream in streams:
        _mark_unworn(stream, unworn)
    for key, motions in by_vector(streams, "rotation").items():
        rotation.correct(motions, accelerometers, learnt(*key))


def _refuse_a_low_rate(stream: SensorStream, learnt: StreamStatistics) -> None:
    rate, usual = stream.samples_a_second, learnt.samples_a_second
    if rate and usual and rate < min(_LOWEST_RATE, usual / 2, stream.spec.rate / 2):
        raise HarlabError(
            f"{stream} has {rate:.0f} samples a second, too few to show the moves that the model "
            f"learnt at {usual:.0f}. Record at {_LOWEST_RATE + 2} Hz or more, or train on "
            "recordings like this one with `harlab fit`."
        )


def _mark_unworn(stream: SensorStream, unworn: dict[Sensor, list[Interval]]) -> None:
    """A stream is unworn while all of its sensors are. While only some are, those are masked."""
    by_sensor = [unworn[motion.sensor] for motion in stream.motions if motion.sensor in unworn]
    stream.unworn = reduce(within, by_sensor) if by_sensor else []
    stream.faults += [
        Fault(column, "not worn", *stretch)
        for motion in stream.motions
        for stretch in without(unworn.get(motion.sensor, ()), stream.unworn)
        for column in motion.vector.columns
    ]


def _unworn(motions: Sequence[Motion], longest_worn: float) -> dict[Sensor, list[Interval]]:
    """One person's recordings of one accelerometer."""
    seconds = {motion.sensor: motion.in_g() for motion in motions}
    clips = {key: table for key, table in seconds.items() if len(table.start) < WINDOW}
    flags = unworn_clips(list(clips.values()), longest_worn) if clips else []
    return {key: unworn_stretches(seconds[key], longest_worn) for key in seconds.keys() - clips} | {
        key: [_ALWAYS] * is_unworn for key, is_unworn in zip(clips, flags, strict=True)
    }


def _mended(stream: SensorStream, learnt: StreamStatistics) -> Track:
    track, is_rescaled = stream.track, any(motion.terms for motion in stream.motions)
    if not (stream.lacking or stream.faults or stream.unworn or is_rescaled):
        return replace(track, notes=tuple(stream.notes)) if stream.notes else track
    masks, unusable = masks_of(stream, learnt)
    return replace(
        _rewritten(stream, masks) if is_rescaled or any(masks.values()) else track,
        covered=without(track.covered, unusable + stream.unworn),
        unworn=tuple(within(stream.unworn, track.covered)),
        fill=learnt.neutral,
        as_read=track,
        notes=tuple(notes_on(stream)),
    )


def masks_of(
    stream: SensorStream, learnt: StreamStatistics
) -> tuple[dict[str, list[Interval]], list[Interval]]:
    """When each channel is masked, and when that leaves the model too little of the stream."""
    masks = {
        name: [_ALWAYS] if name in stream.lacking else stream.masked([column])
        for column, name in enumerate(stream.spec.channels)
    }
    for group in learnt.optional:
        masks |= dict.fromkeys(group, merge_intervals(s for name in group for s in masks[name]))
    if needed := masks.keys() - {name for group in learnt.optional for name in group}:
        return masks, [stretch for name in needed for stretch in masks[name]]
    sound = [stretch for mask in masks.values() for stretch in without([_ALWAYS], mask)]
    return masks, without([_ALWAYS], sound)


def _lacking(stream: SensorStream, learnt: StreamStatistics) -> list[str]:
    """The channels of the vectors that the device does not have."""
    spec, track, lacking = stream.spec, stream.track, list[str]()
    absent = set(spec.channels) - set(track.channels)
    accelerations = (vector for vector in vectors_of(spec) if vector.quantity == "acceleration")
    if not absent or any(spec.channels[vector.columns[0]] in absent for vector in accelerations):
        return []  # nothing stands in for an accelerometer, and `Track.blocks` says so
    optional = {name for group in learnt.optional for name in group}
    unused = {
        vector.quantity
        for vector in vectors(spec.name, track.channels)
        if (first := track.channels[vector.columns[0]]) not in spec.channels and "grav" not in first
    }
    for vector in vectors_of(spec):
        names = [spec.channels[column] for column in vector.columns]
        if vector.quantity in unused or set(names) & set(track.channels):
            continue  # where names differ, `Track.blocks` says so
        if stream.motions and not optional.issuperset(names):
            raise HarlabError(
                f"{stream} lacks the channels {listing(names)}, and the model never learnt to do "
                "without them. Give the columns these names if they are there. Else train again "
                "with the default recipe, or with --data.channels acc."
            )
        lacking += names * bool(stream.motions)
    return lacking


def notes_on(stream: SensorStream) -> list[str]:
    spec, notes = stream.spec, list(stream.notes)
    causes = {(fault.cause, spec.channels[fault.column]) for fault in stream.faults}
    for cause in sorted({cause for cause, _ in causes}):
        names = [name for name in spec.channels if (cause, name) in causes]
        notes.append(f"{listing(names, 3)} masked where {cause}")
    absent = [v for v in vectors_of(spec) if spec.channels[v.columns[0]] in stream.lacking]
    notes += [f"read without {listing(name_of(spec, vector) for vector in absent)}"] * bool(absent)
    return notes + ["left out while not worn"] * bool(stream.unworn)


def _rewritten(stream: SensorStream, masks: dict[str, list[Interval]]) -> Track:
    """With corrected vectors in the model's units, and NaN where a channel is masked."""
    track, motions = stream.track, [motion for motion in stream.motions if motion.terms]
    channels = (*track.channels, *stream.lacking)
    units = dict(zip(track.channels, track.units, strict=True))
    units |= {name: motion.model_unit for motion in motions for name in motion.channels}
    edges = {name: np.ravel(mask) for name, mask in masks.items() if mask and name in channels}

    def build(file: BinaryIO) -> Facts:
        size = 2**20 // len(channels) + 1
        for first in range(0, track.length, size):
            times = track.times(first, first + size)
            block = np.pad(track.rows(first, first + size), ((0, 0), (0, len(stream.lacking))))
            for motion in motions:
                terms = (gain * other.at(times, columns) for other, columns, gain in motion.terms)
                block[:, motion.track_columns] = sum(terms) - motion.offset
            for name, bounds in edges.items():
                block[np.searchsorted(bounds, times, "right") % 2 == 1, channels.index(name)] = (
                    np.nan
                )
            write_rows(file, block)
        return {}

    sums = [
        (m.channels, m.offset.tolist(), [(term.track.entry.digest, *term[1:]) for term in m.terms])
        for m in motions
    ]
    key = "corrected", track.entry.digest, channels, sums, masks
    entry = MemoryEntry(build) if track.in_memory else Entry(key, build)
    return replace(track, entry=entry, channels=channels, units=tuple(map(units.get, channels)))
