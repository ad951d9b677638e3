"""What a recording's folder holds: streams, labels, and files to pass over."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from harlab.datasets.naming import File, streams_in, unjoined_warnings
from harlab.errors import HarlabError, listing
from harlab.io import archives, media, mocap
from harlab.io.annotations import tools
from harlab.io.annotations.labels import LABEL_COLUMNS, is_label_header, read_labels
from harlab.io.description import (
    FILE_NAME,
    PROVENANCE_FILE,
    Description,
    StreamDescription,
    SyntheticProvenance,
)
from harlab.io.devices import GENERIC, detect_device
from harlab.io.sources import LabelSource, MediaSource, RecordingSources, SensorSource
from harlab.io.tables import chunks, table, workbooks
from harlab.io.tables.sensors import read_sensor_table, time_column
from harlab.settings import read_yaml

_LABEL_FILES = ("labels", "label", "annotations")
_NOTES = re.compile(r"notes?|readme|todo|.*metadata|licen[sc]e")
_RUN_FILES = {"last.ckpt", "model.ckpt", "metrics.json"}
UNREAD = "not read, as it is not "
"""Starts the reason for skipping a file that may well hold data."""
_HIDDEN = (".", "~$", "__")


def children(folder: Path) -> list[Path]:
    """The folder's sorted entries; none for a run folder, which holds no data."""
    paths = sorted(folder.iterdir())
    return [] if _RUN_FILES & {child.name for child in paths} else paths


def subfolders(folder: Path) -> list[Path]:
    """Without hidden folders, and without the `meta` folder of a phyphox export."""
    return [
        path
        for path in children(folder)
        if not path.name.startswith(_HIDDEN)
        and path.is_dir()
        and not (path.name == "meta" and (path / "device.csv").exists())
    ]


def has_time_column(file: File) -> bool:
    return file.device is not GENERIC or any(
        len(names) > 1 and time_column(names) for names in table.headers_in(file.head)
    )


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


def has_column(file: File, names: tuple[str, ...]) -> bool:
    likely = re.search(
        "|".join(name.split("_")[0] for name in names), table.above_rows(file.head), re.IGNORECASE
    )
    return bool(likely) and any({*names} & {*header} for header in table.headers_in(file.head))


def _classify(path: Path) -> File | str:
    """The file with its role, or the reason to skip it."""
    name, suffix = archives.stem_of(path), archives.suffix_of(path)
    if suffix in (*media.VIDEO_SUFFIXES, *media.AUDIO_SUFFIXES):
        if archives.is_packed(path):
            return "video and sound are read only when unpacked"
        return File(path, "video" if suffix in media.VIDEO_SUFFIXES else "audio")
    if suffix not in (*tools.SUFFIXES, *mocap.SUFFIXES):
        return UNREAD + ".xlsx; save it so" if suffix in (".xls", ".ods") else "not a known format"
    if name == "timeline":
        return "a timeline; call it labels.csv to train on it"
    if name in _LABEL_FILES:  # not even looked into, as predicting never opens labels
        return File(path, "labels")
    if mocap.is_capture(path):
        return File(path, "capture")
    head = table.head_of(path)[:8192]
    file = File(path, "table", head, detect_device(head))
    if file.device is not GENERIC:
        empty = len(head.split()) < 2 or re.fullmatch(file.device.not_signal, name)
        return f"not a signal of {file.device.name}" if empty else file
    mentions_start = re.search("start|begin|onset|from", table.above_rows(head), re.IGNORECASE)
    if tools.detect_tool(path, head):
        return replace(file, role="labels")
    if _NOTES.fullmatch(name) and not has_time_column(file):
        return "notes"
    if suffix == ".json":
        return UNREAD + "Label Studio's export"
    if mentions_start and any(map(is_label_header, table.headers_in(head))):
        return replace(file, role="labels")
    return file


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
        paths = [only] if only else [path for path in children(folder) if path.is_file()]
        for path in paths:
            if path.name.startswith(_HIDDEN):
                contents.passed_over[path] = "a hidden or lock file"
            elif path.suffix.casefold() == ".zip":
                contents._add_zip(path, {sibling.name for sibling in paths})
            elif path.name not in (FILE_NAME, PROVENANCE_FILE):
                contents._add(path)
        contents._drop_empty_exports()
        return contents

    def _add(self, path: Path, export: str = "") -> None:
        if not isinstance(file := _classify(path), File):
            self.passed_over[path] = file
        elif not (file.head and archives.suffix_of(path) == ".xlsx" and self._add_sheets(path)):
            self.files.append(replace(file, export=export))

    def _add_sheets(self, book: Path) -> bool:
        """Whether the workbook was added as the tables among its sheets."""
        names = workbooks.sheet_names(book)
        unnamed = len(names) == 1 and names[0][-1:].isdigit()  # `Sheet1`, in any language
        if unnamed or workbooks.is_sheet(book):
            return False
        inner = Contents(book)
        for name in names:
            sheet = workbooks.sheet_path(book, name)
            if not name.casefold().startswith("metadata") and table.head_of(sheet).strip():
                inner._add(sheet, archives.stem_of(book))
        signals = list(filter(_is_sensor_sheet, inner.streams))
        if not signals and not inner.labels:
            return False
        for file in inner.streams:
            if signals and file not in signals:
                inner.files.remove(file)
                inner.passed_over[file.path] = "a sheet without times and numbers"
        self._merge(inner, alone=len(inner.streams) == 1)
        return True

    def _add_zip(self, path: Path, siblings: set[str]) -> None:
        inner = Contents(path)
        for member in archives.members(path):
            parts = member.relative_to(path).parts
            if any(part.startswith(_HIDDEN) or part == "meta" for part in parts):
                inner.passed_over[member] = "not a signal"
            elif member.name in siblings:
                inner.passed_over[member] = "it is unpacked beside the zip"
            else:
                inner._add(member, path.stem.casefold())
        inner._drop_empty_exports()
        self._merge(
            inner, alone=len(inner.streams) == 1 and inner.streams[0].device.name != "Sensor Logger"
        )

    def _drop_empty_exports(self) -> None:
        """An app writes an empty file for a sensor that gave nothing."""
        if any(file.device is not GENERIC for file in self.files):
            for file in self.streams:
                if file.role == "table" and not file.head.strip():
                    self.files.remove(file)
                    self.passed_over[file.path] = "empty"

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
        return not self.labels and any(file.device is not GENERIC for file in self.files)

    def with_exports(self) -> "Contents":
        whole = Contents(self.folder, [*self.files], {**self.passed_over})
        for folder in subfolders(self.folder):
            inner = Contents.of(folder)
            if inner.is_export and not folder.with_name(f"{folder.name}.zip").exists():
                whole._merge(inner, export=folder.name.casefold())
            else:
                whole.passed_over[folder] = "a folder that is no device's export, or has its zip"
        return whole

    def recording(
        self, description: Description, ambiguous_devices: Collection[str]
    ) -> RecordingSources | None:
        files = []
        for file in self.streams:  # CSV without a time is refused on reading, with the fix
            path, described = file.path, file.name in description.streams
            optional = archives.suffix_of(path) in (".txt", ".xlsx") or archives.is_packed(path)
            if file.role == "table" and optional and not described and not has_time_column(file):
                self.passed_over[path] = UNREAD + "a table with a time column, nor labels"
            else:
                files.append(file)
        if self.labels and not files:
            raise HarlabError(
                f"{self.folder} has labels but no stream. Add its signals or move it away."
            )
        if not files:
            return None
        streams: dict[str, SensorSource | MediaSource] = {}
        embedded_labels: list[LabelSource] = []
        aliases: dict[str, str] = {}
        groups = streams_in(files, description, ambiguous_devices, self.passed_over.__setitem__)
        self.warnings = list(unjoined_warnings(groups, description))
        for name, group in groups.items():
            paths, role = tuple(file.path for file in group), group[0].role
            if len(group) == 1:
                aliases[group[0].name] = name
            if group[0].device_name:
                aliases[group[0].device_name] = name
            if role == "capture":
                sources, markers = mocap.sources(paths[0], name)
                streams, embedded_labels = streams | sources, embedded_labels + markers
            elif role in ("video", "audio"):
                streams[name] = MediaSource(paths, role)
            else:
                streams[name] = SensorSource(paths, partial(chunks.read_chunks, paths, name))
                if has_column(group[0], LABEL_COLUMNS):
                    read = partial(chunks.read_label_column, paths, name)
                    embedded_labels.append(LabelSource(paths, read, name))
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
        named = [file for file in self.labels if archives.stem_of(file.path) in _LABEL_FILES]
        plain = [
            file for file in named if file.path.suffix.casefold() in (".csv", ".tsv", ".parquet")
        ]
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
