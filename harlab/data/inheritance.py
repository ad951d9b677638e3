"""For fine-tuning: the new data's spec, adapted to that of the pretrained model."""

from harlab.data.spec import InputSpec, Spec
from harlab.data.truth import class_order
from harlab.dsp.channels import conversion
from harlab.recording import NULL, label_key


def inherited(spec: Spec, start: Spec) -> Spec:
    """Shared channels take the model's units.

    Where the data has no class of work that is new, the model keeps all of its classes: a few
    minutes of a new worker need not show every one.
    """
    pretrained = {stream.name: stream for stream in start.inputs}
    update: dict[str, object] = {
        "inputs": tuple(_in_units(stream, pretrained.get(stream.name)) for stream in spec.inputs),
        "trained_on": start.also_trained_on(spec.trained_on).trained_on,
    }
    no_new_class = set(map(label_key, spec.classes)) <= {NULL, *map(label_key, start.classes)}
    if spec.classes and no_new_class and spec.label_column == start.label_column:
        classes = {label_key(name): name for name in (*spec.classes, *start.classes)}
        update["classes"] = tuple(classes[key] for key in sorted(classes, key=class_order))
        update["descriptions"] = start.descriptions | spec.descriptions
    return spec.model_copy(update=update)


def _in_units(stream: InputSpec, pretrained: InputSpec | None) -> InputSpec:
    if pretrained is None:
        return stream
    model_units = dict(zip(pretrained.channels, pretrained.units, strict=True))
    units = [
        wanted if (wanted := model_units.get(channel)) and conversion(unit, wanted) else unit
        for channel, unit in zip(stream.channels, stream.units, strict=True)
    ]
    return stream.model_copy(update={"units": tuple(units)})
