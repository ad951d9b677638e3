"""Accelerations brought to the model's scale, with gravity or without it as the model learnt."""

from collections.abc import Sequence

import numpy as np

from harlab.data.raw_seconds import raw_seconds
from harlab.data.sensor_stream import Motion, Term
from harlab.data.spec import VectorStatistics
from harlab.data.tracks import track_of
from harlab.dsp.channels import vectors
from harlab.dsp.filters import PAPER, Filters
from harlab.dsp.scales import FEWEST_COUNTS, ONE_G, Gravity, gravity_in, is_near
from harlab.dsp.seconds import Seconds, joined
from harlab.errors import HarlabError

_LONG = 10
"""Seconds. In fewer, one gesture can set the length of the slow part."""
_MOST_SWING = 4.0


def measured(motions: Sequence[Motion]) -> list[tuple[list[Motion], Gravity]]:
    """One person's recordings of one vector. Those that read alike are measured together."""
    readings = [(motion, _whole_seconds(motion.sound_seconds())) for motion in motions]
    lengths = [(float(np.median(s.length)), m, s) for m, s in readings if len(s.start)]
    groups: list[list[tuple[float, Motion, Seconds]]] = []
    for length, motion, seconds in sorted(lengths, key=lambda reading: reading[0]):
        if groups:
            before, _, its_seconds = groups[-1][-1]
            is_long = min(len(seconds.start), len(its_seconds.start)) >= _LONG
        if not groups or length > before * (1.5 if is_long else 3):
            groups.append([])
        groups[-1].append((length, motion, seconds))
    return [
        ([motion for _, motion, _ in group], gravity_in(joined([s for *_, s in group])))
        for group in groups
    ]


def _whole_seconds(seconds: Seconds) -> Seconds:
    """The ends of a clip are too short to average its movement out, and zeros are no reading."""
    samples = seconds.samples[:, 0]
    return seconds.rows((samples >= 0.7 * samples.max(initial=0)) & (seconds.length > 0))


def _fits(gravity: Gravity, size: float, calm_factor: float) -> bool:
    is_exact = gravity.is_calm and gravity.seconds >= _LONG
    is_near_it = is_near(gravity.length, size, calm_factor if is_exact else 2.2)
    return not gravity.offset.any() and (is_near_it or _is_swung(gravity, size))


def _is_swung(gravity: Gravity, size: float) -> bool:
    """Dribbling a ball halves the length of the slow part, and swinging an arm can triple it."""
    return not gravity.is_calm and size < gravity.length < _MOST_SWING * size


def named_unit(gravity: Gravity) -> str | None:
    """Without gravity, the slow part is short beside the movement, or comes and goes with it."""
    factor = 1.25 if gravity.is_calm else 2.0
    fitting = (
        unit
        for unit, size in ONE_G.items()
        if is_near(gravity.length, size, factor) or _is_swung(gravity, size)
    )
    is_there = gravity.is_steady or (gravity.prominence > 0.4 and gravity.spread < 0.5)
    return next(fitting, None) if is_there and not gravity.offset.any() else None


def one_g(gravity: Gravity, claimed: float | None, is_stated: bool) -> float | None:
    """What it reads for 1 g, or None where it holds no gravity. `claimed` stands if it can."""
    if gravity.offset.any():
        return gravity.length
    if claimed and _fits(gravity, claimed, 1.4) and (is_stated or gravity.prominence > 0.4):
        return claimed
    if unit := named_unit(gravity):
        return ONE_G[unit]
    # Without gravity, a sensor at rest reads its small bias, which is steady too.
    is_long = claimed is not None and gravity.length > 0.4 * claimed
    are_counts = not is_stated and gravity.length > FEWEST_COUNTS
    return (
        gravity.length if gravity.is_steady and (gravity.turns or is_long or are_counts) else None
    )


def claimed_size(motion: Motion, scale: float, sizes: dict[str, float]) -> float:
    """What it reads for 1 g or 1 rad/s, if it is to be believed as it stands."""
    if motion.unit in sizes and motion.model_unit is None:
        return sizes[motion.unit]
    return scale / motion.conversion


def correct(motions: Sequence[Motion], learnt: VectorStatistics) -> None:
    """Sets the `size` and `terms` of one person's recordings of one vector."""
    if learnt.scale is None:
        return
    for motion in motions:
        motion.size = claimed_size(motion, learnt.scale, ONE_G)
    for group, gravity in measured(motions):
        for motion in group:
            if learnt.has_gravity:
                _with_gravity(motion, gravity, learnt.scale)
            else:
                _without_gravity(motion, gravity, learnt.scale)
    for motion in motions:
        gain = learnt.scale / (motion.size or 1)
        is_as_stated = is_near(gain, motion.conversion, 1.001) and not motion.zero.any()
        if not motion.terms and not is_as_stated:
            motion.terms = [Term(motion.stream.track, motion.track_columns, gain)]
            motion.offset = motion.zero * gain * (not _is_filtered(motion))


def _is_filtered(motion: Motion) -> bool:
    """Whether the model's own filter removes gravity, and any offset with it."""
    filters = motion.stream.spec.filters
    return bool(filters and filters.gravity and motion.vector.named)


def _with_gravity(motion: Motion, gravity: Gravity, scale: float) -> None:
    size = one_g(gravity, motion.size, motion.unit is not None)
    if size is None:
        is_far = not is_near(gravity.length, motion.size or 1, 2.5) or gravity.prominence < 0.25
        is_sure = is_far or gravity.seconds >= _LONG
        if is_sure and gravity.seconds > 1 and not _is_filtered(motion):
            _add_gravity(motion, scale)
        return
    motion.has_gravity = True
    if size == motion.size and not gravity.offset.any():
        return
    unit = named_unit(gravity)
    if gravity.is_diagonal and not unit and not gravity.turns:
        raise HarlabError(
            f"{motion.stream}: {motion.name} looks like raw counts with an offset, and the sensor "
            "took too few orientations to find that offset. Convert it to g."
        )
    motion.size, motion.zero = size, gravity.offset
    # Counts differ a little from person to person, and a note should not.
    reading = unit or f"raw counts{' with an offset' * bool(gravity.offset.any())}"
    motion.stream.notes.append(f"{motion.name} read as {reading}")


def _add_gravity(motion: Motion, scale: float) -> None:
    if not (source := _gravity_channels(motion)):
        raise HarlabError(
            f"{motion.stream}: {motion.name} holds no gravity, and the model learnt with it. "
            "Export the total acceleration, or add the device's gravity as gravity_x, gravity_y "
            "and gravity_z. Or train on recordings like this one with `harlab fit`."
        )
    term, size = source
    motion.size = ONE_G.get(motion.unit or "", size)
    linear = Term(motion.stream.track, motion.track_columns, scale / motion.size)
    motion.terms = [linear, term._replace(gain=scale / size)]
    motion.stream.notes.append(f"gravity added back to {motion.name}")


def _gravity_channels(motion: Motion) -> tuple[Term, float] | None:
    """The sensor's gravity, in this stream or in another, and what it reads for 1 g."""
    spec = motion.stream.spec
    for name, stream in motion.stream.recording.streams.items():
        if name != spec.name and not ("grav" in name and stream.medium == "table"):
            continue
        track = motion.stream.track if name == spec.name else track_of(stream, spec)
        for vector in vectors(name, track.channels):
            is_gravity = "grav" in f"{name} {track.channels[vector.columns[0]]}"
            is_gravity &= vector.quantity == "direction" and vector.sensor == motion.vector.sensor
            if is_gravity and (raw := raw_seconds(spec.reading(stream))):
                seconds = raw.seconds.columns(vector.columns)
                if (size := float(np.nanmedian(np.hypot(seconds.length, seconds.movement)))) > 0:
                    return Term(track, list(vector.columns), 1.0), size
    return None


def _without_gravity(motion: Motion, gravity: Gravity, scale: float) -> None:
    unit, stream = named_unit(gravity), motion.stream
    is_clear = gravity.seconds >= _LONG or unit == motion.unit
    if not (gravity.is_steady and is_clear and (gravity.turns or unit)):
        return
    if unit and motion.unit and ONE_G[unit] < ONE_G.get(motion.unit, 0) and not gravity.turns:
        return  # a bias of 1 mg is not 1 g
    if unit != motion.unit:
        motion.size = ONE_G[unit] if unit else gravity.length
        stream.notes.append(f"{motion.name} read as {unit or 'raw counts'}")
    motion.has_gravity, gain = True, scale / (motion.size or 1)
    if _is_filtered(motion):
        return
    if source := _gravity_channels(motion):
        total = Term(stream.track, motion.track_columns, gain)
        motion.terms = [total, source[0]._replace(gain=-scale / source[1])]
    elif motion.vector.named:
        filters = (stream.spec.filters or Filters()).model_copy(update={"gravity": PAPER.gravity})
        preparation = stream.spec.model_copy(update={"filters": filters})
        filtered = track_of(stream.recording.streams[stream.spec.name], preparation)
        motion.terms = [Term(filtered, motion.track_columns, gain)]
    else:
        raise HarlabError(
            f"{stream}: {motion.name} holds gravity, and the model learnt without it. Export the "
            "linear acceleration."
        )
    stream.notes.append(f"gravity removed from {motion.name}")
