"""The network that `harlab pretrain` trains: one IMU, worn anywhere, to features of each window."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.encoders.base import pool_steps
from harlab.nn.hardware import no_autocast
from harlab.nn.inputs import local_mean

RATE = 24
"""The rate at which it reads, in Hz."""
_STRIDE = 8
_VECTORS, _TAPS = 5, 8


def _shrunk(vectors: Tensor, floor: float) -> Tensor:
    """To the root of their length, so that typing is seen beside running. The axes are dim 1."""
    return vectors * (vectors.square().sum(1, keepdim=True) + floor**2).sqrt().rsqrt()


def vectors_in(x: Tensor, present: Tensor) -> Tensor:
    """The encoder's input to `[run, axis, sample, vector]`, with a whole number of its steps.

    The vectors are gravity, movement and rotation, and the last two's cross products with gravity.
    """
    mask = present[..., None, None]
    slow, x = (
        rearrange(values * mask, "n w t c -> n c (w t)")
        for values in (local_mean(x[..., :3], RATE, mask), x)
    )
    up = slow * (slow.square().sum(1, keepdim=True) + 0.01).rsqrt()
    moving, turning = 2 * _shrunk(x[:, :3] - slow, 0.02), _shrunk(x[:, 3:], 0.05)
    sideways = [torch.linalg.cross(vector, up, dim=1) for vector in (moving, turning)]
    vectors = torch.stack([slow.clamp(-3, 3), moving, turning, *sideways], -1)
    return functional.pad(vectors, (0, 0, 0, -vectors.shape[2] % _STRIDE))


class _Convolution(nn.Module):
    """Along `[n, step, feature]`. Its parameters are matrices, as the optimiser Muon needs them."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        taps: int = 1,
        stride: int = 1,
        dilation: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.weight = nn.Linear(taps * inputs, outputs).weight
        self.bias = nn.Parameter(torch.zeros(1, outputs)) if bias else None
        padding = ((taps - 1) * dilation + 1 - stride) // 2
        self._geometry = (1, stride), (0, padding), (1, dilation)

    def forward(self, x: Tensor) -> Tensor:
        # As images one row high, since CPUs and GPUs have channels-last kernels for those.
        image = x[:, None].permute(0, 3, 1, 2)
        kernels = self.weight.unflatten(1, (1, -1, x.shape[-1])).permute(0, 3, 1, 2)
        bias = None if self.bias is None else self.bias[0]
        maps = functional.conv2d(image, kernels, bias, *self._geometry)
        return maps.permute(0, 2, 3, 1).flatten(1, 2)


def _norm(width: int) -> nn.Module:
    return nn.LayerNorm(width, elementwise_affine=False)


class _Block(nn.Sequential):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(
            _norm(width),
            _Convolution(width, width, 3, dilation=dilation),
            nn.ReLU(),
            _Convolution(width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class MotionEncoder(nn.Module):
    """A convolutional network that sees about six seconds around each moment.

    Its first layer has two halves. One filters all three axes alike, and keeps only lengths and
    scalar products, which no turn of the sensor changes. The other reads the axes as they are, and
    so keeps the posture.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.size, pairs = 2 * width, width // 4
        self.filters = _Convolution(_VECTORS, 2 * pairs, _TAPS, stride=2, bias=False)
        self.axes = _Convolution(9, pairs, _TAPS, stride=2)
        self.layers = nn.Sequential(
            *(_Convolution(3 * pairs, 3 * pairs, 4, stride=2), _norm(3 * pairs), nn.ReLU()),
            *(_Convolution(3 * pairs, width, 4, stride=2), _norm(width), nn.ReLU()),
            *(_Block(width, dilation) for dilation in (1, 2, 4)),
            *(_norm(width), _Convolution(width, self.size), nn.ReLU()),
        )

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """`[run, window, sample, 6]` to `[run, window, size]`.

        The channels are acceleration in g and rotation rate in rad/s, which is zero without a
        gyroscope. `present` is `[run, window]`.
        """
        with no_autocast(x):
            vectors = vectors_in(x.float(), present)
        by_axis = [self.filters(values).chunk(2, -1) for values in vectors.unbind(1)]
        (x1, x2), (y1, y2), (z1, z2) = by_axis
        products, squares = x1 * x2 + y1 * y2 + z1 * z2, x1 * x1 + y1 * y1 + z1 * z1
        features = [
            2 * products * (products.abs() + 0.01).rsqrt(),
            2 * (squares + 1e-3).sqrt(),
            self.axes(rearrange(vectors[..., :3], "n xyz t vector -> n t (xyz vector)")).relu(),
        ]
        steps = self.layers(torch.cat(features, -1))
        if steps.shape[1] % x.shape[1]:
            return pool_steps(steps.mT, x.shape[1]).mT
        return steps.unflatten(1, (x.shape[1], -1)).mean(2)
