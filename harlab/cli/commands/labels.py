"""Make labels from narration or video, with a language model."""

from typing import Any

from harlab.cli.options import DATA, DATASET, OVERWRITE, ChoicesOrFile, Option, count, positive

_OUTPUT = [Option("--out DIR", "default: a new folder in checkpoints/"), OVERWRITE, DATASET]
_SPEECH = [
    DATA,
    Option("--model MODEL", "a Whisper model's name or folder"),
    Option("--stream STREAM", "the one with the narration"),
    Option("--language CODE", "such as en (default: detected)"),
    *_OUTPUT,
]
_TEXT = [
    Option("DATA_OR_TABLE", "a data folder, or one label table", dest="data"),
    Option("--model MODEL", "a transformers name or folder, or the server's name"),
    Option("--server URL", "an OpenAI-compatible address; text is sent to it"),
    *_OUTPUT,
]
_CLASSES = Option(
    "--classes CLASS...", "or one file (default: from dataset.yaml)", action=ChoicesOrFile
)
_COLUMN = Option("--column COLUMN", "the column to fill")
_VIDEO = [
    DATA,
    Option("--stream VIDEO", "the one to watch"),
    Option("--model MODEL", "a vision-language model's name or folder, or the server's name"),
    Option("--server URL", "an OpenAI-compatible address; frames are sent to it"),
    Option("--pick", "choose among the classes of dataset.yaml, in place of a caption"),
    _CLASSES.but(help="choose among these, or those in one file"),
    _COLUMN.but(help="the column to fill (default: text, or label for classes)"),
    Option("--seconds S", "of a stretch, where there are no spans (default: 5)", type=positive),
    Option("--frames N", "shown of each span (default: 3)", type=count),
    *_OUTPUT,
]
STEPS = {
    "transcribe": ("Narration audio to timed text.", _SPEECH),
    "watch": ("Video to a caption or class for each span.", _VIDEO),
    "describe": ("Verb, tool and object to a sentence.", [*_TEXT, _COLUMN]),
    "discover": ("Propose a class list from the sentences.", _TEXT),
    "classify": ("Sentences to classes that hold until the next.", [*_TEXT, _CLASSES, _COLUMN]),
    "contact": ("Whether a tool touches the work.", [*_TEXT, _COLUMN]),
    "check": (
        "Score how well labels survive translation to sentences and back.",
        [*_TEXT, _CLASSES],
    ),
}


def run(step: str, **options: Any) -> None:
    from inspect import signature

    from harlab.apps.labelling.run import Labeller
    from harlab.cli import display

    common = {name: options.pop(name) for name in signature(Labeller).parameters if name in options}
    folder = getattr(Labeller(**common), step)(**options)
    if isinstance(folder, tuple):
        folder, findings = folder
        display.pairs(findings)
    print(f"Model-labelled output: {folder}")
    if (folder / "dataset.yaml").exists():
        print(f"Use it with --dataset {folder / 'dataset.yaml'}")
