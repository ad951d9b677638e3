"""A skeleton from a video, and that video in the replay."""

import base64
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harlab.datasets.computed import POSE, on_clock_of, settings_of
from harlab.datasets.footage import Footage
from harlab.dsp.channels import triples
from harlab.dsp.timing import covered
from harlab.errors import HarlabError, listing
from harlab.io.description import FILE_NAME, Description
from harlab.kinematics.skeleton import is_suit
from harlab.recording import Dataset, Recording, Signal, Stream
from harlab.report import playable
from harlab.vision import people, upright

log = logging.getLogger(__name__)

FOLDER = "replay"
"""In the run folder."""
_LEAST_SHARE_IN_VIEW = 0.5
"""Beside other sensors. Someone who is seen less may only be passing a worn camera."""
_BOXES_A_SECOND = 5
_ESTIMATED = "Angles from one camera are estimates, often 10 to 25 degrees off, and RULA with them."


@dataclass(frozen=True)
class Filmed:
    """The person whose skeleton comes from a video."""

    video: Stream
    person: int
    notes: list[str]

    @classmethod
    def of(cls, dataset: Dataset, recording: Recording, video: Stream, signal: Signal) -> "Filmed":
        settings = settings_of(dataset, video.name, POSE, recording)
        entry = Description.parse(dataset.description, FILE_NAME).recordings.get(str(recording))
        person, notes = settings.person or 1, [_ESTIMATED]

        def line(setting: str) -> str:
            stated = f"streams: {{{video.name}: {{{setting}}}}}"
            if entry and entry.streams:  # which would override the folder's setting
                stated = f"recordings: {{{recording}: {{{stated}}}}}"
            return f"`{stated}` in dataset.yaml"

        if len(people.people_in(video.files).numbers) > 1:
            notes.append(
                f"{video.name} shows several people, and person {person} is followed. `harlab pose`"
                f" shows who is who, and {line(f'person: {1 + (person == 1)}')} picks another."
            )
        joints = {joint: signal.values[:, xyz] for joint, xyz in triples(signal.channels).items()}
        if settings.tilt is None and upright.standing_axes(joints) is None:
            notes.append(
                f"No standing legs are seen in {video.name}, so the camera is taken as level. If "
                f"it looks down, state by how many degrees: {line('tilt: 20')}."
            )
        return cls(video, person, notes)

    def for_replay(self, address: str) -> dict[str, Any]:
        """`boxes` has four bytes for each step: where the person is, or zeros."""
        footage, clock = Footage(self.video.files, "video"), on_clock_of(self.video)
        everybody = people.people_in(self.video.files)
        rows = everybody.rows_of(self.person)
        times = everybody.times[rows]
        steps = np.arange(footage.start, footage.end, 1 / _BOXES_A_SECOND)
        nearest = np.searchsorted(times, steps).clip(max=len(rows) - 1)
        boxes = everybody.boxes(rows[nearest]) * (np.abs(times[nearest] - steps) < 0.2)[:, None]
        start, a_second_later = clock(footage.start + np.arange(2.0))
        return {
            "address": address,
            "start": start,
            "speed": 1 / (a_second_later - start),
            "rate": _BOXES_A_SECOND,
            "boxes": base64.b64encode((255 * boxes).round().astype(np.uint8).tobytes()).decode(),
        }

    def write_copy(self, path: Path) -> None:
        """Upright, small, without sound, and in a form that browsers play."""
        log.info("Copying %s for the replay", self.video.files[0].name)
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            playable.convert(file, Footage(self.video.files, "video"), None, lambda _: None)


class PoseFinder:
    """Finds a skeleton for recordings that have none. `problems` says where it could not."""

    def __init__(self) -> None:
        self._without_network = ""
        self._unused_videos: list[str] = []

    @property
    def problems(self) -> list[str]:
        reasons = [self._without_network, *self._unused_videos[:3]]
        if others := len(self._unused_videos[3:]):
            reasons.append(f"{others} more videos give no skeleton.")
        return list(filter(None, reasons))

    def pose_for(
        self, recording: Recording, signals: Mapping[str, Signal], chosen: Collection[str]
    ) -> dict[str, Signal]:
        """That of the first video, among the `chosen` streams, that shows someone."""
        videos = [
            stream
            for name, stream in recording.streams.items()
            if stream.medium == "video" and (name in chosen or not chosen)
        ]
        has_skeleton = any(s.kind == "skeleton" or is_suit(s) for s in signals.values())
        if not videos or has_skeleton or not self._has_network():
            return {}
        reasons = []
        for video in videos:
            try:
                signal, footage = recording.streams[video.name + POSE].load(), video.load()
            except people.NobodyInView as error:
                reasons.append(str(error))
                continue
            assert isinstance(signal, Signal) and not isinstance(footage, Signal)
            seconds = sum(end - start for start, end in covered(signal.times))
            if not signals or seconds >= _LEAST_SHARE_IN_VIEW * (footage.end - footage.start):
                return {video.name + POSE: signal}
            reasons.append(
                f"Nobody is in view for half of {listing(video.files, 1)}. To use its skeleton all "
                f"the same, name {video.name}{POSE} in --streams."
            )
        self._unused_videos += reasons
        return {}

    def _has_network(self) -> bool:
        if not self._without_network:
            try:
                people.network()
            except HarlabError as error:
                self._without_network = str(error)
        return not self._without_network
