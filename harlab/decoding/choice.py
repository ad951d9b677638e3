"""The switch costs, class offsets and adaptation that suit one data set.

A few held-out people are a noisy judge. So each setting begins at a value that follows from the
training labels, and moves only for a gain that stands out from that noise.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from harlab.decoding.calibration import Calibration
from harlab.decoding.durations import Training
from harlab.decoding.labels import Labels
from harlab.decoding.outputs import Outputs, person_by_person
from harlab.decoding.timeline import Decoder
from harlab.metrics.windows import Counts

_COST_FACTORS = (1, 0.3, 2.5)
_RARITY_WEIGHT = 0.4
"""Times the held-out macro F1's shortfall: the weight of a class's log rarity in its logit."""
_BLOCKS = 12
_LEAST_GAIN, _STANDARD_ERRORS = 0.002, 2


class HeldOut(NamedTuple):
    """A stretch of a recording that the model was not trained on."""

    logits: Outputs
    true: np.ndarray
    """`[window, class]`. A window without a class of the model has none."""
    subject: str = ""


def labels_for(decoder: Decoder, held_out: Sequence[HeldOut]) -> list[Labels]:
    logits, _, subjects = zip(*held_out, strict=True)
    return person_by_person(decoder.labels, logits, subjects)


class _Judge:
    """Scores a calibration on all the held-out time, and without each block of it in turn."""

    def __init__(self, decoder: Decoder, held_out: Sequence[HeldOut]) -> None:
        self._decoder, self._held_out = decoder, held_out
        true = np.concatenate([stretch.true for stretch in held_out])
        self._labelled = true.any(1)
        self._true = true[self._labelled]

    def scores(self, calibration: Calibration) -> np.ndarray:
        """`[1 + block, 2]`: macro F1, and the share of the labels that is found."""
        decoder = self._decoder._replace(calibration=calibration)
        active = np.concatenate([labels.active for labels in labels_for(decoder, self._held_out)])
        blocks = (np.array_split(x, _BLOCKS) for x in (self._true, active[self._labelled]))
        counts = np.array(list(map(Counts.of, *blocks)))
        kept = (Counts(*rest) for rest in [counts.sum(0), *(counts.sum(0) - counts)])
        return np.array(
            [(c.macro()["macro_f1"], c.hits.sum() / max(1, c.true.sum())) for c in kept]
        )

    def best(self, calibration: Calibration, key: str, values: Sequence[Any]) -> Calibration:
        """The first of `values`, unless another is clearly better by the jackknife."""
        first, *others = (calibration.model_copy(update={key: value}) for value in values)
        usual, margins = self.scores(first).mean(1), [0.0]
        for other in others:
            gain, *without_block = self.scores(other).mean(1) - usual
            standard_error = np.sqrt(_BLOCKS - 1) * np.std(without_block)
            margins.append(gain - _STANDARD_ERRORS * standard_error - _LEAST_GAIN)
        return [first, *others][int(np.argmax(margins))]


def chosen(
    decoder: Decoder,
    held_out: Sequence[HeldOut],
    training: Training,
    are_new_people: bool,
    switch_cost: float | Literal["auto"],
    adapt: bool | Literal["auto"],
) -> Calibration:
    """Adaptation is for new people. Without any to judge it, it is used."""
    judge, best = _Judge(decoder, held_out), decoder.calibration
    judges_adapt = adapt == "auto" and are_new_people and best.adapt and not decoder.concurrent
    if judges_adapt:
        best = best.model_copy(update={"adapt": False})
    if switch_cost == "auto" and training.spans.any():
        costs = [_rounded(factor * training.switch_costs) for factor in _COST_FACTORS]
        best = best.model_copy(update={"switch_costs": costs[0]})
        if not decoder.concurrent:
            weight = _RARITY_WEIGHT * (1 - judge.scores(best)[0, 0])
            offsets = [_rounded(factor * weight * training.rarity) for factor in (1, 0)]
            best = judge.best(best, "offsets", offsets)
        best = judge.best(best, "switch_costs", costs)
    if judges_adapt:
        best = judge.best(best, "adapt", [False, True])
    if adapt != "auto" or held_out[0].logits.embeddings is None:
        return best
    with_prototypes = best.model_copy(update={"prototypes": True})
    loses = are_new_people and judge.scores(with_prototypes)[0].sum() < judge.scores(best)[0].sum()
    return best if loses else with_prototypes


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.round(3).tolist())
