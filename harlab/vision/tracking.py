"""Follows everybody from frame to frame. Each pose gives the crop for the next."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Facts
from harlab.vision.blazepose import OTHER_SIDE, BlazePose, Crop, Detection, Frame, Pose
from harlab.vision.chunks import Frames
from harlab.vision.sightings import FACE, HIPS, SHOULDERS, sighting, trunk_size

MOST_PEOPLE = 10
LONGEST_SIDE = 1280
"""Pixels. Larger frames are scaled down."""
_SEARCH_EVERY = 6
"""Frames between two looks for newcomers, each at one region of the picture."""
_LOOK_BACK = 40
"""A newcomer is followed backwards through this many frames, to where they came in."""
_LEAST_DETECTION, _LEAST_SCORE, _LEAST_FIRST_SCORE = 0.2, 0.5, 0.8
_MOST_CANDIDATES = 4
"""For newcomers, in one look at one region."""
_MOST_DISAGREEMENT = 0.13
"""In trunk lengths, between a newcomer's joints and those found in the mirror image."""
_SAME_BODY = 0.25
"""In trunk lengths: two poses whose heads and trunks are this close are of one person."""


@dataclass
class _Moment:
    time: float
    number: int
    frame: Frame
    poses: dict[int, Pose] = field(default_factory=dict)
    """By track."""


def track_chunk(network: BlazePose, frames: Frames, file: BinaryIO, before: Facts) -> Facts:
    """Writes the sightings in order of time. The facts let the next chunk go on."""
    tracker = _Tracker(network, before)
    for moment in tracker.moments(frames):
        for track, pose in sorted(moment.poses.items()):
            file.write(sighting(moment.time, moment.number, track, pose, moment.frame).tobytes())
    return tracker.facts()


class _Tracker:
    def __init__(self, network: BlazePose, before: Facts) -> None:
        self._network, self._recent = network, deque[_Moment]()
        self._crops = {track: Crop(*crop) for track, crop in before.get("crops", [])}
        self._frames, self._tracks = before.get("frames", 0), before.get("tracks", 0)
        self._size = before.get("size")

    def facts(self) -> Facts:
        crops = list(self._crops.items())
        return {"crops": crops, "frames": self._frames, "tracks": self._tracks, "size": self._size}

    def moments(self, frames: Frames) -> Iterator[_Moment]:
        for time, picture in frames:
            self._size = self._size or picture.upright_size(LONGEST_SIDE)
            moment = _Moment(time, self._frames, Frame(picture.upright(*self._size)))
            for track, crop in self._crops.items():
                self._follow(moment, track, crop)
            regions = _regions(*self._size)
            turn, wait = divmod(moment.number, _SEARCH_EVERY)
            if not self._recent:
                self._search(moment, list(dict.fromkeys(regions)))
            elif len(moment.poses) < len(self._crops):
                self._search(moment, regions[:1])
            elif not wait or not moment.poses:
                self._search(moment, [regions[(turn + wait) % len(regions)]])
            self._crops = {track: pose.next_crop for track, pose in moment.poses.items()}
            self._frames += 1
            self._recent.append(moment)
            if len(self._recent) > _LOOK_BACK:
                yield self._recent.popleft()
        yield from self._recent

    def _follow(self, moment: _Moment, track: int, crop: Crop) -> bool:
        """Adds the pose in `crop`, unless there is none or another track has it.

        Every other frame is mirrored, so that smoothing averages two kinds of error for free.
        """
        pose = self._network.pose(moment.frame, crop, mirrored=moment.number % 2 == 1)
        if is_kept := _is_somebody_else(pose, moment):
            moment.poses[track] = pose
        return is_kept

    def _search(self, moment: _Moment, regions: list[Crop]) -> None:
        for region in regions:
            detections = self._network.detect(moment.frame, region, _LEAST_DETECTION)
            for detection in detections[: len(moment.poses) + _MOST_CANDIDATES]:
                is_known = any(_explains(pose, detection) for pose in moment.poses.values())
                has_room = len(moment.poses) < MOST_PEOPLE
                if has_room and not is_known and (pose := self._confirmed(moment, detection)):
                    moment.poses[self._tracks] = pose
                    self._follow_backwards(self._tracks, moment)
                    self._tracks += 1

    def _confirmed(self, moment: _Moment, detection: Detection) -> Pose | None:
        """The network finds a pose in a pair of legs too, but another in their mirror image."""
        # The detector's crop is rough, so a first pose only serves to place a better one.
        rough = self._network.pose(moment.frame, detection.crop, moment.number % 2 == 0)
        if not _is_somebody_else(rough, moment):
            return None
        poses = [self._network.pose(moment.frame, rough.next_crop, flip) for flip in (False, True)]
        plain, mirrored = (pose.pixels[:, :2] for pose in poses)
        is_seen = poses[0].visibility >= np.median(poses[0].visibility)
        disagreement = min(
            np.linalg.norm(plain - other, axis=1)[is_seen].mean()
            for other in (mirrored, mirrored[OTHER_SIDE])
        )
        is_sure = min(pose.score for pose in poses) >= _LEAST_FIRST_SCORE
        pose = poses[moment.number % 2]
        agrees = disagreement < _MOST_DISAGREEMENT * trunk_size(plain)
        return pose if is_sure and agrees and _is_somebody_else(pose, moment) else None

    def _follow_backwards(self, track: int, later: _Moment) -> None:
        for moment in reversed(self._recent):
            if not self._follow(moment, track, later.poses[track].next_crop):
                return
            later = moment


def _regions(width: int, height: int) -> list[Crop]:
    """The whole picture, and overlapping squares of it in which distant people are larger."""
    longer, shorter = max(width, height), min(width, height)
    regions = [Crop(width / 2, height / 2, longer)]
    side = max(shorter * 0.6, longer / 3, 448)
    if side < 0.8 * longer:
        xs, ys = (
            np.linspace(side / 2, length - side / 2, int(np.ceil(length / side + 0.25)))
            if length > side
            else [length / 2]
            for length in (width, height)
        )
        tiles = [Crop(x, y, side) for y in ys for x in xs]
        regions = [region for tile in tiles for region in (regions[0], tile)]
    return regions


def _is_same_body(pose: Pose, other: Pose) -> bool:
    joints = [0, *SHOULDERS, *HIPS]
    size = min(trunk_size(pose.pixels), trunk_size(other.pixels))
    offsets = pose.pixels[joints, :2] - other.pixels[joints, :2]
    # Sides are averaged, since one pose may take the person's back for their front.
    head, shoulders, hips = offsets[0], offsets[1:3].mean(0), offsets[3:].mean(0)
    return bool(np.median(np.linalg.norm([head, shoulders, hips], axis=1)) < _SAME_BODY * size)


def _is_somebody_else(pose: Pose, moment: _Moment) -> bool:
    is_new = not any(_is_same_body(pose, other) for other in moment.poses.values())
    return is_new and pose.score >= _LEAST_SCORE and pose.visibility.max() > 0.5


def _explains(pose: Pose, detection: Detection) -> bool:
    """Whether the detection is this person's face, or a weak one anywhere on their body."""
    distances = np.linalg.norm(pose.pixels[:, :2] - detection.face, axis=1)
    distance = distances[FACE].mean() if detection.score > 0.5 else distances.min() / 2
    return bool(distance < _SAME_BODY * trunk_size(pose.pixels))
