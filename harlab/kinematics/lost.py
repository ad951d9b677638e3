"""When a tracker has lost a joint: it leaves the cells empty, writes 0, 0, 0, or freezes it."""

import math
import re
from dataclasses import replace

import numpy as np

from harlab.dsp.channels import triples
from harlab.dsp.runs import runs_of
from harlab.dsp.timing import LONGEST_BRIDGED_GAP, measured_rate
from harlab.kinematics.names import canonical
from harlab.recording import Interval, Signal

LEAST_FROZEN_SECONDS = 1
"""Of single joints. The whole skeleton is frozen after `LONGEST_BRIDGED_GAP`."""
_JUMP = 0.15
"""Of the body's size. No joint moves this far in its first frame after a rest."""
_LEAST_NOISE = 1e-4
"""Of the body's size."""
_LAST_STEPS = 3
_GAIN_ON_NOISE = math.comb(16, 8) ** 0.5


def emptied_where_lost(signal: Signal, keeps_constant_zeros: bool = False) -> Signal:
    """With NaN for the joints that are zero or frozen because the tracker has lost them."""
    joints = triples(signal.channels)
    columns = np.array(list(joints.values()))
    points = signal.values[:, columns]
    points[_zeroed(points, canonical(list(joints)), keeps_constant_zeros)] = np.nan
    points[_frozen(points, measured_rate(signal.times))] = np.nan
    values = signal.values.copy()
    values[:, columns] = points
    return replace(signal, values=values)


def without_unseen_joints(signal: Signal) -> Signal:
    """Without the joints that are empty throughout, unless all are."""
    is_seen = ~np.isnan(signal.values).all(0)
    joints = triples(signal.channels).values()
    kept = sorted(column for xyz in joints if is_seen[list(xyz)].all() for column in xyz)
    if len(kept) in (0, len(signal.channels)):
        return signal
    channels = tuple(signal.channels[column] for column in kept)
    units = tuple(signal.units[column] for column in kept)
    return replace(signal, values=signal.values[:, kept], channels=channels, units=units)


def bridged(signal: Signal) -> Signal:
    """With its brief dropouts interpolated. Longer ones stay NaN."""
    times, values = signal.times, signal.values.copy()
    longest = max(LONGEST_BRIDGED_GAP, 3.5 / measured_rate(times))
    for column in values.T:
        if (empty := np.isnan(column)).any() and not empty.all():
            firsts, stops = runs_of(empty).T
            seconds = times[stops.clip(max=len(times) - 1)] - times[(firsts - 1).clip(0)]
            brief = np.flatnonzero(empty)[np.repeat(seconds <= longest, stops - firsts)]
            column[brief] = np.interp(times[brief], times[~empty], column[~empty])
    return replace(signal, values=values)


def empty_joints(signal: Signal) -> dict[str, list[Interval]]:
    """When each joint is NaN, for those that ever are."""
    edges = np.append(signal.times, signal.times[-1] + 1 / measured_rate(signal.times))
    empty = np.isnan(signal.values)
    runs = {name: runs_of(empty[:, xyz].any(1)) for name, xyz in triples(signal.channels).items()}
    return {
        name: [(start, end) for start, end in edges[frames].round(6).tolist()]
        for name, frames in runs.items()
        if len(frames)
    }


def joint_distances(points: np.ndarray) -> np.ndarray:
    """`[sample, joint, joint]`, in about 200 frames, among which every joint is seen."""
    is_seen, step = ~np.isnan(points).any(2), max(1, len(points) // 200)
    missed = is_seen[:, ~is_seen[::step].any(0)].argmax(0)
    sample = np.concatenate([points[::step], points[missed]])
    x, y, z = (axis[:, :, None] - axis[:, None] for axis in sample.transpose(2, 0, 1).copy())
    return np.sqrt(x * x + y * y + z * z)


def is_measured(points: np.ndarray) -> bool:
    """Whether `[frame, joint, 3]` has a tracker's noise, and so never stands perfectly still."""
    steps = np.linalg.norm(np.diff(points, axis=0), axis=2)
    if not (is_fresh := (steps > 0).any(1)).any():
        return False
    return _has_noise(points[1:][is_fresh], _size(points), float(steps[steps > 0].min()))


def _size(points: np.ndarray) -> float:
    """The usual distance between the two joints that are farthest apart."""
    sizes = np.fmax.reduce(joint_distances(points), axis=(1, 2))
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0


def _zeroed(points: np.ndarray, names: list[str], keeps_constant_zeros: bool) -> np.ndarray:
    """`[frame, joint]`. A root may really be at the origin, and a rig may pass through it."""
    zero = (points == 0).all(2)
    if not zero.any():
        return zero
    others, constant = np.where(zero[..., None], np.nan, points), zero.all(0)
    if np.isnan(others).all():
        return zero
    size = _size(others)
    lost = _torn_off(points, zero & ~constant, size) | np.isnan(others).all((1, 2)).reshape(-1, 1)
    if not keeps_constant_zeros:
        to_origin = np.fmin.reduce(np.linalg.norm(others, axis=2), axis=1)
        is_hip = np.array([bool(re.search("hip|pelvis", name)) for name in names])
        is_limb = np.array([bool(re.search("left|right|head|nose", name)) for name in names])
        is_off_the_body = 0 < size / 2 < np.nanmedian(to_origin)
        lost |= constant & (is_off_the_body | (is_limb & ~is_hip & is_hip.any()))
    return lost & zero


def _torn_off(points: np.ndarray, suspect: np.ndarray, size: float) -> np.ndarray:
    """Where a `suspect` joint is much farther from its nearest sound one than at other times."""
    if not suspect.any():
        return suspect
    sound = np.where(suspect[..., None], np.nan, points)
    reach, torn = np.fmax.reduce(joint_distances(sound)), np.zeros_like(suspect)
    is_sound = ~np.isnan(sound.sum(2))
    for joint in np.flatnonzero(suspect.any(0)):
        frames = np.flatnonzero(suspect[:, joint])
        reaches = np.where(is_sound[frames] & (reach[joint] >= 0), reach[joint], np.inf)
        distance = np.linalg.norm(points[frames, joint] - sound[frames, reaches.argmin(1)], axis=1)
        torn[frames, joint] = distance > 1.5 * reaches.min(1) + _JUMP * size
    return torn


def _frozen(points: np.ndarray, rate: float) -> np.ndarray:
    """`[frame, joint]`. Repeated values alone are no fault: a planted foot has them in whole mm.

    Frozen ones begin too suddenly for rounding to explain, or end with a jump.
    """
    steps = np.nan_to_num(np.linalg.norm(np.diff(points, axis=0), axis=2), nan=-1)
    frozen = np.zeros(points.shape[:2], bool)
    # A slow tracker's frames may each be written several times.
    is_fresh = np.append(True, (steps > 0).any(1))
    fresh = np.flatnonzero(is_fresh)
    if not (steps == 0).any() or len(fresh) < 2:
        return frozen
    size, rounding = _size(points), float(steps[steps > 0].min())
    if not _has_noise(points[fresh[:20_000]], size, rounding):
        return frozen
    moves = steps[fresh[1:] - 1]
    least = max(3, LONGEST_BRIDGED_GAP * rate, 3.5 * float(np.median(np.diff(fresh))))
    for first, stop in _long(runs_of(~is_fresh), least):
        place = np.searchsorted(fresh, first) - 1
        nearest = moves[max(0, place - _LAST_STEPS) : place] if place else moves[:_LAST_STEPS]
        is_sudden = (nearest > 0).sum() >= max(2 * len(nearest), (nearest >= 0).sum() / 4)
        frozen[first:stop] = is_sudden or (moves[place : place + 1] > _JUMP * size).any()
    least = max(least, LEAST_FROZEN_SECONDS * rate)
    resting, least_step = np.zeros_like(frozen), max(4 * rounding, _LEAST_NOISE * size)
    for joint in np.flatnonzero((steps > 0).any(0) & ((steps == 0).sum(0) > least)):
        for first, stop in _long(runs_of(steps[:, joint] == 0), least):
            before, after = np.searchsorted(fresh, [first, stop], "right") - 1
            last = moves[max(0, before - _LAST_STEPS) : before, joint]
            is_sudden = len(last) == _LAST_STEPS and np.median(last) > least_step
            resting[first + 1 : stop + 1, joint] = True
            if is_sudden or (moves[after : after + 1, joint] > _JUMP * size).any():
                frozen[first + 1 : stop + 1, joint] = True
    torn = _torn_off(points, resting, size)
    for joint in np.flatnonzero(torn.any(0)):
        for first, stop in runs_of(resting[:, joint]):
            frozen[first:stop, joint] |= torn[first:stop, joint].any()
    return frozen


def _long(runs: np.ndarray, least: float) -> list[list[int]]:
    return runs[runs[:, 1] - runs[:, 0] > least].tolist()


def _has_noise(points: np.ndarray, size: float, rounding: float) -> bool:
    """Whether a tracker measured it, since a formula's poses may well be perfectly still.

    The eighth difference leaves the noise. Rounding alone gives it a median of 0.2 steps.
    """
    residues = np.abs(np.diff(points.astype(float), 8, axis=0)).swapaxes(0, 1) / _GAIN_ON_NOISE
    seen = (residue[~np.isnan(residue)] for residue in residues)
    noise = [np.median(residue) for residue in seen if len(residue) >= 24] or [0]
    is_everywhere = np.median(noise) > _LEAST_NOISE * size / 10
    return bool(is_everywhere and max(noise) > max(0.4 * rounding, _LEAST_NOISE * size))
