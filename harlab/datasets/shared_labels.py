"""Label tables that cover several recordings, such as a corrected timeline."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from harlab.datasets.assembly import assemble
from harlab.datasets.contents import Contents
from harlab.dsp.timing import covered
from harlab.errors import HarlabError, listing, unknown
from harlab.io import archives
from harlab.io.annotations.labels import Labels, is_label_header, read_labels
from harlab.io.description import Description, TimeDescription
from harlab.io.formats import LABEL_FILES
from harlab.io.sources import LabelSource, RecordingSources
from harlab.io.tables import table
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS
from harlab.io.tables.times import NS
from harlab.recording import Interval, Recording, Signal, label_key

log = logging.getLogger(__name__)

FILES = ("file", "filename", "file_name")
"""Columns that name the file that a row labels."""

Roster = Mapping[str, Collection[str]]
"""The names of all recordings of a data folder, by subject."""


def table_among(
    paths: Iterable[Path], owners: tuple[str, ...], passed_over: dict[Path, str]
) -> Path | None:
    """The label table among files that lie above the recordings; the other tables get a reason.

    It needs one of the columns `owners`, if any are given.
    """
    tables = []
    for path in paths:
        name, suffix = archives.stem_of(path), archives.suffix_of(path)
        if name == "timeline" and suffix in table.SUFFIXES:
            passed_over[path] = "a timeline; call it labels.csv to train on it"
        elif name in LABEL_FILES or suffix in (".csv", ".tsv", ".txt"):
            if not Contents.of(path.parent, only=path).labels:
                continue
            headers = table.headers_in(table.head_of(path))
            if owners and not names_column(path, owners):
                passed_over[path] = "labels for nobody; add the columns subject and recording"
                log.warning("Passed over %s: %s.", path, passed_over[path])
            elif name in LABEL_FILES or any(map(is_label_header, headers)):
                tables.append(path)
    chosen = [path for path in tables if archives.stem_of(path) in LABEL_FILES] or tables
    if len(chosen) > 1:
        raise HarlabError(
            f"{chosen[0].parent} has several label tables: {listing(p.name for p in chosen)}. "
            "Let only the one to use be called `labels`, with its ending."
        )
    if not chosen:
        return None
    passed_over |= dict.fromkeys(tables, f"{chosen[0].name} holds the labels")
    del passed_over[chosen[0]]
    return chosen[0]


def names_column(path: Path, names: tuple[str, ...]) -> bool:
    """Whether the table's header has one of `names`."""
    return any({*names} & {*header} for header in table.headers_in(table.head_of(path)))


def names_files(path: Path, files: Collection[Path]) -> bool:
    """Whether a label table has rows for several of these files, as people or as files."""
    if not names_column(path, (*SUBJECTS, *FILES)):
        return False
    cells = re.split(r'"?[,;\t\r\n] *"?', table.head_of(path))
    named = {loosely(cell) for cell in {*cells}}
    return sum(bool(_spellings(file) & named) for file in files) > 1


def _spellings(file: Path) -> set[str]:
    return {loosely(file.name), loosely(archives.stem_of(file))}


def is_named(file: Path, cell: str) -> bool:
    """Whether `cell` is the end of the file's path, with or without the file's ending."""
    *folders, name = [part for part in re.split(r"[/\\]", cell) if part != "."] or [""]
    pairs = zip(reversed(folders), reversed(file.parent.parts), strict=False)
    return loosely(name) in _spellings(file) and all(label_key(a) == label_key(b) for a, b in pairs)


def extent_of(recording: Recording) -> Interval:
    """From its first sample to the end of its last."""
    stretches: list[Interval] = []
    for stream in recording.streams.values():
        if not stream.extra:
            if isinstance(loaded := stream.load(), Signal):
                stretches += covered(loaded.times)
            else:
                stretches.append((loaded.start, loaded.end))
    return min(start for start, _ in stretches), max(end for _, end in stretches)


@dataclass
class SharedLabels:
    """Gives each recording its own rows of the table beside it, or else of one above it."""

    description: Description
    list_roster: Callable[[], Roster]
    _parsed: dict[Path, Labels] = field(default_factory=dict)
    _overruled: set[Path] = field(default_factory=set)

    @cached_property
    def roster(self) -> Roster:
        return self.list_roster()

    def attach(self, sources: RecordingSources, above: Sequence[Path | None]) -> RecordingSources:
        """`above` are the tables in the folders above the recording, nearest first."""
        beside, tables = sources.labels, [path for path in above if path]
        if beside and not beside.stream:
            for path in {*tables} - self._overruled:
                self._overruled.add(path)
                log.warning(
                    "%s is not used for recordings that have labels of their own, such as %s/%s. "
                    "Remove theirs to use it.",
                    *(path, sources.subject, sources.name),
                )
            return replace(sources, labels=replace(beside, read=partial(self._beside, sources)))
        if not tables:
            return sources
        read = partial(self._above, sources, tables)
        return replace(sources, labels=LabelSource(tuple(tables), read))

    def _beside(
        self, sources: RecordingSources, settings: TimeDescription, timezone: str | None
    ) -> Labels:
        assert sources.labels
        labels = sources.labels.read(settings, timezone)
        return self._own_rows(labels, sources.labels.paths[0], sources, is_beside=True)

    def _above(
        self,
        sources: RecordingSources,
        tables: Sequence[Path],
        settings: TimeDescription,
        timezone: str | None,
    ) -> Labels:
        for path in tables:
            if path not in self._parsed:
                self._parsed[path] = read_labels(path, settings, timezone)
            labels = self._own_rows(self._parsed[path], path, sources, is_beside=False)
            if labels.values:
                break
        return labels

    def _own_rows(
        self, labels: Labels, path: Path, sources: RecordingSources, is_beside: bool
    ) -> Labels:
        kept = np.ones(len(labels.values), bool)
        if subjects := _column(labels, SUBJECTS):
            folder_of = _folders(subjects[1], self.roster)
            # One unknown name beside the streams is the annotator's word for this person.
            if not is_beside or len(folder_of) > 1 or any(folder_of.values()):
                _require_known(path, "subject", subjects[0], folder_of, self.roster)
                kept &= [folder_of[cell] == sources.subject for cell in subjects[1]]
        is_placed = is_beside or len(self.roster.get(sources.subject, ())) < 2
        if (files := _column(labels, FILES)) and not _column(labels, RECORDINGS):
            paths = [file for source in sources.streams.values() for file in source.paths]
            is_ours = {cell: any(is_named(file, cell) for file in paths) for cell in {*files[1]}}
            # The column may also name videos that only the annotator had.
            are_tables = all(archives.suffix_of(Path(cell)) in table.SUFFIXES for cell in is_ours)
            if not (is_beside or subjects) or (are_tables and any(is_ours.values())):
                kept &= [is_ours[cell] for cell in files[1]]
                is_placed = is_placed or not subjects
        if (recordings := _column(labels, RECORDINGS)) and kept.any():
            column, cells = recordings
            names = self.roster.get(sources.subject) or [sources.name]
            if not subjects:  # the table may cover others' recordings too
                names = [name for by_subject in self.roster.values() for name in by_subject]
            folder_of = _folders(np.array(cells, object)[kept], [*names, sources.name])
            # A column such as `trial` may also just count within one recording.
            if any(folder_of.values()) or (column == "recording" and len(folder_of) > 1):
                _require_known(path, "recording", column, folder_of, names)
                kept &= [folder_of.get(cell) == sources.name for cell in cells]
                is_placed = True
        if not is_placed and kept.any():
            kept &= self._during(labels, path, sources)
        left_out = dict(labels.left_out)
        if len(kept) and not kept.any():
            left_out[f"all rows of {path.name}"] = "they are of other recordings"
        starts, ends = (replace(edge, ns=edge.ns[kept]) for edge in (labels.starts, labels.ends))
        values = [row for row, is_kept in zip(labels.values, kept, strict=True) if is_kept]
        return replace(labels, starts=starts, ends=ends, values=values, left_out=left_out)

    def _during(self, labels: Labels, path: Path, sources: RecordingSources) -> np.ndarray:
        """Where no column names the recording, only dates can tell which one a row is of."""
        recording = assemble(replace(sources, labels=None), self.description)
        if labels.starts.basis == "elapsed" or (origin := recording.origin()) is None:
            raise HarlabError(
                f"{path} does not say which recording of {sources.subject} a row is of. Add a "
                f"column `recording` that holds {listing(self.roster[sources.subject], 4)}."
            )
        first, last = (origin + round(edge * NS) for edge in extent_of(recording))
        return (labels.ends.ns > first) & (labels.starts.ns < last)


def _column(labels: Labels, candidates: tuple[str, ...]) -> tuple[str, list[str]] | None:
    """The name and cells of the first of `candidates` that is filled anywhere."""
    for name in candidates:
        if any(cells := [row.get(name, "") for row in labels.values]):
            return name, cells
    return None


def loosely(name: str) -> str:
    """As a spreadsheet may have written it: in another case, or as a number without its zeros."""
    return re.sub(r"^0*(\d+)(?:\.0)?$", r"\1", label_key(name))


def _folders(cells: Iterable[str], names: Collection[str]) -> dict[str, str | None]:
    spellings = {loosely(name): name for name in names} | {name: name for name in names}
    return {cell: spellings.get(cell) or spellings.get(loosely(cell)) for cell in {*cells}}


def _require_known(
    path: Path, what: str, column: str, folder_of: Mapping[str, str | None], known: Collection[str]
) -> None:
    if "" in folder_of:
        raise HarlabError(f"{path}: some rows have no {column}. Fill it in on every row.")
    if strangers := sorted(cell for cell, folder in folder_of.items() if folder is None):
        raise HarlabError(
            f"{path}, column {column}: {unknown(what, strangers[0], sorted({*known}))} Correct or "
            f"remove the rows of {listing(strangers, 6)}, or remove the column if all rows are of "
            "one recording."
        )
