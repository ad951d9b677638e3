"""Follows everybody from frame to frame. Each pose gives the crop for the next."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Facts
from harlab.vision.blazepose import BlazePose, Crop, Frame, Pose
from harlab.vision.chunks import Frames
from harlab.vision.sightings import FACE, HIPS, SHOULDERS, sighting, trunk_size

MOST_PEOPLE = 10
LONGEST_SIDE = 1280
"""Pixels. Larger frames are scaled down."""
_SEARCH_EVERY = 6
"""Frames between two looks for newcomers, each at one region of the picture."""
_LOOK_BACK = 40
"""A newcomer is followed backwards through this many frames, to where they came in."""
_LEAST_DETECTION, _LEAST_SCORE, _LEAST_FIRST_SCORE = 0.4, 0.5, 0.9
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

    def _follow(self, moment: _Moment, track: int, crop: Crop, least: float = _LEAST_SCORE) -> bool:
        """Adds the pose in `crop`, unless there is none or another track has it."""
        pose = self._network.pose(moment.frame, crop, mirrored=moment.number % 2 == 1)
        is_new = not any(_is_same_body(pose, other) for other in moment.poses.values())
        if is_kept := pose.score >= least and is_new and pose.visibility.max() > 0.5:
            moment.poses[track] = pose
        return is_kept

    def _search(self, moment: _Moment, regions: list[Crop]) -> None:
        for region in regions:
            for face, crop in self._network.detect(moment.frame, region, _LEAST_DETECTION):
                is_known = any(_has_face_at(pose, face) for pose in moment.poses.values())
                if is_known or len(moment.poses) >= MOST_PEOPLE:
                    continue
                # The detector's crop is rough, so a first pose only serves to place a better one.
                rough = self._network.pose(moment.frame, crop)
                if rough.score >= _LEAST_SCORE and self._follow(
                    moment, self._tracks, rough.next_crop, _LEAST_FIRST_SCORE
                ):
                    self._follow_backwards(self._tracks, moment)
                    self._tracks += 1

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


def _has_face_at(pose: Pose, face: np.ndarray) -> bool:
    distance = np.linalg.norm(pose.pixels[FACE, :2].mean(0) - face)
    return bool(distance < _SAME_BODY * trunk_size(pose.pixels))
