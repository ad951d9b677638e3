"""Train on new data, starting from a checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harlab.data import people
from harlab.data.module import WindowDataModule
from harlab.datasets import DataPaths
from harlab.dsp.channels import conversion
from harlab.errors import HarlabError, listing
from harlab.inference.predictor import spec_with_statistics
from harlab.models.catalogue import load_network
from harlab.models.task import Task
from harlab.models.transfer import transfer
from harlab.recording import Dataset
from harlab.training.fit import Callbacks, Loggers, Observers, check_out, set_up, train
from harlab.training.recipe import Recipe, resolve, warn_of_unused
from harlab.training.results import RunResult
from harlab.training.run_record import RunRecord

_ENCODERS = ("features", "encoder", "media_encoder", "stream_encoders", "join_sensors", "width")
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
    dataset: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    trust: bool = False,
    wandb: str | None = None,
    callbacks: Callbacks = None,
    logger: Loggers = None,
) -> RunResult | None:
    """As `fit`. What was kept, converted or reset is logged, and listed in the run's metrics."""
    check_out(out, data, overwrite)
    source, observers = load_network(model, trust), Observers.of(callbacks, logger)
    recipe = recipe_from(source, config, overrides)
    recipe, new, module = set_up(recipe, data, dataset, trust, observers)
    warn_of_unused(overrides or {}, recipe)
    if not isinstance(new, Task):
        raise HarlabError(
            f"A {recipe.task} has no encoders to start from a model; use `harlab fit`."
        )
    new.start_from(spec_with_statistics(source))

    def build() -> list[str]:
        new.build_for(module)
        _refuse_known_people(source, module)
        return [*_conversions(source, module), *transfer(source, new)]

    record = RunRecord.of(data, dataset, f"{Path(config or model).stem}-finetuned", wandb)
    return train(recipe, new, module, record, out, overwrite, observers, build)


def _refuse_known_people(source: Task, module: WindowDataModule) -> None:
    split = module.split
    scored = (split.test, split.test_by_time) if split.test else (split.val, split.val_by_time)
    if known := module.known_to(source.spec, *scored):
        raise HarlabError(
            f"The model was trained on {people.described(known)}, so a score on them would "
            "flatter it. Name other people in --test or --val, or keep to the new people with "
            f"--labelled.{people.advice_on_namesakes(known)}"
        )


def _conversions(source: Task, module: WindowDataModule) -> list[str]:
    lines = []
    for stream in module.spec.inputs:
        if stream.name not in source.spec.streams or stream.medium != "table":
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
