"""What describes a second of any recording before anything is labelled."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch import Tensor, nn

from harlab.apps.review.embeddings import SIZE
from harlab.data.spec import Spec
from harlab.models.architecture import encoder_of, input_stage, pretrained_imus
from harlab.models.pretrained import encoder_weights
from harlab.models.recogniser import Recogniser
from harlab.models.settings import ClassifierSettings
from harlab.nn.encoders.base import Shape
from harlab.nn.encoders.cnn import KernelBank
from harlab.nn.imu_tokens import ImuFeatures
from harlab.nn.modes import evaluating

Streams = Mapping[str, Tensor]

_KERNELS = 375
_WEIGHTS = {"encoder": 1.0, "kernels": 1.0, "mean": 0.7, "spread": 0.3, "change": 0.5}
_SMOOTHING, _CHANGE_SMOOTHING = 0.8, 1.5
"""Standard deviations, in windows."""
_WHITENING = 0.3
"""At 0 the principal components keep their variances, and at 1 all count alike."""
_LEAST_SPREAD = 0.05


class FixedFeatures(Recogniser):
    """The parts of `default` that need no labels, as a point for each window.

    Those are the pretrained motion encoder, the bank of random kernels, and the mean, spread and
    change of each input stage's features. Every stream counts the same.
    """

    NAME = "fixed features"

    def __init__(self, spec: Spec, moments: Mapping[str, tuple[Tensor, Tensor]]) -> None:
        super().__init__(spec, paces=[1])
        settings, weights = ClassifierSettings(), encoder_weights("auto")
        self.imus = pretrained_imus(settings, spec)
        self.stages, self.banks = nn.ModuleList(), nn.ModuleList()
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            self.imu_features = ImuFeatures(weights.width, spec.window, spec.hop)
            for stream in spec.inputs:
                stage = input_stage(settings, stream, encoder_of(settings, stream))
                stage.set_moments(*moments[stream.name])
                shape = Shape(stream.samples(spec.window), stage.features, len(stream.channels), 1)
                self.stages.append(stage)
                self.banks.append(KernelBank(shape, _KERNELS))
        self.imu_features.encoder.load_state_dict(weights.state)
        self.output_size = SIZE

    def _build(self, spec: Spec) -> None:
        self.spec = spec

    def _blocks(self, inputs: Streams, present: Streams) -> dict[tuple[str, str], Tensor]:
        """By stream and kind, `[batch, window, feature]`."""
        blocks: dict[tuple[str, str], Tensor] = {}
        banks: Any = self.banks
        for stream, stage, bank in zip(self.spec.inputs, self.stages, banks, strict=True):
            mask = present[stream.name]
            x = stage(inputs[stream.name], mask[..., None, None])
            kinds = {"mean": x.mean(2), "spread": (x.std(2, correction=0) + _LEAST_SPREAD).log()}
            if stream.medium == "table":
                kinds["kernels"] = bank.firing(x)
            if imus := [imu for imu in self.imus if imu.acceleration.stream == stream.name]:
                by_imu = [self.imu_features(imu, inputs, present) for imu in imus]
                kinds["encoder"] = torch.cat(by_imu, -1)
            smoothing = _near_weights(mask, _SMOOTHING)
            blocks |= {(stream.name, kind): smoothing @ block for kind, block in kinds.items()}
            blocks[stream.name, "change"] = _slope_weights(mask) @ kinds["mean"]
        return blocks

    @torch.no_grad()
    def fit_projection(self, sample: Sequence[tuple[Streams, Streams]]) -> None:
        """Scales the features and finds their principal components, in batches of runs."""
        with evaluating(self):
            batches = [self._blocks(*batch) for batch in sample]
        present = {name: torch.cat([p[name] for _, p in sample]) for name in self.spec.streams}
        blocks = {key: torch.cat([batch[key] for batch in batches]) for key in batches[0]}
        sensors = {stream.name for stream in self.spec.inputs if stream.kind == "sensor"}
        self._scaling = {}
        for (stream, kind), block in blocks.items():
            rows = block[present[stream]] if present[stream].any() else block[0]
            deviation = rows.std(0, correction=0)
            gain = torch.ones_like(deviation)
            if stream in sensors or kind == "kernels":  # a joint that barely moves stays small
                gain = 1 / (deviation + 0.1 * deviation.mean()).clamp(min=1e-6)
            weights = [_WEIGHTS[other] for name, other in blocks if name == stream]
            share = _WEIGHTS[kind] / float(np.linalg.norm(weights))
            gain *= share / (gain * deviation).norm().clamp(min=1e-6)
            self._scaling[stream, kind] = rows.mean(0), gain
        rows = self._joined(blocks, present)[torch.stack(list(present.values())).any(0)]
        self._projection = rows.new_zeros(rows.shape[1], SIZE)
        if rows.any():
            pca = PCA(min(SIZE, *rows.shape), svd_solver="randomized", random_state=0)
            variances = pca.fit(rows.cpu().numpy()).explained_variance_
            gains = variances.clip(min=1e-4 * variances[0]) ** (-_WHITENING / 2)
            self._projection[:, : len(gains)] = torch.from_numpy(pca.components_.T * gains)

    def _joined(self, blocks: Mapping[tuple[str, str], Tensor], present: Streams) -> Tensor:
        """A stream that is absent has its mean."""
        return torch.cat(
            [
                (blocks[stream, kind] - mean) * gain * present[stream][..., None]
                for (stream, kind), (mean, gain) in self._scaling.items()
            ],
            -1,
        )

    def forward(self, inputs: Streams, present: Streams) -> Tensor:
        return self._joined(self._blocks(inputs, present), present) @ self._projection


def _lags(present: Tensor) -> Tensor:
    index = torch.arange(present.shape[1], device=present.device)
    return (index - index[:, None]).float()


def _near_weights(present: Tensor, deviation: float) -> Tensor:
    """`[batch, window, window]`: a Gaussian mean over the present windows."""
    weights = (-((_lags(present) / deviation) ** 2) / 2).exp() * present[:, None]
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-6)


def _slope_weights(present: Tensor) -> Tensor:
    """As `_near_weights`, for how fast a value changes. It tells sitting down from standing up."""
    weights, lags = _near_weights(present, _CHANGE_SMOOTHING), _lags(present)
    return weights * (lags - (weights * lags).sum(-1, keepdim=True))
