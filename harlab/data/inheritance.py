"""New data in the terms of the model that is fine-tuned on it."""

from harlab.data.spec import InputSpec, Spec
from harlab.dsp.channels import conversion
from harlab.recording import NULL, label_key


def inherited(spec: Spec, start: Spec) -> Spec:
    """Shared channels take the model's units.

    Where the data has no class of work that is new, the model keeps all of its classes: a few
    minutes of a new worker need not show every one.
    """
    known = {stream.name: stream for stream in start.inputs}
    classes = {label_key(name): name for name in (*spec.classes, *start.classes)}
    familiar = set(map(label_key, spec.classes)) <= {NULL, *map(label_key, start.classes)}
    keeps_all = spec.classes and familiar and spec.label_column == start.label_column
    people = {*start.trained_on, *spec.trained_on}
    return spec.model_copy(
        update={
            "inputs": tuple(_in_units(own, known.get(own.name)) for own in spec.inputs),
            "classes": tuple(map(classes.get, sorted(classes))) if keeps_all else spec.classes,
            "descriptions": start.descriptions | spec.descriptions
            if keeps_all
            else spec.descriptions,
            "trained_on": {
                name: tuple(
                    dict.fromkeys(start.trained_on.get(name, ()) + spec.trained_on.get(name, ()))
                )
                for name in sorted(people)
            },
        }
    )


def _in_units(stream: InputSpec, before: InputSpec | None) -> InputSpec:
    theirs = dict(zip(before.channels, before.units, strict=True)) if before else {}
    units = [
        wanted if (wanted := theirs.get(channel)) and conversion(unit, wanted) else unit
        for channel, unit in zip(stream.channels, stream.units, strict=True)
    ]
    return stream.model_copy(update={"units": tuple(units)})
