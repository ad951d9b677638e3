"""A checkpoint in one folder with the frozen weights that it names, for a site without internet."""

import shutil
import tempfile
from pathlib import Path

from harlab.data.spec import Spec
from harlab.errors import HarlabError
from harlab.nn.backbones import backbone, frozen
from harlab.nn.backbones.language import CausalModel, SentenceEncoder

_FOLDER = "weights"


def _place(folder: Path, sha256: str) -> Path:
    return folder / _FOLDER / "".join(filter(str.isalnum, sha256))[:16]


def write(checkpoint: Path, spec: Spec, out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise HarlabError(f"{out} exists; a bundle is a new folder. Choose another --out.")
    networks: list[frozen.Frozen] = [
        backbone(own.medium, own.backbone, own.sha256)
        for own in spec.inputs
        if own.backbone and own.backbone != "log-mel"
    ]
    for kind, own in ((SentenceEncoder, spec.text_encoder), (CausalModel, spec.language_model)):
        networks += [frozen.load(kind, own.name, own.sha256)] if own else []
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        (folder := Path(scratch) / "bundle").mkdir()
        shutil.copyfile(checkpoint, folder / "model.ckpt")
        for network in networks:
            (place := _place(folder, network.sha256)).mkdir(parents=True, exist_ok=True)
            network.save(place)
        folder.replace(out)


def located(spec: Spec, folder: Path) -> Spec:
    """With the weights in `folder`, where that is a bundle."""
    values = spec.plain()
    named = [(own, "backbone") for own in values["inputs"]]
    for own, key in [*named, (values["text_encoder"], "name"), (values["language_model"], "name")]:
        if own and own["sha256"] and (place := _place(folder, own["sha256"])).is_dir():
            own[key] = str(place.absolute())
    return Spec.parse(values, "spec")
