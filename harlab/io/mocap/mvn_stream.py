"""Xsens MVN's network stream: datagrams in any state, to one character's poses in order of time."""

import struct
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

from harlab.kinematics.names import canonical
from harlab.kinematics.skeleton import metres_in_unit

SEGMENTS = canonical(
    ["Pelvis", "L5", "L3", "T12", "T8", "Neck", "Head"]
    + [
        side + part
        for side in ("Right", "Left")
        for part in ("Shoulder", "UpperArm", "ForeArm", "Hand")
    ]
    + [
        side + part
        for side in ("Right", "Left")
        for part in ("UpperLeg", "LowerLeg", "Foot", "Toe")
    ]
)
"""In the order of their ids, from 1. Props and fingers follow them, and are not read."""
WAIT_FOR_LATE = 0.1
"""Seconds for which poses are held back while an earlier one is missing."""
_HEADER = struct.Struct(">4s2sIBBIB7x")
_ITEM = np.dtype([("id", ">i4"), ("values", ">f4", 7)])
_QUATERNION_POSE = b"02"
_MOST_IN_PARTS, _MOST_HELD = 64, 256
_LATEST = 1.0
"""Seconds. A pose from further back is no late one, and may be the start of a new take."""
_AHEAD = 2.0
"""Seconds by which a sender's clock may leap ahead of ours within one take."""
_POSES_TO_BELIEVE = 5
"""A new take, or a character other than the first, is followed after this many poses in a row."""
_LEAST_PAUSE = 0.6
"""Seconds put between two takes, so that nothing is interpolated from one to the other."""


class _OfNoUse(Exception):
    """Its text is why a datagram is ignored."""


class Pose(NamedTuple):
    counter: int
    milliseconds: int
    arrival: float
    positions: np.ndarray
    """`[segment, 3]`, in metres with z up."""
    orientations: np.ndarray
    """`[segment, 4]`, as w, x, y, z."""

    def since(self, earlier: "Pose") -> tuple[int, float]:
        """The samples and seconds by the sender's counters, which wrap around."""
        samples, milliseconds = (
            (after - before + 2**31) % 2**32 - 2**31
            for after, before in zip(self[:2], earlier[:2], strict=True)
        )
        return samples, milliseconds / 1000

    def follows(self, earlier: "Pose") -> bool:
        samples, seconds = self.since(earlier)
        return samples > 0 and 0 <= seconds <= self.arrival - earlier.arrival + _AHEAD


class Receiver:
    """Follows one character of one host: `character`, or else the first that it hears.

    `ignored` counts the datagrams that were of no use, by reason.
    """

    def __init__(self, character: int | None = None) -> None:
        self.character, self.host = character, ""
        self.newest: Pose | None = None
        """Known at once, even while it is held back."""
        self.ignored = Counter[str]()
        self._heard = Counter[int]()
        self._parts: dict[tuple[int, int], np.ndarray] = {}
        self._held: list[Pose] = []
        self._recent = deque[Pose](maxlen=_MOST_HELD)
        self._new_take: list[Pose] = []
        self._last: Pose | None = None
        self._time = 0.0

    def take(self, datagram: bytes, host: str, now: float) -> list[tuple[float, Pose]]:
        """The poses that are now due, each with its seconds since the first."""
        pose = None
        try:
            pose = self._pose_in(datagram, host, now)
        except _OfNoUse as reason:
            self.ignored[str(reason)] += 1
        if not pose:
            return self.due(now)
        if not self._last:
            self.newest = self._last = pose
            self._recent.append(pose)
            return [(self._time, pose)]
        assert self.newest
        fills_a_hole = pose.follows(self._last) and all(pose.since(p)[0] for p in self._held)
        if fills_a_hole or pose.follows(self.newest):
            self.newest = pose if pose.follows(self.newest) else self.newest
            self._held.append(pose)
            self._recent.append(pose)
            self._held.sort(key=lambda held: held.since(pose)[0])
            self._new_take.clear()
            return self.due(now)
        samples, seconds = pose.since(self.newest)
        is_late = samples <= 0 and -_LATEST <= seconds <= 0
        is_other_pose = any(
            seen.counter == pose.counter and (seen.positions != pose.positions).any()
            for seen in self._recent
        )
        if is_late and not is_other_pose and now - self.newest.arrival < _LATEST / 2:
            self.ignored["repeated or too late"] += 1
            return self.due(now)
        return self._maybe_restart(pose)

    def due(self, now: float) -> list[tuple[float, Pose]]:
        """Those that are next in turn, or have waited long enough for an earlier one."""
        poses = []
        while self._last and self._held:
            samples, seconds = (pose := self._held[0]).since(self._last)
            waited = now - min(held.arrival for held in self._held)
            is_backlog = len(self._held) >= _MOST_HELD or self._held[-1].since(pose)[1] > _LATEST
            if samples > 1 and waited < WAIT_FOR_LATE and not is_backlog:
                break
            # A sender whose time stands still is timed by our clock.
            self._time += seconds if seconds > 0 else max(pose.arrival - self._last.arrival, 1e-4)
            self._last = self._held.pop(0)
            poses.append((self._time, pose))
        return poses

    def _maybe_restart(self, pose: Pose) -> list[tuple[float, Pose]]:
        if self._new_take and not pose.follows(self._new_take[-1]):
            if abs(pose.since(self._new_take[-1])[1]) <= _LATEST:
                self.ignored["repeated or too late"] += 1
                return self.due(pose.arrival)
            self._new_take.clear()
        self._new_take.append(pose)
        if len(self._new_take) < _POSES_TO_BELIEVE:
            return self.due(pose.arrival)
        poses, (first, *others) = self.due(np.inf), self._new_take
        assert self._last
        self._time += max(first.arrival - self._last.arrival, _LEAST_PAUSE)
        self._last, self._held, self._new_take, self.newest = first, others, [], pose
        self._recent = deque([first, *others], _MOST_HELD)
        return [*poses, (self._time, first), *self.due(pose.arrival)]

    def _pose_in(self, datagram: bytes, host: str, now: float) -> Pose | None:
        """The pose that the datagram completes."""
        if len(datagram) < _HEADER.size or not datagram.startswith(b"MXTP"):
            raise _OfNoUse("not from MVN")
        _, kind, counter, _, count, milliseconds, character = _HEADER.unpack_from(datagram)
        if kind != _QUATERNION_POSE:
            raise _OfNoUse("of another type")
        if not count or len(datagram) < _HEADER.size + count * _ITEM.itemsize:
            raise _OfNoUse("damaged")
        if self.character is None:
            self._heard[character] += 1
            if character and self._heard[character] < _POSES_TO_BELIEVE:
                return None
            self.character = character
        if character != self.character:
            raise _OfNoUse(f"of character {character + 1}")
        if self.host not in ("", host):
            raise _OfNoUse("from another computer")
        items = np.frombuffer(datagram, _ITEM, count, _HEADER.size)
        items = items[(items["id"] >= 1) & (items["id"] <= len(SEGMENTS))]
        if not np.isfinite(items["values"]).all():
            raise _OfNoUse("damaged")
        if (key := (counter, milliseconds)) not in self._parts:
            if len(self._parts) == _MOST_IN_PARTS:
                del self._parts[next(iter(self._parts))]
            self._parts[key] = np.full((len(SEGMENTS), 7), np.nan, np.float32)
        self._parts[key][items["id"] - 1] = items["values"]
        if np.isnan(self._parts[key]).any():
            return None
        positions, orientations = np.split(self._parts.pop(key), [3], axis=1)
        trunk = positions[SEGMENTS.index("neck")].astype(float) - positions[0]
        if not (scale := metres_in_unit(float(np.linalg.norm(trunk)))):
            raise _OfNoUse("of no body's size")
        self.host = host
        return Pose(counter, milliseconds, now, positions * np.float32(scale), orientations)
