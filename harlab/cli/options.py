"""How a command declares an option, and the options that several commands share."""

from argparse import SUPPRESS, Action, ArgumentTypeError, Namespace, _ActionsContainer
from pathlib import Path
from typing import Any


class Option:
    """`usage` is written as in the help: `DATA`, `--json`, `--seed N` or `--test SUBJECT...`.

    `keywords` are argparse's. With a dotted `dest`, the option is short for that recipe key.
    """

    def __init__(self, usage: str, help: str, **keywords: Any) -> None:
        self.usage, self.keywords = usage, {"help": help, **keywords}

    def but(self, **keywords: Any) -> "Option":
        return Option(self.usage, **self.keywords | keywords)

    def add_to(self, parser: _ActionsContainer) -> None:
        name, _, value = self.usage.partition(" ")
        keywords = dict(self.keywords)
        if name.isupper():
            name, value = keywords.pop("dest", name.lower().removesuffix("...")), name
        if value:
            keywords["metavar"] = value.removesuffix("...")
        elif "choices" not in keywords:
            keywords["action"] = "store_true"
        if value.endswith("..."):
            keywords.setdefault("nargs", "+")
            keywords.setdefault("action", "extend")  # `--test a --test b` holds both out
        parser.add_argument(name, **keywords)


class OneOf:
    def __init__(self, *options: Option, required: bool = False) -> None:
        self.options, self.required = options, required

    def add_to(self, parser: _ActionsContainer) -> None:
        group = parser.add_mutually_exclusive_group(required=self.required)
        for option in self.options:
            option.add_to(group)


class ChoicesOrFile(Action):
    """A single word names a file, since one sentence or class leaves nothing to choose."""

    def __call__(self, _: object, options: Namespace, words: Any, flag: object = None) -> None:
        setattr(options, self.dest, Path(words[0]) if len(words) == 1 else words)


class OneOrSeveral(Action):
    """One word stays a word, as the Python functions take a path or a list of them."""

    def __call__(self, _: object, options: Namespace, words: Any, flag: object = None) -> None:
        if words and words is not SUPPRESS:
            setattr(options, self.dest, words[0] if len(words) == 1 else words)


def seed(word: str) -> int:
    if not 0 <= int(word) < 2**32:
        raise ArgumentTypeError("it should be a whole number from 0")
    return int(word)


def count(word: str) -> int:
    if int(word) < 1:
        raise ArgumentTypeError("it should be a whole number from 1")
    return int(word)


def positive(word: str) -> float:
    if not 0 < float(word) < 1e6:
        raise ArgumentTypeError("it should be a number above 0")
    return float(word)


def port(word: str) -> int:
    if not 0 <= int(word) < 2**16:
        raise ArgumentTypeError("it should be a whole number up to 65535")
    return int(word)


DATA = Option("DATA", "a data folder, or one subject or recording of it")
FOLDERS = Option(
    "DATA...", "data folders; an id that several use is one person", action=OneOrSeveral
)
MODEL = Option("MODEL", "a checkpoint, or the run folder that holds it")
MODEL_OR_EVERYDAY = MODEL.but(help="a checkpoint, the run folder that holds it, or `everyday`")
DATASET = Option(
    "--dataset FILE", "a dataset.yaml kept elsewhere, a label folder, or a shipped one: pamap2, ..."
)
STREAMS = Option("--streams STREAM...", "use only these streams")
LABEL_COLUMN = Option("--label-column COLUMN", "of the label tables (default: label, or text)")
SEED = Option("--seed N", "default: 0", type=seed)
CONFIG = Option("--config RECIPE", "a shipped name or a YAML file")
OUT = Option("--out RUN", "the run folder (default: a new one in checkpoints/)")
OVERWRITE = Option("--overwrite", "replace the run that --out holds")
TRUST = Option(
    "--trust", "allow the model to import the code that it names, such as your own encoder"
)
NEW_PEOPLE = Option(
    "--new-people SUBJECT...", "people who only share an id with someone the model was trained on"
)
WANDB = Option("--wandb PROJECT", "log to this project, or ENTITY/PROJECT, on wandb")
PRINT_CONFIG = Option("--print_config", "print the resolved recipe and stop")
RESUME = Option("--resume RUN", "go on with a run that was stopped", dest="run")
SENTENCES = Option(
    "--sentences SENTENCE...",
    "for a captioner or aligner to choose from; or one file, with a sentence a line or YAML of "
    "`class: description`",
    action=ChoicesOrFile,
)
PORT = Option("--port N", "default: a free one", type=port)
CYCLE_STEP = Option("--cycle-step LABEL", "marks a cycle (default: the most regular)")
IDLE = Option("--idle LABEL...", "default: idle, wait and the like")
LOAD = Option("--load KG", "for RULA (default: 0)", type=float)
WRIST_TWIST = Option(
    "--wrist-twist", "for RULA (default: mid-range)", choices=["mid-range", "end-of-range"]
)

SPLIT_AND_LABELS = [
    Option("--test SUBJECT...", "people to score and never train on", dest="data.test"),
    Option("--val SUBJECT...", "people to validate on (default: chosen)", dest="data.val"),
    Option("--labelled SUBJECT...", "train on these people's labels only", dest="data.labelled"),
    Option("--exclude-labels LABEL...", "treat these as unlabelled", dest="data.exclude_labels"),
    LABEL_COLUMN.but(dest="data.label_column"),
]
TRAINING_DATA = [STREAMS.but(dest="data.streams"), *SPLIT_AND_LABELS, SEED.but(dest="data.seed")]
TRAINING = [*TRAINING_DATA, DATASET, OUT, OVERWRITE, TRUST, WANDB] + [
    Option(
        "--train-until SECONDS",
        "train on the start of each recording; without --test, score the rest",
        type=float,
        dest="data.train_until",
    ),
    Option("--synthetic DIR...", "train on these synthetic folders too", dest="data.synthetic"),
    PRINT_CONFIG,
]


def refusal_to_resume(options: dict[str, Any]) -> str | None:
    settings = options.keys() - {"run", "data", "dataset", "trust", "overrides"}
    if "run" in options and (settings or options["overrides"]):
        return "--resume takes its settings from the run; only DATA and --dataset may move"
    if not options.get("data") and not options.keys() & {"run", "print_config"}:
        return "DATA, the data folder, is missing"
    return None
