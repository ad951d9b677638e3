"""A checkpoint in one folder with the frozen weights that it names, for a site without internet."""

import shutil
import tempfile
from pathlib import Path

from harlab.data.spec import Spec
from harlab.errors import HarlabError
from harlab.nn.backbones import backbone, frozen
from harlab.nn.backbones.detection import Detector
from harlab.nn.backbones.language import CausalModel, SentenceEncoder

_FOLDER = "weights"


def _place(folder: Path, sha256: str) -> Path:
    return folder / _FOLDER / "".join(filter(str.isalnum, sha256))[:16]


def write(checkpoint: Path, spec: Spec, out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise HarlabError(f"{out} exists; a bundle is a new folder. Choose another --out.")
    networks: list[frozen.Frozen] = [
        backbone(stream.medium, stream.backbone, stream.sha256)
        for stream in spec.inputs
        if stream.backbone and stream.backbone != "log-mel"
    ]
    for search in filter(None, (stream.objects for stream in spec.inputs)):
        networks.append(frozen.load(Detector, search.detector, search.sha256))
    for kind, weights in ((SentenceEncoder, spec.text_encoder), (CausalModel, spec.language_model)):
        if weights:
            networks.append(frozen.load(kind, weights.name, weights.sha256))
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        (folder := Path(scratch) / "bundle").mkdir()
        shutil.copyfile(checkpoint, folder / "model.ckpt")
        for network in networks:
            (place := _place(folder, network.sha256)).mkdir(parents=True, exist_ok=True)
            network.save(place)
        folder.replace(out)


def located(spec: Spec, folder: Path) -> Spec:
    """The spec with its frozen networks' paths in `folder`, where that is a bundle."""
    values = spec.plain()
    networks = [(stream, "backbone") for stream in values["inputs"]]
    networks += [(stream["objects"], "detector") for stream in values["inputs"]]
    networks += [(values[role], "name") for role in ("text_encoder", "language_model")]
    for entry, key in networks:
        if entry and entry["sha256"] and (place := _place(folder, entry["sha256"])).is_dir():
            entry[key] = str(place.absolute())
    return Spec.parse(values, "spec")
