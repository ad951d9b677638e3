"""The settings that every task shares, and the network that they describe."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field, PositiveInt
from torch import Tensor

from harlab.data.spec import InputSpec, Spec
from harlab.dsp import flow
from harlab.dsp.channels import vectors
from harlab.errors import unknown
from harlab.nn.context import CONTEXTS
from harlab.nn.encoders.base import Shape
from harlab.nn.fusion import FUSIONS
from harlab.nn.inputs import CommonScale, MotionFeatures, Standardise
from harlab.nn.network import Branch, Network
from harlab.nn.parts import Choice, build, build_encoder
from harlab.settings import Settings


class Architecture(Settings):
    features: Literal["motion", "raw"] = "motion"
    encoder: Choice = Field(default={"name": "cnn"})
    media_encoder: Choice = Field(default={"name": "adapter"})
    stream_encoders: dict[str, Choice] = {}
    stream_dropout: float = Field(default=0.3, ge=0, lt=1)
    join_sensors: bool = False
    fusion: Choice = Field(default={"name": "sum"})
    context: Choice = Field(default={"name": "bidirectional"})
    width: PositiveInt = 128
    init: Literal["torch", "openmarcie"] = "torch"


def build_network(settings: Architecture, spec: Spec, trust: bool) -> Network:
    for name in settings.stream_encoders.keys() - spec.streams:
        raise unknown("stream in model.stream_encoders", name, spec.streams)
    sensors = [
        s for s in spec.inputs if s.kind == "sensor" and s.name not in settings.stream_encoders
    ]
    joined = sensors if settings.join_sensors else []
    groups = [[stream] for stream in spec.inputs if stream not in joined]
    branches = []
    for group in [joined, *groups] if joined else groups:
        stages = {stream.name: _stage(settings, stream) for stream in group}
        features = sum(stage.features for stage in stages.values())
        channels = len(group[0].channels) if len(group) == 1 else features
        shape = Shape(group[0].samples(spec.window), features, channels, settings.width)
        usual = settings.encoder if group[0].medium == "table" else settings.media_encoder
        choice = settings.stream_encoders.get(group[0].name, usual)
        branches.append(Branch(stages, build_encoder(choice, shape, trust)))
    return Network(
        branches,
        build("fusion", FUSIONS, settings.fusion, settings.width, len(branches)),
        build("context", CONTEXTS, settings.context, settings.width),
        settings.stream_dropout,
    )


def _stage(settings: Architecture, stream: InputSpec) -> Standardise:
    if stream.motion:
        # Looks tell people apart more than movement does, so they start with less weight.
        return CommonScale((len(stream.channels) - flow.FEATURES, 0.25), (flow.FEATURES, 1))
    if stream.kind != "sensor":
        return CommonScale((len(stream.channels), 1))
    if settings.features == "raw":
        return Standardise(len(stream.channels))
    return MotionFeatures(len(stream.channels), stream.rate, vectors(stream.name, stream.channels))


def set_moments(network: Network, moments: Mapping[str, tuple[Tensor, Tensor]]) -> None:
    for branch in network.modules():
        if isinstance(branch, Branch):
            for name, stage in zip(branch.streams, branch.stages, strict=True):
                assert isinstance(stage, Standardise)
                stage.set_moments(*moments[name])
