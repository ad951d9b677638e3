"""The label tables of a review, and the `rename` in `dataset.yaml` that `fit` applies to them.

Every step here replaces one file, and leaves a folder that `fit` reads in one consistent way.
"""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harlab.apps.review.folder import LabelFolder
from harlab.apps.review.spans import DECIMALS, in_order, storable
from harlab.data.truth import spans_of
from harlab.datasets.assembly import renamed
from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.annotations.labels import read_labels
from harlab.io.description import Description, TimeDescription
from harlab.io.tables.times import NS
from harlab.recording import Recording, Span, label_key
from harlab.settings import read_yaml
from harlab.training.label_folder import spans_as_csv

Rename = dict[str, str | None]
"""By `label_key`: the new name, or None for a label that is dropped."""


class _Overtaken(Exception):
    """An editor saved the table first."""


def key_of(span: Span) -> str:
    return label_key(span.values.get("label", ""))


def dropped_keys(rename: Rename) -> set[str]:
    """The names that no span has once `rename` is applied, because it drops them."""
    targets = {label_key(new) for new in rename.values() if new}
    return {key for key, new in rename.items() if not new} - targets


class LabelTables:
    def __init__(self, folder: LabelFolder) -> None:
        self._folder = folder
        self._rename: tuple[object, Rename] = (None, {})

    def version(self, recording: Recording) -> object:
        """Changes with the recording's table. None while it has the data's own labels."""
        return _version(self._folder.table_of(recording))

    def read(self, recording: Recording) -> list[Span]:
        """As written, before `rename`."""
        if not (table := self._folder.table_of(recording)).is_file():
            return in_order(map(storable, spans_of(recording)))
        if (spans := _spans_in_seconds(table)) is not None:
            return in_order(map(storable, spans))
        # Someone has written dates, and placing those takes the streams.
        [dated] = (r for r in self._folder.with_tables().recordings if str(r) == str(recording))
        return in_order(map(storable, spans_of(dated)))

    def write(self, recording: Recording, spans: Sequence[Span], version: object) -> bool:
        """False, with nothing written, if the table is no longer at `version`."""
        self._folder.remember(recording)
        if version is None and self._folder.dataset.has_null_time(recording):
            self._exempt_if_unlabelled(recording)
        return self._write(self._folder.table_of(recording), spans, version)

    def _exempt_if_unlabelled(self, recording: Recording) -> None:
        """Under `unlabelled: as-null`, its first span would make all its other time null."""
        if not spans_of(recording):
            description = read_yaml(self._folder.description_file)
            entry = description.setdefault("recordings", {}).setdefault(str(recording), {})
            entry["unlabelled"] = "ignore"
            self._folder.save_description(description)

    def _write(self, table: Path, spans: Sequence[Span], version: object) -> bool:
        # A column `label` keeps the reader from taking another, such as `activity`, for it.
        rows = [Span(span.start, span.end, {"label": "", **span.values}) for span in spans]
        text = spans_as_csv(rows, decimals=DECIMALS) if rows else "start,end,label\n"
        try:
            with self._folder.writing(table) as scratch:
                scratch.write_text(text, encoding="utf-8", newline="")
                _check_reads_back(scratch, spans)
                if _version(table) != version:
                    raise _Overtaken
        except _Overtaken:
            return False
        return True

    @property
    def rename(self) -> Rename:
        path = self._folder.description_file
        if (version := archives.version_of(path)) != self._rename[0]:
            entries = Description.parse(read_yaml(path), path).rename
            self._rename = version, {label_key(old): new for old, new in entries.items()}
        return self._rename[1]

    def set_rename(self, old: str, new: str, moves_description: bool = False) -> None:
        """From this one write on, `fit` reads every `old` as `new`."""
        self._mark_unfinished(label_key(old))
        description = self._without_entry(label_key(old))
        description["rename"] = {**description.get("rename", {}), old: new}
        texts = description.get("classes", {}) if moves_description else {}
        for name in [name for name in texts if label_key(name) == label_key(old)]:
            texts.setdefault(new, texts.pop(name))
        self._folder.save_description(description)

    def _without_entry(self, key: str) -> dict[str, Any]:
        description = read_yaml(self._folder.description_file)
        entries = description.pop("rename", {})
        kept = {old: new for old, new in entries.items() if label_key(old) != key}
        return description | ({"rename": kept} if kept else {})

    def _mark_unfinished(self, key: str) -> None:
        if key not in self._folder.record.renaming:
            self._folder.record.renaming.append(key)
            self._folder.save_record()

    def write_out(self, key: str) -> None:
        """Applies an entry of `rename` to the tables and removes it. `fit` sees no change."""
        if key not in self.rename:
            return
        self._mark_unfinished(key)
        if (new := self.rename[key]) and label_key(new) != key and label_key(new) in self.rename:
            # The new name is renamed in turn, so the tables hold a stand-in until that is done.
            self.set_rename(stand_in := uuid.uuid4().hex, new)
            self._replace_entry(key, stand_in)
            self.write_out(label_key(new))
            self.write_out(stand_in)
        else:
            self._replace_entry(key, new)

    def _replace_entry(self, key: str, new: str | None) -> None:
        for recording in self._folder.dataset.recordings:
            is_done = False
            while not is_done:  # again, if an editor saved the table meanwhile
                version, spans = self.version(recording), self.read(recording)
                changed = list(renamed(spans, {key: new}))
                is_done = changed == spans or self.write(recording, changed, version)
        for table in self._folder.other_tables():
            version, others = _version(table), _spans_in_seconds(table)
            changed = list(renamed(others or [], {key: new}))
            if others is None or (changed != others and not self._write(table, changed, version)):
                raise HarlabError(f"{table} cannot be changed. Review the data that it is for.")
        self._folder.save_description(self._without_entry(key))
        self._folder.record.renaming.remove(key)
        self._folder.save_record()

    def finish_renames(self) -> None:
        """Goes on with what a killed process left. Until then, `rename` stands in for it."""
        for key in [*self._folder.record.renaming]:
            if self.rename.get(key):
                self.write_out(key)
        if self._folder.record.renaming:
            self._folder.record.renaming = []
            self._folder.save_record()


def _version(table: Path) -> object:
    return archives.version_of(table) if table.is_file() else None


def _spans_in_seconds(table: Path) -> list[Span] | None:
    """None where the table has dates or times of day."""
    labels = read_labels(table, TimeDescription(), None)
    if labels.starts.basis != "elapsed" or labels.starts.time_of_day:
        return None
    starts, ends = (labels.starts.ns / NS).tolist(), (labels.ends.ns / NS).tolist()
    return list(map(Span, starts, ends, labels.values))


def _check_reads_back(table: Path, spans: Sequence[Span]) -> None:
    """The reader knows many tools' exports, and must not take this table for one of them."""
    with suppress(HarlabError):
        stored = _spans_in_seconds(table) or []
        if len(stored) == len(spans) and all(
            abs(read.start - span.start) + abs(read.end - span.end) < 1e-6
            and span.values.items() <= read.values.items()
            for read, span in zip(stored, spans, strict=True)
        ):
            return
    raise HarlabError(
        "This edit is not saved, since `fit` would not read it back as it is. Change the text "
        "that was typed last."
    )
