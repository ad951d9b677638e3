"""The network that a model's settings describe."""

import torch
from torch import nn

from harlab.data.spec import InputSpec, Spec
from harlab.data.worn_sensors import StreamVector, sensors_of
from harlab.dsp import flow
from harlab.dsp.channels import vectors
from harlab.errors import HarlabError, unknown
from harlab.models.settings import Architecture, SupervisedSettings
from harlab.nn.backbones import LogMel
from harlab.nn.context import CONTEXTS
from harlab.nn.custom import CustomEncoder, CustomHead, check_output
from harlab.nn.encoders import ENCODERS
from harlab.nn.encoders.base import Shape
from harlab.nn.fusion import FUSIONS
from harlab.nn.imu_tokens import Imu, ImuFeatures, ImuToken, VectorInput
from harlab.nn.inputs import CommonScale, MotionFeatures, Standardise
from harlab.nn.network import Branch, Network
from harlab.nn.parts import Choice, build, is_users
from harlab.nn.sound_features import SoundFeatures


def check_names(settings: Architecture) -> None:
    """Refuses a misspelt part before any data is read."""
    parts = {"encoder": ENCODERS, "fusion": FUSIONS, "context": CONTEXTS}
    for role, built_in in parts.items():
        if not is_users(choice := getattr(settings, role)) and choice["name"] not in built_in:
            raise unknown(role, choice["name"], built_in)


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
        choice = encoder_of(settings, group[0])
        stages = {stream.name: input_stage(settings, stream, choice) for stream in group}
        features = sum(stage.features for stage in stages.values())
        channels = len(group[0].channels) if len(group) == 1 else features
        shape = Shape(group[0].samples(spec.window), features, channels, settings.width)
        branches.append(Branch(stages, build_encoder(choice, shape, trust)))
    width, streams = settings.width, len(branches)
    fusion = build("fusion", FUSIONS, settings.fusion, width, streams, trust=trust)
    if is_users(settings.fusion):
        tokens, present = torch.zeros(2, 3, 1, width), torch.ones(2, 3, streams, dtype=torch.bool)
        check_output("fusion", fusion, (2, 3, width), [tokens] * streams, present)
    context = build("context", CONTEXTS, settings.context, width, trust=trust)
    if is_users(settings.context):
        check_output("context", context, (2, 3, width), torch.zeros(2, 3, width))
    network = Network(branches, fusion, context, settings.stream_dropout)
    if spec.pretrained_width:
        network.imu_features = ImuFeatures(spec.pretrained_width, spec.window, spec.hop)
        imus, size = pretrained_imus(settings, spec), network.imu_features.encoder.size
        for branch in branches:
            if of_branch := [imu for imu in imus if imu.acceleration.stream in branch.streams]:
                branch.imu_token = ImuToken(of_branch, size, width)
        if isinstance(settings, SupervisedSettings):
            network.imu_context = build("context", CONTEXTS, settings.context, width, trust=trust)
    return network


def pretrained_imus(settings: Architecture, spec: Spec) -> list[Imu]:
    """The IMUs that the motion encoder reads. It needs to know their unit."""

    def located(one: StreamVector | None) -> VectorInput | None:
        statistics = one and spec.statistics.get(one.stream.name)
        learnt = one and statistics and statistics.vectors.get(one.channels[0])
        if not (one and learnt and learnt.scale):
            return None
        return VectorInput(one.stream.name, one.vector.columns, learnt.scale)

    def is_read(stream: InputSpec) -> bool:
        if settings.pretrained != "auto":
            return bool(settings.pretrained)
        is_causal = settings.context["name"] == "causal"
        return encoder_of(settings, stream)["name"] == "cnn" and not is_causal

    return [
        Imu(acceleration, located(sensor.rotation))
        for sensor in sensors_of(spec.inputs)
        if (acceleration := located(sensor.acceleration)) and is_read(sensor.acceleration.stream)
    ]


def build_encoder(choice: Choice, shape: Shape, trust: bool) -> nn.Module:
    if is_users(choice):
        return CustomEncoder(build("encoder", {}, choice, shape.features, trust=trust), shape)
    return build("encoder", ENCODERS, choice, shape, trust=trust)


def build_head(settings: Architecture, outputs: int, trust: bool) -> nn.Module:
    if not settings.head:
        return nn.Linear(settings.width, outputs)
    head = build("head", {}, settings.head, settings.width, outputs, trust=trust)
    return CustomHead(head, settings.width, outputs)


def encoder_of(settings: Architecture, stream: InputSpec) -> Choice:
    default = settings.encoder if stream.medium == "table" else settings.media_encoder
    choice = settings.stream_encoders.get(stream.name, default)
    has_bands = stream.medium == "audio" and stream.backbone == LogMel.NAME
    if choice["name"] == "auto" and stream.medium != "table":
        return choice | {"name": "spectrogram" if has_bands else "adapter"}
    if choice["name"] == "spectrogram" and not has_bands:
        raise HarlabError(
            f"The encoder spectrogram reads log-mel bands, which the stream {stream.name} does not "
            "have. Leave it out: the default uses it wherever it fits."
        )
    return choice


def input_stage(settings: Architecture, stream: InputSpec, encoder: Choice) -> Standardise:
    if encoder["name"] == "spectrogram":
        return SoundFeatures()
    if stream.motion:
        # Appearance tells people apart more than movement does, so it starts with less weight.
        return CommonScale((len(stream.channels) - flow.FEATURES, 0.25), (flow.FEATURES, 1))
    if stream.kind != "sensor":
        return CommonScale((len(stream.channels), 1))
    if settings.features == "raw":
        return Standardise(len(stream.channels))
    triples = vectors(stream.name, stream.channels, stream.vocabulary)
    return MotionFeatures(len(stream.channels), stream.rate, triples)
