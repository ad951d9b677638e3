"""The files under DATA, with what harlab's own reading of the folder says of each."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from harlab.apps.anonymise.label_rows import Roster, StreamFile
from harlab.apps.anonymise.private import Untreatable
from harlab.apps.anonymise.removals import Removals
from harlab.apps.anonymise.rows import TableSettings
from harlab.datasets import layout_of, named_files
from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.description import FILE_NAME, StreamDescription, read_description
from harlab.io.formats import LABEL_FILES
from harlab.io.sources import MediaSource, RecordingSources
from harlab.io.tables import workbooks

log = logging.getLogger(__name__)

LABEL_FOLDER = "__labels"
"""Where a label folder from outside DATA goes. Readers take no such name for a subject."""


def _root_of(data: Path) -> Path:
    """The copy begins at the folder whose `dataset.yaml` describes DATA, where there is one."""
    folder = data if data.is_dir() else data.parent
    described = (above for above in (folder, *folder.parents[:2]) if (above / FILE_NAME).is_file())
    return named_files.root_of(data) or next(described, folder)


def _walk(path: Path) -> Iterator[Path]:
    """Links, hidden folders and folders that cannot be listed count as files, to be left out."""
    if path.is_symlink() or not path.is_dir():
        yield path
        return
    try:
        children = sorted(path.iterdir())
    except PermissionError:
        yield path
        return
    for child in children:
        yield from [child] if child.name.startswith(".") else _walk(child)


def _matches(name: str, pattern: str) -> bool:
    """A pattern may match any run of the path's folders and name."""
    pattern = pattern.replace("\\", "/").strip("/")
    return fnmatchcase(f"/{name}/".casefold(), f"*/{pattern}/*".casefold())


class Originals:
    def __init__(self, data: Path, dataset: str | Path | None, unwanted: Sequence[str]) -> None:
        if not data.exists():
            raise HarlabError(f"{data}: no such file or folder.")
        self.data, self._given, self._unwanted = data.resolve(), unwanted, list(unwanted)
        self.root = _root_of(self.data)
        self.description = read_description(self.root, dataset)
        self.is_described = dataset is not None or (self.root / FILE_NAME).is_file()
        folder = self.description.label_folder
        self.label_folder = Path(folder).resolve() if folder else None
        self.recordings = self._listed()
        self._settings: dict[Path, StreamDescription] = {}
        self._labels: dict[Path, list[RecordingSources]] = {}
        self._chapters_before: dict[Path, Sequence[Path]] = {}
        for recording in self.recordings:
            self._index(recording)
        self._roster: Roster | None = None
        labels_above = sorted(p for p in self._labels if p.parent in self.data.parents)
        self.root = min([self.root, *(path.parent for path in labels_above)])
        self.files = {self.name_of(path): path for path in (*_walk(self.data), *labels_above)}
        self.files.pop(FILE_NAME, None)
        inner = {path.parent for path in self.files.values() if path.name == FILE_NAME}
        self._other_data_folders = inner - {self.label_folder}
        if self.label_folder:
            tables = [
                self.label_folder / r.subject / r.name / "labels.csv" for r in self.recordings
            ]
            self.files |= {self.name_of(path): path for path in tables if path.is_file()}

    def _listed(self) -> list[RecordingSources]:
        try:
            return layout_of(self.data, self.description).recordings
        except HarlabError as error:
            log.warning("%s Each file is treated on its own.", error)
            return []

    def _index(self, recording: RecordingSources) -> None:
        for name, source in recording.streams.items():
            for number, path in enumerate(source.paths):
                whole = path.parent if workbooks.is_sheet(path) else path
                if archives.stem_of(path) != "metadata":
                    self._settings.setdefault(whole, self.description.of_stream(name))
                if isinstance(source, MediaSource):
                    self._chapters_before[path] = source.paths[:number]
        if recording.labels and not recording.labels.stream:
            for path in recording.labels.paths:
                self._labels.setdefault(path, []).append(recording)

    def name_of(self, path: Path) -> str:
        """Its path within the copy."""
        if path.is_relative_to(self.root) or not self.label_folder:
            return path.relative_to(self.root).as_posix()
        return (LABEL_FOLDER / path.relative_to(self.label_folder)).as_posix()

    def is_read(self, path: Path) -> bool:
        return path in self._settings or path in self._labels

    def is_labels(self, path: Path) -> bool:
        return path in self._labels

    def chapters_before(self, path: Path) -> Sequence[Path]:
        return self._chapters_before.get(path, ())

    def settings_of(self, path: Path, is_labels: bool) -> TableSettings:
        if is_labels:
            stream = StreamDescription(encoding=self.description.of_labels().encoding)
            row_filter = partial(self._roster.row_filter, path) if self._roster else None
            return TableSettings(stream, True, row_filter)
        stream = self._settings.get(path) or self.description.of_stream(archives.stem_of(path))
        return TableSettings(stream)

    def version_of_table(self, path: Path) -> object:
        """What its copy depends on, beside its content."""
        streams = [self.settings_of(path, is_labels).stream for is_labels in (False, True)]
        return streams, self.is_read(path), self._roster and self._roster.digest

    def streams_and_others(self) -> tuple[list[str], list[str]]:
        """The names of the files. A chapter comes after those that it follows."""
        names = sorted(self.files, key=lambda name: len(self.chapters_before(self.files[name])))
        streams = {self.name_of(archives.on_disk(path)) for path in self._settings}
        return [n for n in names if n in streams], [n for n in names if n not in streams]

    def keep_labels_to(self, copied: Collection[str]) -> None:
        """To the recordings of which a stream is among these files of the copy."""
        known, kept = [], []
        for recording in self.recordings:
            paths = [path for source in recording.streams.values() for path in source.paths]
            files = [StreamFile(recording.subject, recording.name, path) for path in paths]
            known += files
            if any(self.name_of(archives.on_disk(path)) in copied for path in paths):
                kept += files
        for path in (Path(name) for name in copied if name not in self.files):  # of earlier runs
            if len(path.parts) > 2 and archives.stem_of(path) not in LABEL_FILES:
                kept.append(StreamFile(path.parts[0], path.parts[1], self.root / path))
        self._roster = Roster(self.root, known, kept)

    def is_unwanted(self, name: str) -> bool:
        return any(_matches(name, pattern) for pattern in self._unwanted)

    def recall_patterns(self, removals: Removals, copied: Iterable[str]) -> None:
        """Those of earlier runs hold too."""
        if removals.hidden_patterns:
            self._unwanted = [*self._given, *removals.patterns_for(self._names(copied))]

    def _names(self, copied: Iterable[str]) -> list[str]:
        names = [*self.files, *copied]
        for path in self.files.values():
            if path.suffix.casefold() == ".zip" and path.is_file():
                with suppress(HarlabError):
                    names += map(self.name_of, archives.members(path))
        return names

    def check_patterns(self, removals: Removals, copied: Iterable[str]) -> None:
        """A misspelt pattern would let a file through that was meant to stay behind."""
        new = [pattern for pattern in self._given if not removals.has_pattern(pattern)]
        names = self._names(copied) if new else []
        for pattern in new:
            if not any(_matches(name, pattern) for name in names):
                raise HarlabError(
                    f"--leave-out {pattern} matches no file. Paths count from {self.root}."
                )

    def check_wanted(self, path: Path) -> None:
        if self.is_unwanted(self.name_of(path)):
            raise Untreatable("--leave-out names it")
        if not self.is_described and (inner := self._other_data_folders & {*path.parents}):
            raise Untreatable(
                f"{min(inner)} has a {FILE_NAME} of its own; give that folder as DATA"
            )
        if self._roster and not self._roster.needs(path, self._labels.get(path, ())):
            raise Untreatable("no stream that it labels is in the copy")
        if path.name.startswith((".", "~$")) or "__MACOSX" in path.parts:
            raise Untreatable("it is hidden")
        if (file := archives.on_disk(path)).is_symlink() or path.is_symlink():
            raise Untreatable("it is a link; put the file or folder itself there")
        if not file.is_file() or (file != path and file.suffix.casefold() != ".zip"):
            raise Untreatable("it is no ordinary file, or cannot be opened")
