"""A label table may cover many recordings. Its copy has the rows of those that the copy has."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harlab.apps.anonymise.coordinates import Rows
from harlab.apps.anonymise.folder import digest_of
from harlab.datasets.shared_labels import FILES, is_named, loosely
from harlab.io.sources import RecordingSources
from harlab.io.tables.columns import RECORDINGS, SUBJECTS
from harlab.io.tables.table import split_header

RowFilter = Callable[[Sequence[str]], bool]


class StreamFile(NamedTuple):
    subject: str
    recording: str
    path: Path


def _has(file: StreamFile, kind: str, cell: str) -> bool:
    if kind == "path":
        return is_named(file.path, cell)
    return loosely(getattr(file, kind)) == loosely(cell)


@dataclass(frozen=True)
class Roster:
    root: Path
    known: Collection[StreamFile]
    copied: Collection[StreamFile]
    """All files of each recording of which the copy has a stream."""

    @cached_property
    def digest(self) -> str:
        return digest_of(sorted(self.known), sorted(self.copied))

    @cached_property
    def _recordings(self) -> set[tuple[str, str]]:
        return {(file.subject, file.recording) for file in self.copied}

    def needs(self, table: Path, labelled: Collection[RecordingSources]) -> bool:
        """Whether a recording of the copy may have labels in the file, which `labelled` use."""
        if not labelled or any((r.subject, r.name) in self._recordings for r in labelled):
            return True
        return table.parent == self.root and bool(self.copied)  # those of an earlier run

    def _id_columns(self, names: Sequence[str], rows: Rows) -> dict[str, int]:
        """As for the reader, a column counts only if one of its cells names something known."""
        headers = [split_header(name)[0] for name in names]
        columns: dict[str, int] = {}
        for kind, spellings in (("subject", SUBJECTS), ("recording", RECORDINGS), ("path", FILES)):
            for column in (headers.index(name) for name in spellings if name in headers):
                cells = {row[column] for row in rows() if column < len(row)} - {""}
                if any(_has(file, kind, cell) for cell in cells for file in self.known):
                    columns.setdefault(kind, column)
        if len(columns) > 1:  # the files may then be videos that only the annotator had
            columns.pop("path", None)
        return columns

    def row_filter(self, table: Path, names: Sequence[str], rows: Rows) -> RowFilter | None:
        """None if the table names no subjects, recordings or files."""
        if not (columns := self._id_columns(names, rows)):
            return None
        copied: Iterable[StreamFile] = self.copied
        if "subject" not in columns and table.parent.parent == self.root:
            copied = [file for file in copied if file.subject == table.parent.name] or copied

        def ids_of(row: Sequence[str]) -> tuple[tuple[str, str], ...]:
            return tuple((kind, row[i]) for kind, i in columns.items() if any(row[i : i + 1]))

        wanted = {
            ids
            for ids in {*map(ids_of, rows())}
            if any(all(_has(file, kind, cell) for kind, cell in ids) for file in copied)
        }
        return lambda row: ids_of(row) in wanted
