"""What the predictor asks of a model, whether that is a network or a forest."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from lightning import LightningModule

from harlab.data.module import WindowDataModule
from harlab.data.spec import DataRequirements, Spec
from harlab.errors import HarlabError
from harlab.inference.decoding import Decoding, Outputs, TimelineRow
from harlab.models import checkpoint


class Recogniser(LightningModule):
    """`forward` maps inputs and their presence, by stream, to `[batch, window, size]`.

    `settings` are the `model` keys of a recipe (docs/recipes.md), such as `encoder` and `lr`.
    Without a `spec`, the model is built when training starts, for the `WindowDataModule`.
    """

    NAME: ClassVar[str]
    SETTINGS: ClassVar[type[Decoding]]
    COLUMN: ClassVar[str] = "label"
    """Of its timeline."""

    settings: Decoding
    size: int

    def __init__(
        self, spec: Spec | Mapping[str, Any] | None = None, trust: bool = False, **settings: Any
    ) -> None:
        super().__init__()
        self.settings = self.SETTINGS.parse(settings, "model")
        self._trust = trust
        self._start: Spec | None = None
        if spec is not None:
            self._build(spec if isinstance(spec, Spec) else Spec.parse(spec, "spec"))

    @property
    def requirements(self) -> DataRequirements:
        return DataRequirements(causal=self.settings.causal, start=self._start)

    @property
    def reach(self) -> int | None:
        """For a causal model, how many earlier windows an output depends on."""
        return None

    def rows(
        self, outputs: Sequence[Outputs], choices: Mapping[str, str] | None
    ) -> list[list[TimelineRow]]:
        """Each recording's timeline; `choices` are the user's sentences by name."""
        raise NotImplementedError

    def cost(self) -> dict[str, int]:
        """`parameters`, and `macs`: multiply-accumulate operations per window."""
        raise NotImplementedError

    def _build(self, spec: Spec) -> None:
        raise NotImplementedError

    def _spec_for(self, data: WindowDataModule) -> Spec:
        return data.spec

    def _attach(self, data: WindowDataModule, new: bool) -> None:
        """Takes what training needs of `data`; a `new` model also fits its statistics."""

    def describe(self, spec: Spec) -> None:
        self.spec = spec
        self._set_hparams({"spec": spec.plain(), **self.settings.plain()})

    def follow(self, start: Spec) -> None:
        """Has the data prepared in the streams, units and classes of an earlier model."""
        self._start = start

    def build_for(self, data: WindowDataModule) -> None:
        data.prepare(self.requirements)
        if new := not hasattr(self, "spec"):
            self._build(self._spec_for(data))
        elif (self.spec.inputs, self.spec.classes) != (data.spec.inputs, data.spec.classes):
            raise HarlabError(
                "This model was built for other streams or classes than the data has."
            )
        self._attach(data, new)

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        checkpoint.stamp(contents, self.NAME)
