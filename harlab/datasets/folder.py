"""harlab's own layout: `subject/recording/stream.csv`."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path

from harlab.datasets import long_table
from harlab.datasets.contents import UNREAD, Contents, has_column, is_timed, subfolders
from harlab.datasets.naming import side_by_side
from harlab.errors import HarlabError, listing
from harlab.io.description import FILE_NAME, Description
from harlab.io.sources import FoundRecording, Layout
from harlab.io.tables.sensors import SUBJECTS
from harlab.recording import Dataset

log = logging.getLogger(__name__)


def find(path: Path, describe: Callable[[Path], Description]) -> Layout:
    """`path` is a data folder, one of its subjects or recordings, or one file.

    `describe` reads the description of a root.
    """
    if path.is_file():
        contents = Contents.of(path.parent, only=path)
        if contents.streams and (found := _layout(path, [contents], 0, describe)):
            return found
        reason = contents.passed_over.get(path, "it holds labels" if contents.labels else "empty")
        raise HarlabError(f"{path} is not a stream ({reason}). Name a recording's folder.")
    own_files = cache(Contents.of)

    def is_part_of_parent(folder: Path) -> bool:
        if folder == path or not own_files(folder).is_export:
            return False
        parent = own_files(folder.parent)
        return bool(parent.labels) or any(map(is_timed, parent.streams))

    # The deepest reading wins, so that a list of participants beside the subjects does no harm.
    for depth in (2, 1, 0):
        folders = [path]
        for _ in range(depth):
            folders = [child for folder in folders for child in subfolders(folder)]
        held = [own_files(own).with_exports() for own in folders if not is_part_of_parent(own)]
        if any(own.files for own in held) and (found := _layout(path, held, depth, describe)):
            subjects = {recording.subject for recording in found.recordings}
            for folder in subfolders(path) if depth == 2 else ():
                if (
                    folder.name not in subjects
                    and own_files(folder).streams
                    and own_files(folder).labels
                ):
                    raise HarlabError(
                        f"{folder} holds its files directly. Move them into a folder for the "
                        "recording, as the other subjects have."
                    )
            return found
    raise HarlabError(
        f"{path} holds no recordings. Arrange the files as SUBJECT/RECORDING/STREAM.csv, with a "
        "labels.csv beside the streams."
    )


def _layout(
    path: Path, held: list[Contents], depth: int, describe: Callable[[Path], Description]
) -> Layout | None:
    place = held[0].folder if depth == 0 else path
    root = place if depth == 2 else place.parent if depth == 1 else place.parent.parent
    # A folder that stands alone may carry its own description.
    root = place if (place / FILE_NAME).exists() else root
    description = describe(root)
    apart = {name for own in held for name in side_by_side(own.streams)}
    recordings = [found for own in held if (found := own.recording(description, apart))]
    if depth == 0 and recordings and (people := _people(held[0], recordings[0], description)):
        recordings = people
    passed_over = {
        file.relative_to(place).as_posix(): reason
        for own in held
        for file, reason in own.passed_over.items()
    }
    if recordings and (
        unread := [name for name, why in passed_over.items() if why.startswith(UNREAD)]
    ):
        log.warning(
            "%s could not be read as signals or labels; see `harlab inspect`.", listing(unread, 3)
        )
    for doubt in [*dict.fromkeys(doubt for own in held for doubt in own.doubts)][:3]:
        log.warning("%s", doubt)
    dataset = Dataset(path.name, (), passed_over=dict(sorted(passed_over.items())))
    return Layout(root, recordings, dataset) if recordings else None


def _people(
    contents: Contents, whole: FoundRecording, description: Description
) -> list[FoundRecording]:
    files = [file for file in contents.streams if file.path not in contents.passed_over]
    if len(files) > 1 or not has_column(files[0], SUBJECTS):
        return []
    return long_table.recordings_in(
        files[0], whole.labels if contents.labels else None, description
    )
