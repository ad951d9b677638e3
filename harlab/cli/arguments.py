"""The commands and their options."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harlab.cli.options import DATA_OPTIONS, OPTIONS, folds, moment, positive

_SECTIONS = ("--data.", "--synthesis.", "--model.", "--trainer.")
_DOTTED = "Any recipe key can follow, such as --model.lr 1e-3 or --trainer.max_epochs 40."


def parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="harlab",
        description="Recognise what people do at work from their recordings.",
        epilog="Start with `harlab demo`.",
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, options: str, epilog: str | None = None) -> ArgumentParser:
        own = commands.add_parser(
            name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
        )
        for option in options.split():
            own.add_argument(option, **OPTIONS[option])
        return own

    command(
        "demo", "simulate a workshop, train on it and write a report", "--out --overwrite", _DOTTED
    )
    inspect = command("inspect", "show what data or a model holds", "--dataset")
    inspect.add_argument(
        "path", metavar="DATA_OR_FILE_OR_MODEL", help="a data folder or part of it, or a checkpoint"
    )
    inspect.add_argument("--json", action="store_true", help="print everything, as JSON")
    inspect.add_argument(
        "--out", type=Path, metavar="PAGE", help="also draw every recording, as HTML"
    )
    training = (
        "--streams --test --val --labelled --exclude-labels --train-until --seed --label-column "
        "--dataset --out --overwrite --trust --wandb --print_config --synthetic"
    )
    fit = command(
        "fit", "train a model, then score the test people", f"--config {training}", _DOTTED
    )
    fit.add_argument("data", nargs="?", **OPTIONS["data"])
    fit.add_argument("--resume", metavar="RUN", help="go on with a run that was stopped")
    finetune = command(
        "finetune", "as fit, starting from a model", f"model data {training}", _DOTTED
    )
    finetune.add_argument(
        "--config", metavar="RECIPE", help="default: the model's task and settings"
    )
    finetune.add_argument(
        "--tuning",
        choices=["full", "head", "thaw"],
        help="what was kept learns at a lower rate (default), not at all, or after a frozen start",
    )
    command(
        "evaluate",
        "score a checkpoint on labelled recordings",
        "model data --subjects --streams --by --sentences --dataset --out --overwrite --trust",
    )
    predict = command(
        "predict", "write a timeline", "model data --streams --sentences --dataset --trust"
    )
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    predict.add_argument(
        "--report",
        nargs="?",
        const="",
        metavar="PAGE",
        help="also write a report (default: beside --out, as .html)",
    )
    predict.add_argument(
        "--subtitles",
        type=Path,
        metavar="VTT_OR_DIR",
        help="also write WebVTT: a file for one recording, or a folder",
    )
    search = command(
        "search",
        "find the moments that match a sentence or another moment",
        "model data --streams --dataset --trust",
    )
    query = search.add_mutually_exclusive_group(required=True)
    query.add_argument("sentence", nargs="?", metavar="SENTENCE", help="what to look for")
    query.add_argument(
        "--like",
        type=moment,
        metavar="SUBJECT/RECORDING:START-END",
        help="a moment of DATA, in seconds, such as p01/monday:12-15.5",
    )
    search.add_argument("--top", type=int, default=10, metavar="N", help="default: 10")
    compare = command(
        "compare",
        "recipes, stream subsets, folds and seeds in one table",
        "data --test --val --labelled --label-column --exclude-labels --dataset --trust --wandb",
        _DOTTED + " Run the same command again to go on after an interruption.",
    )
    rows = compare.add_mutually_exclusive_group()
    rows.add_argument(
        "--config",
        nargs="+",
        default=["default"],
        metavar="RECIPE",
        help="shipped names or YAML files",
    )
    rows.add_argument("--study", help="a shipped name or a YAML file that lists the rows")
    compare.add_argument(
        "--streams",
        dest="subsets",
        nargs="+",
        default=[],
        metavar="SUBSET",
        help="such as: imu imu+video; with --study, the streams that its rows may use",
    )
    compare.add_argument(
        "--folds",
        type=folds,
        metavar="N|person",
        help="groups of people, or each in turn (default: 5)",
    )
    compare.add_argument(
        "--seeds", nargs="+", type=int, default=[0], metavar="N", help="default: 0"
    )
    compare.add_argument("--out", metavar="DIR", help="default: checkpoints/<data>-comparison")
    synthesize = command(
        "synthesize",
        "write synthetic recordings, and score what they are worth",
        "data --streams --test --val --labelled --label-column --exclude-labels --seed "
        "--dataset --wandb",
        _DOTTED,
    )
    synthesize.add_argument(
        "--config", default="ctgan", metavar="RECIPE", help="ctgan, aae, gan or a file"
    )
    synthesize.add_argument("--order", choices=["rs", "as", "rdss"], help="default: rs")
    synthesize.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    _add_unlabelled(command)
    _add_skill(
        command(
            "skill",
            "compare workers with the best, and screen their postures",
            "data --streams --label-column --dataset --out --overwrite --trust",
        )
    )
    export = command("export", "write a model as ONNX, or bundle it for a site", "model --trust")
    export.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE_OR_DIR",
        help="a .onnx file, or the bundle's folder",
    )
    export.add_argument(
        "--bundle", action="store_true", help="a folder with the checkpoint and its frozen weights"
    )
    command(
        "stream",
        "CSV rows on standard input to one JSON line a window",
        "model --streams --dataset --trust",
    )
    _add_labels(command("labels", "make labels from narration, with a language model", ""))
    return root


def _add_unlabelled(command: Callable[[str, str, str], ArgumentParser]) -> None:
    sync = command("sync", "find each stream's clock offset and drift", "data --streams --dataset")
    sync.add_argument(
        "--reference", metavar="STREAM", help="default: the one that most others agree with"
    )
    sync.add_argument(
        "--search",
        type=positive,
        default=120,
        metavar="SECONDS",
        help="the largest offset (default: 120)",
    )
    sync.add_argument("--out", type=Path, metavar="PAGE", help="default: in checkpoints/")
    segment = command(
        "segment", "cut recordings into tasks, as spans to edit", "data --dataset --overwrite"
    )
    segment.add_argument(
        "--method",
        choices=["onsets", "jumps"],
        default="onsets",
        help="tasks are movement between rests (default), or the time between jumps",
    )
    segment.add_argument("--stream", help="default: the first with an accelerometer")
    segment.add_argument(
        "--shortest", type=positive, default=15, metavar="SECONDS", help="of a task (default: 15)"
    )
    segment.add_argument(
        "--threshold",
        type=positive,
        help="a share of the peak for onsets (0.01); m/s^2 for jumps (7)",
    )
    segment.add_argument("--out", metavar="DIR", help="also write a label table for each recording")
    cluster = command(
        "cluster",
        "find each person's activities without labels",
        "data --streams --seed --dataset --out --overwrite --trust",
    )
    cluster.add_argument("--clusters", type=int, metavar="K", help="default: proposed")
    cluster.add_argument("--model", metavar="MODEL", help="cluster this checkpoint's embeddings")
    cluster.add_argument(
        "--study", choices=["imbalance"], help="the office paper's study, which needs labels"
    )
    cluster.add_argument(
        "--activities",
        nargs="+",
        metavar="LABEL",
        help="of the study (default: sitting standing walking)",
    )


def _add_skill(skill: ArgumentParser) -> None:
    skill.add_argument(
        "--reference",
        nargs="+",
        metavar="SUBJECT",
        help="the best workers (default: for each, all the others)",
    )
    skill.add_argument(
        "--model",
        action="append",
        metavar="MODEL",
        help="a checkpoint that finds the activities, or a skill run whose references are used; "
        "may be given twice",
    )
    skill.add_argument("--best-only", action="store_true", help="do not learn from poor ratings")
    skill.add_argument(
        "--cycle-step", metavar="LABEL", help="marks a cycle (default: the most regular)"
    )
    skill.add_argument(
        "--idle", nargs="+", metavar="LABEL", help="default: idle, wait and the like"
    )
    skill.add_argument(
        "--tool-care", nargs="+", metavar="LABEL", help="default: steeling, sharpening and the like"
    )
    skill.add_argument("--load", type=float, metavar="KG", help="for RULA (default: 0)")
    skill.add_argument(
        "--wrist-twist", choices=["mid-range", "end-of-range"], help="for RULA (default: mid-range)"
    )


def _add_labels(labels: ArgumentParser) -> None:
    steps = labels.add_subparsers(dest="step", required=True, metavar="STEP")
    classes = {"nargs": "+", "metavar": "CLASS", "help": "or one file (default: from dataset.yaml)"}
    options: dict[str, dict[str, Any]] = {
        "--classes": classes,
        "--column": {"help": "the column to fill"},
        "--stream": {"help": "the one with the narration"},
        "--language": {"metavar": "CODE", "help": "such as en (default: detected)"},
        "--server": {"metavar": "URL", "help": "an OpenAI-compatible address; text is sent to it"},
    }
    for name, summary, own in (
        ("transcribe", "narration audio to timed text", "--stream --language"),
        ("describe", "verb, tool and object to a sentence", "--column --server"),
        ("discover", "propose a class list from the sentences", "--server"),
        (
            "classify",
            "sentences to classes that hold until the next",
            "--classes --column --server",
        ),
        ("contact", "whether a tool touches the work", "--column --server"),
        ("check", "the round trips, with macro F1 and METEOR", "--classes --server"),
    ):
        step = steps.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        step.add_argument("data", metavar="DATA_OR_TABLE", help="a data folder, or one label table")
        step.add_argument("--model", help="a transformers name or folder, or the server's name")
        step.add_argument("--out", metavar="DIR", help="default: a new folder in checkpoints/")
        for option in [*own.split(), "--dataset", "--overwrite"]:
            step.add_argument(option, **(options | OPTIONS)[option])


def parse(argv: Sequence[str] | None) -> Namespace:
    """Dotted recipe keys end up in `dotted`, each with its value as typed."""
    dotted: dict[str, str] = {}
    rest: list[str] = []
    words = iter(sys.argv[1:] if argv is None else argv)
    for word in words:
        if word.startswith(_SECTIONS):
            key, equals, value = word[2:].partition("=")
            dotted[key] = value if equals else next(words, "")
        else:
            rest.append(word)
    root = parser()
    arguments = root.parse_args(rest, Namespace(dotted=dotted))
    if dotted and arguments.command not in ("demo", "fit", "finetune", "compare", "synthesize"):
        root.error(f"{arguments.command} takes no recipe keys such as --{next(iter(dotted))}")
    if getattr(arguments, "resume", None):
        fixed = (*DATA_OPTIONS, "out", "wandb", "dotted", "overwrite", "print_config")
        if arguments.config != "default" or any(getattr(arguments, name) for name in fixed):
            root.error("--resume takes its settings from the run; only DATA and --dataset may move")
    elif arguments.command == "fit" and not arguments.data and not arguments.print_config:
        root.error("fit needs DATA, the data folder")
    if arguments.command == "cluster":
        if arguments.study and (arguments.clusters or arguments.model):
            root.error("--study has its own features, and as many clusters as --activities")
        if arguments.activities and not arguments.study:
            root.error("--activities belongs to --study")
    return arguments
