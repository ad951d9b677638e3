"""The label tables of a review, and the `rename` in `dataset.yaml` that `fit` applies to them.

Every step here replaces one file, and leaves a folder that `fit` reads in one consistent way.
"""

import uuid
from collections.abc import Sequence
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


def key_of(span: Span) -> str:
    return label_key(span.values.get("label", ""))


class LabelTables:
    def __init__(self, folder: LabelFolder) -> None:
        self._folder = folder
        self._rename: tuple[object, Rename] = (None, {})

    def version(self, recording: Recording) -> object:
        """Changes with the recording's table. None while it has the data's own labels."""
        table = self._folder.table_of(recording)
        return archives.version_of(table) if table.is_file() else None

    def read(self, recording: Recording) -> list[Span]:
        """As written, before `rename`."""
        if not (table := self._folder.table_of(recording)).is_file():
            return in_order(map(storable, spans_of(recording)))
        labels = read_labels(table, TimeDescription(), None)
        if labels.starts.basis == "elapsed" and not labels.starts.time_of_day:
            starts, ends = (labels.starts.ns / NS).tolist(), (labels.ends.ns / NS).tolist()
            return in_order(map(storable, map(Span, starts, ends, labels.values)))
        # Someone has written dates, and placing those takes the streams.
        [dated] = (r for r in self._folder.with_tables().recordings if str(r) == str(recording))
        return in_order(map(storable, spans_of(dated)))

    def write(self, recording: Recording, spans: Sequence[Span], version: object) -> bool:
        """False, with nothing written, if the table is no longer at `version`."""
        self._folder.remember(recording)
        # A column `label` keeps the reader from taking another, such as `activity`, for it.
        rows = [Span(span.start, span.end, {"label": "", **span.values}) for span in spans]
        text = spans_as_csv(rows, decimals=DECIMALS) if rows else "start,end,label\n"
        try:
            with self._folder.writing(self._folder.table_of(recording)) as scratch:
                scratch.write_text(text, encoding="utf-8", newline="")
                _check_reads_back(scratch, spans)
                if self.version(recording) != version:
                    raise InterruptedError
        except InterruptedError:
            return False
        return True

    @property
    def rename(self) -> Rename:
        path = self._folder.description_file
        if (version := archives.version_of(path)) != self._rename[0]:
            entries = Description.parse(read_yaml(path), path).rename
            self._rename = version, {label_key(old): new for old, new in entries.items()}
        return self._rename[1]

    def set_rename(self, old: str, new: str | None, moves_description: bool = False) -> None:
        """From this one write on, `fit` reads every `old` as `new`."""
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

    def write_out(self, key: str) -> None:
        """Applies an entry of `rename` to the tables and removes it. `fit` sees no change."""
        if key not in self.rename:
            return
        new = self.rename[key]
        is_chained = new and label_key(new) != key and label_key(new) in self.rename
        # Where the new name is renamed in turn, the tables hold a stand-in until that is done.
        written = uuid.uuid4().hex if is_chained else new
        if written and is_chained:
            self.set_rename(written, new)
        for recording in self._folder.dataset.recordings:
            self._rewrite(recording, key, written)
        self._folder.save_description(self._without_entry(key))
        if new and written and is_chained:
            self.write_out(label_key(new))
            self.write_out(written)

    def _rewrite(self, recording: Recording, key: str, new: str | None) -> None:
        while True:  # again, if an editor saved the table meanwhile
            version, spans = self.version(recording), self.read(recording)
            changed = list(renamed(spans, {key: new}))
            if changed == spans or self.write(recording, changed, version):
                return


def _check_reads_back(table: Any, spans: Sequence[Span]) -> None:
    """The reader knows many tools' exports, and must not take this table for one of them."""
    labels = read_labels(table, TimeDescription(), None)
    rows = zip(labels.starts.ns / NS, labels.ends.ns / NS, labels.values, spans, strict=False)
    if len(labels.values) != len(spans) or not all(
        abs(start - span.start) + abs(end - span.end) < 1e-6
        and span.values.items() <= values.items()
        for start, end, values, span in rows
    ):
        raise HarlabError(
            "This edit is not saved, since `fit` would not read it back as it is. Change the "
            "text that was typed last."
        )
