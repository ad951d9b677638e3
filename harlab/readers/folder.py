"""harlab's own layout: `subject/recording/stream.csv`."""

import logging
from functools import partial
from pathlib import Path

from harlab.errors import HarlabError, listing
from harlab.readers import media, table
from harlab.readers.description import FILE_NAME, ORIGIN_FILE, Origin
from harlab.readers.labels import read_label_table
from harlab.readers.sensors import read_sensor_table
from harlab.readers.sources import FoundRecording, LabelSource, Layout, MediaSource, SensorSource
from harlab.recording import Dataset
from harlab.settings import read_yaml

log = logging.getLogger(__name__)

_UNREAD = (".xlsx", ".xls", ".gz", ".zip", ".eaf")
_SUFFIXES = (*table.SUFFIXES, *media.VIDEO_SUFFIXES, *media.AUDIO_SUFFIXES)
_LABEL_FILES = ("labels", "label", "annotations")
_RUN_FILES = {"last.ckpt", "model.ckpt", "metrics.json"}


def find(path: Path) -> Layout:
    """`path` is a data folder, one of its subjects or recordings, or one file."""
    if path.is_file():
        return _one_file(path)
    # The deepest reading wins, so that a list of participants beside the subjects does no harm.
    for depth in (2, 1, 0):
        folders = [path]
        for _ in range(depth):
            folders = [child for folder in folders for child in _children(folder) if child.is_dir()]
        if recordings := [found for folder in folders if (found := _recording(folder))]:
            _check_nothing_is_lost(path, recordings, depth)
            root = path if depth == 2 else path.parent if depth == 1 else path.parent.parent
            # A folder that stands alone may carry its own description.
            root = path if (path / FILE_NAME).exists() else root
            return Layout(root, recordings, Dataset(path.name, ()))
    raise HarlabError(
        f"{path} holds no recordings. Arrange the files as SUBJECT/RECORDING/STREAM.csv, with a "
        "labels.csv beside the streams."
    )


def _one_file(path: Path) -> Layout:
    name = path.stem.casefold()
    if path.suffix.casefold() not in _SUFFIXES or name in _LABEL_FILES:
        raise HarlabError(
            f"{path} is not a stream. Name a recording's folder, or a file that ends in "
            f"{listing(_SUFFIXES, 20)}."
        )
    found = FoundRecording(path.parent.parent.name, path.parent.name, {name: _source(name, path)})
    return Layout(path.parent.parent.parent, [found], Dataset(path.name, ()))


def _check_nothing_is_lost(path: Path, recordings: list[FoundRecording], depth: int) -> None:
    subjects = {recording.subject for recording in recordings}
    for folder in _children(path) if depth == 2 else []:
        if (
            folder.is_dir()
            and folder.name not in subjects
            and (own := _recording(folder))
            and own.labels
        ):
            raise HarlabError(
                f"{folder} holds its files directly. Move them into a folder for the recording, as "
                "the other subjects have."
            )
    folders = {source.paths[0].parent for found in recordings for source in found.streams.values()}
    unread = [
        p for folder in sorted(folders) for p in _children(folder) if p.suffix.casefold() in _UNREAD
    ]
    if unread:
        log.warning(
            "Not read, as harlab takes tables as CSV, TSV or Parquet: %s.", listing(unread, 3)
        )


def _children(folder: Path) -> list[Path]:
    children = sorted(p for p in folder.iterdir() if not p.name.startswith((".", "~$", "__")))
    return [] if _RUN_FILES & {child.name for child in children} else children


def _recording(folder: Path) -> FoundRecording | None:
    files: dict[str, Path] = {}
    for path in _children(folder):
        name = path.stem.casefold()
        if path.is_dir() or path.suffix.casefold() not in _SUFFIXES or name == "timeline":
            continue
        name = "labels" if name in _LABEL_FILES else name
        if name in files:
            raise HarlabError(f"{files[name]} and {path.name} are both {name!r}; rename one.")
        files[name] = path
    labels = files.pop("labels", None)
    if labels and not files:
        raise HarlabError(f"{folder} has labels but no stream. Add its signals or move it away.")
    if not files:
        return None
    origin = folder / ORIGIN_FILE
    return FoundRecording(
        folder.parent.name,
        folder.name,
        {name: _source(name, path) for name, path in files.items()},
        LabelSource((labels,), partial(read_label_table, labels)) if labels else None,
        origin_people=Origin.parse(read_yaml(origin), origin).people if origin.exists() else {},
    )


def _source(name: str, path: Path) -> SensorSource | MediaSource:
    suffix = path.suffix.casefold()
    if suffix in table.SUFFIXES:
        return SensorSource((path,), partial(read_sensor_table, path, name))
    return MediaSource((path,), "video" if suffix in media.VIDEO_SUFFIXES else "audio")
