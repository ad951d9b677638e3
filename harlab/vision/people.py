"""Everybody in a video, in every frame."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Facts
from harlab.errors import HarlabError, listing
from harlab.vision.blazepose import BlazePose
from harlab.vision.chunks import Frames, computed_in_chunks
from harlab.vision.identities import identify
from harlab.vision.sightings import EARS, FACE, SHOULDERS, SIGHTING, joints_named, trunk_size
from harlab.vision.tracking import track_chunk
from harlab.vision.weights import Weights, pose_weights

REVISION = 2
"""Raise this with any change to the sightings."""
_latest: dict[Path, "People"] = {}
"""The video that was last asked for, by its cache entry. Numbering its people takes time."""
_LEAST_SECONDS = 0.4
"""Whoever is seen for less, in a longer video, may be a coat on a hook, and gets no number."""
ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class People:
    """Places in the picture are shares of the upright frame's width and height, from top left."""

    source: Path
    map_sightings: Callable[[], np.ndarray]
    size: tuple[int, int]
    """The width and height of the picture that their `pixels` refer to."""
    frames: int

    @property
    def sightings(self) -> np.ndarray:
        """Rows of `SIGHTING` in order of time, in a new memory map each time.

        What was read stays in memory for as long as its map, so take a block at a time.
        """
        return self.map_sightings()

    @cached_property
    def times(self) -> np.ndarray:
        """Of each sighting, in the files' own time."""
        times = np.empty(len(self.sightings))
        for first in range(0, len(times), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            times[rows] = self.sightings["time"][rows]
        return times

    def _blocks(self) -> Iterator[np.ndarray]:
        """All sightings, cut between frames."""
        firsts = np.searchsorted(self.times, self.times[::ROWS_AT_ONCE])
        return (self.sightings[first:stop] for first, stop in pairwise([*firsts, None]))

    def take(self, rows: np.ndarray, field: str) -> np.ndarray:
        """One field of these sightings, however far apart they lie."""
        cuts = np.flatnonzero(np.diff(rows // ROWS_AT_ONCE)) + 1
        return np.concatenate([self.sightings[field][block] for block in np.split(rows, cuts)])

    @cached_property
    def persons(self) -> np.ndarray:
        """For each sighting. 1 is the person most in view, and 0 someone who was only glimpsed."""
        if not len(self.times):
            return np.empty(0, np.int32)
        identities = np.concatenate([*identify(self._blocks())])
        views = [
            trunk_size(block["pixels"]) * block["visibility"].mean(1) for block in self._blocks()
        ]
        times, frames = self.times[[0, -1]], self.sightings["frame"][[0, -1]]
        seconds = np.bincount(identities) * np.ptp(times) / max(1, np.ptp(frames))
        is_counted = (seconds >= _LEAST_SECONDS) | (np.bincount(identities) > self.frames / 2)
        in_view = np.bincount(identities, np.concatenate(views)) * is_counted
        ranks = np.argsort(np.argsort(-in_view, kind="stable")) + 1
        return (ranks * is_counted).astype(np.int32)[identities]

    @property
    def numbers(self) -> range:
        return range(1, int(self.persons.max(initial=0)) + 1)

    def rows_of(self, person: int | None) -> np.ndarray:
        """The indices of a person's sightings; by default, of the one most in view."""
        if not self.numbers:
            raise NobodyInView(
                f"Nobody was found in {self.source}. Film from a few metres away, with the head "
                "and the trunk in the picture, or leave this video out."
            )
        if person and person not in self.numbers:
            raise HarlabError(
                f"{self.source} shows no person {person}, only {listing(self.numbers)}. "
                "`harlab pose` shows who has which number."
            )
        return np.flatnonzero(self.persons == (person or 1))

    def heads(self, start: float, end: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of everybody from `start` to before `end`: times, boxes and confidences from 0 to 1.

        A box is left, top, right and bottom, and may reach beyond the picture.
        """
        sightings = self.sightings[slice(*np.searchsorted(self.times, [start, end]))]
        pixels = sightings["pixels"][..., :2]
        centres = (pixels[:, EARS].sum(1) + pixels[:, 0]) / 3
        face = np.linalg.norm(pixels[:, FACE] - centres[:, None], axis=2).max(1)
        neck = np.linalg.norm(pixels[:, SHOULDERS].mean(1) - centres, axis=1)
        radii = np.max([1.5 * face, 0.6 * neck, 0.27 * trunk_size(pixels)], 0)[:, None]
        boxes = np.hstack([(centres - radii) / self.size, (centres + radii) / self.size])
        return (
            sightings["time"],
            boxes,
            sightings["score"] * sightings["visibility"][:, FACE].max(1),
        )

    def boxes(self, rows: np.ndarray) -> np.ndarray:
        """Around the whole body, within the picture: left, top, right and bottom."""
        pixels = self.take(rows, "pixels")[..., :2]
        margin = 0.25 * trunk_size(pixels)[:, None]
        corners = np.hstack([pixels.min(1) - margin, pixels.max(1) + margin])
        return (corners / np.tile(self.size, 2)).clip(0, 1)

    def hands(self, person: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Times, and the places `[time, left or right, 2]` of the palms. NaN where not seen."""
        rows, joints = self.rows_of(person), joints_named("wrist", "index", "pinky")
        places = np.empty((len(rows), 2, 2), np.float32)
        for first in range(0, len(rows), ROWS_AT_ONCE):
            block = slice(first, first + ROWS_AT_ONCE)
            pixels, visibility = (
                self.take(rows[block], field)[:, joints] for field in ("pixels", "visibility")
            )
            places[block] = pixels[..., :2].reshape(-1, 3, 2, 2).mean(1) / self.size
            places[block][visibility[:, :2] < 0.5] = np.nan
        return self.times[rows], places


class NobodyInView(HarlabError):
    pass


def version() -> tuple:
    """What the sightings of any video depend on."""
    return REVISION, pose_weights().sha256


def network() -> BlazePose:
    """It is built once in a process. A missing extra or missing weights are refused here."""
    return _built(pose_weights())


@lru_cache(maxsize=1)
def _built(weights: Weights) -> BlazePose:
    return BlazePose(weights)


def people_in(paths: Sequence[Path]) -> People:
    """Through the cache. `paths` are a video's chapters, and times are the files' own."""

    def write(frames: Frames, file: BinaryIO, before: Facts) -> Facts:
        return track_chunk(network(), frames, file, before)

    entry = computed_in_chunks(paths, version(), "people", write)
    if (latest := _latest.get(entry.path)) and latest.source == paths[0]:
        return latest

    def map_sightings() -> np.ndarray:
        rows = np.asarray(entry.rows(1)).ravel() if entry.facts["bytes"] else np.empty(0, np.uint8)
        return rows.view(SIGHTING)

    size, frames = tuple(entry.facts["size"]), entry.facts["frames"]
    _latest.clear()
    return _latest.setdefault(entry.path, People(paths[0], map_sightings, size, frames))
