"""What the three neural tasks share: one shape of network, and one training loop."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from pydantic import model_validator
from torch import Tensor, nn

from harlab.data.batches import Batch
from harlab.data.module import WindowDataModule
from harlab.data.spec import Spec
from harlab.errors import HarlabError
from harlab.inference.decoding import Decoding
from harlab.models.architecture import Architecture, build_network, set_moments
from harlab.models.cost import cost_of
from harlab.models.optimisation import DEFAULT_EPOCHS, FROZEN_SHARE, Optimisation, optimiser_for
from harlab.models.recogniser import Recogniser
from harlab.nn.context import Causal
from harlab.nn.network import Encoding, initialise_as_openmarcie

_LIGHTNINGS_EPOCHS_WHEN_UNSET = 1000
_LEAST_RELIABILITY = 0.2


class TaskSettings(Decoding, Optimisation, Architecture):
    @property
    def causal(self) -> bool:
        return self.context["name"] == "causal"

    @model_validator(mode="after")
    def _causal_never_looks_ahead(self) -> "TaskSettings":
        if self.causal and (self.adapt or self.paces != (1,)):
            raise ValueError("a causal context needs `adapt: false` and `paces: [1]`, as in `live`")
        return self


class Task(Recogniser):
    """A network of encoders, fusion and context, with the heads and losses of its subclass."""

    settings: TaskSettings
    reliability: Tensor
    """By branch, its say in the answer."""

    @property
    def reach(self) -> int | None:
        return self.network.context.reach if isinstance(self.network.context, Causal) else None

    def answer(self, encoding: Encoding) -> Tensor:
        """`[batch, window, size]`. Outputs of overlapping runs are averaged."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> Tensor:
        """Their sum is minimised, and the first is reported."""
        raise NotImplementedError

    def measure(self, batch: Batch) -> dict[str, Tensor]:
        """Scores of held-out data, each as a sum and a count. `errors` has them by branch."""
        raise NotImplementedError

    def _add_heads(self) -> None:
        raise NotImplementedError

    def _build(self, spec: Spec) -> None:
        self.describe(spec)
        self._sums: dict[str, Tensor] = {}
        self._compiled: Callable[[Batch], Tensor] | None = None
        self.network = build_network(self.settings, spec, self._trust)
        self._add_heads()
        self.register_buffer("reliability", torch.ones(len(self.network.branches)))
        if self.settings.init == "openmarcie":
            initialise_as_openmarcie(self)

    def _attach(self, data: WindowDataModule, new: bool) -> None:
        if new:
            set_moments(self.network, data.moments)

    def cost(self) -> dict[str, int]:
        return cost_of(self)

    def setup(self, stage: str) -> None:
        if data := self._data():
            self.build_for(data)
        elif not hasattr(self, "spec"):
            raise HarlabError(f"Fit a {self.NAME} on a WindowDataModule, or give it a spec.")
        # The rate anneals over the whole run, so the run needs an end that is meant.
        if self.trainer.max_epochs == _LIGHTNINGS_EPOCHS_WHEN_UNSET and self.trainer.max_steps < 0:
            self.trainer.fit_loop.max_epochs = DEFAULT_EPOCHS
        for part in self._inherited() if self.settings.tuning == "head" else ():
            part.requires_grad_(False)

    def _inherited(self) -> list[nn.Module]:
        return [self.get_submodule(name) for name in self.spec.inherited]

    def _is_frozen(self) -> bool:
        settings, epochs = self.settings, self.trainer.max_epochs or 1
        thawed = self.current_epoch >= max(1, round(FROZEN_SHARE * epochs))
        return settings.tuning == "head" or (settings.tuning == "thaw" and not thawed)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        for part in self._inherited() if self._is_frozen() else ():
            part.zero_grad()  # an optimiser passes over what has no gradient

    def configure_gradient_clipping(
        self,
        optimizer: Any,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: Any = None,
    ) -> None:
        # Lightning refuses to clip for a fused optimiser under bfloat16, where nothing is scaled.
        if gradient_clip_val and gradient_clip_algorithm == "value":
            nn.utils.clip_grad_value_(self.parameters(), gradient_clip_val)
        elif gradient_clip_val:
            nn.utils.clip_grad_norm_(self.parameters(), gradient_clip_val)

    def _data(self) -> WindowDataModule | None:
        data = getattr(self.trainer, "datamodule", None)
        return data if isinstance(data, WindowDataModule) else None

    def forward(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        return self.answer(self.network(inputs, present))

    def compile_losses(self, cuda_graphs: bool, backend: str = "inductor") -> None:
        """Batches have one shape, so this compiles once. What fails to compile runs as it is."""
        mode = "reduce-overhead" if cuda_graphs else None
        compiled = torch.compile(self.losses, dynamic=False, mode=mode, backend=backend)

        def losses(batch: Batch) -> Tensor:
            torch.compiler.cudagraph_mark_step_begin()
            with torch._dynamo.config.patch(suppress_errors=True):
                return compiled(batch)

        self._compiled = losses

    def training_step(self, batch: Batch, index: int) -> Tensor:
        losses = (self._compiled or self.losses)(batch)
        self.log("train/loss", losses[0], prog_bar=True, on_step=False, on_epoch=True, batch_size=1)
        return losses.sum()

    def on_train_epoch_start(self) -> None:
        if (data := self._data()) and data.validation_is_trained_on():
            self.trainer.limit_val_batches = 0
        for norm in (own for part in self._inherited() for own in part.modules()):
            if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
                norm.train(not self._is_frozen())

    def on_train_epoch_end(self) -> None:
        if not math.isfinite(self.trainer.callback_metrics.get("train/loss", 0)):
            raise HarlabError(
                f"The loss is not finite in epoch {self.current_epoch + 1}. Lower --model.lr."
            )

    def validation_step(self, batch: Batch, index: int) -> None:
        for name, value in self.measure(batch).items():
            self._sums[name] = self._sums.get(name, 0) + value.double()

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        if "errors" in self._sums and not self.trainer.sanity_checking:
            # A stream that errs three times as much as the best gets a third of its say.
            wrong, counted = self._sums["errors"]
            rates = (wrong + 1) / (counted + 2)
            self.reliability.copy_((rates.min() / rates).clamp(min=_LEAST_RELIABILITY))
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _scores(self) -> dict[str, float]:
        self._sums.pop("errors", None)
        return {name: float(own[0] / own[1].clamp(min=1)) for name, own in self._sums.items()}

    def _log_scores(self, stage: str) -> None:
        for name, value in self._scores().items():
            self.log(f"{stage}/{name}", value, prog_bar=name != "loss", sync_dist=True)
        self._sums.clear()

    def configure_optimizers(self) -> Any:
        return optimiser_for(self, self.settings, self._inherited())


def tally(values: Tensor, counted: Tensor) -> Tensor:
    """The sum of `values` where `counted`, and their number, over batch and window."""
    return torch.stack([(values * counted).sum((0, 1)), counted.sum((0, 1))])
