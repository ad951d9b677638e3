"""Normalises a skeleton for where the person stands, which way they face, and their size."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.sparse.csgraph import minimum_spanning_tree

from harlab.dsp.channels import triples
from harlab.dsp.timing import covered, measured_rate
from harlab.kinematics.lost import bridged, joint_distances, without_unseen_joints
from harlab.recording import Signal

HEADING_SECONDS = 5
"""The facing direction is averaged over this long, so that a twist of the trunk stays visible."""
TRAVEL = "travel"


def body_centred(signal: Signal) -> Signal:
    """Joints relative to the hips, with x to the left and y up, in units of total bone length.

    The movement of the hips is kept as `travel`: their offset from their moving average. A joint
    that is empty for more than a brief dropout is NaN, and all are where the hips or the heading
    cannot be found. One that is empty throughout is left out.
    """
    signal = bridged(without_unseen_joints(signal))
    joints = dict(sorted(triples(signal.channels).items()))
    points = signal.values[:, list(joints.values())].astype(np.float32)
    points[np.isnan(points).any(2)] = np.nan
    hips = points[:, np.isin(list(joints), hips_among(joints) or list(joints))]
    values = np.full((len(points), len(joints) + 1, 3), np.nan, np.float32)
    if (has_hips := ~np.isnan(hips).all((1, 2))).any():
        values[has_hips] = _centred(
            signal.times[has_hips], points[has_hips], hips[has_hips], list(joints), signal.up
        )
    channels = tuple(f"{name}_{axis}" for name in [*joints, TRAVEL] for axis in "xyz")
    rows = values.reshape(len(points), -1)
    return replace(signal, values=rows, channels=channels, units=(None,) * len(channels))


def hips_among(joints: Collection[str]) -> list[str]:
    return [name for name in joints if re.search("hip|pelvis", name)]


def heading_pairs(joints: Collection[str]) -> list[tuple[str, str]]:
    """The left and right hips and shoulders, where there are both."""
    left, right = (
        {
            re.sub(side, "", name): name
            for name in joints
            if re.search(side, name) and re.search("hip|shoulder|upper_?leg", name)
        }
        for side in (r"left|^l(?=_)|(?<=_)l$", r"right|^r(?=_)|(?<=_)r$")
    )
    return [(left[stem], right[stem]) for stem in sorted(left.keys() & right.keys())]


def bone_length(points: np.ndarray) -> float:
    """Total bone length, estimated as the minimum spanning tree of the distances between joints."""
    distances = joint_distances(points)
    distances[:, np.isnan(distances).all(0)] = 0  # no edge joins two that are never seen together
    quantile = np.nanquantile if np.isnan(distances).any() else np.quantile
    return float(minimum_spanning_tree(quantile(distances, 0.9, axis=0)).sum()) or 1.0


def _centred(
    times: np.ndarray, points: np.ndarray, hips: np.ndarray, names: list[str], stated_up: str | None
) -> np.ndarray:
    """`[frame, joint and travel, 3]`, of frames that each have some of the `hips`."""
    top = points[:, [bool(re.search("head|neck|shoulder", name)) for name in names]]
    up = _up(points, _mean_of_seen(top), _mean_of_seen(hips), stated_up)
    across = _across(times, points, names, up)
    frame = np.stack([across, np.broadcast_to(up, across.shape), np.cross(across, up)], -1)
    root = _root(hips, frame)
    travel = root - _moving_average(times, root, "nearest")
    offsets = np.concatenate([points - root[:, None], travel[:, None]], 1)
    return offsets @ frame / bone_length(points)


def _mean_of_seen(points: np.ndarray) -> np.ndarray:
    """Over the second axis. NaN where nothing is seen."""
    counts = (~np.isnan(points)).sum(1, dtype=np.float32)
    return np.nansum(points, 1) / np.where(counts > 0, counts, np.nan)


def _moving_average(times: np.ndarray, values: np.ndarray, mode: str) -> np.ndarray:
    """Of what is seen, and never across a gap, after which the person may be elsewhere."""
    steps, averages = max(1, round(HEADING_SECONDS * measured_rate(times))), []
    for rows in np.split(values, np.searchsorted(times, [s for s, _ in covered(times)[1:]])):
        share = uniform_filter1d(1.0 - np.isnan(rows), steps, axis=0, mode=mode)
        total = uniform_filter1d(np.nan_to_num(rows), steps, axis=0, mode=mode)
        averages.append(total / np.where(share > 0.5 / steps, share, np.nan))
    return np.concatenate(averages)


def _up(points: np.ndarray, top: np.ndarray, root: np.ndarray, stated: str | None) -> np.ndarray:
    """The `stated` axis, or that from the hips to the head, or else the body's longest."""
    if stated:
        return np.eye(3)["xyz".index(stated)]
    has_top = not np.isnan(top).all()
    rise = np.nanmedian(top - root, axis=0) if has_top else np.nanstd(points, 1).mean(0)
    axis = np.abs(rise).argmax()
    return np.eye(3)[axis] * (-1 if rise[axis] < 0 else 1)


def _across(times: np.ndarray, points: np.ndarray, names: list[str], up: np.ndarray) -> np.ndarray:
    """The level direction from right to left, by the pairs of joints of which both are seen."""
    across = np.tile(np.roll(np.abs(up), 2), (len(points), 1))
    if not (pairs := heading_pairs(names)):
        return across
    left, right = ([names.index(name) for name in side] for side in zip(*pairs, strict=True))
    widths = points[:, left] - points[:, right]
    horizontal = _moving_average(times, _mean_of_seen(widths), "reflect") * (1 - np.abs(up))
    length = np.linalg.norm(horizontal, axis=1, keepdims=True)
    return np.divide(horizontal, length, out=across, where=length != 0)


def _root(hips: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The mean of `hips`. While some are lost, the others give it by where they usually lie."""
    root, is_whole = _mean_of_seen(hips), ~np.isnan(hips).any((1, 2))
    if is_whole.any() and not is_whole.all():
        usual = _mean_of_seen(((hips - root[:, None]) @ frame)[is_whole].swapaxes(0, 1))
        root[~is_whole] = _mean_of_seen((hips - usual @ frame.swapaxes(1, 2))[~is_whole])
    return root
