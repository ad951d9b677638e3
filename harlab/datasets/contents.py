"""What a recording's folder holds: streams, labels, and files to pass over with their reasons.

`io.formats` recognises each file. This module opens zips and workbooks, and keeps the account.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from harlab.datasets.naming import File, streams_in, unjoined_warnings
from harlab.errors import HarlabError, listing
from harlab.io import archives, formats
from harlab.io.annotations.labels import read_labels
from harlab.io.description import (
    FILE_NAME,
    PROVENANCE_FILE,
    Description,
    StreamDescription,
    SyntheticProvenance,
)
from harlab.io.formats import LABEL_FILES, UNREAD, Preview
from harlab.io.sources import LabelSource, MediaSource, RecordingSources, SensorSource
from harlab.io.tables import headerless, table, workbooks
from harlab.io.tables.sensors import read_sensor_table
from harlab.settings import read_yaml

_RUN_FILES = {"last.ckpt", "model.ckpt", "metrics.json"}
_HIDDEN = (".", "~$", "__")
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
"""Such a file is meant as a table. Text, workbooks and the files in a zip may be anything."""


def children(folder: Path) -> list[Path]:
    """The folder's sorted entries; none for a run folder, which holds no data."""
    paths = sorted(folder.iterdir())
    return [] if _RUN_FILES & {child.name for child in paths} else paths


def _is_phyphox_meta(folder: Path) -> bool:
    return folder.name == "meta" and (folder / "device.csv").exists()


def subfolders(folder: Path) -> list[Path]:
    """Without hidden folders, and without the `meta` folder of a phyphox export."""
    return [
        path
        for path in children(folder)
        if not path.name.startswith(_HIDDEN) and path.is_dir() and not _is_phyphox_meta(path)
    ]


def has_time_column(file: File) -> bool:
    return file.role == "table" and formats.has_time_column(file.preview)


def has_column(file: File, names: tuple[str, ...]) -> bool:
    return file.role == "table" and formats.has_column(file.preview, names)


def _is_sensor_sheet(file: File) -> bool:
    """A short sheet that cannot be read is a cover or a summary. A long one is refused later."""
    if not has_time_column(file):
        return False
    if file.head.count("\n") >= table.HEAD_ROWS - 1:
        return True
    try:
        read_sensor_table(file.path, file.name, StreamDescription(), None)
    except HarlabError:
        return False
    return True


def _descriptions_of(file: File, description: Description) -> list[StreamDescription]:
    return [
        stream
        for name, stream in description.streams.items()
        if name in (file.name, *file.candidate_names())
        or file.matches((stream.files or "").casefold())
    ]


def _is_usable(file: File, description: Description) -> bool:
    """CSV without a time counts, and is refused on reading, with the fix."""
    is_plain_table = file.preview.suffix in _TABLE_SUFFIXES and not archives.is_packed(file.path)
    if file.role != "table" or is_plain_table:
        return True
    return has_time_column(file) or bool(_descriptions_of(file, description))


def _without_time(file: File) -> str:
    if not file.head.strip():
        return "empty"
    if row := headerless.row_without_header(file.head):
        names = ", ".join(f"column_{n + 1}" for n in range(len(row.cells)))
        names = "time, x, y, z" if len(row.cells) == 4 else names
        lack, fix = "header", f"names: [{names}]"
        fix_note = ", with each column called what it is, such as time, subject, label or acc_x"
    else:
        lack, fix, fix_note = "time column", "rate: 50", ""
    return (
        f"{UNREAD}it has no {lack}. If it is a signal, describe it in dataset.yaml, as in "
        f"`streams: {{{file.name}: {{{fix}}}}}`{fix_note}"
    )


@dataclass
class Contents:
    folder: Path
    files: list[File] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Path, only: Path | None = None) -> "Contents":
        """Lists the files and zips directly in `folder`, or `only` that one."""
        contents = cls(folder)
        paths = [only] if only else children(folder)
        for path in paths:
            if path.is_dir():
                if _is_phyphox_meta(path):
                    contents.passed_over[path] = "not a signal of phyphox"
            elif path.name.startswith(_HIDDEN):
                contents.passed_over[path] = "a hidden or lock file"
            elif not path.is_file():
                contents.passed_over[path] = f"{UNREAD}it is a broken link, or no ordinary file"
            elif path.suffix.casefold() == ".zip":
                contents._add_zip(path, {sibling.name for sibling in paths})
            elif path.name not in (FILE_NAME, PROVENANCE_FILE):
                contents._add(path)
        contents._drop_empty_exports()
        return contents

    def _add(self, path: Path, export: str = "") -> None:
        preview = Preview(path)
        if isinstance(file_format := formats.recognise(preview), str):
            self.passed_over[path] = file_format
            return
        # A workbook called `labels` is not opened, as predicting never opens labels.
        is_book = preview.suffix == ".xlsx" and preview.stem not in LABEL_FILES
        if not (is_book and file_format.role != "capture" and self._add_sheets(path)):
            self.files.append(File(preview, file_format, export))

    def _add_sheets(self, book: Path) -> bool:
        """Whether the workbook was added as the tables among its sheets."""
        names = workbooks.sheet_names(book)
        unnamed = len(names) == 1 and names[0][-1:].isdigit()  # `Sheet1`, in any language
        if unnamed or workbooks.is_sheet(book):
            return False
        inner = Contents(book)
        for name in names:
            sheet = workbooks.sheet_path(book, name)
            if name.casefold().startswith("metadata"):
                inner.passed_over[sheet] = "notes"
            elif table.head_of(sheet).strip():
                inner._add(sheet, archives.stem_of(book))
        signals = list(filter(_is_sensor_sheet, inner.streams))
        if not signals and not inner.labels:
            return False
        for file in inner.streams:
            if signals and file not in signals:
                inner._pass_over(file, "a sheet without times and numbers")
        self._merge(inner, alone=len(inner.streams) == 1)
        return True

    def _add_zip(self, path: Path, siblings: set[str]) -> None:
        inner = Contents(path)
        for member in archives.members(path):
            parts = member.relative_to(path).parts
            if any(part.startswith(_HIDDEN) for part in parts):
                inner.passed_over[member] = "a hidden or lock file"
            elif "meta" in parts:
                inner.passed_over[member] = "it is in the export's folder `meta`"
            elif member.name in siblings:
                inner.passed_over[member] = "it is unpacked beside the zip"
            else:
                inner._add(member, path.stem.casefold())
        if not inner.files and not inner.passed_over:
            self.passed_over[path] = "empty"
        inner._drop_empty_exports()
        streams = inner.streams
        self._merge(inner, alone=len(streams) == 1 and not streams[0].format.named_by_sensor)

    def _drop_empty_exports(self) -> None:
        """An app writes an empty file for a sensor that gave nothing."""
        if any(file.format.exported for file in self.files):
            for file in self.streams:
                if file.role == "table" and not file.head.strip():
                    self._pass_over(file, "empty")

    def _pass_over(self, file: File, reason: str) -> None:
        self.files.remove(file)
        self.passed_over[file.path] = reason

    def _merge(self, inner: "Contents", **changes: Any) -> None:
        self.files += [replace(file, **changes) for file in inner.files]
        self.passed_over |= inner.passed_over

    @property
    def streams(self) -> list[File]:
        return [file for file in self.files if file.role != "labels"]

    @property
    def labels(self) -> list[File]:
        return [file for file in self.files if file.role == "labels"]

    @property
    def is_export(self) -> bool:
        return not self.labels and any(file.format.exported for file in self.files)

    def with_exports(self) -> "Contents":
        whole = Contents(self.folder, [*self.files], {**self.passed_over})
        for folder in subfolders(self.folder):
            if folder.with_name(f"{folder.name}.zip").exists():
                whole.passed_over[folder] = "the zip beside it is read in its place"
            elif (inner := Contents.of(folder)).is_export:
                whole._merge(inner, export=folder.name.casefold())
            else:
                whole.passed_over[folder] = "a folder within a recording, and no device's export"
        return whole

    def recording(
        self, description: Description, ambiguous_devices: Collection[str]
    ) -> RecordingSources | None:
        for file in self.labels:  # rows without a header may look like a label tool's
            has_names = any(stream.names for stream in _descriptions_of(file, description))
            if has_names and file.preview.stem not in LABEL_FILES:
                self.files[self.files.index(file)] = replace(file, format=formats.TABLE)
        files = []
        for file in self.streams:
            if _is_usable(file, description):
                files.append(file)
            else:
                self.passed_over[file.path] = _without_time(file)
        if self.labels and not files:
            if (labels := description.label_folder) and self.folder.is_relative_to(labels):
                raise HarlabError(
                    f"{labels} is a label folder, and holds no signals. Name the folder of the "
                    f"recordings as DATA, and add --dataset {labels}"
                )
            unread = "".join(
                f" {path.name} was {reason}."
                for path, reason in self.passed_over.items()
                if reason.startswith(UNREAD)
            )
            raise HarlabError(
                f"{self.folder} has labels but no stream. Add its signals or move it away.{unread}"
            )
        if not files:
            return None
        streams: dict[str, SensorSource | MediaSource] = {}
        embedded_labels: list[LabelSource] = []
        aliases: dict[str, str] = {}
        groups = streams_in(files, description, ambiguous_devices, self.passed_over.__setitem__)
        self.warnings = list(unjoined_warnings(groups, description))
        for name, group in groups.items():
            if len(group) == 1:
                aliases[group[0].name] = name
            if group[0].device_name:
                aliases[group[0].device_name] = name
            sources = group[0].format.sources([file.preview for file in group], name)
            streams |= sources.streams
            embedded_labels += sources.labels
        for name, source in streams.items():  # a skeleton's orientations, as in a capture's file
            skeleton = streams.get(name.removesuffix(".quat"))
            if isinstance(source, SensorSource) and isinstance(skeleton, SensorSource):
                streams[name] = replace(source, extra=source.extra or skeleton is not source)
        people = {}
        if (path := self.folder / PROVENANCE_FILE).exists():
            people = SyntheticProvenance.parse(read_yaml(path), path).people
        return RecordingSources(
            self.folder.parent.name or "subject",  # an empty name would make a path absolute
            self.folder.name or "recording",
            streams,
            self._label_file() or next(iter(embedded_labels), None),
            source_subjects=people,
            aliases=aliases,
        )

    def _label_file(self) -> LabelSource | None:
        """One called `labels` comes before any other, and CSV before a copy in another format."""
        named = [file for file in self.labels if file.preview.stem in LABEL_FILES]
        plain = [file for file in named if file.path.suffix.casefold() in _TABLE_SUFFIXES]
        paths = tuple(file.path for file in plain or named or self.labels)
        for file in self.labels:
            if file.path not in paths:
                self.passed_over[file.path] = f"{paths[0].name} holds the labels"

        def refuse(*_: object) -> NoReturn:
            names = listing(path.relative_to(self.folder).as_posix() for path in paths)
            raise HarlabError(
                f"{self.folder} has several label files or sheets: {names}. "
                "Rename the one to use to `labels`, with its ending."
            )

        if len(paths) > 1:
            return LabelSource(paths, refuse)
        return LabelSource(paths, partial(read_labels, paths[0])) if paths else None
