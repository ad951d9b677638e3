"""Arguments to workflows, one function a command."""

import io
import json
import logging
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import yaml

from harlab.cli import display
from harlab.cli.options import DATA_OPTIONS
from harlab.errors import HarlabError
from harlab.settings import Settings, parse_yaml


def _overrides(arguments: Namespace) -> dict[str, Any]:
    short = {f"data.{name}": getattr(arguments, name, None) for name in DATA_OPTIONS}
    short["model.tuning"] = getattr(arguments, "tuning", None)
    short["synthesis.order"] = getattr(arguments, "order", None)
    return {
        **{key: parse_yaml(value, f"--{key}") for key, value in arguments.dotted.items()},
        **{key: value for key, value in short.items() if value is not None},
    }


def _sentences(words: list[str] | None) -> Path | list[str] | None:
    """One word is a file, since one sentence leaves nothing to choose."""
    return Path(words[0]) if words and len(words) == 1 else words


def _quiet_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)


def demo(arguments: Namespace) -> None:
    from harlab.apps.demo import demo

    _quiet_lightning()
    if run := demo(arguments.out, _overrides(arguments), arguments.overwrite):
        display.scores(run.metrics, run.folder)


def inspect(arguments: Namespace) -> None:
    from harlab.apps.inspect.run import inspect

    found = inspect(arguments.path, arguments.dataset, arguments.out)
    if arguments.out:
        print(f"Wrote {arguments.out}", file=sys.stderr)
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        display.contents(found)


def _among(arguments: Namespace, names: str) -> dict[str, Any]:
    """The options that were given, so that a workflow's own defaults hold for the others."""
    given = {name: getattr(arguments, name, None) for name in names.split()}
    return {name: value for name, value in given.items() if value is not None}


def _run_options(arguments: Namespace) -> dict[str, Any]:
    return _among(arguments, "dataset out overwrite trust wandb")


def _print_config(recipe: Settings) -> None:
    print(yaml.safe_dump(recipe.plain(), sort_keys=False), end="")


def fit(arguments: Namespace) -> None:
    from harlab.training.fit import fit, resume
    from harlab.training.recipe import resolve

    if arguments.print_config:
        return _print_config(resolve(arguments.config, _overrides(arguments)))
    _quiet_lightning()
    if arguments.resume:
        run = resume(
            arguments.resume, arguments.data, dataset=arguments.dataset, trust=arguments.trust
        )
    else:
        run = fit(
            arguments.data, arguments.config, _overrides(arguments), **_run_options(arguments)
        )
    if run:
        display.scores(run.metrics, run.folder)


def finetune(arguments: Namespace) -> None:
    from harlab.models.catalogue import load_network
    from harlab.training.finetune import finetune, recipe_from

    settings = arguments.config, _overrides(arguments)
    if arguments.print_config:
        return _print_config(recipe_from(load_network(arguments.model, arguments.trust), *settings))
    _quiet_lightning()
    if run := finetune(arguments.model, arguments.data, *settings, **_run_options(arguments)):
        display.scores(run.metrics, run.folder)


def synthesize(arguments: Namespace) -> None:
    from harlab.apps.synthesis.run import synthesize

    _quiet_lightning()
    given = arguments.data, arguments.out, arguments.config, _overrides(arguments)
    found = synthesize(*given, dataset=arguments.dataset, wandb=arguments.wandb)
    display.report(found["tables"].values(), found["notes"], arguments.out)


def export(arguments: Namespace) -> None:
    from harlab.inference.export import export_onnx
    from harlab.models import bundle, checkpoint
    from harlab.models.catalogue import load_model, load_network

    if (arguments.out.suffix.casefold() == ".onnx") == arguments.bundle:
        raise HarlabError("--out names a .onnx file or, with --bundle, a new folder.")
    if arguments.bundle:
        model = load_model(arguments.model, arguments.trust)
        bundle.write(checkpoint.file_of(arguments.model), model.spec, arguments.out)
        print(f"Wrote {arguments.out}. Copy the folder, and give it as MODEL.")
    else:
        worst = export_onnx(load_network(arguments.model, arguments.trust), arguments.out)
        print(f"Wrote {arguments.out}, which is within {worst:.0e} of torch under onnxruntime.")


def stream(arguments: Namespace) -> None:
    from harlab.inference.stream import stream

    lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8", "replace")
    for decision in stream(
        arguments.model, lines, arguments.streams or (), arguments.dataset, arguments.trust
    ):
        print(json.dumps(decision), flush=True)


def evaluate(arguments: Namespace) -> None:
    from harlab.training.evaluate import evaluate

    arguments.sentences = _sentences(arguments.sentences)
    options = _among(arguments, "model data subjects streams by sentences")
    run = evaluate(**options, **_run_options(arguments))
    display.scores(run.metrics, run.folder)


def predict(arguments: Namespace) -> None:
    from harlab.apps.predict import predict
    from harlab.files import as_csv

    beside = (arguments.out or Path("report")).with_suffix(".html")
    report = None if arguments.report is None else Path(arguments.report or beside)
    timeline = predict(
        arguments.model,
        arguments.data,
        arguments.streams or (),
        dataset=arguments.dataset,
        out=arguments.out,
        report=report,
        subtitles=arguments.subtitles,
        sentences=_sentences(arguments.sentences),
        trust=arguments.trust,
    )
    if not arguments.out:
        sys.stdout.write(as_csv(timeline))
    for path in filter(None, (arguments.out, report, arguments.subtitles)):
        print(f"Wrote {path}", file=sys.stderr)


def search(arguments: Namespace) -> None:
    from harlab.apps.search import Index
    from harlab.files import as_csv

    index = Index(
        arguments.model, arguments.data, arguments.streams or (), arguments.dataset, arguments.trust
    )
    if arguments.like:
        recording, start, end = arguments.like
        sys.stdout.write(as_csv(index.like(recording, start, end, arguments.top)))
    else:
        sys.stdout.write(as_csv(index.search(arguments.sentence, arguments.top)))


def labels(arguments: Namespace) -> None:
    from harlab.apps.labelling.run import Labeller

    arguments.classes = _sentences(getattr(arguments, "classes", None))
    labeller = Labeller(**_among(arguments, "data out model server dataset overwrite"))
    step = getattr(labeller, arguments.step)
    folder = step(**_among(arguments, "classes column stream language"))
    if isinstance(folder, tuple):
        folder, found = folder
        display.pairs(found)
    print(f"Model-labelled output: {folder}")
    if (folder / "dataset.yaml").exists():
        print(f"Use it with --dataset {folder / 'dataset.yaml'}")


def sync(arguments: Namespace) -> None:
    from harlab.apps.sync.run import sync

    found = sync(**_among(arguments, "data reference streams search dataset out"))
    print(found.yaml(), end="")
    print(f"Wrote {found.report}", file=sys.stderr)


def segment(arguments: Namespace) -> None:
    from harlab.apps.segment import segment
    from harlab.files import as_csv

    options = "data method stream shortest threshold dataset out overwrite"
    sys.stdout.write(as_csv(tasks := segment(**_among(arguments, options))))
    if arguments.out and len(tasks):
        description = Path(arguments.out) / "dataset.yaml"
        print(f"Edit the tables, then use them with --dataset {description}", file=sys.stderr)


def cluster(arguments: Namespace) -> None:
    from harlab.apps.clustering.page import cells
    from harlab.apps.clustering.run import cluster
    from harlab.apps.clustering.study import imbalance_study

    common = _among(arguments, "data streams seed dataset out overwrite")
    if arguments.study:
        study = imbalance_study(**common, **_among(arguments, "activities"))
        return display.report([study.cells], study.notes, study.folder)
    run = cluster(**common, **_among(arguments, "clusters model trust"))
    naming = f"Name the clusters in {run.folder / 'dataset.yaml'}, and pass it to fit as --dataset."
    display.report([cells(run.metrics["clusters"])], [*run.metrics["notes"], naming], run.folder)


def skill(arguments: Namespace) -> None:
    from harlab.apps.skill.run import assess_skill

    options = "data reference model streams best_only cycle_step idle tool_care load wrist_twist"
    run = assess_skill(**_among(arguments, f"{options} label_column"), **_run_options(arguments))
    shown = [
        run.tables[name][:21]
        for name in ("What to work on", "Time", "Cycles")
        if name in run.tables
    ]
    display.report(shown, run.metrics["notes"], run.folder)


def compare(arguments: Namespace) -> None:
    from harlab.training.compare import compare
    from harlab.training.study import grid, read_study

    _quiet_lightning()
    subsets = [re.split("[+,]", subset) for subset in arguments.subsets]
    found = compare(
        arguments.data,
        read_study(arguments.study) if arguments.study else grid(arguments.config, subsets),
        _overrides(arguments),
        folds=arguments.folds,
        seeds=arguments.seeds,
        dataset=arguments.dataset,
        out=arguments.out,
        streams=[name for subset in subsets for name in subset] if arguments.study else (),
        trust=arguments.trust,
        wandb=arguments.wandb,
    )
    print(found.title)
    display.report([found.cells()], found.notes, found.folder)
