"""Learns a `Calibration`: durations from the training people, and the rest from held-out ones."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from harlab.decoding import unknown
from harlab.decoding.calibration import Calibration, Familiarity
from harlab.decoding.choice import HeldOut, chosen, labels_for
from harlab.decoding.durations import Training
from harlab.decoding.labels import Labels
from harlab.decoding.timeline import Decoder, distances_of
from harlab.metrics.segments import runs_of

_PRIOR_SECONDS = 10.0
"""The model's own probabilities weigh as much as this much held-out time."""
_LEAST_LIMIT = 0.28
"""Nearer than this, a window is all but a training window, and never unknown."""
_QUANTILE, _MARGIN = 0.9, 0.07
"""The limit lies this far beyond that quantile of the distances, which few people fix well."""
_MOST_LOST, _MOST_LOST_OF_A_CLASS = 0.035, 0.5
"""The shares of rightly labelled held-out time that may be called unknown. They are large enough
that one odd stretch among a few people does not set the limit."""
_LASTING_SECONDS = 5.0
_UNSURE_MARGIN = 0.15
"""Where the held-out time is the training people's own, or a few scattered moments. Neither shows
how much a class varies."""


def learn(
    decoder: Decoder,
    held_out: Sequence[HeldOut],
    training: Training,
    are_new_people: bool,
    switch_cost: float | Literal["auto"],
    adapt: bool | Literal["auto"],
) -> Calibration:
    """`decoder` has the settings to begin with. Those that are not `auto` stay as they are."""
    best = chosen(decoder, held_out, training, are_new_people, switch_cost, adapt)
    labels = labels_for(decoder._replace(calibration=best), held_out)
    slope, intercept = _confidence(held_out, labels)
    learnt: dict[str, object] = {"slope": slope, "intercept": intercept}
    if held_out[0].logits.distances is not None:
        margin = 0 if are_new_people and not training.are_scattered else _UNSURE_MARGIN
        learnt["familiarity"] = _familiarity(held_out, labels, margin, decoder.causal)
    return best.model_copy(update=learnt)


def _confidence(held_out: Sequence[HeldOut], labels: Sequence[Labels]) -> tuple[float, float]:
    """Platt scaling, such that a row's mean confidence is the share of it that is right."""
    log_odds, right, labelled = [], [], []
    for stretch, (active, odds) in zip(held_out, labels, strict=True):
        for start, stop, index in zip(*runs_of(active, np.zeros(len(active), bool)), strict=True):
            log_odds.append(odds[start:stop, index])
            right.append(stretch.true[start:stop, index].sum())
            labelled.append(stretch.true[start:stop].any(1).sum())
    lengths, hop = np.array(list(map(len, log_odds))), held_out[0].logits.hop
    windows, starts = np.concatenate(log_odds, dtype=float), lengths.cumsum() - lengths
    # A second in either direction keeps a flawless validation from promising certainty.
    share = np.array(labelled) / (sum(labelled) * hop)
    hits = np.array(right) * hop + share * hop
    misses = (np.array(labelled) - right) * hop + share * hop

    def loss(parameters: np.ndarray) -> float:
        slope, intercept = parameters
        rows = np.add.reduceat(expit(slope * windows + intercept), starts) / lengths
        rows = rows.clip(1e-6, 1 - 1e-6)
        prior = _PRIOR_SECONDS * ((slope - 1) ** 2 + intercept**2 / 4)
        return float(prior - hits @ np.log(rows) - misses @ np.log1p(-rows))

    fitted = minimize(loss, [1.0, 0.0], bounds=[(0.1, 5), (-6, 6)], method="L-BFGS-B")
    return round(float(fitted.x[0]), 4), round(float(fitted.x[1]), 4)


def _familiarity(
    held_out: Sequence[HeldOut], labels: Sequence[Labels], margin: float, causal: bool
) -> Familiarity:
    """The limit rises as far as it must, so that a rare and varied class is not lost."""
    hop, count = held_out[0].logits.hop, held_out[0].true.shape[1]
    distances = [distances_of(s.logits, one) for s, one in zip(held_out, labels, strict=True)]
    right = np.concatenate([s.true & one.active for s, one in zip(held_out, labels, strict=True)])
    is_lasting = right.sum(0) * hop >= _LASTING_SECONDS
    labelled = np.concatenate([stretch.true.any(1) for stretch in held_out])
    low = max(
        _LEAST_LIMIT, float(np.quantile(np.concatenate(distances)[labelled], _QUANTILE)) + _MARGIN
    )
    high = max(low, 1.0)
    while high - low > 0.002:
        middle = (low + high) / 2
        flags = np.concatenate([unknown.is_unknown(d, middle, hop, causal) for d in distances])
        lost = right[flags].sum(0)
        too_low = lost.sum() > _MOST_LOST * right.sum()
        too_low |= (lost > _MOST_LOST_OF_A_CLASS * right.sum(0))[is_lasting].any()
        low, high = (middle, high) if too_low else (low, middle)
    classes = np.concatenate([one.likeliest for one in labels])
    return Familiarity(
        typical=unknown.typical_distances(np.concatenate(distances), classes, count, hop),
        limit=round(high + margin, 4),
    )
