"""What every model has, whether it is a network or a forest: settings, a spec and a checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from lightning import LightningModule
from torch import Tensor

from harlab.data.module import WindowDataModule
from harlab.data.spec import DataRequirements, Spec, Start
from harlab.decoding.calibration import USUAL_SWITCH_COST, Calibration
from harlab.decoding.timeline import Decoder
from harlab.models import checkpoint
from harlab.models.settings import SETTINGS, Decoding
from harlab.nn.exemplars import Exemplars

SpecLike = Spec | Mapping[str, Any]


class Recogniser(LightningModule):
    """`forward` maps inputs and their presence, by stream, to `[batch, window, output_size]`.

    Without a `spec`, the model is built when training starts, for its `WindowDataModule`.
    """

    NAME: ClassVar[str]
    """Its task, in recipes and checkpoints."""
    COLUMN: ClassVar[str] = "label"
    """The column of its timeline that says what happens."""

    settings: Decoding
    spec: Spec
    output_size: int
    calibration: Calibration | None = None
    """Learnt on the validation people, by a model of classes."""
    exemplars: Exemplars | None
    """Training windows, from which a classifier tells unknown work."""

    def __init__(self, spec: SpecLike | None = None, trust: bool = False, **settings: Any) -> None:
        super().__init__()
        self.settings = SETTINGS.get(self.NAME, Decoding).parse(settings, "model")
        self._trust, self.exemplars = trust, None
        self._start: Start | None = None
        self._save_settings()
        if spec is not None:
            self._build(spec if isinstance(spec, Spec) else Spec.parse(spec, "spec"))

    def _save_settings(self) -> None:
        """As plain values. Called in `__init__`, Lightning would look at the raw arguments."""
        self.save_hyperparameters(self.settings.plain())

    @property
    def is_built(self) -> bool:
        return hasattr(self, "spec")

    @property
    def classes(self) -> tuple[str, ...]:
        """The class of each output, or the training captions."""
        return self.spec.classes

    @property
    def requirements(self) -> DataRequirements:
        spec = self.spec if self.is_built else None
        causal, paced = self.settings.causal, len(self.settings.paces) > 1
        return DataRequirements(causal=causal, paced=paced, start=self._start, spec=spec)

    def decoder(self, names: Sequence[str] | None = None) -> Decoder:
        """For its classes, or for `names` where the timeline chooses among sentences."""
        settings, cost, names = self.settings, self.settings.switch_cost, names or self.classes
        calibration = self.calibration or Calibration.uniform(
            len(names),
            USUAL_SWITCH_COST if cost == "auto" else cost,
            bool(settings.adapt) and not settings.causal,
        )
        return Decoder(names, calibration, self.spec.concurrent, settings.causal)

    def in_detail(
        self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """The output as `values`, and whichever further fields of `Outputs` the model has."""
        return {"values": self(inputs, present)}

    @property
    def reach(self) -> int | None:
        """For a causal model, how many earlier windows an output depends on."""
        return None

    def cost(self) -> dict[str, int]:
        """`parameters`, and `macs`: multiply-accumulate operations per window."""
        raise NotImplementedError

    def _build(self, spec: Spec) -> None:
        """Sets `spec`, and makes the layers for it."""
        raise NotImplementedError

    def start_from(self, start: Start) -> None:
        """For fine-tuning: the data is read in the units and classes of that model."""
        self._start = start

    def build_for(self, data: WindowDataModule) -> None:
        data.prepare(self.requirements)
        if not self.is_built:
            self._build(data.spec)

    def load_calibration(self, contents: Mapping[str, Any]) -> None:
        """A setting other than `auto` takes the place of what was learnt."""
        stored = contents["harlab"]
        self.calibration, self.exemplars = None, None
        if "calibration" in stored:
            learnt, plain = dict(stored["calibration"]), self.decoder().calibration.plain()
            for setting, keys in (
                ("adapt", ["adapt", "prototypes"]),
                ("switch_cost", ["switch_costs", "offsets"]),
            ):
                if getattr(self.settings, setting) != "auto":
                    learnt |= {key: plain[key] for key in keys}
            self.calibration = Calibration.parse(learnt, "The checkpoint's calibration")
        if "exemplars" in stored and getattr(self.settings, "unknown", False):
            self.exemplars = Exemplars(stored["exemplars"]).to(self.device)

    def on_save_checkpoint(self, contents: dict[str, Any]) -> None:
        """A subclass may have saved further hyperparameters, or raw arguments over the settings."""
        settings = self.settings.plain()
        further = {k: v for k, v in self.hparams.items() if k not in (*settings, "spec", "trust")}
        contents["hyper_parameters"] = {**settings, **further, "spec": self.spec.plain()}
        checkpoint.stamp(contents, self.NAME)
        if self.calibration:
            contents["harlab"]["calibration"] = self.calibration.plain()
        if self.exemplars:
            contents["harlab"]["exemplars"] = self.exemplars.tensors()
        if not type(self).__module__.startswith("harlab."):
            outputs = (getattr(self, name, self.forward) for name in ("forward", "output_of"))
            contents["harlab"]["subclass"] = {
                "name": type(self).__name__,
                "arguments": list(further),
                "changes_output": any(not f.__module__.startswith("harlab.") for f in outputs),
            }
