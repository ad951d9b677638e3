"""The class of each window."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from harlab.data.signals import Runs, Signals
from harlab.data.spec import Spec
from harlab.recording import Segment, clip, label_key

UNLABELLED = -1
# Votes are taken at these shares of a window, from the middle outwards.
_PROBES = np.array([0.5, 0.3, 0.7, 0.1, 0.9])


class Targets:
    def __init__(self, truth: Sequence[list[Segment]], signals: Signals, spec: Spec) -> None:
        self._shift, self._window = signals.shift, spec.window
        index = {label_key(name): i for i, name in enumerate(spec.classes)}
        edges, classes = [], [UNLABELLED]
        for segments, extent, shift in zip(truth, signals.extents, signals.shift, strict=True):
            for segment in clip(segments, *extent):
                edges += [segment.start + shift, segment.end + shift]
                classes += [index.get(label_key(segment.labels[0]), UNLABELLED), UNLABELLED]
        self._edges, self._classes = np.array(edges), np.array(classes)

    def of(self, runs: Runs) -> Tensor:
        """`[batch, window]`: the class that fills most of each window, the middle one in a tie."""
        times = runs.instants(_PROBES * self._window) + self._shift[runs.recording, None]
        votes = self._classes[np.searchsorted(self._edges, times, side="right")]
        winner = (votes[..., None] == votes[..., None, :]).sum(-1).argmax(-1)
        return torch.from_numpy(np.take_along_axis(votes, winner[..., None], -1)[..., 0])
