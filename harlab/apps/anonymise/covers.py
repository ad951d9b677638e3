"""What to cover in each frame: the heads that either witness sees, and those that both just lost.

The witnesses are the face detector and the pose network. Boxes are left, top, right and bottom,
as shares of the upright frame.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BRIDGED_SECONDS = 3.0
"""A head that is seen again within this time is covered on its way between the two places."""
HELD_SECONDS = 1.0
"""A head stays covered this long after it was last seen, and before it is first seen."""
_GROWTH, _MOST_GROWTH = 1.5, 0.5
"""Of an unseen head's cover on each side, in its widths: a second, and in all."""
_FACE_TO_HEAD = np.array([-0.5, -0.6, 0.5, 0.3])
"""How far a head may reach beyond its face's box, in the face's longer side."""
_POSE_TO_HEAD = np.array([-0.25, -0.4, 0.25, 0.25])
"""The same for the pose's box, which knows nothing of hair and hats."""
_SAME_PLACE = 0.3
"""In a cover's widths. A head that comes back further away may be someone else's."""
_SPEED = 2
"""The most widths a second that an unseen head is taken to move."""
_SURE = 0.5
_PIECE_SECONDS = 10

_HEAD = np.dtype([("time", "f8"), ("box", "f8", 4), ("score", "f8"), ("is_face", "?")])
PoseHeads = Callable[[float, float], tuple[np.ndarray, np.ndarray, np.ndarray]]


class Cover(NamedTuple):
    boxes: np.ndarray
    doubt: float
    """From 0 to 1: how much a person should look at the frame."""
    reason: str


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def _centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def _grown(boxes: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    margins = _sizes(boxes) * share
    return boxes + np.concatenate([-margins, margins], -1)


def _distances(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between centres, in sizes of the smaller box. Infinite to a box of a very different size."""
    size, sizes = _sizes(box), _sizes(others)
    distances = np.linalg.norm((_centres(others) - _centres(box)) / np.minimum(size, sizes), axis=1)
    return np.where(np.abs(np.log(sizes[:, 0] / size[0])) < np.log(2), distances, np.inf)


def _neighbours(heads: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Each head's next sighting within reach, or else -1, and whether that is in the same place.

    With `step` -1, time runs backwards.
    """
    times, boxes = heads["time"][::step] * step, heads["box"][::step]
    firsts = np.searchsorted(times, times, "right")
    stops = np.searchsorted(times, times + BRIDGED_SECONDS, "right")
    indices = np.arange(len(heads))[::step]
    neighbours, stays = np.full(len(heads), -1), np.zeros(len(heads), bool)
    for head, (first, stop) in enumerate(zip(firsts, stops, strict=True)):
        for later in (slice(first, min(first + 32, stop)), slice(first + 32, stop)):  # for speed
            pauses, distances = times[later] - times[head], _distances(boxes[head], boxes[later])
            if len(near := np.flatnonzero(distances < _SAME_PLACE + _SPEED * pauses)):
                soonest = near[pauses[near] == pauses[near[0]]]
                nearest = soonest[distances[soonest].argmin()]
                neighbours[indices[head]] = indices[later.start + nearest]
                stays[indices[head]] = distances[nearest] < _SAME_PLACE
                break
    return neighbours, stays


class Covers:
    """Ask for frames in order of time. Only some seconds of sightings are in memory."""

    def __init__(self, faces: np.ndarray, pose_heads: PoseHeads, aspect: float) -> None:
        """`faces` are rows of `FACE`, and `aspect` is the upright frame's width over its height."""
        self._faces, self._pose_heads, self._aspect = faces, pose_heads, aspect
        self._loaded_until = -np.inf

    def _load(self, time: float) -> None:
        self._loaded_until = time + _PIECE_SECONDS
        reach = BRIDGED_SECONDS + HELD_SECONDS
        start, end, times = time - reach, self._loaded_until + reach, self._faces["time"]
        faces = self._faces[bisect_left(times, start) : bisect_left(times, end)]
        to_square = np.array([self._aspect, 1])
        sides = (_sizes(faces["box"]) * to_square).max(1, keepdims=True) / to_square
        square = np.hstack([_centres(faces["box"]) - sides / 2, _centres(faces["box"]) + sides / 2])
        pose_times, pose_boxes, pose_scores = self._pose_heads(start, end)
        heads = np.zeros(len(faces) + len(pose_times), _HEAD)
        heads["time"] = np.append(faces["time"], pose_times)
        from_poses = pose_boxes + np.tile(_sizes(pose_boxes), 2) * _POSE_TO_HEAD
        heads["box"] = np.vstack([square + np.tile(sides, 2) * _FACE_TO_HEAD, from_poses])
        heads["score"] = np.append(faces["score"], pose_scores)
        heads["is_face"][: len(faces)] = True
        heads = heads[(_sizes(heads["box"]) > 0).all(1)]
        self._heads = heads = heads[np.argsort(heads["time"], kind="stable")]
        self._links = [(step, *_neighbours(heads, step)) for step in (1, -1)]

    def _unseen(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The covers of the heads that nobody sees at this time, and their scores when seen."""
        heads, boxes, scores = self._heads, [], []
        for step, neighbours, stays in self._links:
            since = (time - heads["time"]) * step
            until = np.where(neighbours < 0, np.inf, (heads["time"][neighbours] - time) * step)
            is_lost = (since > 0) & (until > 0)
            is_held = (since > 0) & (since <= HELD_SECONDS) & ~stays
            growth = np.clip(_GROWTH * np.minimum(since, until), 0, _MOST_GROWTH)[:, None]
            boxes.append(_grown(heads["box"][is_held], growth[is_held]))
            is_bridged = is_lost & (neighbours >= 0)
            share = (since[is_bridged] / (since + until)[is_bridged])[:, None]
            ends = heads["box"][is_bridged], heads["box"][neighbours[is_bridged]]
            boxes.append(_grown((1 - share) * ends[0] + share * ends[1], growth[is_bridged]))
            scores += [heads["score"][is_held], heads["score"][is_bridged]]
        return np.vstack(boxes), np.concatenate(scores)

    def at(self, time: float) -> Cover:
        if not self._loaded_until - _PIECE_SECONDS <= time < self._loaded_until:
            self._load(time)
        seen = self._heads[self._heads["time"] == time]
        unseen, unseen_scores = self._unseen(time)
        boxes = np.vstack([seen["box"], unseen])
        if not len(boxes):
            return Cover(boxes, 0.6, "no head was found")
        doubts = [(0.0, "both networks agree")]
        for box, score in zip(unseen, unseen_scores.tolist(), strict=True):
            if not _holds_a_centre(box, seen["box"]):
                doubts.append((0.4 + 0.6 * min(1, score / _SURE), "a head was lost"))
        for head in seen:
            others = seen[seen["is_face"] != head["is_face"]]
            if _holds_a_centre(head["box"], others["box"]):
                doubts.append((0.2 * (1 - float(head["score"])), "both networks agree"))
            else:
                witness = "face detector" if head["is_face"] else "pose network"
                doubts.append((0.55 - 0.3 * float(head["score"]), f"only the {witness} saw a head"))
        return Cover(boxes, *max(doubts))


def _holds_a_centre(box: np.ndarray, others: np.ndarray) -> bool:
    centres = _centres(others)
    return bool(((box[:2] <= centres) & (centres <= box[2:])).all(1).any())
