"""Files and data-set layouts to recordings. The folder is only ever read."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from harlab.datasets import folder, hapt, named_files, openmarcie, openpack
from harlab.datasets.assembly import assemble
from harlab.datasets.joining import join
from harlab.errors import HarlabError
from harlab.io.annotations.labels import LABEL_COLUMNS
from harlab.io.description import FILE_NAME, Description, read_description
from harlab.io.sources import LabelSource, Layout, RecordingSources
from harlab.io.tables import chunks
from harlab.io.tables.table import split_header
from harlab.recording import Dataset
from harlab.settings import read_yaml

log = logging.getLogger(__name__)

# Each returns None for a folder in another layout; harlab's own layout comes last.
PUBLIC_LAYOUTS = (hapt.find, openpack.find, openmarcie.find)

DataPaths: TypeAlias = str | Path | Sequence[str | Path]
"""One data folder, or several."""


def open_dataset(path: DataPaths, dataset: str | Path | Description | None = None) -> Dataset:
    """Opens a data folder, a subject, a recording or one file. Signals are read on demand.

    A list of these makes one data set, in which an id that several use is one person.
    `dataset` names a `dataset.yaml` to use in place of each folder's own.
    """
    paths: list[Any] = list(path) if isinstance(path, list | tuple) and path else [path]
    for given in paths:
        if not isinstance(given, str | PathLike):
            raise HarlabError(
                "The data should be a path, a list of paths, or a data module's `dataset`, not "
                f"{type(given).__name__}."
            )
        if not Path(given).exists():
            raise HarlabError(f"{given}: no such file or folder.")
    for outer, inner in pairwise(sorted(Path(given).resolve() for given in paths)):
        if inner.is_relative_to(outer):
            raise HarlabError(f"{inner} would be read twice, as part of {outer}. Name it once.")
    datasets = [_open(Path(given), dataset) for given in paths]
    return datasets[0] if len(datasets) == 1 else join(datasets)


def _open(path: Path, dataset: str | Path | Description | None) -> Dataset:
    location = path.absolute()
    location = location.resolve() if ".." in location.parts else location
    describe = cache(partial(read_description, dataset=dataset))
    layout = _layout(location, describe, is_described=dataset is not None)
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
    recordings = [
        assemble(_with_named_label_column(sources, description), description)
        for sources in layout.recordings
    ]
    # Which labels a recording gets also depends on its name, and on the pattern that gave it.
    keys = (r.spans_key and f"{r.spans_key}/{r}/{description.layout}" for r in recordings)
    as_null = description.unlabelled == "as-null"
    worn_on = {name: s.worn_on for name, s in description.streams.items() if s.worn_on}
    is_stated = "unlabelled" in description.model_fields_set
    return replace(
        layout.dataset,
        recordings=tuple(
            replace(recording, spans_key=key)
            for recording, key in zip(recordings, keys, strict=True)
        ),
        same_person=layout.dataset.same_person + description.same_person,
        unlabelled_is_null=as_null if is_stated else layout.dataset.unlabelled_is_null,
        descriptions=description.classes,
        whole=location == layout.root and dataset is None,
        simulated=description.simulated,
        worn_on={**layout.dataset.worn_on, **worn_on},
        description=description.model_dump(mode="json", exclude_defaults=True)
        | ({"unlabelled": description.unlabelled} if is_stated else {}),
    )


def layout_of(path: Path, description: Description) -> Layout:
    """The files of each recording under an absolute path, with none of them read yet."""
    is_described = bool(description.layout) and not named_files.root_of(path)
    return _layout(path, lambda root: description, is_described)


def _layout(path: Path, describe: Callable[[Path], Description], is_described: bool) -> Layout:
    """A stated `layout` comes first, then the public data sets, then harlab's own layout."""
    root = path if is_described else named_files.root_of(path)
    if is_described and (layout := describe(path).layout) and (above := named_files.root_of(path)):
        # A label folder repeats the data's own layout, which may begin above `path`.
        root = above if read_yaml(above / FILE_NAME)["layout"] == layout else path
    if root and describe(root).layout:
        return named_files.find(path, root, describe(root))
    public = next(filter(None, (find(path) for find in PUBLIC_LAYOUTS)), None)
    return public or folder.find(path, describe)


def _with_named_label_column(sources: RecordingSources, described: Description) -> RecordingSources:
    """A table without a header shows its label column only in `names`."""
    for name, source in sources.streams.items():
        columns = {split_header(column)[0] for column in described.of_stream(name).names or ()}
        if not sources.labels and columns & {*LABEL_COLUMNS}:
            read = partial(chunks.read_label_column, source.paths, name)
            return replace(sources, labels=LabelSource(source.paths, read, name))
    return sources
