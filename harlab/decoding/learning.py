"""Learns a `Calibration`: durations from the training people, and the rest from held-out ones."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from harlab.decoding import unknown
from harlab.decoding.calibration import Calibration, Familiarity
from harlab.decoding.labels import Labels
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import Decoder, distances_of
from harlab.metrics.segments import runs_of
from harlab.metrics.windows import headline

_COST_SCALES = (0.5, 0.1, 0.25, 0.8)
"""A change to a class costs this times the root of its mean duration. The first is the usual."""
_PRIOR_WEIGHTS = (0.0, 0.15, 0.3)
"""The share of each class's log frequency in training that is taken out of its logit."""
_LEAST_GAIN = 0.002
"""In the mean of macro F1 and accuracy. A setting that gains less stays at its usual value."""
_PRIOR_SECONDS = 10.0
"""The model's own probabilities weigh as much as this much held-out time."""
_LEAST_LIMIT = 0.25
"""Nearer than this, a window is all but a training window, and never unknown."""
_MOST_LOST = 0.01
"""The share of rightly labelled held-out time that may be called unknown."""
_SAME_PEOPLE_MARGIN = 0.15
"""Added to the limit where the held-out time is the training people's own."""


class HeldOut(NamedTuple):
    """A stretch of a recording that the model was not trained on."""

    logits: Outputs
    true: np.ndarray
    """`[window, class]`. A window without a class of the model has none."""


class Training(NamedTuple):
    """By class."""

    seconds: np.ndarray
    spans: np.ndarray


def learn(
    decoder: Decoder,
    held_out: Sequence[HeldOut],
    training: Training,
    are_new_people: bool,
    switch_cost: float | Literal["auto"],
    adapt: bool | Literal["auto"],
) -> Calibration:
    """`decoder` has the settings to begin with. Those that are not `auto` stay as they are."""
    true = np.concatenate([stretch.true for stretch in held_out])
    labelled = true.any(1)

    def labels_by(calibration: Calibration) -> list[Labels]:
        return [decoder._replace(calibration=calibration).labels(s.logits) for s in held_out]

    def score(calibration: Calibration) -> float:
        predicted = np.concatenate([labels.active for labels in labels_by(calibration)])
        scores = headline(true[labelled], predicted[labelled])
        return (scores["macro_f1"] + scores["accuracy"]) / 2

    choices: dict[str, list] = {}
    if adapt == "auto" and are_new_people and not (decoder.causal or decoder.concurrent):
        choices["adapt"] = [False, True]  # on the training people's own time it has nothing to do
    if switch_cost == "auto":
        seen = training.spans > 0
        durations = training.seconds / training.spans.clip(min=1)
        durations[~seen] = np.median(durations[seen])
        choices["switch_costs"] = [_rounded(scale * durations**0.5) for scale in _COST_SCALES]
        rarity = -np.log(np.where(seen, training.seconds, np.median(training.seconds[seen])))
        if not decoder.concurrent:
            choices["offsets"] = [_rounded(w * (rarity - rarity.mean())) for w in _PRIOR_WEIGHTS]
    best = decoder.calibration.model_copy(update={key: choices[key][0] for key in choices})
    best_score = score(best) if choices else 0
    for key in sorted(choices, reverse=True):  # the costs first, and adaptation last
        others = [best.model_copy(update={key: value}) for value in choices[key][1:]]
        scores = list(map(score, others))
        if max(scores) > best_score + _LEAST_GAIN:
            best, best_score = others[int(np.argmax(scores))], max(scores)

    labels = labels_by(best)
    slope, intercept = _confidence(held_out, labels)
    learnt: dict[str, object] = {"slope": slope, "intercept": intercept}
    if held_out[0].logits.distances is not None:
        learnt["familiarity"] = _familiarity(held_out, labels, are_new_people, decoder.causal)
    return best.model_copy(update=learnt)


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.round(3).tolist())


def _confidence(held_out: Sequence[HeldOut], labels: Sequence[Labels]) -> tuple[float, float]:
    """Platt scaling, such that a row's mean confidence is the share of it that is right."""
    log_odds, right, labelled = [], [], []
    for stretch, (active, odds) in zip(held_out, labels, strict=True):
        for start, stop, index in zip(*runs_of(active, np.zeros(len(active), bool)), strict=True):
            log_odds.append(odds[start:stop, index])
            right.append(stretch.true[start:stop, index].sum())
            labelled.append(stretch.true[start:stop].any(1).sum())
    lengths, hop = np.array(list(map(len, log_odds))), held_out[0].logits.hop
    windows, starts = np.concatenate(log_odds), lengths.cumsum() - lengths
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
    held_out: Sequence[HeldOut], labels: Sequence[Labels], are_new_people: bool, causal: bool
) -> Familiarity:
    """The lowest limit that costs the held-out people next to nothing."""
    hop, count = held_out[0].logits.hop, held_out[0].true.shape[1]
    distances = [distances_of(s.logits, one) for s, one in zip(held_out, labels, strict=True)]
    is_right = np.concatenate(
        [(s.true & one.active).any(1) for s, one in zip(held_out, labels, strict=True)]
    )
    low, high = _LEAST_LIMIT, 1.0
    while high - low > 0.002:
        middle = (low + high) / 2
        flags = np.concatenate([unknown.is_unknown(d, middle, hop, causal) for d in distances])
        too_low = (flags & is_right).sum() > _MOST_LOST * is_right.sum()
        low, high = (middle, high) if too_low else (low, middle)
    classes = np.concatenate([one.likeliest for one in labels])
    return Familiarity(
        typical=unknown.typical_distances(np.concatenate(distances), classes, count, hop),
        limit=round(high + (0 if are_new_people else _SAME_PEOPLE_MARGIN), 4),
    )
