"""The detector's view of a video, cached apart from the names, so that new names cost little."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Facts
from harlab.errors import HarlabError
from harlab.nn.backbones.detection import Detector
from harlab.vision.chunks import Frames, computed_in_chunks

REVISION = 1
"""Raise this with any change to the proposals."""


class Proposals:
    """Of `rate` frames a second. It gives them frame by frame, from the disk."""

    def __init__(self, paths: Sequence[Path], detector: Detector, rate: float) -> None:
        self._frame = np.dtype(
            [("time", "f8"), ("proposals", detector.proposal, detector.proposals_a_frame)]
        )

        def write(frames: Frames, file: BinaryIO, before: Facts) -> Facts:
            slot, size = before.get("slot", -1), before.get("size")
            for time, picture in frames:
                if (due := math.floor((time + 1e-3) * rate)) > slot:
                    slot, size = due, picture.upright_size(2 * detector.side)
                    proposals = detector.proposals(picture.upright(*size))
                    file.write(np.array((time, proposals), self._frame).tobytes())
            return {"slot": slot, "size": size}

        self._entry = computed_in_chunks(paths, (REVISION, detector.sha256, rate), "objects", write)
        if not self._entry.facts["bytes"]:
            raise HarlabError(f"{paths[0]} has no frame that decodes; re-encode it with ffmpeg.")
        self.size: tuple[int, int] = tuple(self._entry.facts["size"])
        self.times = np.array([frame["time"] for frame in self._frames()])
        """In the files' own time."""

    def _frames(self) -> Iterator[np.void]:
        with self._entry.path.open("rb") as file:
            for _ in range(self._entry.facts["bytes"] // self._frame.itemsize):
                yield np.frombuffer(file.read(self._frame.itemsize), self._frame)[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (frame["proposals"] for frame in self._frames())
