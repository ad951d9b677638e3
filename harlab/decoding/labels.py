"""Logits to the classes that hold in each window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harlab.decoding import prototypes
from harlab.decoding.calibration import Calibration
from harlab.decoding.outputs import Outputs
from harlab.dsp.viterbi import carried, viterbi

_WINDOWS_AT_ONCE = 8192
_ADAPTATION_ROUNDS = 3
_ADAPTATION_DAMPING = 30.0
"""With this many seconds of evidence, half of a measured offset is removed."""


class Labels(NamedTuple):
    """Both are `[window, class]`, or `[class]` for one window."""

    active: np.ndarray
    log_odds: np.ndarray

    @property
    def likeliest(self) -> np.ndarray:
        """Of the active classes."""
        return np.where(self.active, self.log_odds, -np.inf).argmax(-1)


def adapt(logits: np.ndarray, switch_cost: float | np.ndarray, hop: float) -> np.ndarray:
    """Remove a new person's standing offset towards some classes.

    A class's offset is its mean logit while something else is happening. That does not depend on
    how much time the class takes, so a day of one activity is not pushed towards an even mix.
    """
    centred = logits - logits.mean(1, keepdims=True)
    offset = np.zeros(logits.shape[1])
    for _ in range(_ADAPTATION_ROUNDS):
        idle = np.arange(logits.shape[1]) != viterbi(centred - offset, switch_cost)[:, None]
        floor = (centred * idle).sum(1, keepdims=True) / idle.sum(1, keepdims=True)
        offset = ((centred - floor) * idle).sum(0) / (idle.sum(0) + _ADAPTATION_DAMPING / hop)
    return centred - offset


def _log_odds(logits: np.ndarray) -> np.ndarray:
    """Of each class against all the others, under a softmax."""
    shares = np.exp(logits - logits.max(-1, keepdims=True), dtype=np.float64)
    others = shares.sum(-1, keepdims=True) - shares
    shares.clip(min=1e-12, out=shares)
    shares /= others.clip(min=1e-12, out=others)
    return np.log(shares, out=shares)


def _log_odds_in_place(logits: np.ndarray) -> np.ndarray:
    for block in np.array_split(logits, len(logits) // _WINDOWS_AT_ONCE + 1):
        block[:] = _log_odds(block)
    return logits


class OnlineLabels:
    """For live use: the last step of the best path so far is the decision."""

    def __init__(self, calibration: Calibration, hop: float, concurrent: bool) -> None:
        self._costs, self._concurrent = np.array(calibration.switch_costs) / hop, concurrent
        self._offsets = np.array(calibration.offsets)
        self._totals: np.ndarray | None = None
        self._off_and_on = np.zeros((len(self._costs), 2))

    def step(self, logits: np.ndarray) -> Labels:
        logits = logits + self._offsets
        before = 0 if self._totals is None else carried(self._totals, self._costs)
        self._totals = before + logits
        likeliest = np.arange(len(logits)) == self._totals.argmax()
        if not self._concurrent:
            return Labels(likeliest, _log_odds(logits))
        self._off_and_on = carried(self._off_and_on, self._costs[:, None])
        self._off_and_on[:, 1] += logits
        on = self._off_and_on.argmax(1) == 1
        return Labels(on if on.any() else likeliest, logits)


def labels_of(
    person: Sequence[Outputs], calibration: Calibration, concurrent: bool, causal: bool
) -> list[Labels]:
    """For each of one person's recordings."""
    hop = person[0].hop
    if causal:
        steps = (map(OnlineLabels(calibration, hop, concurrent).step, o.values) for o in person)
        return [Labels(*map(np.array, zip(*recording, strict=True))) for recording in steps]
    costs, logits = np.array(calibration.switch_costs) / hop, [o.values for o in person]
    if calibration.adapt and not concurrent and len(costs) > 1:
        logits = [adapt(values, costs, hop) for values in logits]
    # In single precision, as a week has many windows.
    logits = [np.add(values, calibration.offsets, dtype=np.float32) for values in logits]
    if concurrent:
        return [_concurrent_labels(values, costs) for values in logits]
    active = [_best_path(values, costs) for values in logits]
    embeddings = [outputs.embeddings for outputs in person if outputs.embeddings is not None]
    for _ in range(prototypes.ROUNDS if calibration.prototypes and embeddings else 0):
        active = [
            _best_path(np.add(values, evidence, out=evidence), costs)
            for values, evidence in zip(
                logits, prototypes.evidence_for_classes(embeddings, active), strict=True
            )
        ]
    # The prototypes come from the labels, so their agreement adds nothing to the confidence.
    return list(map(Labels, active, map(_log_odds_in_place, logits)))


def _best_path(logits: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return np.arange(len(costs)) == viterbi(logits, costs)[:, None]


def _concurrent_labels(logits: np.ndarray, costs: np.ndarray) -> Labels:
    """Each class is on or off by itself. Where all are off, the likeliest is on."""
    on = np.column_stack(
        [
            viterbi(np.column_stack([np.zeros_like(column), column]), cost) == 1
            for column, cost in zip(logits.T, costs, strict=True)
        ]
    )
    return Labels(np.where(on.any(1, keepdims=True), on, _best_path(logits, costs)), logits)
