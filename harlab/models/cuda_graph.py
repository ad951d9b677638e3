"""A training step's forward and backward pass as one CUDA graph.

harlab's networks are small, so a card spends most of a step waiting for Python to launch some
hundreds of kernels. A graph launches them all at once, cuDNN's LSTMs included.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map

from harlab.data.batches import Batch

_WARM_UP_STEPS = 3


class GraphedStep:
    """Every batch must have the shapes of the first, and `losses` may read nothing back."""

    def __init__(self, model: nn.Module, losses: Callable[[Batch], Tensor], first: Batch) -> None:
        self._batch = tree_map(Tensor.clone, first)
        self._parameters = [weights for weights in model.parameters() if weights.requires_grad]

        def step() -> tuple[Tensor, tuple[Tensor, ...]]:
            # Cached casts of the weights would stay in the graph as constants.
            enabled, dtype = torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")
            with torch.autocast("cuda", dtype, enabled, cache_enabled=False):
                values = losses(self._batch)
            with torch.autocast("cuda", enabled=False):
                gradients = torch.autograd.grad(values.sum(), self._parameters, allow_unused=True)
            return values.detach(), tuple(map(_laid_out_like, gradients, self._parameters))

        buffers = [buffer.clone() for buffer in model.buffers()]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_STEPS):  # libraries pick their kernels outside of a capture
                step()
        torch.cuda.current_stream().wait_stream(stream)
        for buffer, before in zip(model.buffers(), buffers, strict=True):
            buffer.copy_(before)
        self._graph = torch.cuda.CUDAGraph()
        # Meanwhile, another thread pins the next batches.
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._losses, self._gradients = step()

    def __call__(self, batch: Batch) -> Tensor:
        """The losses. Their gradients wait for `set_gradients`."""
        for kept, new in zip(tree_leaves(self._batch), tree_leaves(batch), strict=True):
            kept.copy_(new)
        self._graph.replay()
        return self._losses.clone()

    def set_gradients(self) -> None:
        for weights, gradient in zip(self._parameters, self._gradients, strict=True):
            weights.grad = gradient


def _laid_out_like(gradient: Tensor, weights: Tensor) -> Tensor:
    """A fused optimiser needs each gradient in the memory layout of its weights."""
    if gradient is None or gradient.stride() == weights.stride():
        return gradient
    return torch.empty_like(weights).copy_(gradient)
