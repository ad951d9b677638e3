"""A model's network: built for its data, given its statistics, or loaded from a checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from harlab.data.module import WindowDataModule
from harlab.data.spec import Spec
from harlab.errors import HarlabError, listing
from harlab.models import checkpoint
from harlab.models.architecture import build_network, check_names, pretrained_imus
from harlab.models.cost import cost_of
from harlab.models.pretrained import EncoderWeights, encoder_weights
from harlab.models.recogniser import Recogniser
from harlab.models.settings import TaskSettings
from harlab.models.statistics import Moments
from harlab.nn import hardware
from harlab.nn.context import Causal
from harlab.nn.network import Encoding, initialise_as_openmarcie
from harlab.nn.parts import is_users_module


class NeuralModel(Recogniser):
    """Encoders, fusion and context, with the heads of its subclass. `Task` trains it."""

    settings: TaskSettings
    reliability: Tensor
    """Each branch's weight in the blended output, from its errors on the validation people."""

    inherited_encoder: EncoderWeights | None = None
    """In fine-tuning, the earlier model's motion encoder, in place of `settings.pretrained`."""

    _has_statistics = False

    def output_of(self, encoding: Encoding) -> Tensor:
        """`[batch, window, output_size]`. The outputs of overlapping runs may be averaged."""
        raise NotImplementedError

    def _add_heads(self) -> None:
        raise NotImplementedError

    @property
    def reach(self) -> int | None:
        return self.network.context.reach if isinstance(self.network.context, Causal) else None

    def cost(self) -> dict[str, int]:
        return cost_of(self)

    def _build(self, spec: Spec) -> None:
        subclass_layers = set(self.children())
        spec = self._with_pretrained_width(spec)
        self.network = build_network(self.settings, spec, self._trust)
        self.spec = spec
        self._add_heads()
        for part in self._users_modules():  # an earlier model may have trained them
            self.spec = self.spec.also_trained_on(getattr(part, "harlab_trained_on", {}))
        self.register_buffer("reliability", torch.ones(len(self.network.branches)))
        if self.settings.init == "openmarcie":
            for part in self.children():
                if part not in subclass_layers:
                    initialise_as_openmarcie(part)

    def _with_pretrained_width(self, spec: Spec) -> Spec:
        """A stored model knows it, and so opens without the file that its encoder came from."""
        width = None
        if pretrained_imus(self.settings, spec):
            width = spec.pretrained_width or self._encoder_weights().width
        return spec.model_copy(update={"pretrained_width": width})

    def _encoder_weights(self) -> EncoderWeights:
        return self.inherited_encoder or encoder_weights(self.settings.pretrained)

    def _users_modules(self) -> list[nn.Module]:
        return [part for part in self.modules() if is_users_module(part)]

    def build_for(self, data: WindowDataModule) -> None:
        check_names(self.settings)
        super().build_for(data)
        if not self._has_statistics:
            self._fit_statistics(data.moments, data.counts)

    def _fit_statistics(self, moments: Moments, counts: np.ndarray) -> None:
        """From the training data alone. `counts` are its windows of each class."""
        for name, stage in self.network.stages().items():
            stage.set_moments(*moments[name])
        if self.network.imu_features:
            weights = self._encoder_weights()
            self.network.imu_features.encoder.load_state_dict(weights.state)
            self.spec = self.spec.also_trained_on(weights.trained_on)
        elif self.settings.pretrained not in ("auto", False) and not self._start:
            raise HarlabError(
                f"model.pretrained: none of {listing(self.spec.streams)} has an acceleration with "
                "gravity or a stated unit, which the motion encoder needs. Leave the setting out."
            )
        self._has_statistics = True

    def load_state_dict(self, state_dict: Mapping[str, Any], *options: Any, **named: Any) -> Any:
        if not self.is_built:
            raise HarlabError(
                "This model has no layers yet. Give it the other's spec, as in "
                f"{type(self).__name__}(other.spec), or use load_from_checkpoint."
            )
        self._has_statistics = True
        return super().load_state_dict(state_dict, *options, **named)

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: Any = None,
        trust: bool = False,
        **options: Any,
    ) -> Self:
        """As Lightning's, for a checkpoint, run folder or bundle. It runs no code from the file.

        `trust` lets it import the parts that it names. Other arguments replace the stored ones.
        """
        stored = checkpoint.arguments(checkpoint.read(checkpoint_path), checkpoint_path, cls.NAME)
        return super().load_from_checkpoint(
            checkpoint.file_of(checkpoint_path),
            map_location or hardware.current_device(),
            **{**stored, "trust": trust, "weights_only": True, **options},
        )

    def forward(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        return self.output_of(self.network(inputs, present))
