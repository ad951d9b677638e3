"""Track named objects in video, and chart their time in view."""

from typing import Any

from harlab.cli.options import DATASET, OVERWRITE, Option, positive

OPTIONS = [
    Option("VIDEO_OR_DATA", "a video file, or a data folder or part of it", dest="data"),
    Option("--names NAME...", "of the objects, in English (default: from dataset.yaml)"),
    Option("--stream VIDEO", "only this one (default: every video)"),
    Option("--detector MODEL", "an OWL-ViT or OWLv2 model's name or folder"),
    Option("--threshold SCORE", "at which a track begins (default: 0.15)", type=positive),
    Option("--rate HZ", "frames searched in a second (default: 2)", type=positive),
    Option("--hands", "what finds them (default: pose)", choices=["pose", "detector"]),
    Option("--masks", "also outline each object", dest="with_masks"),
    Option("--segmenter MODEL", "for the masks: a SAM or SAM 2 model's name or folder"),
    Option("--out DIR", "default: a new folder in checkpoints/"),
    OVERWRITE.but(help="replace the tracks that --out holds"),
    DATASET,
]


def run(**options: Any) -> None:
    from harlab.apps.objects.run import find_objects
    from harlab.cli import display

    if names := options.get("names"):  # typed as in dataset.yaml, with commas
        options["names"] = [name for text in names for name in text.split(",") if name.strip()]
    result = find_objects(**options)
    display.report([result.cells], result.notes, result.folder)
