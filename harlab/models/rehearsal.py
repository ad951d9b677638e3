"""Fine-tuning on a few corrections, without forgetting the classes that they lack.

The encoders stay as they are, so tokens can stand in for the old training signal. The model
rehearses the source's answers to those, and to the unlabelled signal around the corrections.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from harlab.data.batches import Batch
from harlab.data.module import WindowDataModule
from harlab.data.spec import Spec
from harlab.decoding.calibration import Calibration
from harlab.models.calibrating import classes_of, sampled_views, training_labels
from harlab.models.classifier import Classifier
from harlab.nn.exemplars import Exemplars, View
from harlab.nn.modes import evaluating
from harlab.nn.network import Encoding
from harlab.nn.rehearsal import Rehearsal
from harlab.recording import label_key

_RECALLED_WINDOWS, _RECORDED_WINDOWS, _JUDGED_WINDOWS = 6144, 6144, 4096
_CHANGE = 0.2
"""The chance of a change of class from one recalled window to the next."""
_LENGTH_SPREAD = 0.25
_INVERSION_STEPS, _INVERSION_RATE = 20, 0.05
_LEAST_SHARE = 0.25
"""With a smaller weight, one new class among many is learnt only in part."""
_RULED_OUT = -30.0
"""The logit of a new class in rehearsed windows."""
_FEW_ERRORS, _MANY_ERRORS, _LEAST_WEIGHT = 0.05, 0.2, 0.03
"""Between these shares of a class that the source gets wrong, its labels' weight rises to 1."""


class _Place(NamedTuple):
    branch: int
    token: int


@torch.no_grad()
def prepare_rehearsal(
    source: Classifier, model: Classifier, data: WindowDataModule, branches: Mapping[int, int]
) -> None:
    """`model` has the source's weights, and `branches` gives each of its branches' origin.

    It gets the source's decoding and exemplars too, and windows to rehearse.
    """
    old_rows = {label_key(name): row for row, name in enumerate(source.classes)}
    rows = [old_rows.get(label_key(name)) for name in model.classes]
    is_old = torch.tensor([row is not None for row in rows])
    model.reliability.copy_(source.reliability[list(branches.values())])
    model.calibration = _calibration(source, rows, training_labels(model, data).switch_costs)
    views, classes = sampled_views(
        model, data, lambda *batch: model.views_of(model.network(*batch))
    )
    with evaluating(model), evaluating(source):
        exemplars = None
        if source.exemplars:
            earlier = _viewed(source)
            chosen = [earlier.index(_Place(branches[at], token)) for at, token in _viewed(model)]
            exemplars = source.exemplars.selected(chosen, rows)
        mistakes = _mistakes(model, data, is_old)
        recorded, labels = _encoded(model, data.sample_with_unlabelled(_RECORDED_WINDOWS))
        recalled = _recalled(
            model, _class_sequences(is_old, model.spec), recorded, exemplars, views
        )
        both = _joined([recorded, recalled])
        logits = model.output_of(both).masked_fill(~is_old, _RULED_OUT)
    # Where the source is right already, labels would only widen their class at the others' cost.
    rise = (mistakes.sum(1) - _FEW_ERRORS) / (_MANY_ERRORS - _FEW_ERRORS)
    label_weights = torch.where(is_old, rise.clamp(_LEAST_WEIGHT, 1), 1)
    # Unlabelled time may hold more of what the labels correct. Without exemplars it is rehearsed
    # all the same, and so it is beside a new class: nothing else shows where the old one ends.
    is_disputed = (mistakes[is_old] > _MANY_ERRORS).any(0)[logits[: len(labels)].argmax(-1)]
    is_disputed &= exemplars is not None
    weights = both.present.any(-1).float()
    weights[: len(labels)] *= torch.where(
        labels.any(-1), 1 - (labels * label_weights).amax(-1), ~is_disputed
    )
    # A labelled class weighs about as much as a rehearsed one, or it would take over its like.
    share_labelled = (classes.any(0).sum() / is_old.sum()).clamp(_LEAST_SHARE, 1)
    model.rehearsal = Rehearsal.of(both, logits, weights, label_weights * share_labelled)
    model.hparams["lr"] *= float(label_weights.max())  # with little to correct, little moves
    if exemplars and model.settings.unknown:
        # From a few people's exemplars, a new class would be unknown for everyone else.
        model.exemplars = exemplars.extended(views, classes & is_old)


def _joined(encodings: Sequence[Encoding]) -> Encoding:
    by_branch = zip(*(encoding.tokens for encoding in encodings), strict=True)
    present = torch.cat([encoding.present for encoding in encodings])
    return Encoding([torch.cat(tokens) for tokens in by_branch], present)


def _encoded(model: Classifier, batches: Iterable[Batch]) -> tuple[Encoding, Tensor]:
    """With the labels, as `[run, window, class]`."""
    encodings, labels = [], []
    for inputs, present, target, _ in batches:
        encodings.append(model.network(inputs, present))
        labels.append(classes_of(model, target.flatten(0, 1)).unflatten(0, target.shape[:2]))
    return _joined(encodings), torch.cat(labels)


def _mistakes(model: Classifier, data: WindowDataModule, is_old: Tensor) -> Tensor:
    """`[true, given]`: the share of each class's labelled windows that the source gets wrong."""
    encoding, labels = _encoded(model, data.sample(_JUDGED_WINDOWS))
    logits, labels = (
        model.output_of(encoding).masked_fill(~is_old, _RULED_OUT),
        labels.flatten(0, 1),
    )
    given = functional.one_hot(logits.argmax(-1).flatten(), len(is_old)).bool()
    is_found = given | (logits.flatten(0, 1) > 0) if model.spec.concurrent else given
    return (labels & ~is_found).float().T @ given.float() / labels.sum(0).clamp(min=1)[:, None]


def _recalled(
    model: Classifier,
    wanted: Tensor,
    recorded: Encoding,
    exemplars: Exemplars | None,
    views: Sequence[View],
) -> Encoding:
    """Tokens of the `wanted` classes. `views` of the new data give the exemplars a length."""
    tokens = []
    for of_branch, present in zip(recorded.tokens, recorded.present.unbind(-1), strict=True):
        rows = of_branch[present] if present.any() else of_branch.flatten(0, 1)
        tokens.append(rows[torch.randint(len(rows), wanted.shape)])
    is_free = [torch.ones(*branch.shape[:3], 1, dtype=torch.bool) for branch in tokens]
    if exemplars:
        # As in real signal, a stretch of one class stays near one point, with ripples.
        begins = functional.pad(wanted[:, 1:] != wanted[:, :-1], (1, 0))
        first = (begins * torch.arange(wanted.shape[1])).cummax(1).values[..., None]
        smoothed = model.views_of(recorded)
        for view, (branch, token) in enumerate(_viewed(model)):
            spread = torch.exp(_LENGTH_SPREAD * torch.randn(*wanted.shape, 1))
            lengths = exemplars.typical_length(view, views[view]) * spread
            points, is_recalled = exemplars.recalled(view, wanted, lengths)
            ripples = recorded.tokens[branch][:, :, token] - smoothed[view][0]
            points = points.take_along_dim(first, 1)
            points += ripples[torch.randint(len(ripples), wanted.shape[:1])]
            is_recalled &= points.isfinite().all(-1)
            tokens[branch][:, :, token][is_recalled] = points[is_recalled]
            is_free[branch][:, :, token, 0] = ~is_recalled
    start = Encoding(tokens, torch.ones(*wanted.shape, len(tokens), dtype=torch.bool))
    return _inverted(model, start, is_free, wanted) if any(map(torch.any, is_free)) else start


def _calibration(source: Classifier, rows: list[int | None], new_costs: np.ndarray) -> Calibration:
    """The source's, which was learnt on all of its classes, in the order of `rows`."""
    before = source.decoder().calibration

    def ordered(values: tuple, otherwise: list) -> tuple:
        return tuple(otherwise[at] if row is None else values[row] for at, row in enumerate(rows))

    update: dict[str, object] = {
        "switch_costs": ordered(before.switch_costs, new_costs.round(3).tolist()),
        "offsets": ordered(before.offsets, [0.0] * len(rows)),
    }
    if familiarity := before.familiarity:
        typical = ordered(familiarity.typical, [None] * len(rows))
        update["familiarity"] = familiarity.model_copy(update={"typical": typical})
    return before.model_copy(update=update)


def _viewed(model: Classifier) -> list[_Place]:
    """The token that each view of the exemplars shows."""
    spec = model.spec
    inputs = {
        s.name: torch.zeros(1, 1, s.samples(spec.window), len(s.channels)) for s in spec.inputs
    }
    tokens, present = model.network(
        inputs, dict.fromkeys(inputs, torch.ones(1, 1, dtype=torch.bool))
    )
    labelled = [
        torch.tensor([[[[branch, token] for token in range(of_branch.shape[2])]]])
        for branch, of_branch in enumerate(tokens)
    ]
    views = model.views_of(Encoding(labelled, present))
    return [_Place(*place.flatten().long().tolist()) for place, _ in views]


def _class_sequences(is_old: Tensor, spec: Spec) -> Tensor:
    """`[run, window]`: stretches of the source's classes, in no order."""
    shape = (_RECALLED_WINDOWS // spec.run, spec.run)
    draws = torch.multinomial(is_old.float(), shape[0] * shape[1], replacement=True).view(shape)
    changes = torch.rand(shape) < _CHANGE
    changes[:, 0] = False
    return draws.gather(1, changes.cumsum(1))


def _inverted(
    model: Classifier, start: Encoding, is_free: list[Tensor], wanted: Tensor
) -> Encoding:
    """Moves the tokens that no exemplar gives until the model takes them for the wanted classes.

    A checkpoint of release 0.2.0 has no exemplars at all.
    """
    tokens = [branch.clone().requires_grad_() for branch in start.tokens]
    optimiser = torch.optim.Adam(tokens, _INVERSION_RATE)
    for _ in range(_INVERSION_STEPS):
        with torch.enable_grad():
            logits = model.output_of(Encoding(tokens, start.present))
            loss = functional.cross_entropy(
                logits.flatten(0, 1), wanted.flatten(), label_smoothing=0.1, reduction="sum"
            )
            gradients = torch.autograd.grad(loss, tokens)
        for branch, gradient, mask in zip(tokens, gradients, is_free, strict=True):
            branch.grad = gradient * mask
        optimiser.step()
    # Runs that stop on the way mark the borders between the classes.
    shares = torch.rand(len(wanted), 1, 1, 1)
    moved = [old.lerp(new.detach(), shares) for old, new in zip(start.tokens, tokens, strict=True)]
    return Encoding(moved, start.present)
