"""An outline for each tracked box, run-length encoded as COCO does it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from harlab.data.cache import Entry, Facts
from harlab.io.media import Player
from harlab.nn.backbones.detection import Segmenter
from harlab.progress import with_progress
from harlab.recording import Stream, Video

SIDE = 1024
"""Pixels along a mask's longer side, at most."""
FRAMES_AT_ONCE = 5
"""In one entry of the cache, so that an interrupted run loses little."""

Mask = dict[str, Any]


def encoded(mask: np.ndarray) -> Mask:
    """Runs of 0 and 1 in turn, down each column, beginning with 0."""
    pixels = mask.ravel("F")
    edges = np.flatnonzero(np.diff(pixels, prepend=False))
    return {"size": list(mask.shape), "counts": np.diff([0, *edges, len(pixels)]).tolist()}


def decoded(mask: Mask) -> np.ndarray:
    is_inside = np.arange(len(mask["counts"])) % 2 == 1
    return is_inside.repeat(mask["counts"]).reshape(mask["size"], order="F")


def masks_of(
    stream: Stream, video: Video, times: np.ndarray, boxes: np.ndarray, segmenter: Segmenter
) -> Iterator[Mask]:
    """For each box. `times` never fall, and are on the clock of `video`, which `stream` loads."""

    player = Player(video.pictures, video.source)

    def build(instants: np.ndarray, _: BinaryIO) -> Facts:
        masks: list[Mask] = []
        for instant in instants:
            picture = player.picture_at(instant)
            image = picture.upright(*picture.upright_size(SIDE))
            masks += map(encoded, segmenter.masks(image, boxes[times == instant]))
        return {"masks": masks}

    frames = np.unique(times)
    for first in with_progress(range(0, len(frames), FRAMES_AT_ONCE), "Outlining objects"):
        instants = frames[first : first + FRAMES_AT_ONCE]
        rows = np.isin(times, instants)
        key = "masks", stream.key, segmenter.sha256, times[rows].tolist(), boxes[rows].tolist()
        yield from Entry(key, partial(build, instants)).facts["masks"]
