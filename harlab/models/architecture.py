"""The network that a model's settings describe."""

import torch
from torch import nn

from harlab.data.spec import InputSpec, Spec
from harlab.dsp import flow
from harlab.dsp.channels import vectors
from harlab.errors import unknown
from harlab.models.settings import Architecture
from harlab.nn.context import CONTEXTS
from harlab.nn.custom import CustomEncoder, CustomHead, check_output
from harlab.nn.encoders import ENCODERS
from harlab.nn.encoders.base import Shape
from harlab.nn.fusion import FUSIONS
from harlab.nn.inputs import CommonScale, MotionFeatures, Standardise
from harlab.nn.network import Branch, Network
from harlab.nn.parts import Choice, build, is_users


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
        default = settings.encoder if group[0].medium == "table" else settings.media_encoder
        choice = settings.stream_encoders.get(group[0].name, default)
        branches.append(Branch(stages, build_encoder(choice, shape, trust)))
    width, streams = settings.width, len(branches)
    fusion = build("fusion", FUSIONS, settings.fusion, width, streams, trust=trust)
    if is_users(settings.fusion):
        tokens, present = torch.zeros(2, 3, 1, width), torch.ones(2, 3, streams, dtype=torch.bool)
        check_output("fusion", fusion, (2, 3, width), [tokens] * streams, present)
    context = build("context", CONTEXTS, settings.context, width, trust=trust)
    if is_users(settings.context):
        check_output("context", context, (2, 3, width), torch.zeros(2, 3, width))
    return Network(branches, fusion, context, settings.stream_dropout)


def build_encoder(choice: Choice, shape: Shape, trust: bool) -> nn.Module:
    if is_users(choice):
        return CustomEncoder(build("encoder", {}, choice, shape.features, trust=trust), shape)
    return build("encoder", ENCODERS, choice, shape, trust=trust)


def build_head(settings: Architecture, outputs: int, trust: bool) -> nn.Module:
    if not settings.head:
        return nn.Linear(settings.width, outputs)
    head = build("head", {}, settings.head, settings.width, outputs, trust=trust)
    return CustomHead(head, settings.width, outputs)


def _stage(settings: Architecture, stream: InputSpec) -> Standardise:
    if stream.motion:
        # Appearance tells people apart more than movement does, so it starts with less weight.
        return CommonScale((len(stream.channels) - flow.FEATURES, 0.25), (flow.FEATURES, 1))
    if stream.kind != "sensor":
        return CommonScale((len(stream.channels), 1))
    if settings.features == "raw":
        return Standardise(len(stream.channels))
    triples = vectors(stream.name, stream.channels, stream.vocabulary)
    return MotionFeatures(len(stream.channels), stream.rate, triples)
