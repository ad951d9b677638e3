"""What a model takes in and gives out. It travels in the checkpoint."""

from typing import Literal, NamedTuple

from pydantic import PositiveFloat, PositiveInt

from harlab.dsp.filters import Filters
from harlab.dsp.timing import sample_position
from harlab.recording import Kind, Medium
from harlab.settings import Settings


class Preparation(Settings):
    """How a stream becomes rows."""

    medium: Medium = "table"
    rate: PositiveFloat
    backbone: str | None = None
    sha256: str | None = None
    """Of the backbone's weights, which a checkpoint does not hold."""
    motion: bool = False
    causal: bool = False
    filters: Filters | None = None


class InputSpec(Preparation):
    name: str
    kind: Kind
    channels: tuple[str, ...]
    units: tuple[str | None, ...]

    def samples(self, window: float) -> int:
        return max(1, round(float(sample_position(window, self.rate))))


class Weights(Settings):
    """A frozen language network, which a checkpoint names and does not hold."""

    name: str
    sha256: str
    width: PositiveInt


class LanguageModelSpec(Weights):
    """A causal language model, and the tokens that the training captions have in it."""

    vocabulary: tuple[int, ...]
    slots: PositiveInt


class Spec(Settings):
    inputs: tuple[InputSpec, ...]
    window: PositiveFloat
    hop: PositiveFloat
    run: PositiveInt
    """Consecutive windows that the model sees at once."""
    classes: tuple[str, ...]
    """Or the training captions; none for a model that was trained without labels."""
    concurrent: bool = False
    """Whether several classes can hold at once."""
    label_column: str = "label"
    excluded_labels: tuple[str, ...] = ()
    descriptions: dict[str, str] = {}
    """A sentence for each class of the column `label`, in a model that learnt from captions."""
    text_encoder: Weights | None = None
    language_model: LanguageModelSpec | None = None
    inherited: tuple[str, ...] = ()
    """The parts of the model whose weights began as those of another."""
    trained_on: dict[str, tuple[str, ...]] = {}
    """By subject, marks of the recordings trained on, by which `evaluate` knows these people."""

    @property
    def streams(self) -> list[str]:
        return [stream.name for stream in self.inputs]


class DataRequirements(NamedTuple):
    """What a task asks of its data."""

    targets: Literal["classes", "captions"] | None = "classes"
    unlabelled: bool = False
    """It learns from time without labels too, and does without targets where there are none."""
    causal: bool = False
    start: Spec | None = None
    """Of the model that it is fine-tuned from."""
