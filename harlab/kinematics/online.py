"""Centres a skeleton from its past alone, so that a live stream gives the same rows as its file."""

from collections.abc import Sequence

import numpy as np

from harlab.dsp.channels import triples
from harlab.dsp.runs import runs_of
from harlab.dsp.timing import LONGEST_BRIDGED_GAP
from harlab.errors import HarlabError, listing
from harlab.kinematics.centred import TRAVEL
from harlab.kinematics.lost import is_measured
from harlab.kinematics.names import SIDES, canonical
from harlab.recording import Interval

_MEMORY = 3.0007
"""Seconds over which heading, size and place are averaged. No usual rate has a frame just then."""


class OnlineCentring:
    """Joints relative to the hips, with x to the left and y up, in lengths of the trunk.

    `travel` is the hips' offset from where they have lately been. A joint that is empty, or at
    0, 0, 0, is NaN. A frame is left out if it lacks the hips or the shoulders, or is frozen.
    """

    def __init__(self, stream: str, channels: Sequence[str], up: str | None) -> None:
        joints = dict(sorted(triples(channels).items()))
        self.channels = tuple(f"{name}_{axis}" for name in [*joints, TRAVEL] for axis in "xyz")
        self._columns, self._stated_up = list(joints.values()), up
        places = {name: place for place, name in enumerate(canonical(list(joints)))}

        def among(*names: str) -> list[int]:
            return [places[name] for name in names] if set(names) <= places.keys() else []

        hips, shoulders = (among(*(f"{side}_{j}" for side in SIDES)) for j in ("hip", "shoulder"))
        self._pelvis, self._pairs = among("pelvis"), [pair for pair in (hips, shoulders) if pair]
        self._hips, self._top = hips or self._pelvis, shoulders or among("neck")
        if not (self._hips and self._top and self._pairs):
            raise HarlabError(
                f"Stream {stream}: a causal model needs a pelvis or both hips, and a neck or both "
                f"shoulders, with one of these pairs, but finds the joints {listing(joints, 30)}. "
                "Name them as left_hip, right_shoulder and so on."
            )
        self._times, self._points = np.empty(0), np.empty((0, len(joints), 3))
        self._rise = np.zeros(3)
        self._changed_at, self._is_frozen = -np.inf, False

    def feed(self, times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Takes the next frames in order of time. One no later than the last is dropped."""
        points = values[:, self._columns].astype(float)
        is_lost = np.isnan(points).any(2) | (points == 0).all(2)
        is_lost[:, self._pelvis] = np.isnan(points[:, self._pelvis]).any(2)  # it may be the origin
        points[is_lost] = np.nan
        kept = ~is_lost[:, self._hips + self._top].any(1) & (
            times > self._times.max(initial=-np.inf)
        )
        if not kept.any():
            return np.empty(0), np.empty((0, len(self.channels)), np.float32)
        first = len(self._times)
        times, points = np.append(self._times, times[kept]), np.vstack([self._points, points[kept]])
        recent = times > times[-1] - _MEMORY
        self._times, self._points = times[recent], points[recent]
        rows, is_fresh = self._centred(times, points, first), ~self._frozen(times, points, first)
        return times[first:][is_fresh], rows[is_fresh]

    def _centred(self, times: np.ndarray, points: np.ndarray, first: int) -> np.ndarray:
        """The frames from `first` on."""
        root = points[:, self._hips].mean(1)
        trunk = points[:, self._top].mean(1) - root
        width = sum(points[:, left] - points[:, right] for left, right in self._pairs)
        means = _trailing_means(
            times, np.column_stack([np.linalg.norm(trunk, axis=1), root, width])
        )
        size, place, across = np.split(means[first:], [1, 4], axis=1)
        rise = self._rise + trunk[first:].cumsum(0)
        self._rise, axis = rise[-1], np.abs(rise).argmax(1)
        up = np.eye(3)[axis] * np.sign(rise)
        if self._stated_up:
            up[:] = np.eye(3)["xyz".index(self._stated_up)]
        across = across * (up == 0)
        across /= np.linalg.norm(across, axis=1, keepdims=True).clip(min=1e-12)
        frame = np.stack([across, up, np.cross(across, up)], -1)
        offsets = np.hstack([points[first:] - root[first:, None], (root[first:] - place)[:, None]])
        return ((offsets @ frame).reshape(len(size), -1) / size.clip(min=1e-12)).astype(np.float32)

    def _frozen(self, times: np.ndarray, points: np.ndarray, first: int) -> np.ndarray:
        """From `first` on, the frames in which a tracker has long been repeating its last pose."""
        has_changed = np.append(not first, (np.abs(np.diff(points, axis=0)) > 0).any((1, 2)))[
            first:
        ]
        changed_at = np.maximum.accumulate(np.where(has_changed, times[first:], self._changed_at))
        is_stale = times[first:] - changed_at > LONGEST_BRIDGED_GAP + 1e-4
        frozen = np.zeros_like(is_stale)
        for start, stop in runs_of(is_stale):
            if start or times[first - 1] - self._changed_at <= LONGEST_BRIDGED_GAP + 1e-4:
                earliest = times[first + start] - _MEMORY
                before = slice(*np.searchsorted(times, [earliest, changed_at[start]], "right"))
                self._is_frozen = is_measured(points[before])
            frozen[start:stop] = self._is_frozen
        self._changed_at = changed_at[-1]
        return frozen


def _trailing_means(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Never across a gap, after which the person may be elsewhere."""
    frames = np.arange(len(times))
    follows_gap = np.diff(times, prepend=times[0]) > LONGEST_BRIDGED_GAP
    firsts = np.maximum(
        np.searchsorted(times, times - _MEMORY, "right"),
        np.maximum.accumulate(frames * follows_gap),
    )
    sums = np.pad(values.cumsum(0), ((1, 0), (0, 0)))
    return (sums[1:] - sums[firsts]) / (frames + 1 - firsts)[:, None]


def lost_stretches(
    times: np.ndarray, rows: np.ndarray, channels: Sequence[str]
) -> dict[str, list[Interval]]:
    """When each joint is lost, for those that ever are. A brief dropout keeps its last place."""
    edges, lost = np.append(times, np.inf), {}
    for name, (x, _, _) in triples(channels).items():
        firsts, stops = runs_of(np.isnan(rows[:, x])).T
        starts = np.where(firsts > 0, edges[firsts - 1] + LONGEST_BRIDGED_GAP, -np.inf)
        stretches = np.column_stack([starts, edges[stops]]).round(6).tolist()
        if stretches := [(start, end) for start, end in stretches if start < end]:
            lost[name] = stretches
    return lost
