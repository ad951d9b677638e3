"""Tracks, thinned for a page."""

import math
from collections.abc import Sequence

import numpy as np

from harlab.data.signals import Part
from harlab.data.tracks import Track
from harlab.report.figures import Trace


def channels_to_draw(track: Track, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A sensor's first channels, a skeleton's most varied, presence, or a mean of features."""
    if track.kind == "sensor":
        return list(track.channels[:3]), rows[:, :3]
    if track.kind == "skeleton":
        most_varied = np.argsort(np.nan_to_num(rows[:: len(rows) // 1000 + 1].std(0)))[-3:]
        return [track.channels[i] for i in most_varied], rows[:, most_varied]
    if track.kind == "objects":
        present = [i for i, name in enumerate(track.channels) if name.endswith("_present")][:3]
        return [track.channels[i] for i in present], rows[:, present]
    is_motion = [name.startswith("motion") for name in track.channels]
    if any(is_motion):
        return ["motion"], rows[:, is_motion.index(True) :].mean(1, keepdims=True)
    return ["mean of the features"], rows.mean(1, keepdims=True)


def thinned(
    name: str, track: Track, part: Part, points: int, columns: Sequence[int] = ()
) -> Trace | None:
    """The lowest and highest value of each block in turn, which keeps peaks visible.

    Without `columns`, up to three that stand for the track.
    """
    times = track.times()
    first, stop = np.searchsorted(times, [part.start, part.end])
    if stop - first < 2:
        return None
    times = times[first:stop]
    rows = track.entry.rows(len(track.channels))[first:stop]
    if columns:
        channels, values = [track.channels[column] for column in columns], rows[:, columns]
    else:
        channels, values = channels_to_draw(track, rows)
    if (block := math.ceil(2 * len(times) / points)) > 2:
        starts = np.arange(0, len(times), block)
        extremes = [extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax)]
        values = np.stack(extremes, 1).reshape(-1, values.shape[1])
        times = (
            np.repeat(times[starts], 2) + np.tile([0.25, 0.75], len(starts)) * block / track.rate
        )
    gaps = np.searchsorted(np.ravel(track.covered), times, side="right") % 2 == 0
    return Trace(name, channels, times, np.where(gaps[:, None], np.nan, values))
