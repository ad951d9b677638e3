"""The classes of each window."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from harlab.data.signals import Signals, WindowSequences
from harlab.data.spec import Spec
from harlab.recording import Segment, clip, label_key

UNLABELLED = -1
# Votes are taken at these shares of a window, from the middle outwards.
_PROBES = np.array([0.5, 0.3, 0.7, 0.1, 0.9])
_MANY_PROBES = np.array(sorted((np.arange(45) + 0.5) / 45, key=lambda share: abs(share - 0.5)))


class Targets:
    """Each set of classes that occurs has a number; 0 is the empty set."""

    def __init__(
        self,
        truth: Sequence[list[Segment]],
        signals: Signals,
        spec: Spec,
        names: Sequence[str],
        shuffled: Sequence[int] = (),
    ) -> None:
        """A target is an index into `names`. The `shuffled` recordings get more votes."""
        self._shuffled = shuffled
        self.signals, self.names, self._window = signals, names, spec.window
        index = {label_key(name): i for i, name in enumerate(names)}
        sets: dict[frozenset[int], int] = {frozenset(): 0}
        edges, numbers = [], [0]
        for segments, extent, shift in zip(truth, signals.extents, signals.shift, strict=True):
            for start, end, labels in clip(segments, *extent):
                keys = map(label_key, labels if spec.concurrent else labels[:1])
                own = frozenset(index[key] for key in keys if key in index)
                edges += [start + shift, end + shift]
                numbers += [sets.setdefault(own, len(sets)), 0]
        self._edges, self._numbers = np.array(edges), np.array(numbers)
        self.sets = [sorted(own) for own in sets]
        self._targets = np.array(
            [
                [int(i in own) if own else UNLABELLED for i in range(len(names))]
                if spec.concurrent
                else min(own, default=UNLABELLED)
                for own in sets
            ]
        )

    def numbers(self, runs: WindowSequences) -> np.ndarray:
        """`[batch, window]`: the set that fills most of each window, or its middle in a tie.

        A window without any signal has no class.
        """
        chosen = self._majority(runs, _PROBES)
        if (shuffled := np.isin(runs.recording, self._shuffled)).any():
            chosen = np.where(shuffled, self._majority(runs, _MANY_PROBES), chosen)
        return chosen * self.signals.any_present(runs)

    def _majority(self, runs: WindowSequences, probes: np.ndarray) -> np.ndarray:
        times = runs.instants(probes * self._window) + self.signals.shift[runs.recording, None]
        votes = self._numbers[np.searchsorted(self._edges, times, side="right")]
        winner = np.equal(votes[..., None], votes[..., None, :]).sum(-1).argmax(-1)
        return np.take_along_axis(votes, winner[..., None], -1)[..., 0]

    def of(self, runs: WindowSequences) -> Tensor:
        return torch.from_numpy(self._targets[self.numbers(runs)])
