"""Training windows as a network sees them, and the distance of new windows from them."""

from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

EXEMPLARS, BLOCK = 1536, 16
"""For each view. The exemplars of a block have one class."""
_ADDED_BLOCKS = 4
"""For each class of a few corrections."""
_SHRINKAGE = 0.3
"""Added to the covariance within classes, as a share of its mean variance."""

_NEIGHBOURS, _UNSTEADINESS = (5, 7), 0.5
"""How many windows away a window's neighbours are, and the weight of its distance to them."""

View = tuple[Tensor, Tensor]
"""One of a network's embeddings, `[..., width]`, and where it is present."""


class Exemplars(nn.Module):
    """The distance is one less the cosine to the nearest exemplar, where the classes are round.

    It is the mean over the views that are present. A class without exemplars is at distance 0.
    """

    means: Tensor
    whitening: Tensor
    points: Tensor
    """`[view, width, exemplar]`."""
    members: Tensor
    """`[view, block, class]`."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name in ("means", "whitening", "points", "members"):
            self.register_buffer(name, tensors[name].float(), persistent=False)

    def tensors(self) -> dict[str, Tensor]:
        """What a checkpoint keeps."""
        return {name: tensor.cpu().half() for name, tensor in self.named_buffers()}

    @classmethod
    def of(cls, views: Sequence[View], classes: Tensor) -> Self:
        """Each view has a row for each training window, and `classes` is `[window, class]`."""
        shares = classes.sum(0).sqrt()
        blocks = (shares / shares.sum() * EXEMPLARS / BLOCK).ceil().long()
        fitted = [_fitted(rows[present], classes[present], blocks) for rows, present in views]
        return cls(
            {name: torch.stack([view[name] for view in fitted]).half() for name in fitted[0]}
        )

    def forward(self, views: Sequence[View], in_runs: bool = False) -> Tensor:
        """`[..., class]`.

        `in_runs`, views are `[run, window, width]`, and a distance is lessened where the signal is
        unlike itself a few windows away. A pause is far from everything; unknown work goes on.
        """
        weighted, weights = [], []
        for (embeddings, present), mean, whitening, points, members in zip(
            views, self.means, self.whitening, self.points, self.members, strict=True
        ):
            directions = functional.normalize((embeddings - mean) @ whitening, dim=-1)
            nearest = (directions @ points).unflatten(-1, (BLOCK, -1)).amax(-2)
            distances = 2 - ((nearest[..., None, :] + 1) * members.T.contiguous()).amax(-1)
            if in_runs:
                distances = distances - _UNSTEADINESS * _from_neighbours(directions, present)
            weights.append(present[..., None] * members.amax(0))
            weighted.append(distances * weights[-1])
        return torch.stack(weighted).sum(0) / torch.stack(weights).sum(0).clamp(min=1)

    def selected(self, views: Sequence[int], classes: Sequence[int | None]) -> Self:
        """With these views and classes, in this order. None is a class without exemplars."""
        tensors = {name: tensor[list(views)] for name, tensor in self.named_buffers()}
        columns = [-1 if index is None else index for index in classes]
        members = functional.pad(tensors["members"], (0, 1))[..., columns]
        return type(self)(tensors | {"members": members})

    def extended(self, views: Sequence[View], classes: Tensor) -> Self:
        """With a few of these windows too. The arguments are those of `of`."""
        blocks, points, members = classes.any(0) * _ADDED_BLOCKS, [], []
        for view, (rows, present) in enumerate(views):
            whitened = (rows[present] - self.means[view]) @ self.whitening[view]
            added = _chosen(whitened, classes[present], blocks)
            both = [x.unflatten(-1, (BLOCK, -1)) for x in (self.points[view], added["points"])]
            points.append(torch.cat(both, -1).flatten(1).half())
            members.append(torch.cat([self.members[view], added["members"]]))
        tensors = {"points": torch.stack(points), "members": torch.stack(members)}
        return type(self)(dict(self.named_buffers()) | tensors)

    def typical_length(self, view: int, windows: View) -> Tensor:
        """Of these windows once they are whitened. An exemplar keeps its direction alone."""
        rows, present = windows
        return ((rows[present] - self.means[view]) @ self.whitening[view]).norm(dim=-1).median()

    def recalled(self, view: int, classes: Tensor, lengths: Tensor) -> View:
        """For each of `classes`, the embedding of a random exemplar, where the class has any."""
        weights = self.members[view].repeat(BLOCK, 1).T
        chosen = torch.multinomial(weights + 1e-9, classes.numel(), replacement=True)
        chosen = chosen.gather(0, classes.view(1, -1)).view_as(classes)
        whitened = self.points[view].T[chosen] * lengths
        return self.means[view] + whitened @ self.whitening[view].inverse(), weights.any(1)[classes]


def _from_neighbours(directions: Tensor, present: Tensor) -> Tensor:
    """`[run, window, 1]`: the distance to the nearest of them, or 0 where there is none."""
    index = torch.arange(directions.shape[1], device=directions.device)
    apart = (index[:, None] - index).abs()
    is_neighbour = (apart >= _NEIGHBOURS[0]) & (apart <= _NEIGHBOURS[1]) & present[:, None]
    nearest = ((directions @ directions.mT + 1) * is_neighbour).amax(-1, keepdim=True)
    return (2 - nearest) * (nearest > 0)


def _fitted(rows: Tensor, classes: Tensor, blocks: Tensor) -> dict[str, Tensor]:
    width = rows.shape[1]
    mean = rows.sum(0) / max(1, len(rows))
    centres = classes.float().T @ rows / classes.sum(0).clamp(min=1)[:, None]
    residuals = (rows - centres[classes.float().argmax(1)]).double()
    covariance = residuals.T @ residuals
    covariance = covariance * width / covariance.trace().clamp(min=1e-12)
    whitening = (
        torch.linalg.cholesky(covariance + _SHRINKAGE * torch.eye(width)).inverse().T.float()
    )
    chosen = _chosen((rows - mean) @ whitening, classes, blocks)
    return {"means": mean, "whitening": whitening, **chosen}


def _chosen(whitened: Tensor, classes: Tensor, blocks: Tensor) -> dict[str, Tensor]:
    """That many `blocks` of random windows for each class."""
    width, generator = whitened.shape[1], torch.Generator().manual_seed(0)
    block_classes = torch.repeat_interleave(blocks)
    points = torch.zeros(len(block_classes), BLOCK, width)
    for index in torch.nonzero(classes.any(0))[:, 0]:
        of_class, size = whitened[classes[:, index]], int(blocks[index]) * BLOCK
        chosen = torch.randperm(len(of_class), generator=generator)[
            torch.arange(size) % len(of_class)
        ]
        points[block_classes == index] = of_class[chosen].view(-1, BLOCK, width)
    return {
        "points": functional.normalize(points, dim=-1).transpose(0, 1).flatten(0, 1).T,
        "members": functional.one_hot(block_classes, len(blocks)) * classes.any(0),
    }
