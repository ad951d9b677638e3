"""Writes api.md from the signatures and docstrings of harlab's names: `python docs/api.py`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harlab

INTRODUCTION = """# Python reference

Every name that `import harlab` offers. [python.md](python.md) shows them in use.
`python docs/api.py` writes this page from the docstrings, and `help()` adds the types.

These arguments mean the same wherever they occur:

| Argument | Meaning |
| --- | --- |
| `data` | A data folder, or one subject or recording of it |
| `model` | A checkpoint, or the run folder that holds it |
| `streams` | Use only these streams |
| `dataset` | A `dataset.yaml` that is kept outside the data folder, or a label folder |
| `out`, `overwrite` | Where to write, and whether to replace an earlier run there |
| `trust` | Allows a checkpoint or a recipe to import the classes that it names, which runs code |
"""
GROUPS = {
    "Models": "Classifier Captioner Aligner",
    "The papers' models": (
        "HARTransformer DeepConvLSTM LateFusion PerceiverIO CaptionRegressor InfoNCEAligner"
    ),
    "Data": (
        "WindowDataModule WindowDataModule.from_arrays WindowDataModule.predicted_windows "
        "Spec Spec.of Batch Batch.of open_dataset"
    ),
    "Training and scoring": "fit finetune resume evaluate compare",
    "Predicting": (
        "load Predictor Predictor.predict Live Live.push Live.close Index Index.search Index.like"
    ),
    "Pretraining": "pretrain resume_pretraining Pretrainer PretrainingDataModule",
    "Other commands": (
        "inspect sync segment review cluster assess_skill twin write_pose synthesize load_generator"
    ),
    "Errors": "HarlabError",
}
NOT_CALLED = ("Spec", "Batch", "HarlabError")


def parameters_of(member: Any) -> list[inspect.Parameter]:
    parameters = inspect.signature(member).parameters.values()
    return [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]


def parts_of(member: Any) -> tuple[str, dict[str, str], str]:
    """A docstring's prose, its `Args:` by name, and its `Returns:`."""
    rest, _, returns = (inspect.getdoc(member) or "").partition("\nReturns:\n")
    prose, _, arguments = rest.partition("\nArgs:\n")
    entries = re.findall(r"(?m)^    (\w+): (.*(?:\n        .*)*)", arguments)
    meanings = {name: " ".join(text.split()) for name, text in entries}
    return prose.strip(), meanings, " ".join(returns.split())


def entry(name: str) -> Iterator[str]:
    """A model lists only the arguments in which it differs from the one it is based on."""
    owner, _, method = name.partition(".")
    member = getattr(getattr(harlab, owner), method) if method else getattr(harlab, owner)
    prose, meanings, returns = parts_of(member)
    if not prose:
        raise SystemExit(f"harlab.{name} needs a docstring.")
    yield f"### {name}"
    parameters = [] if name in NOT_CALLED else parameters_of(member)
    if name != "Classifier" and hasattr(member, "RECIPE"):
        is_named = member.__base__.__name__ in harlab.__all__
        base = member.__base__ if is_named else harlab.Classifier
        inherited = {parameter.name: parameter.default for parameter in parameters_of(base)}
        parameters = [p for p in parameters if plain(p.default) != plain(inherited.get(p.name, p))]
        meanings = dict(row for row in meanings.items() if row not in parts_of(base)[1].items())
        prose += f"\n\nShown here is only what differs from `{base.__name__}`."
    if name not in NOT_CALLED:
        arguments = re.sub("(?<!,) ", "\N{NO-BREAK SPACE}", str(inspect.Signature(parameters)))
        call = textwrap.fill(
            name + arguments, 100, subsequent_indent="    ", break_on_hyphens=False
        )
        yield "```text\n" + call.replace("\N{NO-BREAK SPACE}", " ") + "\n```"
    yield prose
    if meanings:
        rows = (f"| `{argument}` | {meaning} |" for argument, meaning in meanings.items())
        yield "\n".join(["| Argument | Meaning |", "| --- | --- |", *rows])
    if returns:
        yield f"**Returns:** {returns}"


def plain(default: object) -> object:
    """`{"name": "cnn"}` and `"cnn"` are the same part."""
    return default["name"] if isinstance(default, dict) and list(default) == ["name"] else default


def page() -> str:
    blocks = [INTRODUCTION.strip()]
    for heading, names in GROUPS.items():
        blocks += [f"## {heading}", *(block for name in names.split() for block in entry(name))]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
