"""The tasks by the name that recipes and checkpoints know them by."""

from pathlib import Path

from harlab.data.spec import Spec
from harlab.errors import HarlabError, unknown
from harlab.tasks import bundle, checkpoint
from harlab.tasks.aligner import Aligner
from harlab.tasks.captioner import Captioner
from harlab.tasks.classifier import Classifier
from harlab.tasks.task import Task

TASKS: dict[str, type[Task]] = {task.NAME: task for task in (Classifier, Captioner, Aligner)}


def load_model(path: str | Path, trust: bool = False) -> Task:
    contents = checkpoint.read(path)
    if (name := str(contents["harlab"].get("task"))) not in TASKS:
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
