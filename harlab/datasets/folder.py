"""harlab's own layout: `subject/recording/stream.csv`."""

import glob
import logging
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from harlab.datasets import assembly, long_table
from harlab.datasets.contents import (
    UNREAD,
    Contents,
    children,
    has_time_column,
    subfolders,
)
from harlab.datasets.flat_folders import refuse_if_flat
from harlab.datasets.named_files import files_under, shipped_advice
from harlab.datasets.naming import ambiguous_device_names
from harlab.datasets.shared_labels import Roster, SharedLabels, names_column, table_among
from harlab.errors import HarlabError, listing
from harlab.io.description import FILE_NAME, Description
from harlab.io.media import VIDEO_SUFFIXES
from harlab.io.sources import Layout, RecordingSources
from harlab.io.tables import table
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS
from harlab.recording import Dataset

log = logging.getLogger(__name__)

_OUTSIDE = "it is in no recording's folder"


def find(path: Path, describe: Callable[[Path], Description]) -> Layout:
    """`path` is a data folder, one of its subjects or recordings, or one file.

    `describe` reads the description of a root.
    """
    if path.is_file():
        contents = Contents.of(path.parent, only=path)
        if contents.streams and (layout := _layout(path, [contents], 0, describe)):
            return layout
        reasons = dict.fromkeys(contents.passed_over.values())  # several, for a zip
        reason = "it holds labels" if contents.labels else "; ".join([*reasons][:3]) or "empty"
        raise HarlabError(f"{path} is not a stream ({reason}). Name a recording's folder.")
    contents_of = cache(Contents.of)

    def is_part_of_parent(folder: Path) -> bool:
        if folder == path or not contents_of(folder).is_export:
            return False
        parent = contents_of(folder.parent)
        if any(map(has_time_column, parent.streams)):
            return True
        # Labels beside an export make the parent its recording, unless their rows name the export.
        return bool(parent.labels) and not any(_names(file.path, folder) for file in parent.labels)

    passed_over: dict[Path, str] = {}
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
        has_files = any(contents.files for contents in listed)
        if has_files and (layout := _layout(path, listed, depth, describe)):
            subjects = {recording.subject for recording in layout.recordings}
            for folder in subfolders(path) if depth == 2 else ():
                if folder.name in subjects or not (streams := contents_of(folder).streams):
                    continue
                if contents_of(folder).labels:
                    raise HarlabError(
                        f"{folder} holds its files directly. Move them into a folder for the "
                        "recording, as the other subjects have."
                    )
                if any(map(has_time_column, streams)):
                    log.warning("%s is left out: its files are in no recording's folder.", folder)
            return layout
        for contents in listed:
            passed_over |= contents.passed_over
    raise _no_recordings(path, passed_over)


def _no_recordings(path: Path, passed_over: dict[Path, str]) -> HarlabError:
    reasons = {
        file: "it lies too deep"
        for file in islice(files_under(path), 1000)
        if len(file.relative_to(path).parts) > 3
    } | {file: reason for file, reason in passed_over.items() if not file.is_dir()}
    files = sorted(reasons, key=lambda file: (not reasons[file].startswith(UNREAD), file))
    named = listing((f"{file.relative_to(path).as_posix()} ({reasons[file]})" for file in files), 5)
    return HarlabError(
        f"{path} holds no recordings. {f'Passed over: {named}. ' * bool(reasons)}Arrange the files "
        "as SUBJECT/RECORDING/STREAM.csv, with a labels.csv beside the streams, or state their "
        f"`layout` in dataset.yaml.{shipped_advice(files)}"
    )


def _layout(
    path: Path, listed: list[Contents], depth: int, describe: Callable[[Path], Description]
) -> Layout | None:
    folder = listed[0].folder if depth == 0 else path
    top = folder if depth == 2 else folder.parent if depth == 1 else folder.parent.parent
    # A folder that stands alone may carry its own description.
    root = folder if (folder / FILE_NAME).exists() else top
    description = describe(root)
    if path.is_dir() and depth < 2:
        refuse_if_flat(path, listed, description)
    ambiguous = {name for contents in listed for name in ambiguous_device_names(contents.streams)}
    recordings = [
        sources for contents in listed if (sources := contents.recording(description, ambiguous))
    ]
    if not recordings:
        return None
    people = long_table.recordings_in(listed[0], description, 2) if depth == 0 else []
    passed_over = {
        file: reason for contents in listed for file, reason in contents.passed_over.items()
    }
    if people:
        roster = _roster(top, top, _names_of(people))
        shared = SharedLabels(description, lambda: roster)
        beside = recordings[0].labels if listed[0].labels else None
        recordings = [shared.attach(sources, beside.paths if beside else ()) for sources in people]
    elif _is_lone_video(path, recordings[0], description):
        recordings = [replace(recordings[0], subject=path.stem, name="video")]
    else:
        recordings = _with_labels_from_above(recordings, path, top, description, passed_over)
    reasons = {
        file.relative_to(folder).as_posix(): reason
        for file, reason in sorted(passed_over.items())
        if file.is_relative_to(folder)
    }
    if unread := [name for name, reason in reasons.items() if reason.startswith(UNREAD)]:
        log.warning(
            "%s could not be read as signals or labels; see `harlab inspect`.", listing(unread, 3)
        )
    warnings = dict.fromkeys(warning for contents in listed for warning in contents.warnings)
    for warning in [*warnings][:3]:
        log.warning("%s", warning)
    return Layout(root, recordings, Dataset(path.name, (), passed_over=reasons))


def _is_lone_video(path: Path, sources: RecordingSources, description: Description) -> bool:
    """Whether `path` is a video in a folder such as `Downloads`, which names no person.

    The folders above a video are its subject and recording where anything shows a data folder.
    """
    if not path.is_file() or path.suffix.casefold() not in VIDEO_SUFFIXES:
        return False
    subject, top = path.parent.parent, path.parent.parent.parent
    is_described = (
        (top / FILE_NAME).exists()
        or f"{sources.subject}/{sources.name}" in description.recordings
        or sources.subject in description.subjects
    )
    has_labels = any(any(folder.glob("labels.*")) for folder in (path.parent, subject, top)) or (
        description.label_folder
        and assembly.table_in(
            Path(description.label_folder), sources.subject, sources.name
        ).exists()
    )
    return not (is_described or has_labels or _most_subjects_have(top, path))


def _most_subjects_have(top: Path, video: Path) -> bool:
    """Whether several of the folders in `top`, and most of them, have a video of that name."""
    subjects = {path.parents[1].resolve() for path in top.glob(f"*/*/{glob.escape(video.name)}")}
    return len(subjects) > 1 and len(subjects) > len(subfolders(top)) / 2


def _with_labels_from_above(
    recordings: list[RecordingSources],
    path: Path,
    top: Path,
    description: Description,
    passed_over: dict[Path, str],
) -> list[RecordingSources]:
    """`top` is the folder that holds the subjects. It may lie above `path`, and be anything."""

    @cache
    def table_in(folder: Path) -> Path | None:
        if not folder.is_relative_to(path):  # only a table that names its rows' owners is ours
            tables = [file for file in folder.glob("labels.*") if file.is_file()]
            owners = SUBJECTS if folder == top else RECORDINGS
            return next((file for file in tables if names_column(file, owners)), None)
        files = [file for file in children(folder) if file.is_file() and file.name != FILE_NAME]
        passed_over.update(dict.fromkeys(files, _OUTSIDE))
        return table_among(files, (*SUBJECTS, *RECORDINGS) if folder == top else (), passed_over)

    for subject in subfolders(top) if path == top else ():
        table_in(subject)  # lists the files of a subject without recordings too
    shared = SharedLabels(description, partial(_roster, top, path, _names_of(recordings)))
    return [
        shared.attach(sources, [table_in(top / sources.subject), table_in(top)])
        for sources in recordings
    ]


def _names(labels: Path, export: Path) -> bool:
    """Whether a label table has rows for `export`, a folder beside it, or for one of its like."""
    if not names_column(labels, RECORDINGS):
        return False
    cells = set(re.split(r'"?[,;\t\n] *"?', table.head_of(labels).casefold()))
    return any(folder.name.casefold() in cells for folder in subfolders(export.parent))


def _names_of(recordings: list[RecordingSources]) -> list[tuple[str, str]]:
    return [(sources.subject, sources.name) for sources in recordings]


def _roster(top: Path, path: Path, opened: list[tuple[str, str]]) -> Roster:
    """The folders that were not opened count too, since a label table may name them."""
    roster: dict[str, set[str]] = {}
    if path != top:
        roster = {entry.name: set() for entry in top.iterdir() if not entry.is_file()}
        subject = top / opened[0][0]
        if path != subject:
            roster[subject.name] = {folder.name for folder in subfolders(subject)}
    for subject_name, name in opened:
        roster.setdefault(subject_name, set()).add(name)
    return {subject: sorted(names) for subject, names in roster.items()}
