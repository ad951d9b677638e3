"""Tasks that map a window to a target: several opinions, each trained alone and then blended."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from harlab.data.batches import Batch
from harlab.data.targets import UNLABELLED
from harlab.models.task import Task, TaskSettings, tally
from harlab.nn.network import Encoding


class PanelSettings(TaskSettings):
    votes: float = Field(default=0.25, ge=0, lt=1)
    experts: float = Field(default=0.8, ge=0, lt=1)


class Panel(NamedTuple):
    share: float
    opinions: Tensor
    """`[batch, window, opinion, output]`."""
    weights: Tensor
    """`[batch, window, opinion]`, summing to one where there is any signal."""


def _panel(share: float, opinions: Tensor, weights: Tensor) -> Panel:
    return Panel(share, opinions.float(), weights / weights.sum(-1, keepdim=True).clamp(min=1e-6))


def blend(panels: Mapping[str, Panel]) -> Tensor:
    parts = [own.share * own.opinions * own.weights[..., None] for own in panels.values()]
    return torch.cat(parts, 2).sum(2)


def labelled(target: Tensor) -> Tensor:
    return (target if target.dim() == 2 else target[..., 0]) != UNLABELLED


class PanelTask(Task):
    """The fused opinion, each stream's alone, and each token's without any context.

    With few people, a fused head leans on whichever stream tells the training people's classes
    apart first, and independent opinions correct that.
    """

    settings: PanelSettings

    def _losses(self, opinions: Tensor, target: Tensor) -> Tensor:
        """`[batch, window, opinion]`, finite where there is no label."""
        raise NotImplementedError

    def _errors(self, opinions: Tensor, target: Tensor) -> Tensor:
        """As `_losses`, from 0 for right to about 1 for wrong."""
        raise NotImplementedError

    def _measure(self, blended: Tensor, target: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def _add_panels(self, outputs: int) -> None:
        self.size = outputs
        self.head = nn.Linear(self.settings.width, outputs)
        self.vote = nn.Linear(self.settings.width, outputs) if self.settings.votes else None

    def _panels(self, encoding: Encoding, fused: Tensor | None = None) -> dict[str, Panel]:
        settings = self.settings
        weights = encoding.present * (1.0 if self.training else self.reliability)
        experts = settings.experts if len(encoding.tokens) > 1 else 0
        fused = self.network.together(encoding) if fused is None else fused
        panels = {
            "fused": _panel(
                (1 - experts) * (1 - settings.votes),
                self.head(fused[:, :, None]),
                torch.ones_like(weights[..., :1]),
            )
        }
        if experts:
            alone = self.head(self.network.alone(encoding))
            panels["experts"] = _panel(experts * (1 - settings.votes), alone, weights)
        if self.vote:
            each = [
                weights[..., i, None].expand(t.shape[:3]) for i, t in enumerate(encoding.tokens)
            ]
            votes = self.vote(torch.cat(encoding.tokens, 2))
            panels["votes"] = _panel(settings.votes, votes, torch.cat(each, -1))
        return panels

    def answer(self, encoding: Encoding) -> Tensor:
        return blend(self._panels(encoding))

    def losses(self, batch: Batch) -> Tensor:
        return self._panel_losses(self._panels(self.network(*batch[:2])), batch.target)

    def _panel_losses(self, panels: Mapping[str, Panel], target: Tensor) -> Tensor:
        """Means over the labelled windows; zero, not NaN, where a batch has none."""
        known = labelled(target)
        return torch.stack(
            [
                (self._losses(own.opinions, target) * own.weights * known[..., None]).sum()
                / known.sum().clamp(min=1)
                for own in panels.values()
            ]
        )

    def measure(self, batch: Batch) -> dict[str, Tensor]:
        panels, known = self._panels(self.network(*batch[:2])), labelled(batch.target)
        blended = blend(panels)
        found = self._measure(blended, batch.target)
        found["loss"] = tally(self._losses(blended[:, :, None], batch.target)[..., 0], known)
        if experts := panels.get("experts"):
            counted = (experts.weights > 0) & known[..., None]
            found["errors"] = tally(self._errors(experts.opinions, batch.target), counted)
        return found
