"""What a model takes in and gives out. It travels in the checkpoint."""

from pydantic import PositiveFloat, PositiveInt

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


class InputSpec(Preparation):
    name: str
    kind: Kind
    channels: tuple[str, ...]
    units: tuple[str | None, ...]

    def samples(self, window: float) -> int:
        return max(1, round(float(sample_position(window, self.rate))))


class Spec(Settings):
    inputs: tuple[InputSpec, ...]
    window: PositiveFloat
    hop: PositiveFloat
    run: PositiveInt
    """Consecutive windows that the model sees at once."""
    classes: tuple[str, ...]
    concurrent: bool = False
    """Whether several classes can hold at once."""
    label_column: str = "label"
    excluded_labels: tuple[str, ...] = ()
    trained_on: dict[str, tuple[str, ...]] = {}
    """By subject, marks of the recordings trained on, by which `evaluate` knows these people."""

    @property
    def streams(self) -> list[str]:
        return [stream.name for stream in self.inputs]
