"""What a model of classes learns after its weights: its decoding, confidence and `unknown`."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device

from harlab.data.module import WindowDataModule
from harlab.data.signals import Part, WindowSequences, covered_by
from harlab.decoding.choice import HeldOut
from harlab.decoding.durations import Training
from harlab.decoding.learning import learn
from harlab.dsp.faults import duration, within
from harlab.models.recogniser import Recogniser
from harlab.models.sliding import slide
from harlab.nn.exemplars import Exemplars, View
from harlab.nn.modes import evaluating
from harlab.recording import clip

_MOST_WINDOWS = 20_000
"""Of the validation data. Longer parts are cut short."""
_SAMPLED_WINDOWS = 8192


def calibrate(model: Recogniser, data: WindowDataModule) -> None:
    """On the validation data, which the model must not have been trained on."""
    parts = _with_signal(data, data.split.val)
    model.calibration = None
    outputs = slide(model, data.signals, data.tracks, parts) if parts else []
    held_out = []
    for part, logits in zip(parts, outputs, strict=True):
        starts = logits.centres[:, None] - data.spec.window / 2
        windows = WindowSequences.inside(np.array([[part]]), starts, np.ones((1, 1)))
        true = classes_of(model, data.targets.of(windows)[:, 0]).numpy()
        held_out.append(HeldOut(logits, true, data.dataset.recordings[part.recording].subject))
    if any(stretch.true.any() for stretch in held_out):
        settings, new_people = model.settings, not data.split.val_by_time
        model.calibration = learn(
            model.decoder(),
            held_out,
            training_labels(model, data),
            new_people,
            settings.switch_cost,
            settings.adapt,
        )


def keep_exemplars(
    model: Recogniser, data: WindowDataModule, views_of: Callable[..., list[View]]
) -> None:
    """`views_of` gives the embeddings of a batch's inputs and their presence."""
    views, classes = sampled_views(model, data, views_of)
    if all(rows.isfinite().all() for rows, _ in views) and len(classes):
        model.exemplars = Exemplars.of(views, classes).to(model.device)


@torch.no_grad()
def sampled_views(
    model: Recogniser, data: WindowDataModule, views_of: Callable[..., list[View]]
) -> tuple[list[View], torch.Tensor]:
    """Of labelled training windows, with their classes as `[window, class]`."""
    samples, classes = [], []
    with evaluating(model):
        for batch in data.sample(_SAMPLED_WINDOWS):
            inputs, present, target, _ = move_data_to_device(batch, model.device)
            true = classes_of(model, target.flatten(0, 1))
            views, labelled = views_of(inputs, present), true.any(1)
            samples.append([[x.flatten(0, 1)[labelled].cpu() for x in view] for view in views])
            classes.append(true[labelled].cpu())
    joined = [
        (torch.cat([rows for rows, _ in view]).float(), torch.cat([present for _, present in view]))
        for view in zip(*samples, strict=True)
    ]
    return joined, torch.cat(classes)


def classes_of(model: Recogniser, target: torch.Tensor) -> torch.Tensor:
    """`[window, class]`, of the model's classes."""
    if model.spec.concurrent:
        return target[:, : model.output_size] > 0
    return target[:, None] == torch.arange(model.output_size, device=target.device)


def _with_signal(data: WindowDataModule, parts: Sequence[Part]) -> list[Part]:
    seconds = sum(part.end - part.start for part in parts)
    share = min(1, _MOST_WINDOWS * data.spec.hop / (seconds or 1))
    if share < 1:
        least = data.spec.run * data.spec.hop
        shortened = (
            p._replace(end=min(p.end, p.start + max(least, share * (p.end - p.start))))
            for p in parts
        )
        parts = list(shortened)
    return [part for part in parts if within(covered_by(data.tracks[part.recording]), [part[1:]])]


def training_labels(model: Recogniser, data: WindowDataModule) -> Training:
    """Synthetic recordings are left out, since their spans are not a person's."""
    recordings = data.dataset.recordings
    parts = [part for part in data.split.train if not recordings[part.recording].source_subjects]
    signal = (within(covered_by(data.tracks[part.recording]), [part[1:]]) for part in parts)
    return Training.of(
        [clip(data.truth[recording], *bounds) for recording, *bounds in parts],
        model.classes,
        sum(map(duration, signal)),
    )
