"""Xsens MVNX, parsed as a stream. Only the numbers that are asked for are kept."""

from array import array
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io import archives, markup
from harlab.io.description import StreamDescription
from harlab.io.mocap.frames import (
    MAX_JOINTS,
    ORIENTATION,
    POSITION,
    VIEWS,
    checked_rate,
    segment_samples,
)
from harlab.io.tables.sensors import Samples
from harlab.io.tables.times import NS, Instants
from harlab.kinematics.forward import Rig
from harlab.kinematics.names import canonical

MAX_BYTES = 64 * 2**30
_TAGS = {
    POSITION: "position",
    ORIENTATION: "orientation",
    "acc": "acceleration",
    "velocity": "velocity",
}


class _StopParsing(Exception):
    pass


class Take:
    """`values` holds the numbers in each of `tags`, for every frame but the calibration poses."""

    def __init__(self, path: Path, tags: Collection[str], first_only: bool = False) -> None:
        self._first_only, self._in_normal_frame = first_only, False
        self.segments: list[str] = []
        self.values = {tag: array("f") for tag in tags}
        self.frame_numbers, self.start_ms, self.rate = array("q"), 0, 0.0
        self._points: dict[str, np.ndarray] = {}
        self._links: list[list[str]] = []
        self._point = ""
        try:
            markup.parse(path, MAX_BYTES, self._start, self._end)
        except _StopParsing:
            return
        if not self.segments or not self.frame_numbers:
            raise HarlabError(f"{path} has no segments, or no frames beside the calibration poses.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "frame":
            self._in_normal_frame = attributes.get("type", "normal") == "normal"
            if self._in_normal_frame:
                self.start_ms = (
                    self.start_ms if self.frame_numbers else int(attributes.get("ms") or 0)
                )
                self.frame_numbers.append(int(attributes.get("index") or len(self.frame_numbers)))
        elif tag == "subject":
            if self.segments:
                raise ValueError("it holds several people; export one")
            self.rate = float(attributes.get("frameRate", 0))
        elif tag == "segment" and not self.frame_numbers:
            self.segments.append(attributes["label"])
            if len(self.segments) > MAX_JOINTS:
                raise ValueError(f"more than the limit of {MAX_JOINTS} segments")
        elif tag == "point":
            self._point = f"{self.segments[-1]}/{attributes['label']}"

    def _end(self, tag: str, text: str) -> None:
        if self._in_normal_frame and tag in self.values:
            size = len(self.segments) * (4 if tag == "orientation" else 3)
            numbers = np.array(text.split(), np.float32)
            if np.abs(numbers).max(initial=0) > 1e9:
                raise ValueError(f"a number in <{tag}> is too large")
            if len(numbers) < size or len(self.values[tag]) != size * (len(self.frame_numbers) - 1):
                raise ValueError(f"every frame needs {size} numbers in <{tag}>")
            self.values[tag].frombytes(numbers[:size].tobytes())  # props and fingers follow
        elif tag == "frame" and self._in_normal_frame:
            self._in_normal_frame = False
            if self._first_only:
                raise _StopParsing
        elif tag in ("pos_b", "pos_s"):
            self._points[self._point] = np.array(text.split(), float).reshape(3)
            if not np.abs(self._points[self._point]).max() < 100:
                raise ValueError("a segment's size is not in metres")
        elif tag == "connector1":
            self._links.append([text.strip()])
        elif tag == "connector2":
            self._links[-1].append(text.strip())

    def rig(self) -> Rig:
        """From the file's own segment dimensions."""
        names = dict(zip(self.segments, canonical(self.segments), strict=True))
        joints: dict[str, tuple[str | None, np.ndarray]] = {
            names[self.segments[0]]: (None, np.zeros(3))
        }
        for link in self._links:
            parent, child = (names.get(end.partition("/")[0]) for end in (link[0], link[-1]))
            if parent and child and child not in joints and link[0] in self._points:
                joints[child] = (parent, self._points[link[0]])
        return Rig(joints)


@lru_cache(maxsize=1024)
def _views(path: Path, version: object) -> list[str]:
    with np.errstate(over="ignore"):
        first = Take(path, _TAGS.values(), first_only=True)
    available = [view for view, tag in _TAGS.items() if first.values[tag]]
    if not {POSITION, ORIENTATION} & {*available}:
        raise HarlabError(f"{path} has neither positions nor orientations. Export it with them.")
    return list(dict.fromkeys([POSITION, *available]))


def views(path: Path) -> list[str]:
    return _views(path, archives.version_of(path))


@lru_cache(maxsize=1)
def _take(path: Path, version: object, tags: tuple[str, ...]) -> Take:
    with np.errstate(over="ignore"):
        return Take(path, tags)


def read(path: Path, view: str, settings: StreamDescription, timezone: str | None) -> Samples:
    pose = ("position", "orientation")  # one pass serves both
    take = _take(path, archives.version_of(path), pose if _TAGS[view] in pose else (_TAGS[view],))
    frames, segments = np.array(take.frame_numbers), take.segments

    def values(name: str) -> np.ndarray:
        numbers, shape = take.values[_TAGS[name]], (len(frames), len(segments), len(VIEWS[name][0]))
        if len(numbers) != np.prod(shape):
            raise HarlabError(f"{path}: some frames have no <{_TAGS[name]}>.")
        return np.frombuffer(numbers, np.float32).reshape(shape).copy()

    seconds = (frames - frames[0].astype(float)) / checked_rate(path, settings.rate or take.rate)
    dated = 6e11 < take.start_ms < 4.2e12
    ns = (seconds.clip(-1e8, 1e8) * NS).round().astype(np.int64)
    instants = Instants(ns + take.start_ms * 10**6, "epoch") if dated else Instants(ns, "elapsed")
    if view == POSITION and not take.values["position"]:
        orientations = zip(canonical(segments), values(ORIENTATION).swapaxes(0, 1), strict=True)
        joints = take.rig().positions(dict(orientations))
        return segment_samples(path, view, instants, [*joints], np.stack([*joints.values()], 1))
    return segment_samples(path, view, instants, segments, values(view))
