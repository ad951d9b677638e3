"""The checkpoint format: a Lightning checkpoint of tensors and plain values.

`harlab` holds the format version, the task, and a classifier's calibration and exemplars.
`hyper_parameters` holds the spec and the model's settings.
"""

import io
import pickle
import zipfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning import LightningModule

from harlab.data.spec import Spec
from harlab.errors import HarlabError, unknown
from harlab.files import replacing
from harlab.models import bundle
from harlab.models.settings import SETTINGS

FORMAT = 2
"""Format 1 has no statistics of the sensors, no calibration, no exemplars and no motion encoder."""


EVERYDAY, MOTION = "everyday", "motion"
"""The names of the shipped weights."""


def stamp(contents: dict[str, Any], task: str) -> None:
    contents["harlab"] = {"format": FORMAT, "task": task}


def write(contents: dict[str, Any], path: Path) -> None:
    torch.save(contents, content := io.BytesIO())  # torch hides why a write to a file fails
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def save(model: LightningModule, path: Path) -> None:
    """For a model that no `Trainer` has fitted."""
    contents = {"state_dict": model.state_dict()}
    model.on_save_checkpoint(contents)
    write({**contents, "pytorch-lightning_version": lightning.__version__}, path)


def shipped_file(name: str) -> Path:
    return Path(str(files("harlab.checkpoints"))) / f"{name}.ckpt"


def file_of(path: str | Path) -> Path:
    """A run of the user's comes before shipped weights of the same name."""
    file = Path(path) / "model.ckpt" if Path(path).is_dir() else Path(path)
    is_shipped = str(path) in (EVERYDAY, MOTION) and not file.exists()
    return shipped_file(str(path)) if is_shipped else file


def read(path: str | Path) -> dict[str, Any]:
    """`path` is a checkpoint or the run folder that holds one. No code in it is ever run."""
    file = file_of(path)
    if not file.is_file():
        advice = " Name the model first, and the data after it." * Path(path).is_dir()
        raise HarlabError(f"{file}: no such checkpoint.{advice}")
    try:
        with zipfile.ZipFile(file) as archive:  # torch does not look at the checksums
            if sum(member.file_size for member in archive.infolist()) > 2 * file.stat().st_size:
                raise ValueError("it is compressed, which checkpoints never are")
            if archive.testzip():
                raise ValueError("its checksums do not match")
        contents = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise HarlabError(
            f"{file} is not a harlab checkpoint: it holds more than tensors and plain values, and "
            "harlab runs no pickled code."
        ) from None
    except Exception as error:  # torch reports a damaged file in many ways
        raise HarlabError(
            f"{file} is damaged, or not a harlab checkpoint: {error}."[:300]
        ) from None
    mark = contents.get("harlab") if isinstance(contents, dict) else None
    if not isinstance(mark, dict) or not {"state_dict", "hyper_parameters"} <= contents.keys():
        raise HarlabError(f"{file} is a checkpoint, but not one of harlab's.")
    if mark.get("format") not in range(1, FORMAT + 1):
        raise HarlabError(
            f"{file} has format {mark.get('format')}, and this harlab reads formats up to "
            f"{FORMAT}. Upgrade harlab."
        )
    return contents


def task_of(contents: dict[str, Any], path: str | Path) -> str:
    name = str(contents["harlab"].get("task"))
    if name == "pretrainer":
        raise HarlabError(
            f"{path} is a motion encoder, which has no classes. Train a model on it with "
            f"`harlab fit DATA --model.pretrained {path}`."
        )
    if "spec" not in contents["hyper_parameters"]:
        raise HarlabError(f"{path} is a generator of rows ({name}); it recognises nothing.")
    if name not in SETTINGS:
        raise HarlabError(f"{path}: {unknown('task', name, SETTINGS)} Upgrade harlab.")
    return name


def arguments(contents: dict[str, Any], path: str | Path, task: str) -> dict[str, Any]:
    """The stored settings and spec, checked, for the constructor of a model of `task`."""
    if task_of(contents, path) != task:
        raise HarlabError(f"{path} holds the task {task_of(contents, path)}, not {task}.")
    further = contents["harlab"].get("subclass", {}).get("arguments", ())
    settings = {k: value for k, value in contents["hyper_parameters"].items() if k not in further}
    if "pretrained" in SETTINGS[task].model_fields:
        settings.setdefault("pretrained", False)
    spec = bundle.located(Spec.parse(settings.pop("spec"), path), file_of(path).parent)
    return {**SETTINGS[task].parse(settings, path).plain(), "spec": spec}
