"""What a model takes in and gives out. It travels in the checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from harlab.dsp.channels import VOCABULARY
from harlab.dsp.filters import Filters
from harlab.dsp.motion_density import MotionDensity
from harlab.dsp.timing import sample_position
from harlab.object_search import SettledSearch
from harlab.recording import Kind, Medium, Stream
from harlab.settings import Settings


class Preparation(Settings):
    """How a stream becomes rows."""

    medium: Medium = "table"
    rate: PositiveFloat
    backbone: str | None = None
    sha256: str | None = None
    """The hash of the backbone's weights, which a checkpoint does not hold."""
    motion: bool = False
    causal: bool = False
    filters: Filters | None = None
    vocabulary: int = VOCABULARY
    """Which channel names count as vectors. Vocabulary 1 marks a model of release 0.2.0."""
    objects: SettledSearch | None = None
    """What the model looks for in a video, whatever the new data's `dataset.yaml` names."""

    def reading(self, stream: Stream) -> Stream:
        """`stream` as the model learnt it: those of 0.2.0 read tables with nothing converted."""
        if self.objects and stream.searching:
            return stream.searching(self.objects)
        return (stream.as_written or stream) if self.vocabulary == 1 else stream


class InputSpec(Preparation):
    name: str
    kind: Kind
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    vocabulary: int = 1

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


class VectorStatistics(Settings):
    """An acceleration or a rotation rate among the training people."""

    scale: PositiveFloat | None = None
    """What 1 g or 1 rad/s is in the model's numbers. Without it, no unit is corrected."""
    has_gravity: bool = False
    longest_stillness: NonNegativeFloat | None = None
    """The typical person's, in seconds. Without it, the sensor is never taken to be unworn."""
    rotation_per_g: PositiveFloat | None = None
    """In rad/s for each g of movement."""


class StreamStatistics(Settings):
    """What a new recording of a sensor stream is checked against."""

    neutral: tuple[float, ...]
    """By channel, what stands in for a masked value."""
    never_flat: tuple[str, ...] = ()
    """The channels that are masked where they are dead or saturated."""
    assumes_noise: bool = False
    """`never_flat` was not seen in training, and is assumed of a signal that has noise."""
    optional: tuple[tuple[str, ...], ...] = ()
    """The channels that the model has learnt to do without. Those of a group go together."""
    samples_a_second: PositiveFloat | None = None
    """Of the typical training person's motion sensors. A far slower one is refused."""
    vectors: dict[str, VectorStatistics] = {}
    """By first channel."""


class SensorMotion(Settings):
    """How a sensor moves on the training people, by which a new mounting of it is found."""

    scales: tuple[PositiveFloat, ...]
    """The typical length of its acceleration and, where it has one, of its rotation rate."""
    density: MotionDensity


class Spec(Settings):
    """The streams, window and classes of a model. A `WindowDataModule` finds them by itself."""

    inputs: tuple[InputSpec, ...]
    window: PositiveFloat
    hop: PositiveFloat
    run: PositiveInt
    """Consecutive windows that the model sees at once."""
    classes: tuple[str, ...]
    """The class of each output, or the training captions. Empty after training without labels."""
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
    """Each training subject's fingerprints, by which that person is known under any id."""
    real_channels: tuple[str, ...] = ()
    """The channels that the user said are sensors, however closely they follow the labels."""
    statistics: dict[str, StreamStatistics] = {}
    """By sensor stream. One that has none is read as it stands."""
    motion: dict[str, SensorMotion] = {}
    """By sensor. One that has none is never turned."""
    pretrained_width: PositiveInt | None = None
    """Of the model's pretrained motion encoder, where it has one."""
    reads_any_imu: bool = False
    """Its one stream stands for an IMU of any name, worn anywhere, as that of `everyday` does."""

    @classmethod
    def of(
        cls,
        channels: Mapping[str, Sequence[str]],
        rate: float,
        classes: Sequence[str] = (),
        window: float = 1.0,
        run: int = 1,
    ) -> "Spec":
        """The spec of sensor batches that you make yourself.

        `channels` names each stream's channels, in the order of the tensors' last axis. Windows
        have `rate * window` samples, and `run` of them follow one another. A target is an index
        into `classes`, which for a captioner or an aligner are sentences.
        """
        inputs = [
            {"name": stream, "kind": "sensor", "rate": rate, "vocabulary": VOCABULARY}
            | {"channels": names, "units": [None] * len(names)}
            for stream, names in channels.items()
        ]
        values = {"inputs": inputs, "window": window, "hop": window, "run": run}
        return cls.parse({**values, "classes": list(map(str, classes))}, "spec")

    def layout(self) -> tuple:
        """What weights depend on. Frozen networks count by their hash, wherever they lie."""
        places: Any = {"backbone": True, "objects": {"detector"}}
        inputs = [stream.model_dump(exclude=places) for stream in self.inputs]
        return inputs, self.window, self.hop, self.classes, self.concurrent

    def also_trained_on(self, people: Mapping[str, tuple[str, ...]]) -> "Spec":
        trained_on = dict(self.trained_on)
        for subject, fingerprints in people.items():
            trained_on[subject] = tuple(dict.fromkeys(trained_on.get(subject, ()) + fingerprints))
        return self.model_copy(update={"trained_on": trained_on})

    @property
    def streams(self) -> list[str]:
        return [stream.name for stream in self.inputs]

    @property
    def units(self) -> dict[tuple[str, str], str | None]:
        """By stream and channel."""
        return {
            (stream.name, channel): unit
            for stream in self.inputs
            for channel, unit in zip(stream.channels, stream.units, strict=True)
        }


class Start(NamedTuple):
    """The model that another is fine-tuned from, and what the user said of it."""

    spec: Spec
    stream_map: Mapping[str, str] = {}
    """From its streams' names to the data's."""
    drops_classes: bool = False
    """Its classes that the data lacks are left out."""


class DataRequirements(NamedTuple):
    """What a model asks of its data."""

    targets: Literal["classes", "captions"] | None = "classes"
    unlabelled: bool = False
    """It learns from time without labels too, and does without targets where there are none."""
    causal: bool = False
    paced: bool = False
    """A person who works much faster or slower than the training people is played at their pace."""
    settings: Mapping[str, Any] = {}
    """Its recipe's `data` keys, which hold where the user has set no others."""
    watches_validation: bool = False
    """Something acts on validation scores, so the validation people are never trained on."""
    all_classes: bool = False
    """Held-out classes that training lacks get indices too, past its own, so they can be scored."""
    start: Start | None = None
    spec: Spec | None = None
    """Its own spec, once it is built. The data is then read in that spec's terms."""
    augmented: bool = True
    """It trains on augmented batches, and so learns what `data.augment` teaches."""
