"""The `model` section of a recipe, which is also each model's arguments: defaults and limits.

`help()` on a model shows the text under each field.
"""

from os import PathLike, fspath
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from harlab.data.quantities import Quantity
from harlab.dsp.features import FEATURES, Feature
from harlab.models import classical
from harlab.nn.parts import Choice, is_users
from harlab.settings import Settings

Features = Literal["motion", "raw"]
Initialisation = Literal["torch", "openmarcie"]
Schedule = Literal["two-cycle", "one-cycle", "cosine", "cosine-restarts", "plateau", "constant"]
Tuning = Literal["full", "head", "thaw"]
Prompt = Literal["embedding", "tokens"]
PathText = Annotated[str, BeforeValidator(lambda v: fspath(v) if isinstance(v, PathLike) else v)]


class Decoding(Settings):
    """How outputs become a timeline."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    paces: tuple[PositiveFloat, ...] = Field(default=(0.87, 1.15), min_length=1)
    """Predictions are averaged over the recording played at these speeds. With more than one, they
    are relative to the worker's own pace."""
    adapt: bool | Literal["auto"] = "auto"
    """Whether a timeline removes each recording's constant bias towards some classes. With `auto`,
    a classifier also adapts to each person's class prototypes, and does either only if it helps on
    the validation people."""
    switch_cost: NonNegativeFloat | Literal["auto"] = "auto"
    """The cost of a change of class in a timeline, in logits times seconds. With `auto`, a
    classifier learns one for each class, and other models take 2."""

    @property
    def causal(self) -> bool:
        return False


class Architecture(Settings):
    model_config = ConfigDict(use_attribute_docstrings=True)

    features: Features = "motion"
    """`raw` only standardises sensor channels; `motion` adds features that ignore the mounting."""
    encoder: Choice = Field(default={"name": "cnn"})
    """Reads sensors and skeletons: `cnn`, `deepconvlstm`, `har-transformer`, or your own, which is
    built as `Encoder(features)` and maps `[n, sample, feature]` to `[n, size]`."""
    pretrained: Literal["auto"] | bool | PathText = "auto"
    """Whether the shipped motion encoder reads each IMU beside `encoder`, or the run of `harlab
    pretrain` that does. With `auto`, it does so beside `cnn`, unless the context is causal."""
    media_encoder: Choice = Field(default={"name": "auto"})
    """Reads video and sound features: `adapter`, `spectrogram`, `mlp`, or any `encoder`. `auto` is
    `spectrogram` for log-mel bands, and `adapter` for the rest."""
    stream_encoders: dict[str, Choice] = {}
    """An encoder for single streams, by the stream's name."""
    stream_dropout: float = Field(default=0.3, ge=0, lt=1)
    """The chance that fusion does not see a stream for a whole training run of windows."""
    join_sensors: bool = False
    """Whether one encoder reads all sensor streams side by side."""
    fusion: Choice = Field(default={"name": "sum"})
    """Combines the streams: `sum`, `transformer`, `perceiver-io`, or your own, which is built as
    `Fusion(width, streams)`."""
    context: Choice = Field(default={"name": "bidirectional"})
    """Lets a window see its neighbours: `bidirectional`, `nearby`, `causal`, `none`, or your own,
    which is built as `Context(width)`."""
    head: Choice | None = None
    """Your own output layer, in place of a linear one. It is built as `Head(width, outputs)`, and
    maps `[n, width]` to `[n, outputs]`."""
    width: PositiveInt = 128
    """The size of a token."""
    init: Initialisation = "torch"
    """`openmarcie` is that paper's initialisation of the weights."""


class Optimisation(Settings):
    model_config = ConfigDict(use_attribute_docstrings=True)

    loss: Choice | None = None
    """Your own loss, called as `loss(output, target)` on the labelled windows. An aligner calls it
    with two views of the same windows."""
    optimizer: Choice | None = None
    """Your own optimiser, in place of AdamW: a class, which gets `lr` and `weight_decay`, or a
    function of the parameters."""
    lr: PositiveFloat = 6e-3
    """The peak learning rate."""
    weight_decay: NonNegativeFloat = 0.05
    """The optimiser's weight decay."""
    schedule: Schedule = "two-cycle"
    """`one-cycle`, `cosine`, `cosine-restarts`, `constant`, or `plateau`, which halves the rate
    after 5 epochs without a better validation loss. `two-cycle` finishes one cycle, calibrates on
    the validation people, and runs a second once they join training."""
    patience: PositiveInt | None = None
    """Training stops after this many epochs without a better validation loss."""
    tuning: Tuning = "full"
    """In fine-tuning, the inherited parts learn (`full`), stay (`head`) or start late (`thaw`)."""
    inherited_lr: float = Field(default=0.3, gt=0, le=1)
    """In fine-tuning, the share of `lr` at which the inherited parts learn."""


class TaskSettings(Decoding, Optimisation, Architecture):
    @property
    def causal(self) -> bool:
        return self.context["name"] == "causal"

    @model_validator(mode="after")
    def _causal_never_looks_ahead(self) -> "TaskSettings":
        if self.causal and (self.adapt is True or self.paces != (1,)):
            raise ValueError("a causal context needs `adapt: false` and `paces: [1]`, as in `live`")
        return self

    @property
    def has_custom_parts(self) -> bool:
        parts = [self.encoder, self.media_encoder, *self.stream_encoders.values(), self.fusion]
        parts += filter(None, [self.context, self.head, self.loss, self.optimizer])
        return any(map(is_users, parts))


class SupervisedSettings(TaskSettings):
    votes: float = Field(default=0.25, ge=0, lt=1)
    """The weight in the output of an auxiliary head on single tokens, without fusion or context."""
    experts: float = Field(default=0.8, ge=0, lt=1)
    """Of the remaining weight, the share of the outputs that each stream gives alone."""
    pretrained_weight: float = Field(default=0.25, ge=0, le=1)
    """The weight in an IMU's output of a head on the motion encoder, which learns on its own."""


class TextSettings(TaskSettings):
    text_encoder: str | None = "sentence-transformers/all-MiniLM-L6-v2"
    """The frozen sentence encoder: a name on the hub, or a folder."""
    whitening: float = Field(default=0.3, ge=0, le=1)
    """Scales the training captions' principal axes, from 0 (distances kept) to 1 (all equal)."""


class ClassifierSettings(SupervisedSettings):
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    """The label smoothing of the built-in cross-entropy."""
    unknown: bool = True
    """Whether a timeline says `unknown` for work that is unlike any class."""


class CaptionerSettings(TextSettings, SupervisedSettings):
    language_model: str | None = None
    """A frozen causal language model that words the captions. Without one they are retrieved."""
    prompt: Prompt = "embedding"
    """What the language model is fed: the predicted `embedding`, or the sensor `tokens`."""
    sentences_per_step: PositiveInt = 8
    """How many of a batch's captions pass through the language model."""

    @model_validator(mode="after")
    def _has_targets(self) -> "CaptionerSettings":
        if not self.text_encoder:
            raise ValueError("a captioner needs a text_encoder")
        return self


class AlignerSettings(TextSettings):
    pretrained: bool | PathText = False
    """Whether the shipped motion encoder reads each IMU too, or the run of `harlab pretrain` that
    does."""
    context: Choice = Field(default={"name": "nearby"})
    """Lets a window see its neighbours: `nearby` or `none`."""
    size: PositiveInt = 128
    """The size of the shared space."""
    temperature: PositiveFloat = 0.1
    """The temperature of the built-in InfoNCE loss."""

    @model_validator(mode="after")
    def _hides_the_position(self) -> "AlignerSettings":
        if self.context["name"] not in ("none", "nearby"):
            raise ValueError(
                "an aligner's context is none or nearby; a place in the run gives the pair away"
            )
        return self


class ForestSettings(Decoding):
    classifier: classical.Kind = "forest"
    trees: PositiveInt = 100
    quantities: tuple[Quantity, ...] = Field(default=("channels", "magnitude"), min_length=1)
    statistics: tuple[Feature, ...] = Field(default=FEATURES, min_length=1)
    parts: PositiveInt = 1
    """Statistics ignore order, so each of this many parts adds its own mean and deviation."""
    group: Literal["right-hand", "left-hand", "both-hands", "full-body"] = "full-body"
    most_rows: PositiveInt = 100_000
    gan_share: NonNegativeFloat = 0.0
    gan_epochs: PositiveInt = 70
    smote: bool = False
    enn: bool = False
    frame_split: bool = False
    paces: tuple[PositiveFloat, ...] = Field(default=(1.0,), min_length=1)
    adapt: bool | Literal["auto"] = False


SETTINGS: dict[str, type[Decoding]] = {
    "classifier": ClassifierSettings,
    "captioner": CaptionerSettings,
    "aligner": AlignerSettings,
    "forest": ForestSettings,
}
"""By task."""
