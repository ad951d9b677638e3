"""The classes of each window."""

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
        self._signals, self._spec = signals, spec
        index = {label_key(name): i for i, name in enumerate(spec.classes)}
        # Each set of classes that occurs gets a number; 0 is the empty set.
        sets: dict[frozenset[int], int] = {frozenset(): 0}
        edges, numbers = [], [0]
        for segments, extent, shift in zip(truth, signals.extents, signals.shift, strict=True):
            for start, end, labels in clip(segments, *extent):
                keys = map(label_key, labels if spec.concurrent else labels[:1])
                own = frozenset(index[key] for key in keys if key in index)
                edges += [start + shift, end + shift]
                numbers += [sets.setdefault(own, len(sets)), 0]
        self._edges, self._numbers = np.array(edges), np.array(numbers)
        self._members = np.array([[i in own for i in range(len(index))] for own in sets])

    def members(self, runs: Runs) -> np.ndarray:
        """`[batch, window, class]`: what fills most of each window, or its middle in a tie.

        A window without any signal has no class.
        """
        times = (
            runs.instants(_PROBES * self._spec.window) + self._signals.shift[runs.recording, None]
        )
        votes = self._numbers[np.searchsorted(self._edges, times, side="right")]
        winner = np.equal(votes[..., None], votes[..., None, :]).sum(-1).argmax(-1)
        chosen = np.take_along_axis(votes, winner[..., None], -1)[..., 0]
        return self._members[chosen * self._signals.any_present(runs)]

    def of(self, runs: Runs) -> Tensor:
        members = self.members(runs)
        if self._spec.concurrent:
            return torch.from_numpy(np.where(members.any(-1, keepdims=True), members, UNLABELLED))
        return torch.from_numpy(np.where(members.any(-1), members.argmax(-1), UNLABELLED))
