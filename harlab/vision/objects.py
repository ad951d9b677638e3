"""The stream `VIDEO.objects`: whether each named object is in view, where, and how near a hand."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError, listing
from harlab.files import local
from harlab.io.archives import version_of
from harlab.io.description import StreamDescription
from harlab.nn.backbones import frozen
from harlab.nn.backbones.detection import Detector, scores_of
from harlab.object_search import SettledSearch, channel_of
from harlab.recording import Signal
from harlab.vision import people
from harlab.vision.object_tracks import (
    WEAK_SHARE,
    Detections,
    areas_of,
    centres_of,
    detections_in,
    tracked,
)
from harlab.vision.proposals import REVISION as PROPOSALS_REVISION
from harlab.vision.proposals import Proposals

log = logging.getLogger(__name__)

REVISION = 2
"""Raise this with any change to the tracks or the channels."""
ABSENT = {"present": 0, "x": 0.5, "y": 0.5, "size": 0, "hand_distance": 1}
"""Each object's channels, with their values while it is not in view."""
HANDS_SEEN = "hands_seen"
_HAND_SCORE, _MOST_HANDS = 0.1, 4
_WEARERS_HAND = 0.125
"""A hand as large as this share of the picture's side is near the camera, as its wearer's is."""


@dataclass(frozen=True)
class Objects:
    search: SettledSearch
    times: np.ndarray
    """Of the frames that were searched, in the files' own time."""
    rows: np.ndarray
    """Of `TRACKED`."""
    hand_distances: np.ndarray
    """From each row's box to the nearest hand, in picture diagonals. NaN where no hand is seen."""
    hands_seen: np.ndarray
    """By frame."""

    def signal(self) -> Signal:
        """Of several objects with one name, the nearest to a hand, or else the longest tracked."""
        rows, names = self.rows, self.search.names
        distances = np.nan_to_num(self.hand_distances, nan=ABSENT["hand_distance"])
        order = np.lexsort([rows["track"], distances])
        cells = rows["frame"].astype(np.int64) * len(names) + rows["name"]
        chosen = order[np.unique(cells[order], return_index=True)[1]]
        boxes = rows["box"][chosen]
        values = np.tile(
            np.array([*ABSENT.values()], np.float32), (len(self.times) * len(names), 1)
        )
        values[cells[chosen]] = np.column_stack(
            [np.ones(len(boxes)), centres_of(boxes), np.sqrt(areas_of(boxes)), distances[chosen]]
        )
        values = np.column_stack([values.reshape(len(self.times), -1), self.hands_seen])
        channels = (
            *(f"{channel_of(name)}_{part}" for name in names for part in ABSENT),
            HANDS_SEEN,
        )
        return Signal(self.times, values, channels, (None,) * len(channels), "objects")


def settled(settings: StreamDescription) -> SettledSearch | None:
    """None where nothing names an object."""
    if (search := settings.objects) is None or isinstance(search, SettledSearch):
        return search
    detector = frozen.lasting_name(search.detector)
    decided = {
        "detector": detector,
        "sha256": frozen.load(Detector, detector).sha256,
        "hands": search.hands or _default_hands(),
    }
    return SettledSearch.model_validate(search.plain() | decided)


@cache
def _default_hands() -> str:
    try:
        people.network()
    except HarlabError as error:
        log.warning(
            "The object detector will find the hands, and it misses more of them than the pose "
            "network. %s",
            error,
        )
        return "detector"
    return "pose"


def version(settings: StreamDescription) -> object:
    """It loads no detector: a model brings its own, and that of `dataset.yaml` may be absent."""
    if not (search := settings.objects):
        return None
    if isinstance(search, SettledSearch):
        weights: object = search.sha256
    else:
        folder = local(search.detector)
        weights = sorted(map(version_of, folder.glob("*.*"))) if folder else search.detector
    uses_pose = (search.hands or _default_hands()) == "pose"
    hands = (people.version(), settings.person) if uses_pose else None
    return REVISION, PROPOSALS_REVISION, weights, search.names, search.threshold, search.rate, hands


def compute(paths: Sequence[Path], settings: StreamDescription) -> Signal:
    return objects_in(paths, settings).signal()


def objects_in(paths: Sequence[Path], settings: StreamDescription) -> Objects:
    """`paths` are a video's chapters."""
    if not (search := settled(settings)):
        raise HarlabError(
            f"Nothing says which objects to find in {listing(paths, 1)}. Name them in "
            "dataset.yaml, as in `objects: [screwdriver, box]`."
        )
    detector = frozen.load(Detector, search.detector, search.sha256)
    queries, hand_query = detector.queries(search.names), detector.queries(["hand"])
    palms = _palms(paths, settings.person) if search.hands == "pose" else None
    proposals = Proposals(paths, detector, search.rate)

    def detections(queries: np.ndarray, least: float) -> Iterator[Detections]:
        return (detections_in(one["box"], scores_of(one, queries), least) for one in proposals)

    times = proposals.times
    rows = tracked(times, detections(queries, WEAK_SHARE * search.threshold), search.threshold)
    hands = np.full((len(times), _MOST_HANDS, 2), np.nan, np.float32)
    for frame, detected in enumerate(detections(hand_query, _HAND_SCORE)):
        places = _hands_at(times[frame], palms, detected.boxes)[:_MOST_HANDS]
        hands[frame, : len(places)] = places
    distances = distances_to(rows["box"], hands[rows["frame"]], proposals.size)
    return Objects(search, times, rows, distances, np.isfinite(hands).sum((1, 2)) > 0)


def _palms(paths: Sequence[Path], person: int | None) -> tuple[np.ndarray, np.ndarray] | None:
    try:
        return people.people_in(paths).hands(person)
    except people.NobodyInView:
        return None


def _hands_at(
    time: float, palms: tuple[np.ndarray, np.ndarray] | None, detected: np.ndarray
) -> np.ndarray:
    """`[hand, 2]`: the followed person's and a camera wearer's; without that person, any."""
    if palms is not None:
        times, places = palms
        index = np.searchsorted(times, time - 1e-3)
        if index < len(times) and times[index] <= time + 1e-3:
            near = detected[np.sqrt(areas_of(detected)) >= _WEARERS_HAND]
            return np.vstack([places[index], centres_of(near)])
    return centres_of(detected)


def distances_to(boxes: np.ndarray, hands: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """From each box to the nearest of its `[box, hand, 2]`, in diagonals. 0 for a hand inside."""
    outside = np.maximum(boxes[:, None, :2] - hands, hands - boxes[:, None, 2:]).clip(0)
    return np.fmin.reduce(np.linalg.norm(outside * size, axis=2), 1) / np.hypot(*size)
