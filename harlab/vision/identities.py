"""Who is who: joins tracks into people, by their clothes and by where they were last seen.

A track ends when its person is hidden, and may jump to another person when two cross. So tracks
are cut into short pieces, and the pieces of each moment are shared out among the people anew.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from harlab.vision.sightings import HIPS, SHOULDERS, trunk_size

_PIECE_SECONDS = 0.3
_OTHER_CLOTHES = 0.16
"""The distance between colours from which a newcomer is not someone who was seen before."""
_MEMORY_SECONDS = 20
"""Colours are averaged over about this long, so that they follow the light."""
_CONTINUITY = 0.12
"""The advantage, as a distance between colours, of being just where a person was expected."""
_FORGETTING_SECONDS = 2
"""After this long out of view, a person may be anywhere."""
_MOST_REMEMBERED = 50


@dataclass
class _Piece:
    """Some sightings of one track, or all that is known of a person."""

    start: float
    end: float
    first_place: np.ndarray
    last_place: np.ndarray
    size: float
    colour_sums: np.ndarray
    colour_counts: np.ndarray

    @classmethod
    def of(cls, sightings: np.ndarray) -> "_Piece":
        places = sightings["pixels"][:, SHOULDERS + HIPS, :2].mean(1)
        size, colours = float(trunk_size(sightings["pixels"]).mean()), sightings["colours"]
        start, end = sightings["time"][[0, -1]]
        counts = np.isfinite(colours).sum(0).astype(float)
        return cls(start, end, places[0], places[-1], size, np.nansum(colours, 0), counts)

    def extend(self, later: "_Piece") -> None:
        kept = np.exp(-(later.end - later.start) / _MEMORY_SECONDS)
        self.colour_sums = kept * self.colour_sums + later.colour_sums
        self.colour_counts = kept * self.colour_counts + later.colour_counts
        self.end, self.last_place, self.size = later.end, later.last_place, later.size

    def cost_of(self, later: "_Piece") -> float:
        """Below `_OTHER_CLOTHES` where `later` may be the same person."""
        pause = later.start - self.end
        distance = float(np.linalg.norm(later.first_place - self.last_place)) / self.size
        nearness = np.exp(-((distance / (0.5 + 2 * pause)) ** 2))
        # A second or two is too short to cross the room, or to change clothes.
        continuity = (2 * nearness - 1) * np.exp(-pause / _FORGETTING_SECONDS)
        return self._colour_distance(later) - _CONTINUITY * float(continuity)

    def _colour_distance(self, other: "_Piece") -> float:
        shared = np.minimum(self.colour_counts, other.colour_counts)[:, 0] > 1e-3
        if not shared.any():
            return _OTHER_CLOTHES
        mine, theirs = (p.colour_sums[shared] / p.colour_counts[shared] for p in (self, other))
        # Shade changes the brightness more than the hue.
        brightness = (mine - theirs).mean(1, keepdims=True)
        distances = np.linalg.norm(mine - theirs - 0.5 * brightness, axis=1)
        weights = np.ones(len(shared))
        weights[0] = 3  # the trunk is the largest part, and the most often seen
        return float(np.average(distances, weights=weights[shared]))


def identify(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """For each block of sightings, their people, numbered from 0 in the order in which they appear.

    A frame's sightings are all in one block.
    """
    known: dict[int, _Piece] = {}
    numbers, followed = count(), set[int]()
    for sightings in blocks:
        persons = np.zeros(len(sightings), np.int32)
        for rows in _moments(sightings):
            tracks = sightings["track"][rows]
            pieces = {
                track: _Piece.of(sightings[rows][tracks == track]) for track in np.unique(tracks)
            }
            for track, number in _matched(pieces, known, followed):
                if number is None:
                    known[number := next(numbers)] = pieces[track]
                else:
                    known[number].extend(pieces[track])
                persons[rows][tracks == track] = number
            followed = set(pieces)
            if len(known) > _MOST_REMEMBERED:
                known = dict(sorted(known.items(), key=lambda one: -one[1].end)[:_MOST_REMEMBERED])
        yield persons


def _matched(
    pieces: dict[int, _Piece], known: dict[int, _Piece], followed: set[int]
) -> Iterator[tuple[int, int | None]]:
    """Each track, with the known person whom it shows, or None for a newcomer."""
    tracks, numbers = list(pieces), sorted(known, key=lambda number: -known[number].end)
    costs = np.empty((len(pieces), len(numbers) + len(pieces)))
    for row, (track, piece) in enumerate(pieces.items()):
        costs[row, : len(numbers)] = [known[number].cost_of(piece) for number in numbers]
        # Within a track, only a stark change means that it has jumped to a stranger.
        costs[row, len(numbers) :] = _OTHER_CLOTHES * (1.5 if track in followed else 1)
    for row, column in zip(*linear_sum_assignment(costs), strict=True):
        yield tracks[row], numbers[column] if column < len(numbers) else None


def _colour_jumps(before: np.ndarray, after: np.ndarray) -> bool:
    changes = np.linalg.norm(after["colours"][:, 0] - before["colours"][:, 0], axis=1)
    return len(after) > 1 and bool((changes > 2 * _OTHER_CLOTHES).any())


def _moments(sightings: np.ndarray) -> Iterator[slice]:
    """Short runs of frames, which also end wherever a track begins, ends or changes colour."""
    times, frames, tracks = sightings["time"], sightings["frame"], sightings["track"]
    first, row, present = 0, 0, list[int]()
    while row < len(sightings):
        stop = row + 1
        while stop < len(sightings) and frames[stop] == frames[row]:
            stop += 1
        now = tracks[row:stop].tolist()
        is_other = now != present or times[row] - times[first] > _PIECE_SECONDS
        if row and (
            is_other or _colour_jumps(sightings[row - len(now) : row], sightings[row:stop])
        ):
            yield slice(first, row)
            first = row
        row, present = stop, now
    if row:
        yield slice(first, row)
