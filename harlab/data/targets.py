"""The classes of each window."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from harlab.data.signals import Signals, WindowSequences
from harlab.data.spec import Spec
from harlab.recording import Segment, clip, label_key

UNLABELLED = -1
# A window's label is read at these fractions of its length; the middle is first and wins ties.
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
        """A target is an index into `names`.

        Labels change fast in the `shuffled` (synthetic) recordings, so they are read more densely.
        """
        self._shuffled = shuffled
        self.signals, self.names, self._window = signals, names, spec.window
        index = {label_key(name): i for i, name in enumerate(names)}
        sets: dict[frozenset[int], int] = {frozenset(): 0}
        edges, numbers = [], [0]
        for segments, extent, shift in zip(truth, signals.extents, signals.shift, strict=True):
            for start, end, labels in clip(segments, *extent):
                keys = map(label_key, labels if spec.concurrent else labels[:1])
                classes = frozenset(index[key] for key in keys if key in index)
                edges += [start + shift, end + shift]
                numbers += [sets.setdefault(classes, len(sets)), 0]
        self._edges, self._numbers = np.array(edges), np.array(numbers)
        self.sets = [sorted(classes) for classes in sets]
        self._targets = np.array(
            [
                [int(i in classes) if classes else UNLABELLED for i in range(len(names))]
                if spec.concurrent
                else min(classes, default=UNLABELLED)
                for classes in sets
            ]
        )

    def numbers(self, sequences: WindowSequences) -> np.ndarray:
        """`[batch, window]`: the set that fills most of each window, or its middle in a tie.

        A window without any signal has no class.
        """
        chosen = self._majority(sequences, _PROBES)
        if (shuffled := np.isin(sequences.recording, self._shuffled)).any():
            chosen = np.where(shuffled, self._majority(sequences, _MANY_PROBES), chosen)
        return chosen * self.signals.any_present(sequences)

    def _majority(self, sequences: WindowSequences, probes: np.ndarray) -> np.ndarray:
        times = (
            sequences.instants(probes * self._window)
            + self.signals.shift[sequences.recording, None]
        )
        votes = self._numbers[np.searchsorted(self._edges, times, side="right")]
        winner = np.equal(votes[..., None], votes[..., None, :]).sum(-1).argmax(-1)
        return np.take_along_axis(votes, winner[..., None], -1)[..., 0]

    def of(self, sequences: WindowSequences) -> Tensor:
        return torch.from_numpy(self._targets[self.numbers(sequences)])
