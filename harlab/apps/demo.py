"""From nothing to a report, on a simulated workshop."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harlab.data.streams import VideoSettings
from harlab.errors import HarlabError
from harlab.io.description import read_description
from harlab.nn.backbones import backbone
from harlab.simulation import write_workshop
from harlab.training import run_folder
from harlab.training.fit import fit
from harlab.training.results import RunResult

log = logging.getLogger(__name__)


def demo(
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> RunResult | None:
    """A run folder, with the simulated data in its folder `workshop`."""
    data = Path(out or "") / "workshop"
    run_folder.check_free(out, data, overwrite)
    if out and data.exists() and not read_description(data, None).simulated:
        raise HarlabError(
            f"{data} holds data that the demo did not simulate. Choose another --out."
        )
    folder = Path(out) if out else run_folder.new_folder("demo")
    log.info("Simulating a workshop in %s. No real person was recorded.", folder / "workshop")
    with run_folder.locked(folder):
        workers = write_workshop(folder / "workshop")
    settings = {
        "data.test": workers[-2:],
        "data.video.frames": 1,
        "trainer.max_epochs": 6,
        **(overrides or {}),
    }
    try:
        if "data.video.backbone" not in settings:
            backbone("video", str(VideoSettings().backbone))
    except HarlabError:
        log.warning("The ViT cannot be downloaded, so the demo sees only motion in its video.")
        settings["data.video.backbone"] = None
    return fit(folder / "workshop", overrides=settings, out=folder, overwrite=overwrite)
