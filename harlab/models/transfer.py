"""The weights of one model into another, matched by name, with an account of every part."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from harlab.data.spec import Spec
from harlab.dsp.channels import conversion
from harlab.errors import HarlabError, listing
from harlab.models.classifier import Classifier
from harlab.models.task import Task
from harlab.recording import label_key


@torch.no_grad()
def transfer(source: Task, model: Task) -> list[str]:
    """`model` is built for its data. Returns what was kept, converted or reset, a line each."""
    lines, inherited, pairs = [], [], {}
    for index, branch in enumerate(model.network.branches):
        name = f"Stream {' and '.join(model.network.streams[index])}"
        shared = [
            set(names) & set(model.network.streams[index]) for names in source.network.streams
        ]
        before = max(range(len(shared)), key=lambda place: len(shared[place]))
        kept, account = False, "new, with a fresh encoder"
        if shared[before]:
            kept, account = _branch(
                source.network.branches[before], source.spec, branch, model.spec
            )
        if kept:
            pairs[index] = before
            inherited += [f"network.branches.{index}"] * (account == _WHOLE)
        lines.append(f"{name}: {account}.")
    if not pairs:
        raise HarlabError(
            f"No encoder of the model, which reads {listing(source.spec.streams)}, fits the data. "
            f"{' '.join(lines)} Name the files and columns as the model's are, or use `harlab fit`."
        )
    if dropped := [name for name in source.spec.streams if name not in model.spec.streams]:
        lines.append(f"Stream {listing(dropped)}: not used, so its encoder is dropped.")

    same_streams = source.network.streams == model.network.streams
    for name in ("fusion", "context"):
        old, new = getattr(source.network, name), getattr(model.network, name)
        if new.state_dict():
            kept = (same_streams or name == "context") and _copy(old, new)
            inherited += [f"network.{name}"] * kept
            lines.append(f"{name.capitalize()}: {'kept' if kept else 'reset'}.")
    lines += (
        _classes(source, model) if isinstance(model, Classifier) else _heads(source, model, pairs)
    )
    model.spec = model.spec.model_copy(update={"inherited": tuple(inherited)})
    return lines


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


def _channels(branch: Any, spec: Spec) -> Iterator[tuple[Any, str, list[tuple]]]:
    """Each stage, its stream, and for each channel what must agree for weights to carry over."""
    for name, stage in zip(branch.streams, branch.stages, strict=True):
        stream = spec.inputs[spec.streams.index(name)]
        yield stage, name, [(name, c, stream.sha256, stream.rate) for c in stream.channels]


def _branch(old: Any, before: Spec, new: Any, after: Spec) -> tuple[bool, str]:
    units = [
        {
            (s.name, channel): unit
            for s in spec.inputs
            for channel, unit in zip(s.channels, s.units, strict=True)
        }
        for spec in (before, after)
    ]
    clashing = {
        key
        for key in units[0].keys() & units[1].keys()
        if conversion(units[1][key], units[0][key]) != 1
    }
    scaling = {
        key: (stage.mean[place], stage.deviation[place])
        for stage, _, keys in _channels(old, before)
        for place, key in enumerate(keys)
        if key[:2] not in clashing
    }
    theirs: list[tuple[str, tuple]]
    theirs, ours = (
        [
            (kind, keys[place])
            for stage, _, keys in _channels(branch, spec)
            for kind, place in stage.sources()
        ]
        for branch, spec in ((old, before), (new, after))
    )
    places = {feature: place for place, feature in enumerate(theirs) if feature[1] in scaling}
    shared = {place: places[feature] for place, feature in enumerate(ours) if feature in places}
    if not shared:
        return False, "encoder reset, as no channel has the model's name, unit and rate"
    whole = theirs == ours and len(shared) == len(ours)
    first: tuple[str, ...] = getattr(new.encoder, "FIRST", ())
    if not ((whole or first) and _copy(old.encoder, new.encoder, () if whole else first)):
        return False, "encoder reset, as it is built differently"
    for stage, _, keys in _channels(new, after):
        for place, key in enumerate(keys):
            if key in scaling:
                stage.mean[place], stage.deviation[place] = scaling[key]
    if whole:
        return True, _WHOLE
    weights, layer = (branch.encoder.state_dict()[first[0]] for branch in (old, new))
    if (weights.shape[1], layer.shape[1]) == (len(theirs), len(ours)):
        layer[:, list(shared)] = weights[:, list(shared.values())]
    kept = {ours[place][1] for place in shared}
    fresh, gone = (
        listing(dict.fromkeys(key[1] for _, key in features if key not in kept), 6)
        for features in (ours, theirs)
    )
    return (
        True,
        f"encoder kept, but for part of its first layer (new channels: {fresh}; dropped: {gone})",
    )


def _classes(source: Task, model: Classifier) -> list[str]:
    fits = isinstance(source, Classifier) and source.settings.width == model.settings.width
    rows = {label_key(name): row for row, name in enumerate(source.spec.classes) if fits}
    earlier_rows = {
        row: rows.pop(label_key(name), None) for row, name in enumerate(model.spec.classes)
    }
    shared = {row: before for row, before in earlier_rows.items() if before is not None}
    for name in ("head", "vote") if shared else ():
        old, new = getattr(source, name), getattr(model, name)
        if isinstance(old, nn.Linear) and isinstance(new, nn.Linear):
            new.weight[list(shared)] = old.weight[list(shared.values())]
            new.bias[list(shared)] = old.bias[list(shared.values())]
    custom = source.settings.head or model.settings.head
    same_classes = source.classes == model.classes
    if shared and custom and not (same_classes and _copy(source.get_submodule("head"), model.head)):
        return ["Head: reset, as it is your own and the classes or its layers differ."]
    groups = {
        "kept": [model.spec.classes[row] for row in shared],
        "new": [name for row, name in enumerate(model.spec.classes) if row not in shared],
        "dropped": [source.spec.classes[row] for row in rows.values()],
    }
    return [f"Classes {fate}: {listing(names, 30)}." for fate, names in groups.items() if names]


def _heads(source: Task, model: Task, pairs: dict[int, int]) -> list[str]:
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
    in_order = list(pairs.items()) == [(n, n) for n in range(len(source.network.branches))]
    if terms[0] == terms[1] and in_order and _copy(source, model, ("network.",)):
        return ["Head: kept."]
    return ["Head: reset, as the task, the streams or the captions differ."]
