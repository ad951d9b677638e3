"""Train on new data, starting from a checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harlab.data import people
from harlab.data.inheritance import Inheritance
from harlab.data.module import WindowDataModule
from harlab.data.spec import Start
from harlab.datasets import DataPaths
from harlab.dsp.channels import conversion
from harlab.errors import HarlabError, listing
from harlab.inference.predictor import spec_with_statistics
from harlab.models.catalogue import load_network
from harlab.models.classifier import Classifier
from harlab.models.pretrained import EncoderWeights
from harlab.models.rehearsal import prepare_rehearsal
from harlab.models.task import Task
from harlab.models.transfer import Transfer, transfer
from harlab.recording import Dataset
from harlab.training.fit import Callbacks, Loggers, Observers, check_out, set_up, train
from harlab.training.recipe import Recipe, resolve, warn_of_unused
from harlab.training.results import RunResult
from harlab.training.run_record import SEEN_BEFORE, RunRecord

_ENCODERS = (
    *("features", "encoder", "pretrained", "media_encoder"),
    *("stream_encoders", "join_sensors", "width"),
)
_UNLEARNT_DECODING = {"adapt": True, "switch_cost": 2.0, "schedule": "one-cycle"}
"""The defaults that checkpoints of release 0.2.0 store. Fine-tuning takes today's instead."""


def recipe_from(
    source: Task, config: str | Path | None, overrides: Mapping[str, Any] | None
) -> Recipe:
    """Without `config`, the model's own task and settings. With it, only its encoders' settings."""
    spec, settings = source.spec, source.settings.plain()
    data: dict[str, Any] = {"window": spec.window, "hop": spec.hop}
    if rates := [stream.rate for stream in spec.inputs if stream.medium == "table"]:
        data["rate"] = max(rates)
    if filters := next((stream.filters for stream in spec.inputs if stream.filters), None):
        data["filters"] = filters.plain()
    if config:
        return resolve(
            config, overrides, {"data": data, "model": {k: settings[k] for k in _ENCODERS}}
        )
    del settings["tuning"]
    if _UNLEARNT_DECODING.items() <= settings.items():
        settings = {key: settings[key] for key in settings.keys() - _UNLEARNT_DECODING.keys()}
    if source.spec.classes:
        data["label_column"] = spec.label_column
    return resolve("default", overrides, {"task": source.NAME, "data": data, "model": settings})


def finetune(
    model: str | Path,
    data: DataPaths | Dataset,
    config: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    stream_map: Mapping[str, str] | None = None,
    drop_classes: bool = False,
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
    wandb: str | None = None,
    callbacks: Callbacks = None,
    logger: Loggers = None,
) -> RunResult | None:
    """Trains `model` further on new data. The other arguments and the result are those of `fit`.

    `metrics["transfer"]` lists what was kept, converted or reset.

    Args:
        config: A recipe. By default, the model keeps its task and settings.
        stream_map: The data's name for each of the model's streams, as in `{"atr01": "wrist"}`.
        drop_classes: Leaves out the model's classes that the data lacks.
    """
    check_out(out, data, overwrite)
    source, observers = load_network(model, trust), Observers.of(callbacks, logger)
    recipe = recipe_from(source, config, overrides)
    recipe, new, module = set_up(recipe, data, dataset, trust, observers)
    warn_of_unused(overrides or {}, recipe)
    if not isinstance(new, Task):
        raise HarlabError(
            f"A {recipe.task} has no encoders to start from a model; use `harlab fit`."
        )
    stream_map = {old.casefold(): name.casefold() for old, name in (stream_map or {}).items()}
    # Only a classifier has rows that a classifier could keep.
    drop_classes |= isinstance(new, Classifier) and not isinstance(source, Classifier)
    new.start_from(Start(spec_with_statistics(source), stream_map, drop_classes))

    if (features := source.network.imu_features) and source.spec.pretrained_width:
        if new.settings.pretrained not in (source.settings.pretrained, False):
            raise HarlabError(
                "The model has learnt to read its own motion encoder. Leave --model.pretrained "
                "out, or use `harlab fit`."
            )
        state = features.encoder.state_dict()
        new.inherited_encoder = EncoderWeights(source.spec.pretrained_width, state, {})

    def build() -> list[str]:
        module.prepare(new.requirements)
        inheritance = module.inheritance
        assert inheritance
        _rename_stream_encoders(source, new, inheritance)
        new.build_for(module)
        _refuse_known_people(source, module, inheritance)
        taken = transfer(source, new, inheritance.matches.channels)
        absent = _keep_absent_classes(source, new, module, inheritance, taken)
        return [
            *inheritance.matches.notes,
            *_conversions(module, inheritance),
            *taken.lines,
            *absent,
        ]

    record = RunRecord.of(data, dataset, f"{Path(config or model).stem}-finetuned", wandb)
    return train(recipe, new, module, record, out, overwrite, observers, build)


def _rename_stream_encoders(source: Task, model: Task, inheritance: Inheritance) -> None:
    """The source's `stream_encoders` follow their streams. Those that the user named stay."""
    chosen, earlier = model.settings.stream_encoders, source.settings.stream_encoders
    inherited = {name for name in chosen if chosen[name] == earlier.get(name)}
    links = inheritance.matches.channels.items()
    renamed = {new: chosen[old] for (new, _), (old, _) in links if old in inherited}
    renamed |= {name: chosen[name] for name in chosen if name not in inherited}
    model.settings = model.settings.model_copy(update={"stream_encoders": renamed})


def _keep_absent_classes(
    source: Task, model: Task, module: WindowDataModule, inheritance: Inheritance, taken: Transfer
) -> list[str]:
    if not (
        inheritance.absent and isinstance(source, Classifier) and isinstance(model, Classifier)
    ):
        return []
    lacking = f"The data lacks {listing(inheritance.absent, 30)}."
    grids = [(spec.window, spec.hop, spec.concurrent) for spec in (source.spec, model.spec)]
    if inheritance.is_correction and taken.is_whole and grids[0] == grids[1]:
        prepare_rehearsal(source, model, module, taken.branches)
        return [
            f"{lacking} So the model rehearses what it knew, and its encoders and decoding stay. "
            "With --drop-classes, it learns the data's classes alone, in every layer."
        ]
    if (module.counts > 0).sum() < 2:
        raise HarlabError(
            "One class is enough only for a model that is kept whole, with its own window. "
            f"{' '.join(taken.lines)} Label a second class, or leave out the settings that "
            "change the model."
        )
    return [
        f"{lacking} These stay as outputs, but the work, the sensors or the network differ, so the "
        "model will seldom give them. --drop-classes leaves them out."
    ]


def _refuse_known_people(source: Task, module: WindowDataModule, inheritance: Inheritance) -> None:
    split = module.split
    scored = (split.test, split.test_by_time) if split.test else (split.val, split.val_by_time)
    known = module.known_to(source.spec, *scored)
    if inheritance.start.streams != source.spec.streams:
        known |= module.known_to(inheritance.start, *scored)
    if known and module.settings.train_on_all and not split.test:
        module.notes.append(SEEN_BEFORE)
    elif known:
        raise HarlabError(
            f"The model was trained on {people.described(known)}, so a score on them would "
            "flatter it. Name other people in --test or --val, or keep to the new people with "
            f"--labelled.{people.advice_on_namesakes(known)}"
        )


def _conversions(module: WindowDataModule, inheritance: Inheritance) -> list[str]:
    lines = []
    for stream in module.spec.inputs:
        if stream.name not in inheritance.start.streams or stream.medium != "table":
            continue
        wanted = dict(zip(stream.channels, stream.units, strict=True))
        changes: dict[tuple, dict[str, None]] = {}
        for track in (tracks[stream.name] for tracks in module.tracks if stream.name in tracks):
            for channel, unit in zip(track.channels, track.units, strict=True):
                if conversion(unit, wanted.get(channel)) != 1:
                    changes.setdefault((unit, wanted[channel]), {})[channel] = None
        converted = (f"{listing(names, 3)} from {a} to {b}" for (a, b), names in changes.items())
        facts = "; ".join([f"read at {stream.rate:g} Hz", *converted])
        lines.append(f"Stream {stream.name}: {facts}.")
    return lines
