"""harlab's own layout: `subject/recording/stream.csv`."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

from harlab.datasets import long_table
from harlab.datasets.contents import UNREAD, Contents, has_column, has_time_column, subfolders
from harlab.datasets.naming import ambiguous_device_names
from harlab.errors import HarlabError, listing
from harlab.io.description import FILE_NAME, Description
from harlab.io.sources import Layout, RecordingSources
from harlab.io.tables.sensors import SUBJECTS
from harlab.recording import Dataset

log = logging.getLogger(__name__)


def find(path: Path, describe: Callable[[Path], Description]) -> Layout:
    """`path` is a data folder, one of its subjects or recordings, or one file.

    `describe` reads the description of a root.
    """
    if path.is_file():
        contents = Contents.of(path.parent, only=path)
        if contents.streams and (layout := _layout(path, [contents], 0, describe)):
            return layout
        reason = contents.passed_over.get(path, "it holds labels" if contents.labels else "empty")
        raise HarlabError(f"{path} is not a stream ({reason}). Name a recording's folder.")
    contents_of = cache(Contents.of)

    def is_part_of_parent(folder: Path) -> bool:
        if folder == path or not contents_of(folder).is_export:
            return False
        parent = contents_of(folder.parent)
        return bool(parent.labels) or any(map(has_time_column, parent.streams))

    # The deepest level with recordings wins, so a list of participants beside the subjects' folders
    # is not taken for a stream.
    for depth in (2, 1, 0):
        folders = [path]
        for _ in range(depth):
            folders = [child for folder in folders for child in subfolders(folder)]
        listed = [
            contents_of(folder).with_exports()
            for folder in folders
            if not is_part_of_parent(folder)
        ]
        if not any(contents.files for contents in listed):
            continue
        if layout := _layout(path, listed, depth, describe):
            subjects = {recording.subject for recording in layout.recordings}
            for folder in subfolders(path) if depth == 2 else ():
                if folder.name in subjects:
                    continue
                if contents_of(folder).streams and contents_of(folder).labels:
                    raise HarlabError(
                        f"{folder} holds its files directly. Move them into a folder for the "
                        "recording, as the other subjects have."
                    )
            return layout
    raise HarlabError(
        f"{path} holds no recordings. Arrange the files as SUBJECT/RECORDING/STREAM.csv, with a "
        "labels.csv beside the streams."
    )


def _layout(
    path: Path, listed: list[Contents], depth: int, describe: Callable[[Path], Description]
) -> Layout | None:
    folder = listed[0].folder if depth == 0 else path
    root = folder if depth == 2 else folder.parent if depth == 1 else folder.parent.parent
    # A folder that stands alone may carry its own description.
    root = folder if (folder / FILE_NAME).exists() else root
    description = describe(root)
    ambiguous = {name for contents in listed for name in ambiguous_device_names(contents.streams)}
    recordings = [
        sources for contents in listed if (sources := contents.recording(description, ambiguous))
    ]
    if depth == 0 and recordings:
        recordings = _split_by_subject(listed[0], recordings[0], description) or recordings
    passed_over = {
        file.relative_to(folder).as_posix(): reason
        for contents in listed
        for file, reason in contents.passed_over.items()
    }
    unread = [name for name, reason in passed_over.items() if reason.startswith(UNREAD)]
    if recordings and unread:
        log.warning(
            "%s could not be read as signals or labels; see `harlab inspect`.", listing(unread, 3)
        )
    warnings = dict.fromkeys(warning for contents in listed for warning in contents.warnings)
    for warning in [*warnings][:3]:
        log.warning("%s", warning)
    dataset = Dataset(path.name, (), passed_over=dict(sorted(passed_over.items())))
    return Layout(root, recordings, dataset) if recordings else None


def _split_by_subject(
    contents: Contents, whole: RecordingSources, description: Description
) -> list[RecordingSources]:
    files = [file for file in contents.streams if file.path not in contents.passed_over]
    if len(files) > 1 or not has_column(files[0], SUBJECTS):
        return []
    return long_table.recordings_in(
        files[0], whole.labels if contents.labels else None, description
    )
