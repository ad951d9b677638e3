"""Files and data-set layouts to recordings. The folder is only ever read."""

import logging
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path

from harlab.datasets import folder, hapt, openmarcie, openpack
from harlab.datasets.assembly import assemble
from harlab.errors import HarlabError
from harlab.io.description import FILE_NAME, Description, read_description
from harlab.recording import Dataset

log = logging.getLogger(__name__)

# Each returns None for a folder in another layout; harlab's own layout comes last.
PUBLIC_LAYOUTS = (hapt.find, openpack.find, openmarcie.find)


def open_dataset(path: str | Path, dataset: str | Path | Description | None = None) -> Dataset:
    """List a data folder, a subject, a recording or one file; signals are read on demand.

    `dataset` names a `dataset.yaml` to use in place of the folder's own.
    """
    if not isinstance(path, str | PathLike):
        raise HarlabError(
            f"The data should be a path, or a data module's `dataset`, not {type(path).__name__}."
        )
    if not Path(path).exists():
        raise HarlabError(f"{path}: no such file or folder.")
    location = Path(path).absolute()
    location = location.resolve() if ".." in location.parts else location
    layout = next(filter(None, (find(location) for find in PUBLIC_LAYOUTS)), None)
    describe = cache(partial(read_description, dataset=dataset))
    layout = layout or folder.find(location, describe)
    description = describe(layout.root)
    if location == layout.root:
        streams_of = {
            f"{sources.subject}/{sources.name}": [*sources.streams, *sources.sound_tracks]
            for sources in layout.recordings
        }
        for problem in description.unknown_names(streams_of):
            if dataset is None:
                raise HarlabError(f"{layout.root / FILE_NAME}: {problem}")
            if not isinstance(dataset, Description):
                log.warning("%s: %s", dataset, problem)  # it may describe more than this folder
    return replace(
        layout.dataset,
        recordings=tuple(assemble(sources, description) for sources in layout.recordings),
        same_person=layout.dataset.same_person + description.same_person,
        unlabelled_is_null=description.unlabelled == "as-null",
        descriptions=description.classes,
        simulated=description.simulated,
        description=description.model_dump(mode="json", exclude_defaults=True),
    )
