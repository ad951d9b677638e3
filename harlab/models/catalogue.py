"""The tasks by the name that recipes and checkpoints know them by."""

from pathlib import Path
from typing import Any

from harlab.errors import HarlabError
from harlab.models import checkpoint
from harlab.models.aligner import Aligner
from harlab.models.captioner import Captioner
from harlab.models.classifier import Classifier
from harlab.models.forest import Forest
from harlab.models.recogniser import Recogniser
from harlab.models.task import Task
from harlab.nn.parts import Part

_MODELS: tuple[type[Recogniser], ...] = (Classifier, Captioner, Aligner, Forest)
TASKS = {model.NAME: model for model in _MODELS}


def load_model(path: str | Path, trust: bool = False, **parts: Part) -> Recogniser:
    """`parts` are the instances that the model was built with, such as its `encoder`."""
    contents = checkpoint.read(path)
    task = checkpoint.task_of(contents, path)
    if (subclass := contents["harlab"].get("subclass", {})).get("changes_output"):
        raise HarlabError(
            f"{path} is a {subclass['name']}, which computes its output in its own way. Open it "
            f"with harlab.Predictor({subclass['name']}.load_from_checkpoint(path))."
        )
    arguments: dict[str, Any] = checkpoint.arguments(contents, path, task) | parts
    model = TASKS[task](**arguments, trust=trust)
    try:
        model.load_state_dict(contents["state_dict"])
        model.load_calibration(contents)
    except (RuntimeError, AttributeError, KeyError) as error:
        raise HarlabError(f"{path}: its weights do not fit its spec. {error}"[:400]) from None
    return model


def load_network(path: str | Path, trust: bool = False, **parts: Part) -> Task:
    if not isinstance(model := load_model(path, trust, **parts), Task):
        raise HarlabError(f"{path} is a {model.NAME}, and this needs a neural network.")
    return model
