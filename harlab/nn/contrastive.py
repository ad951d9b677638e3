"""Pairwise InfoNCE (OpenMarcie, equation 3)."""

from itertools import combinations

import torch
from torch import Tensor


def negatives(ids: Tensor, captions: Tensor, reach: int) -> Tensor:
    """`[n, n]`: which pairs of windows may serve as negatives.

    Never those with the same caption, nor those of one recording within `reach` steps.
    """
    recording, step = ids.unbind(-1)
    overlap = (recording[:, None] == recording) & ((step[:, None] - step).abs() <= reach)
    return ~overlap & ~((captions[:, None] == captions) & (captions >= 0))


def info_nce(points: Tensor, present: Tensor, negative: Tensor, temperature: float) -> Tensor:
    """The mean over both directions of every pair of views that a window has; 0 without any.

    `points` are unit vectors `[n, view, size]`, `present` is `[n, view]`, and `negative` is the
    mask from `negatives`.
    """
    diagonal = torch.eye(len(points), dtype=torch.bool, device=points.device)
    total, count = points.new_zeros(()), points.new_zeros(())
    for one, other in combinations(range(points.shape[1]), 2):
        paired = present[:, one] & present[:, other]
        logits = points[:, one] @ points[:, other].T / temperature
        for scores, gallery in ((logits, present[:, other]), (logits.T, present[:, one])):
            candidates = scores.masked_fill(~(negative & gallery | diagonal), -torch.inf)
            total = total + ((candidates.logsumexp(1) - scores.diagonal()) * paired).sum()
            count = count + paired.sum()
    return total / count.clamp(min=1)


def supervised_contrastive(points: Tensor, classes: Tensor, temperature: float) -> Tensor:
    """How poorly each point finds another of its class, among those of its group.

    `points` are unit vectors `[group, n, size]`, and `classes` is `[group, n]`, negative for none.
    """
    others = ~torch.eye(points.shape[1], dtype=torch.bool, device=points.device)
    candidate = others & (classes >= 0)[:, None]
    alike = candidate & (classes[..., None] == classes[:, None])
    logits = (points @ points.mT).float() / temperature
    among_all, among_alike = (
        logits.masked_fill(~mask, -1e4).logsumexp(-1) for mask in (candidate, alike)
    )
    counted = alike.any(-1)
    return ((among_all - among_alike) * counted).sum() / counted.sum().clamp(min=1)
