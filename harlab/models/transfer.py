"""The weights of one model into another, by matched channels, with an account of every part."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import nn

from harlab.data.matching import Channel
from harlab.data.spec import Spec
from harlab.dsp.channels import conversion
from harlab.errors import HarlabError, listing
from harlab.models.classifier import Classifier
from harlab.models.task import Task
from harlab.recording import label_key

Links = Mapping[Channel, Channel]
"""From the new model's channels to the source's."""


class Transfer(NamedTuple):
    lines: list[str]
    """What was kept, converted or reset."""
    branches: dict[int, int]
    """For each branch that took weights, the source's branch."""
    is_whole: bool
    """Every encoder, the fusion and the context are the source's, and so are the head's rows."""


@torch.no_grad()
def transfer(source: Task, model: Task, links: Links) -> Transfer:
    """`model` is built for its data."""
    lines, inherited, pairs = [], [], {}
    for index, branch in enumerate(model.network.branches):
        streams = model.network.streams[index]
        origins = [old for (new, _), (old, _) in links.items() if new in streams]
        shared = [sum(map(origins.count, names)) for names in source.network.streams]
        before = shared.index(max(shared))
        kept, account = False, "new, with a fresh encoder"
        if shared[before]:
            old = source.network.branches[before]
            kept, account = _branch(old, source.spec, branch, model.spec, links)
        if kept:
            pairs[index] = before
            inherited += [f"network.branches.{index}"] * (account == _WHOLE)
        lines.append(f"Stream {' and '.join(streams)}: {account}.")
    if not pairs:
        reads = [f"{s.name} ({listing(s.channels, 3)})" for s in source.spec.inputs]
        raise HarlabError(
            f"No encoder of the model, which reads {listing(reads)}, fits the data. "
            f"{' '.join(lines)} Name the columns as the model's are, or use `harlab fit`."
        )
    used = {name for before in pairs.values() for name in source.network.streams[before]}
    if dropped := [name for name in source.spec.streams if name not in used]:
        lines.append(f"The model's {listing(dropped)}: not used, so its encoder is dropped.")

    is_whole = len(inherited) == len(model.network.branches)
    same_streams = _in_order(source, model, pairs)
    for name in ("fusion", "context"):
        old, new = getattr(source.network, name), getattr(model.network, name)
        if new.state_dict():
            kept = (same_streams or name == "context") and _copy(old, new)
            inherited += [f"network.{name}"] * kept
            is_whole &= kept
            lines.append(f"{name.capitalize()}: {'kept' if kept else 'reset'}.")
    contexts: Any = source.network.imu_context, model.network.imu_context
    if all(context is not None for context in contexts) and _copy(*contexts):
        inherited.append("network.imu_context")
    has_head, head_lines = (
        _classes(source, model) if isinstance(model, Classifier) else _heads(source, model, pairs)
    )
    model.spec = model.spec.model_copy(update={"inherited": tuple(inherited)})
    return Transfer(lines + head_lines, pairs, is_whole and has_head)


def _in_order(source: Task, model: Task, pairs: dict[int, int]) -> bool:
    """Whether each branch is the source's at the same place, and neither model has another."""
    counts = {len(task.network.branches) for task in (source, model)}
    return counts == {len(pairs)} and all(index == before for index, before in pairs.items())


_WHOLE = "encoder kept"


def _copy(old: nn.Module, new: nn.Module, leaving: tuple[str, ...] = ()) -> bool:
    """All of its tensors but those under `leaving`, or none where the two are built differently."""
    theirs, ours = (
        {name: tensor for name, tensor in part.state_dict().items() if not name.startswith(leaving)}
        for part in (old, new)
    )
    shapes = [{name: tensor.shape for name, tensor in state.items()} for state in (theirs, ours)]
    if type(old) is not type(new) or shapes[0] != shapes[1]:
        return False
    new.load_state_dict(theirs, strict=False)
    return True


class _Input(NamedTuple):
    """What must agree for a channel's weights to carry over."""

    channel: Channel | None
    """The source's."""
    sha256: str | None
    rate: float


class _Feature(NamedTuple):
    """One input of an encoder's first layer."""

    kind: str
    input: _Input


def _inputs(
    branch: Any, spec: Spec, links: Links
) -> Iterator[tuple[Any, list[Channel], list[_Input]]]:
    """Each input stage, with its channels."""
    for name, stage in zip(branch.streams, branch.stages, strict=True):
        stream = spec.inputs[spec.streams.index(name)]
        channels = [(name, channel) for channel in stream.channels]
        yield stage, channels, [_Input(links.get(c), stream.sha256, stream.rate) for c in channels]


def _features(branch: Any, spec: Spec, links: Links) -> tuple[list[_Feature], list[str]]:
    """With the name of each one's channel."""
    features, names = [], []
    for stage, channels, inputs in _inputs(branch, spec, links):
        features += [_Feature(kind, inputs[place]) for kind, place in stage.sources()]
        names += [channels[place][1] for _, place in stage.sources()]
    return features, names


def _branch(old: Any, before: Spec, new: Any, after: Spec, links: Links) -> tuple[bool, str]:
    """Whether the encoder took any weights, and an account of it."""
    old_units, new_units = before.units, after.units
    links = {a: b for a, b in links.items() if conversion(new_units[a], old_units[b]) == 1}
    itself = {channel: channel for channel in old_units}
    theirs, old_names = _features(old, before, itself)
    ours, new_names = _features(new, after, links)
    places = {feature: place for place, feature in enumerate(theirs)}
    shared = {place: places[feature] for place, feature in enumerate(ours) if feature in places}
    if not shared:
        return False, "encoder reset, as no channel has the model's unit and rate"
    whole = theirs == ours
    first: tuple[str, ...] = getattr(new.encoder, "FIRST", ())
    if not ((whole or first) and _copy(old.encoder, new.encoder, () if whole else first)):
        return False, "encoder reset, as it is built differently"
    scaling = {
        key: (stage.mean[place], stage.deviation[place])
        for stage, _, inputs in _inputs(old, before, itself)
        for place, key in enumerate(inputs)
    }
    for stage, _, inputs in _inputs(new, after, links):
        for place, key in enumerate(inputs):
            if key in scaling:
                stage.mean[place], stage.deviation[place] = scaling[key]
    tokens = old.imu_token, new.imu_token
    has_token = _copy(*tokens) if all(tokens) else not any(tokens)
    if whole:
        return True, _WHOLE if has_token else "encoder kept, but not what it learnt of the IMUs"
    weights, layer = (branch.encoder.state_dict()[first[0]] for branch in (old, new))
    if (weights.shape[1], layer.shape[1]) == (len(theirs), len(ours)):
        layer[:, list(shared)] = weights[:, list(shared.values())]
    kept = {ours[place].input for place in shared}
    fresh, gone = (
        listing(dict.fromkeys(n for f, n in zip(*side, strict=True) if f.input not in kept), 6)
        for side in ((ours, new_names), (theirs, old_names))
    )
    return (
        True,
        f"encoder kept, but for part of its first layer (new channels: {fresh}; dropped: {gone})",
    )


def _classes(source: Task, model: Classifier) -> tuple[bool, list[str]]:
    fits = isinstance(source, Classifier) and source.settings.width == model.settings.width
    rows = {label_key(name): row for row, name in enumerate(source.spec.classes) if fits}
    earlier_rows = {
        row: rows.pop(label_key(name), None) for row, name in enumerate(model.spec.classes)
    }
    shared = {row: before for row, before in earlier_rows.items() if before is not None}
    for name in ("head", "vote", "imu_head") if shared else ():
        old, new = getattr(source, name), getattr(model, name)
        if isinstance(old, nn.Linear) and isinstance(new, nn.Linear):
            new.weight[list(shared)] = old.weight[list(shared.values())]
            new.bias[list(shared)] = old.bias[list(shared.values())]
    custom = source.settings.head or model.settings.head
    same_classes = source.classes == model.classes
    if shared and custom and not (same_classes and _copy(source.get_submodule("head"), model.head)):
        return False, ["Head: reset, as it is your own and the classes or its layers differ."]
    groups = {
        "kept": [model.spec.classes[row] for row in shared],
        "new": [name for row, name in enumerate(model.spec.classes) if row not in shared],
        "dropped": [source.spec.classes[row] for row in rows.values()],
    }
    lines = [f"Classes {fate}: {listing(names, 30)}." for fate, names in groups.items() if names]
    return bool(shared), lines


def _heads(source: Task, model: Task, pairs: dict[int, int]) -> tuple[bool, list[str]]:
    """A text head is kept only for the same captions, since they define its output space."""
    terms = [
        (
            task.NAME,
            task.output_size,
            task.spec.classes,
            task.spec.descriptions,
            [
                frozen and frozen.sha256
                for frozen in (task.spec.text_encoder, task.spec.language_model)
            ],
        )
        for task in (source, model)
    ]
    in_order = _in_order(source, model, pairs)
    if terms[0] == terms[1] and in_order and _copy(source, model, ("network.",)):
        return True, ["Head: kept."]
    return False, ["Head: reset, as the task, the streams or the captions differ."]
