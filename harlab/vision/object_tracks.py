"""From each frame's scored boxes to tracks, which keep their identity through brief misses."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

LONGEST_MISS = 2.0
"""Seconds between two detections of one track. A single missed frame is always bridged."""
WEAK_SHARE = 2 / 3
"""Of the threshold. A box that scores this much continues a track, but begins none."""
_SAME_BOX = 0.4
"""The intersection over union above which two boxes of one name show one object."""
_SPEED, _LONGEST_JUMP = 0.5, 0.3
"""How far beyond its own size an object may move: in pictures a second, and in all."""
_LARGEST_GROWTH = 6
"""Of a box's area, from one detection to the next."""
_IMPOSSIBLE = 1e6

TRACKED = np.dtype(
    [
        ("frame", "i4"),  # among the frames that were searched
        ("track", "i4"),  # from 1, in order of appearance
        ("name", "i4"),
        ("score", "f4"),  # NaN where the detector missed it, and the box is interpolated
        ("box", "f4", 4),
    ]
)


class Detections(NamedTuple):
    """Of one frame. Boxes are left, top, right and bottom, as shares of the picture."""

    names: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray


def centres_of(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas_of(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, `[first, second]`."""
    a, b = first[:, None], second[None]
    shared = areas_of(np.dstack([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]]))
    return shared / (areas_of(a) + areas_of(b) - shared).clip(1e-12)


def detections_in(boxes: np.ndarray, scores: np.ndarray, least: float) -> Detections:
    """`scores` are `[box, name]`. A box takes its best name, and hides weaker ones of that name."""
    names, best = scores.argmax(1), scores.max(1)
    order = np.argsort(-best, kind="stable")
    order = order[((best >= least) & (areas_of(boxes) > 0))[order]]
    names, best, boxes = names[order], best[order], boxes[order]
    hides = np.triu((overlaps(boxes, boxes) > _SAME_BOX) & (names[:, None] == names), 1)
    kept = np.ones(len(order), bool)
    for index in range(len(order)):
        if kept[index]:
            kept &= ~hides[index]
    return Detections(names[kept], best[kept], boxes[kept])


@dataclass
class _Track:
    number: int
    name: int
    frame: int
    box: np.ndarray
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))


def tracked(times: np.ndarray, frames: Iterable[Detections], threshold: float) -> np.ndarray:
    """Rows of `TRACKED`, by frame and then by track."""
    active: list[_Track] = []
    rows, count = bytearray(), 0

    def add(track: _Track, frame: int, score: float, box: np.ndarray) -> None:
        rows.extend(np.array((frame, track.number, track.name, score, box), TRACKED).tobytes())

    for frame, detections in enumerate(frames):
        active = [
            track
            for track in active
            if frame - track.frame <= 2 or times[frame] - times[track.frame] <= LONGEST_MISS + 0.05
        ]
        elapsed = times[frame] - times[[track.frame for track in active]]
        continued = _matched(active, elapsed, detections, threshold)
        for index, (name, score, box) in enumerate(zip(*detections, strict=True)):
            if track := continued.get(index):
                seconds = times[frame] - times[track.frame]
                for missed in range(track.frame + 1, frame):
                    share = (times[missed] - times[track.frame]) / seconds
                    add(track, missed, np.nan, track.box + share * (box - track.box))
                track.velocity = centres_of(box - track.box) / seconds
                track.frame, track.box = frame, box
            elif score >= threshold:
                active.append(track := _Track(count := count + 1, name, frame, box))
            else:
                continue
            add(track, frame, score, box)
    return np.sort(np.frombuffer(rows, TRACKED), order=["frame", "track"])


def _matched(
    tracks: list[_Track], elapsed: np.ndarray, detections: Detections, threshold: float
) -> dict[int, _Track]:
    """By detection, the track that it continues."""
    if not tracks:
        return {}
    before, centres = np.stack([track.box for track in tracks]), centres_of(detections.boxes)
    last = centres_of(before)
    expected = last + np.stack([track.velocity for track in tracks]) * elapsed[:, None].clip(max=1)
    from_last, from_expected = (
        np.linalg.norm(places[:, None] - centres, axis=2) for places in (last, expected)
    )
    radius = np.sqrt(areas_of(before))[:, None] / 2
    is_strong = detections.scores >= threshold
    reach = radius + is_strong * np.minimum(_SPEED * elapsed, _LONGEST_JUMP)[:, None]
    growth = np.abs(np.log(areas_of(detections.boxes) / areas_of(before)[:, None]))
    is_possible = (
        (np.array([track.name for track in tracks])[:, None] == detections.names)
        & (np.minimum(from_last, from_expected) <= reach)
        & (growth <= np.log(_LARGEST_GROWTH))
    )
    # Leaving a track unmatched costs what the longest jump does. So a row of like objects does not
    # shift by one when the first is missed and another appears beyond the last.
    costs = np.where(is_possible, from_expected + 0.05 * growth + 0.05 * ~is_strong, _IMPOSSIBLE)
    costs = np.sqrt(costs) - np.sqrt(radius + 2 * _LONGEST_JUMP + 0.2)
    pairs = zip(*linear_sum_assignment(costs.clip(max=0)), strict=True)
    return {int(index): tracks[row] for row, index in pairs if costs[row, index] < 0}
