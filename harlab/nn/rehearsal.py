"""Runs of tokens with the logits that an earlier model gave them, to be learnt again."""

from collections.abc import Callable, Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.network import Encoding

_WEIGHT = 4.0
"""Against the loss of each head on the new labels."""


class Rehearsal(nn.Module):
    tokens: Tensor
    """`[run, window, token, width]`, of all branches."""
    present: Tensor
    logits: Tensor
    weights: Tensor
    """`[run, window]`. Without weight, a window is only context."""
    label_weights: Tensor
    """By class, the weight of the new labels."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.sizes = tensors["sizes"].tolist()
        for name in ("tokens", "present", "logits", "weights", "label_weights"):
            self.register_buffer(name, tensors[name], persistent=False)

    @classmethod
    def of(cls, encoding: Encoding, logits: Tensor, weights: Tensor, label_weights: Tensor) -> Self:
        return cls(
            {
                "tokens": torch.cat(encoding.tokens, 2).half(),
                "sizes": torch.tensor([branch.shape[2] for branch in encoding.tokens]),
                "present": encoding.present,
                "logits": logits,
                "weights": weights,
                "label_weights": label_weights,
            }
        )

    def tensors(self) -> dict[str, Tensor]:
        """What a run needs to resume."""
        buffers = {name: tensor.cpu() for name, tensor in self.named_buffers()}
        return buffers | {"sizes": torch.tensor(self.sizes)}

    def forward(
        self, output_of: Callable[[Encoding], Tensor], runs: int, concurrent: bool
    ) -> Tensor:
        """The loss on that many random runs."""
        chosen = torch.randint(len(self.tokens), (runs,), device=self.tokens.device)
        tokens = list(self.tokens[chosen].float().split(self.sizes, 2))
        logits, earlier = output_of(Encoding(tokens, self.present[chosen])), self.logits[chosen]
        if concurrent:
            losses = functional.binary_cross_entropy_with_logits(
                logits, earlier.sigmoid(), reduction="none"
            )
        else:
            losses = -earlier.softmax(-1) * logits.log_softmax(-1)
        weights = self.weights[chosen]
        return _WEIGHT * (losses.sum(-1) * weights).sum() / weights.sum().clamp(min=1)

    def weights_of(self, target: Tensor) -> Tensor:
        """`[batch, window]`, for a batch's indices of classes or its concurrent classes."""
        if target.dim() == 2:
            return self.label_weights[target.clamp(min=0)]
        return (target.clamp(min=0) * self.label_weights).amax(-1)
