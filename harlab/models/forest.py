"""`Forest`: hand-made features and a classical classifier, as in DigitalUpSkilling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harlab.data.quantities import quantities
from harlab.data.spec import DataRequirements, Spec
from harlab.dsp.features import window_features
from harlab.errors import HarlabError
from harlab.models import classical
from harlab.models.recogniser import Recogniser
from harlab.models.settings import ForestSettings

_FLOOR = 0.02
"""Added to a share of the votes before its logarithm, so that one window cannot veto a class."""


class Forest(Recogniser):
    """Its output is the logarithm of each class's share of the votes."""

    NAME = "forest"
    settings: ForestSettings

    @property
    def requirements(self) -> DataRequirements:
        return super().requirements._replace(augmented=False)

    def _build(self, spec: Spec) -> None:
        if spec.concurrent:
            raise HarlabError("A forest gives one class at a time: set --data.concurrent false.")
        self.output_size = len(spec.classes)
        self.spec = spec
        blank = {
            s.name: torch.zeros(1, 1, s.samples(spec.window), len(s.channels)) for s in spec.inputs
        }
        self.features(blank, dict.fromkeys(blank, torch.ones(1, 1, dtype=torch.bool)))  # may refuse

    def features(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> np.ndarray:
        """`[batch, window, feature]`, NaN where its stream is absent."""
        spec, settings, features = self.spec, self.settings, []
        values = {
            name: np.where(present[name].cpu().numpy()[..., None, None], x.cpu().numpy(), np.nan)
            for name, x in inputs.items()
        }
        # Streams of one length are derived together, so that `fused` spans their sensors.
        by_length = {stream.samples(spec.window) for stream in spec.inputs}
        refusals = []
        for samples in sorted(by_length):
            streams = [stream for stream in spec.inputs if stream.samples(spec.window) == samples]
            # Frames are windows of one sample, and their neighbours are along the run.
            rate = 1 / spec.hop if samples == 1 else streams[0].rate
            signals = {
                s.name: values[s.name][:, :, 0] if samples == 1 else values[s.name] for s in streams
            }
            try:
                derived = quantities(streams, signals, rate, settings.quantities, settings.group)
            except HarlabError as error:
                refusals.append(error)
                continue
            if samples > 1:
                absent = np.isnan(derived).any(2)[..., None]
                known = np.nan_to_num(derived)
                count = min(settings.parts, samples)
                parts = np.array_split(known, count, 2) if settings.parts > 1 else []
                stats = np.concatenate(
                    [window_features(known, rate, settings.statistics)]
                    + [window_features(part, rate, ("mean", "deviation")) for part in parts],
                    -1,
                )
                derived = np.where(absent, np.nan, stats).reshape(*derived.shape[:2], -1)
            features.append(derived)
        if not features:
            raise refusals[0]
        return np.concatenate(features, -1).astype(np.float32)

    def keep(self, arrays: classical.Arrays) -> None:
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(np.ascontiguousarray(array)))

    def _arrays(self) -> classical.Arrays:
        return {name: tensor.cpu().numpy() for name, tensor in self.named_buffers()}

    def fit_scaling(self, rows: np.ndarray) -> None:
        known = np.ma.masked_invalid(rows.astype(np.float64))
        deviation = known.std(0).filled(0)
        self.keep(
            {"mean": known.mean(0).filled(0), "deviation": np.where(deviation > 1e-9, deviation, 1)}
        )

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        """A missing value becomes the training mean."""
        arrays = self._arrays()
        return np.nan_to_num((rows - arrays["mean"]) / arrays["deviation"]).astype(np.float32)

    def votes(self, rows: np.ndarray) -> np.ndarray:
        return classical.votes(self._arrays(), self.scaled(rows), self.output_size)

    def forward(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        rows = self.features(inputs, present)
        shares = self.votes(rows.reshape(-1, rows.shape[-1]))
        return torch.from_numpy(np.log(shares + _FLOOR)).float().view(*rows.shape[:2], -1)

    def cost(self) -> dict[str, int]:
        arrays = self._arrays()
        if "points" in arrays:
            return {"parameters": arrays["points"].size, "macs": arrays["points"].size}
        return {"parameters": len(arrays["feature"]), "macs": 0}

    def load_state_dict(self, state_dict: Mapping[str, Any], *options: Any, **named: Any) -> Any:
        """The sizes of its arrays are known only from the checkpoint."""
        if not {"mean", "deviation"} < state_dict.keys():
            raise RuntimeError("it holds no fitted classifier")
        self.keep({name: tensor.numpy() for name, tensor in state_dict.items()})
        return super().load_state_dict(state_dict, *options, **named)
