"""The training statistics of batches that come from the user's own DataLoader."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harlab.data.batches import Batch
from harlab.data.spec import Spec
from harlab.errors import HarlabError

Moments = dict[str, tuple[Tensor, Tensor]]
"""By stream, each channel's mean and standard deviation."""


def checked(batch: Any, spec: Spec) -> Batch:
    if not isinstance(batch, Batch):
        raise HarlabError(
            f"A DataLoader should give harlab.Batch, not {type(batch).__name__}. Return "
            "harlab.Batch.of({stream: window}, target) from your Dataset."
        )
    batch.check(spec)
    return batch


def statistics_of(batches: Iterable[Any], spec: Spec) -> tuple[Moments, np.ndarray]:
    """The moments of the present windows, and the number of windows of each class."""
    totals = {stream.name: np.zeros((3, len(stream.channels))) for stream in spec.inputs}
    counts = np.zeros(len(spec.classes), np.int64)
    for batch in batches:
        checked(batch, spec)
        for name, total in totals.items():
            if not batch.inputs[name].isfinite().all():
                raise HarlabError(
                    f"A batch has NaN or infinity in {name}. Fill it, and mark it in `present`."
                )
            rows = batch.inputs[name][batch.present[name]].flatten(0, 1).cpu().double().numpy()
            total += [np.full(rows.shape[1], len(rows)), rows.sum(0), np.square(rows).sum(0)]
        target = batch.target.cpu().numpy()
        if spec.concurrent:
            counts += (target > 0).sum((0, 1))
        elif spec.classes:
            if not -1 <= target.min() <= target.max() < len(counts):
                raise HarlabError(
                    f"A batch has targets from {target.min()} to {target.max()}. They should "
                    f"index the spec's {len(counts)} classes from 0, with -1 for no label."
                )
            counts += np.bincount(target[target >= 0], minlength=len(counts))
    if spec.classes and (counts > 0).sum() < 2:
        raise HarlabError("The training batches should have targets of at least two classes.")
    moments = {}
    for name, (count, total, squares) in totals.items():
        mean = total / count.clip(min=1)
        deviation = np.sqrt((squares / count.clip(min=1) - mean**2).clip(min=0))
        moments[name] = torch.from_numpy(mean).float(), torch.from_numpy(deviation).float()
    return moments, counts
