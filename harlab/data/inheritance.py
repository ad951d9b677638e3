"""For fine-tuning: the new data's spec, adapted to that of the pretrained model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harlab.data.matching import Channel, Matches, match
from harlab.data.spec import InputSpec, SensorMotion, Spec, Start, StreamStatistics
from harlab.data.truth import class_order
from harlab.data.worn_sensors import WornSensor, sensors_of
from harlab.dsp.channels import conversion
from harlab.recording import NULL, label_key

_MOST_ADDED_CLASSES = 2
"""Data that brings more new classes than this, and than it has of the model's, is other work."""


class Inheritance(NamedTuple):
    spec: Spec
    """Of the new model. Matched channels have the pretrained model's units and order."""
    start: Spec
    """What the new model takes over from the pretrained one, under the data's names."""
    matches: Matches
    absent: tuple[str, ...]
    """The pretrained model's classes that are kept although the data lacks them."""
    added: int
    """How many of the data's classes are new to the model."""
    is_correction: bool
    """The data is part of the model's own work, on its own sensors. It shows too little of that
    work for anything to be measured on it anew."""


def inherit(spec: Spec, start: Start, of_classes: bool) -> Inheritance:
    """A model of captions keeps those that the data lacks only where it brings no new one."""
    model = start.spec
    matches = match(model.inputs, spec.inputs, start.stream_map)
    inputs = tuple(_as_the_models(stream, model, matches.channels) for stream in spec.inputs)
    ours, theirs = ({label_key(name): name for name in one.classes} for one in (spec, model))
    added = len(ours.keys() - theirs.keys() - {NULL})
    is_like_work = not theirs or added <= max(_MOST_ADDED_CLASSES, len(ours.keys() & theirs.keys()))
    update: dict[str, object] = {
        "inputs": inputs,
        "trained_on": model.also_trained_on(spec.trained_on).trained_on,
    }
    absent: tuple[str, ...] = ()
    same_labels = ours and spec.label_column == model.label_column
    if same_labels and not start.drops_classes and (of_classes or not added):
        absent, classes = tuple(theirs[key] for key in theirs if key not in ours), ours | theirs
        update["classes"] = tuple(classes[key] for key in sorted(classes, key=class_order))
        update["descriptions"] = model.descriptions | spec.descriptions
    has_same_sensors = not matches.moved and all(
        _is_whole(stream, model, matches.channels) for stream in inputs
    )
    is_correction = bool(of_classes and absent and is_like_work and has_same_sensors)
    if is_correction:
        update |= {
            "run": max(spec.run, model.run),
            "concurrent": spec.concurrent or model.concurrent,
        }
    renamed = _renamed(model, inputs, matches.channels)
    motion = _motion(model, inputs, matches) if is_like_work else {}
    return Inheritance(
        spec.model_copy(update=update),
        renamed.model_copy(update={"motion": motion}),
        matches,
        absent,
        added,
        is_correction,
    )


def _is_whole(stream: InputSpec, model: Spec, links: Mapping[Channel, Channel]) -> bool:
    """Whether it has all the channels of one of the model's streams, and no others."""
    linked = Counter(links.get((stream.name, channel)) for channel in stream.channels)
    return any(linked == Counter((old.name, c) for c in old.channels) for old in model.inputs)


def _as_the_models(stream: InputSpec, model: Spec, links: Mapping[Channel, Channel]) -> InputSpec:
    model_units, units = model.units, dict(zip(stream.channels, stream.units, strict=True))
    linked = {c: links[stream.name, c] for c in stream.channels if (stream.name, c) in links}
    for channel, earlier in linked.items():
        if (wanted := model_units[earlier]) and conversion(units[channel], wanted):
            units[channel] = wanted
    channels = list(stream.channels)
    if _is_whole(stream, model, links):
        places = {channel: place for place, channel in enumerate(model_units)}
        channels.sort(key=lambda channel: places[linked[channel]])
    return stream.model_copy(
        update={"channels": tuple(channels), "units": tuple(map(units.get, channels))}
    )


def _renamed(model: Spec, inputs: Sequence[InputSpec], links: Mapping[Channel, Channel]) -> Spec:
    """The model's matched channels, with their units and statistics, in the data's streams."""
    units, streams, statistics = model.units, [], {}
    for stream in inputs:
        names = {links[stream.name, c]: c for c in stream.channels if (stream.name, c) in links}
        if names:
            update = {"channels": tuple(names.values()), "units": tuple(map(units.get, names))}
            streams.append(stream.model_copy(update=update))
        if names and all(old_stream in model.statistics for old_stream, _ in names):
            statistics[stream.name] = _statistics(model, names)
    return model.model_copy(update={"inputs": tuple(streams), "statistics": statistics})


def _statistics(model: Spec, names: Mapping[Channel, str]) -> StreamStatistics:
    """`names` has the data's name for each of the model's channels that one stream takes."""
    earlier = {stream: model.statistics[stream] for stream, _ in names}
    channels = {stream.name: stream.channels for stream in model.inputs}
    return StreamStatistics(
        neutral=tuple(earlier[stream].neutral[channels[stream].index(c)] for stream, c in names),
        never_flat=tuple(names[s, c] for s, c in names if c in earlier[s].never_flat),
        assumes_noise=any(statistics.assumes_noise for statistics in earlier.values()),
        samples_a_second=next(iter(earlier.values())).samples_a_second,
        optional=tuple(
            tuple(names[stream, channel] for channel in group)
            for stream in earlier
            for group in earlier[stream].optional
            if all((stream, channel) in names for channel in group)
        ),
        vectors={names[s, c]: earlier[s].vectors[c] for s, c in names if c in earlier[s].vectors},
    )


def _motion(model: Spec, inputs: Sequence[InputSpec], matches: Matches) -> dict[str, SensorMotion]:
    """The frames of the sensors that have the model's vectors, and are worn where its are."""

    def first_channels(sensor: WornSensor) -> list[Channel]:
        vectors = filter(None, (sensor.acceleration, sensor.rotation))
        return [(vector.stream.name, vector.channels[0]) for vector in vectors]

    return {
        new.name: model.motion[old.name]
        for new in sensors_of(inputs)
        for old in sensors_of(model.inputs)
        if old.name in model.motion
        and list(map(matches.channels.get, first_channels(new))) == first_channels(old)
        and not matches.moved.intersection(first_channels(new))
    }
