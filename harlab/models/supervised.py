"""Tasks that map a window to a target, with a main head and auxiliary ones."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from harlab.data.batches import Batch
from harlab.data.targets import UNLABELLED
from harlab.models.architecture import build_head
from harlab.models.settings import SupervisedSettings
from harlab.models.task import Task, sum_and_count
from harlab.nn.hardware import no_autocast
from harlab.nn.network import Encoding


class HeadOutputs(NamedTuple):
    """What one head gives for each of its inputs: the fused window, each stream, or each token."""

    share: float | Tensor
    """The head's weight in the blended output: one number, or `[batch, window, 1, 1]`."""
    outputs: Tensor
    """`[batch, window, input, output]`."""
    weights: Tensor
    """`[batch, window, input]`, summing to one where there is any signal."""

    @classmethod
    def of(cls, share: float | Tensor, outputs: Tensor, weights: Tensor) -> "HeadOutputs":
        return cls(share, outputs.float(), weights / weights.sum(-1, keepdim=True).clamp(min=1e-6))


def blend(heads: Mapping[str, HeadOutputs]) -> Tensor:
    parts = [head.share * head.outputs * head.weights[..., None] for head in heads.values()]
    return torch.cat(parts, 2).sum(2)


def labelled(target: Tensor) -> Tensor:
    return (target if target.dim() == 2 else target[..., 0]) != UNLABELLED


class SupervisedTask(Task):
    """It blends three outputs, each with a loss of its own.

    They come from all streams fused, from each stream alone (`experts`), and from each token
    without context (`votes`). With few people, a fused head leans on whichever stream first tells
    the training people's classes apart, and the auxiliary outputs correct that. The motion
    encoder has a context and a head of its own, and joins the blend last.
    """

    settings: SupervisedSettings

    def _expected(self, target: Tensor) -> Tensor:
        """A batch's target, as a loss compares the outputs with it."""
        raise NotImplementedError

    def _learnable(self, target: Tensor) -> Tensor:
        """The target without the classes that the model has no output for."""
        return target

    def _window_losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        """The built-in loss as `[batch, window, input]`, finite where there is no label."""
        raise NotImplementedError

    def _errors(self, outputs: Tensor, target: Tensor) -> Tensor:
        """As `_window_losses`, from 0 for right to about 1 for wrong."""
        raise NotImplementedError

    def _measure(self, blended: Tensor, target: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def _add_output_heads(self, outputs: int) -> None:
        self.output_size = outputs
        self.head = build_head(self.settings, outputs, self._trust)
        self.vote = nn.Linear(self.settings.width, outputs) if self.settings.votes else None
        has_imu_path = self.network.imu_context is not None
        self.imu_head = nn.Linear(self.settings.width, outputs) if has_imu_path else None

    def _head_outputs(self, encoding: Encoding, fused: Tensor) -> dict[str, HeadOutputs]:
        votes = self.settings.votes
        experts = self.settings.experts if len(encoding.tokens) > 1 else 0
        weights = encoding.present * (1.0 if self.training else self.reliability)
        main = self.head(fused[:, :, None]), torch.ones_like(weights[..., :1])
        heads = {"fused": HeadOutputs.of((1 - experts) * (1 - votes), *main)}
        if experts:
            outputs = self.head(self.network.each_alone(encoding))
            heads["experts"] = HeadOutputs.of(experts * (1 - votes), outputs, weights)
        if self.vote:
            by_branch = self.network.encoders_tokens(encoding)
            token_weights = [
                weights[..., branch, None].expand(tokens.shape[:3])
                for branch, tokens in enumerate(by_branch)
            ]
            outputs = self.vote(torch.cat(by_branch, 2))
            heads["votes"] = HeadOutputs.of(votes, outputs, torch.cat(token_weights, -1))
        if not self.imu_head:
            return heads
        pairs = zip(weights.unbind(-1), self.network.has_imu(), strict=True)
        of_imus = torch.stack([weight for weight, has_imu in pairs if has_imu]).sum(0)[..., None]
        share = (
            self.settings.pretrained_weight * of_imus / weights.sum(-1, keepdim=True).clamp(1e-6)
        )
        outputs = self.imu_head(self.network.imus_alone(encoding)[:, :, None])
        heads = {k: h._replace(share=h.share * (1 - share[..., None])) for k, h in heads.items()}
        return heads | {"pretrained": HeadOutputs.of(share[..., None], outputs, of_imus)}

    def output_of(self, encoding: Encoding) -> Tensor:
        return blend(self._head_outputs(encoding, self.network.fused(encoding)))

    def losses(self, batch: Batch) -> Tensor:
        encoding = self.network(batch.inputs, batch.present)
        return self._head_losses(
            encoding, self.network.fused(encoding), self._learnable(batch.target)
        )

    def _head_losses(self, encoding: Encoding, fused: Tensor, target: Tensor) -> Tensor:
        heads = self._head_outputs(encoding, fused).values()
        return torch.stack([self._mean_loss(head.outputs, head.weights, target) for head in heads])

    def _mean_loss(self, outputs: Tensor, weights: Tensor, target: Tensor) -> Tensor:
        """Over the labelled windows; zero, not NaN, where a batch has none."""
        known = labelled(target)
        if not self.custom_loss:
            losses = self._window_losses(outputs, target) * weights * known[..., None]
            return losses.sum() / known.sum().clamp(min=1)
        run, window, source = torch.nonzero((weights > 0) & known[..., None], as_tuple=True)
        if not len(run):
            return 0 * outputs.sum()
        with no_autocast(outputs):
            expected = self._expected(target)[run, window]
            return self.custom_loss(outputs[run, window, source], expected).mean()

    def measure(self, batch: Batch) -> dict[str, Tensor]:
        encoding, target = self.network(batch.inputs, batch.present), self._learnable(batch.target)
        heads, known = self._head_outputs(encoding, self.network.fused(encoding)), labelled(target)
        blended = blend(heads)
        sums = self._measure(blended, batch.target)
        loss = self._mean_loss(blended[:, :, None], heads["fused"].weights, target)
        sums["loss"] = torch.stack([loss * known.sum(), known.sum()])
        if experts := heads.get("experts"):
            counted = (experts.weights > 0) & known[..., None]
            sums["errors"] = sum_and_count(self._errors(experts.outputs, target), counted)
        return sums
