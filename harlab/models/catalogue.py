"""The tasks by the name that recipes and checkpoints know them by."""

from pathlib import Path

from harlab.data.spec import Spec
from harlab.errors import HarlabError, unknown
from harlab.models import bundle, checkpoint
from harlab.models.aligner import Aligner
from harlab.models.captioner import Captioner
from harlab.models.classifier import Classifier
from harlab.models.forest import Forest
from harlab.models.recogniser import Recogniser
from harlab.models.task import Task
from harlab.training.synthetic.generators import GENERATORS

_KINDS: tuple[type[Recogniser], ...] = (Classifier, Captioner, Aligner, Forest)
TASKS = {kind.NAME: kind for kind in _KINDS}


def load_model(path: str | Path, trust: bool = False) -> Recogniser:
    contents = checkpoint.read(path)
    if (name := str(contents["harlab"].get("task"))) in GENERATORS:
        raise HarlabError(f"{path} is a generator of rows ({name}); it recognises nothing.")
    if name not in TASKS:
        raise HarlabError(f"{path}: {unknown('task', name, TASKS)} Upgrade harlab.")
    settings = dict(contents["hyper_parameters"])
    spec = bundle.located(
        Spec.parse(settings.pop("spec", {}), path), checkpoint.file_of(path).parent
    )
    model = TASKS[name](**{**settings, "spec": spec, "trust": trust})
    try:
        model.load_state_dict(contents["state_dict"])
    except (RuntimeError, AttributeError) as error:
        raise HarlabError(f"{path}: its weights do not fit its spec. {error}"[:400]) from None
    return model


def load_network(path: str | Path, trust: bool = False) -> Task:
    if not isinstance(model := load_model(path, trust), Task):
        raise HarlabError(f"{path} is a {model.NAME}, and this needs a neural network.")
    return model
