"""What a model gets of a skeleton with lost joints: their usual place, or else a gap."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Entry, Facts, MemoryEntry, write_rows
from harlab.data.spec import InputSpec, StreamStatistics
from harlab.data.tracks import Track
from harlab.dsp.channels import triples
from harlab.dsp.faults import within, without
from harlab.errors import listing
from harlab.kinematics.centred import TRAVEL, bone_length, heading_pairs, hips_among
from harlab.recording import Interval

QUIET_SHARE = 1 / 3
"""A model can do without the quietest joints, up to this share of the training movement."""
LEAST_SHARE_SEEN = 1 / 3
"""Of the joints, whichever they are."""
_SAMPLES_A_SECOND, _MOST_SAMPLES = 4, 2000
_ALWAYS: Interval = (-np.inf, np.inf)

Pose = dict[str, np.ndarray]
"""By joint, its body-centred position."""


def fitted(
    stream: InputSpec, training: Iterable[tuple[Track, Sequence[Interval]]], often: float
) -> StreamStatistics:
    """The mean pose, and the joints that the model can do without.

    Those are the joints that are lost for a share `often` of the time, the quiet ones, and feet.
    """
    joints = triples(stream.channels)
    count, total, squares = np.zeros((3, len(stream.channels)))
    samples, samples_lost = 0, Counter[str]()
    for track, stretches in training:
        rows = _sampled(track, stretches)
        columns = triples(track.channels)
        samples += len(rows)
        for name in joints:
            is_seen = ~np.isnan(rows[:, columns[name][0]]) if name in columns else []
            samples_lost[name] += len(rows) - int(np.sum(is_seen))
        if columns.keys() == joints.keys():  # other joints give another scale
            rows = rows[:, [track.channels.index(name) for name in stream.channels]]
            count += (~np.isnan(rows)).sum(0)
            total += np.nansum(rows, 0, float)
            squares += np.nansum(rows**2, 0, float)
    mean = total / count.clip(min=1)
    variance = (squares / count.clip(min=1) - mean**2).clip(min=0)
    movement = {name: variance[list(xyz)].sum() for name, xyz in joints.items() if name != TRAVEL}
    quietest, everything = sorted(movement, key=movement.__getitem__), sum(movement.values())
    is_quiet = np.cumsum([movement[name] for name in quietest]) <= QUIET_SHARE * everything
    optional = {name for name, quiet in zip(quietest, is_quiet, strict=True) if quiet}
    optional |= {name for name in movement if samples_lost[name] >= often * max(1, samples)}
    optional |= {name for name in _feet_among(movement) if movement[name] < everything / 4}
    groups = tuple(tuple(stream.channels[c] for c in joints[name]) for name in sorted(optional))
    return StreamStatistics(neutral=tuple(mean.tolist()), optional=groups)


def masked(track: Track, stream: InputSpec, learnt: StreamStatistics | None) -> Track:
    """A model without statistics can do only without feet, at their mean place in `track`."""
    joints, in_file = triples(stream.channels), triples(track.channels)
    lost = {name: stretches for name, stretches in track.lost.items() if name in joints}
    lacking = [name for name in joints if name not in in_file]
    has_other_joints = learnt is not None and joints.keys() != in_file.keys()
    if not (lost or has_other_joints) or (lacking and not learnt):
        return track  # `Track.blocks` names what it lacks
    pose = _mean_pose(track)
    if learnt:
        optional = set(triples(list(chain(*learnt.optional))))
    else:
        optional = {name for name in _feet_among(joints) if np.isfinite(pose[name]).all()}
    if in_file.keys() - joints.keys() and not optional.issuperset(lacking):
        return track  # the joints have other names
    masks = lost | {name: [_ALWAYS] for name in lacking}
    unusable = unusable_time(masks, len(joints), optional)
    if any(anchors(joints) and not anchors(in_file) for anchors in (hips_among, heading_pairs)):
        unusable = [_ALWAYS]
    gain, shift = 1.0, np.zeros(3)
    if learnt and has_other_joints and not stream.causal:  # whose scale is the trunk alone
        neutral = np.array(learnt.neutral)
        gain, shift = _to_frame_of({name: neutral[list(c)] for name, c in joints.items()}, pose)
    stand_ins = {} if learnt else {name: np.nan_to_num(pose[name]) for name in masks}
    return replace(
        _rewritten(track, masks, stand_ins, gain, shift),
        covered=without(track.covered, unusable),
        fill=learnt.neutral if learnt else (),
        as_read=track,
        notes=_notes(track, lost, lacking, unusable),
    )


def unusable_time(
    masks: Mapping[str, Sequence[Interval]], joints: int, optional: Collection[str]
) -> list[Interval]:
    """When a joint that the model needs is lost, or too many of its `joints` are."""
    needed = [stretch for name in masks if name not in optional for stretch in masks[name]]
    return _too_few_seen(masks, joints) + needed


def _feet_among(joints: Iterable[str]) -> list[str]:
    return [name for name in joints if re.search("foot|toe|heel|ankle", name)]


def _rows_during(times: np.ndarray, stretches: Sequence[Interval]) -> np.ndarray:
    """As a column of indices."""
    return np.argwhere(np.searchsorted(np.ravel(stretches), times, "right") % 2)


def _sampled(track: Track, stretches: Sequence[Interval]) -> np.ndarray:
    """Evenly spread rows from where the body is seen in `stretches`, with NaN for a lost joint."""
    seen = without(within(stretches, track.covered), track.lost.get(TRAVEL, []))
    step = max(1 / _SAMPLES_A_SECOND, sum(end - start for start, end in seen) / _MOST_SAMPLES)
    times = np.concatenate([np.empty(0), *(np.arange(start, end, step) for start, end in seen)])
    rows, joints = track.at(times, list(range(len(track.channels)))), triples(track.channels)
    for name, lost in track.lost.items():
        rows[_rows_during(times, lost), joints[name]] = np.nan
    return rows


def _mean_pose(track: Track) -> Pose:
    rows = _sampled(track, track.covered)
    counts = (~np.isnan(rows)).sum(0)
    mean = np.nansum(rows, 0, float) / np.where(counts > 0, counts, np.nan)
    return {name: mean[list(xyz)] for name, xyz in triples(track.channels).items()}


def _too_few_seen(masks: Mapping[str, Sequence[Interval]], joints: int) -> list[Interval]:
    edges = np.array(list(chain(*masks.values()))).reshape(-1)
    order = np.argsort(edges, kind="stable")
    lost = np.cumsum(np.where(order % 2, -1, 1))
    places = np.flatnonzero(joints - lost < LEAST_SHARE_SEEN * joints)
    return list(zip(edges[order[places]].tolist(), edges[order[places + 1]].tolist(), strict=True))


def _to_frame_of(model: Pose, pose: Pose) -> tuple[float, np.ndarray]:
    """The gain and shift for a skeleton of other joints, which has other hips and bone length."""
    seen = [name for name in pose if name != TRAVEL and np.isfinite(pose[name]).all()]
    if len(shared := [name for name in seen if name in model]) < 2:
        return 1.0, np.zeros(3)

    def length(positions: Pose, names: Iterable[str]) -> float:
        return bone_length(np.array([[positions[name] for name in names if name != TRAVEL]]))

    # All bones sum to 1. Only the others are measured, as a mean pose shortens a swung limb.
    in_model = 1 - length(model, model) + length(model, shared)
    in_file = 1 - length(pose, seen) + length(pose, shared)
    gain = in_model / in_file
    hips = hips_among(shared) or shared
    return gain, np.mean([model[name] - gain * pose[name] for name in hips], 0)


def _notes(
    track: Track, lost: Mapping[str, list[Interval]], lacking: list[str], unusable: list[Interval]
) -> tuple[str, ...]:
    body = track.lost.get(TRAVEL, [])
    alone = [name for name, stretches in lost.items() if without(stretches, body)]
    return (
        *[f"{listing(alone, 3)} masked where lost"] * bool(alone),
        *[f"read without {listing(lacking, 3)}"] * bool(lacking),
        *["left out while too much of the body is lost"] * bool(within(track.covered, unusable)),
    )


def _rewritten(
    track: Track,
    masks: Mapping[str, list[Interval]],
    stand_ins: Pose,
    gain: float,
    shift: np.ndarray,
) -> Track:
    """With a joint's stand-in, or else NaN, where it is masked."""
    lacking = [name for name in masks if name not in triples(track.channels)]
    channels = (*track.channels, *(f"{name}_{axis}" for name in lacking for axis in "xyz"))

    def build(file: BinaryIO) -> Facts:
        rows, size = track.entry.rows(len(track.channels)), 2**20 // len(channels) + 1
        for first in range(0, track.length, size):
            times = track.times(first, first + size)
            block = np.pad(rows[first : first + size], ((0, 0), (0, 3 * len(lacking)))) * gain
            for name, xyz in triples(channels).items():
                block[:, xyz] += shift * (name != TRAVEL)
                block[_rows_during(times, masks.get(name, [])), xyz] = stand_ins.get(name, np.nan)
            write_rows(file, block)
        return {}

    key = "lost joints", track.entry.digest, masks, list(stand_ins), gain, shift.tolist()
    entry = MemoryEntry(build) if track.in_memory else Entry(key, build)
    return replace(track, entry=entry, channels=channels, units=(None,) * len(channels))
