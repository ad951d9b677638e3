"""Write a model as ONNX, or bundle it for a site."""

from pathlib import Path

from harlab.cli.options import MODEL, TRUST, Option
from harlab.errors import HarlabError

OPTIONS = [MODEL, TRUST] + [
    Option("--out FILE_OR_DIR", "a .onnx file, or the bundle's folder", type=Path, required=True),
    Option("--bundle", "a folder with the checkpoint and its frozen weights", dest="as_bundle"),
    Option("--distances", "a second ONNX output, for recognising unknown work"),
]


def run(
    model: str, out: Path, as_bundle: bool = False, distances: bool = False, trust: bool = False
) -> None:
    from harlab.inference.export import export_onnx
    from harlab.models import bundle, checkpoint
    from harlab.models.catalogue import load_model, load_network

    if (out.suffix.casefold() == ".onnx") == as_bundle:
        raise HarlabError("--out names a .onnx file or, with --bundle, a new folder.")
    if as_bundle and distances:
        raise HarlabError("--distances is for a .onnx file; a bundle has the whole model.")
    if as_bundle:
        spec = load_model(model, trust).spec
        bundle.write(checkpoint.file_of(model), spec, out)
        print(f"Wrote {out}. Copy the folder, and give it as MODEL.")
    else:
        difference = export_onnx(load_network(model, trust), out, distances)
        print(f"Wrote {out}, which is within {difference:.0e} of torch under onnxruntime.")
