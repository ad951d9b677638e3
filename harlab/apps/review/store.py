"""The labels under review: each recording's spans with their revision, and the classes."""

import hashlib
import json
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from harlab.apps.review.folder import LabelFolder
from harlab.apps.review.spans import check_edit, class_name
from harlab.apps.review.tables import LabelTables, Rename, dropped_keys, key_of
from harlab.data.truth import class_order, spans_of
from harlab.datasets.assembly import renamed
from harlab.errors import HarlabError, unknown
from harlab.recording import MARKS, Interval, Recording, Span, label_key, merge_intervals

MAX_CLASSES = 1000
"""That can be added by hand."""


class Conflict(HarlabError):
    """The edit clashes with what is stored. `details` say what the page can do about it."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


@dataclass
class Labels:
    """One recording's labels, as the page shows them."""

    version: object
    rename: Rename
    spans: list[Span] = field(default_factory=list)
    written: Set[str] = frozenset()
    """The keys of its labels, before `rename`."""
    error: str = ""
    """Why they cannot be read."""

    def __post_init__(self) -> None:
        self.revision = digest([(span.start, span.end, span.values) for span in self.spans])
        self.spellings: dict[str, str] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        """By the key of each class."""
        for span in self.spans:
            if (key := key_of(span)) and not span.mark:
                self.seconds[key] += span.end - span.start
                self.spellings.setdefault(key, span.values["label"])
        dropped = dropped_keys(self.rename)
        self.truth = [span for span in self.spans if not span.mark and key_of(span) not in dropped]
        """What `fit` trains on."""
        stretches = merge_intervals((span.start, span.end) for span in self.truth)
        self.labelled_seconds = sum(end - start for start, end in stretches)


class LabelStore:
    """Safe to use from several threads. It notices what an editor does to the folder."""

    def __init__(self, folder: LabelFolder) -> None:
        self.folder, self._tables = folder, LabelTables(folder)
        self._loaded: dict[str, Labels] = {}
        self.lock = threading.RLock()
        self.version = 0
        """Rises with every change to the spans or the classes."""
        self.on_change: Callable[[str, Sequence[Span]], None] = lambda name, truth: None

    def _current(self, recording: Recording, reread: bool = False) -> Labels:
        version, rename = self._tables.version(recording), self._tables.rename
        before = self._loaded.get(str(recording))
        if before and not reread and (before.version, before.rename) == (version, rename):
            return before
        # What `rename` drops from a table of the folder is shown: it is a cluster without a name.
        applied = {key: new for key, new in rename.items() if new or version is None}
        try:
            spans = self._tables.read(recording)
            labels = Labels(version, rename, [*renamed(spans, applied)], {*map(key_of, spans)})
        except HarlabError as error:
            labels = Labels(version, rename, error=str(error))
        self._loaded[str(recording)] = labels
        if before and (before.spans, before.truth) != (labels.spans, labels.truth):
            self.version += 1
            self.on_change(str(recording), labels.truth)
        return labels

    def load(self, recording: Recording) -> Labels:
        if str(recording) not in self._loaded and self._tables.version(recording) is None:
            with suppress(HarlabError):  # the data's own labels may take long, so not under lock
                self._tables.read(recording)
        with self.lock:
            return self._current(recording)

    def load_all(self, stop: threading.Event | None = None) -> dict[str, Labels]:
        was_complete = len(self._loaded) == len(self.folder.recordings)
        for recording in self.folder.dataset.recordings:
            if not (stop and stop.is_set()):
                self.load(recording)
        with self.lock:
            self.version += not was_complete
            return dict(self._loaded)

    def loaded(self) -> dict[str, Labels]:
        """The labels that have been read so far, brought up to date."""
        with self.lock:
            return {name: self._current(self.folder.recordings[name]) for name in [*self._loaded]}

    def came_with_labels(self) -> bool:
        """Whether any recording that has been read has labels in the data itself."""
        return any(
            spans_of(self.folder.recordings[name])
            for name, labels in self.loaded().items()
            if labels.spans and not labels.error
        )

    def labels(self, recording: Recording) -> Labels:
        if (labels := self.load(recording)).error:
            raise HarlabError(labels.error)
        return labels

    def save(
        self, recording: Recording, revision: object, spans: list[Span], extent: Interval
    ) -> Labels:
        """Replaces the spans of `revision`. They are on disk when this returns."""
        self.labels(recording)
        with self.lock:
            before = self._current(recording, reread=True)
            if before.revision == revision and not before.error:
                check_edit(spans, before.spans, extent, self._class_names())
                self._make_way(recording, before.written, {*map(key_of, spans)})
                now = self._current(recording)
                if now.revision == revision and self._tables.write(recording, spans, now.version):
                    saved = self._current(recording, reread=True)
                    self._class_names()
                    return saved
            stored = self.labels(recording)
            raise Conflict(
                f"The labels of {recording} were changed in another tab or in an editor.",
                revision=stored.revision,
                spans=stored.spans,
            )

    def _make_way(self, recording: Recording, keys_before: Set[str], keys: Set[str]) -> None:
        """Writes out the entries of `rename` that would clash with a table of these `keys`.

        Those would rename one of its classes, or lose their last label, which `fit` takes for a
        misspelling.
        """
        for key in (keys_before | keys) & self._tables.rename.keys():
            others = (self.load(r) for r in self.folder.dataset.recordings if r is not recording)
            is_used_elsewhere = any(key in labels.written or labels.error for labels in others)
            if key not in self._unnamed() and (key in keys or not is_used_elsewhere):
                self._write_out(key)

    def _unnamed(self) -> set[str]:
        """The classes that `rename` drops, as it does clusters until they are named."""
        return dropped_keys(self._tables.rename) & self._class_names().keys()

    def _write_out(self, key: str) -> None:
        self._check_all_readable()
        self._tables.write_out(key)

    def _check_all_readable(self) -> None:
        for labels in self.load_all().values():
            if labels.error:
                raise HarlabError(labels.error)

    def finish_renames(self) -> None:
        with self.lock, suppress(HarlabError):  # an unreadable table is reported by itself
            self._class_names()
            self._tables.finish_renames()

    def _class_names(self) -> dict[str, str]:
        """By key, in the order of the number keys. Classes that are new in a table come last."""
        rename, names = self._tables.rename, dict[str, str]()
        targets = {label_key(new): new for new in rename.values() if new}
        spellings = {k: v for labels in self._loaded.values() for k, v in labels.spellings.items()}
        for name in self.folder.record.classes:
            key = label_key(name)
            name = targets.get(key) or rename.get(key) or name
            names.setdefault(label_key(name), name)
        for key in sorted(spellings.keys() - names.keys(), key=class_order):
            names[key] = spellings[key]
        self._set_classes(names.values())
        return names

    def _set_classes(self, names: Iterable[str]) -> None:
        if (classes := list(names)) != (before := self.folder.record.classes):
            self.folder.record.classes = classes
            try:
                self.folder.save_record()
            except OSError:
                self.folder.record.classes = before
                raise
            self.version += 1

    def classes(self) -> list[dict[str, Any]]:
        with self.lock:
            seconds = Counter[str]()
            for labels in self.loaded().values():
                seconds.update(labels.seconds)
            unnamed = self._unnamed()
            return [
                {"name": name, "seconds": round(seconds[key], 3), "trained": key not in unnamed}
                for key, name in self._class_names().items()
            ]

    def add_class(self, name: object) -> None:
        key = label_key(name := class_name(name))
        with self.lock:
            if key in (names := self._class_names()):
                return
            if len(names) >= MAX_CLASSES:
                raise HarlabError(f"There are {MAX_CLASSES:,} classes already, which is the limit.")
            if key in self._tables.rename:  # or `fit` would read it as another class
                self._write_out(key)
            self._set_classes([*self._class_names().values(), name])

    def offer_classes(self, names: Sequence[str]) -> None:
        """Adds those of a model or of `dataset.yaml`, each only the first time."""
        with self.lock:
            record = self.folder.record
            barred = {*map(label_key, record.offered), *MARKS, *self._tables.rename}
            new = [name for name in names if label_key(name) not in barred]
            if new:
                record.offered += new
                record.classes = [*self._class_names().values(), *new]
                self._class_names()
                self.folder.save_record()
                self.version += 1

    def new_names(self) -> dict[str, str]:
        """By the key of each name that no class has any more."""
        with self.lock:
            in_use = set(map(label_key, self.folder.record.classes))
            return {k: name for k, name in self.folder.record.renamed.items() if k not in in_use}

    def _known_key(self, name: object) -> str:
        if (key := label_key(name := class_name(name))) not in (names := self._class_names()):
            raise unknown("class", name, names.values())
        return key

    def remove_class(self, name: object) -> None:
        self._check_all_readable()
        with self.lock:
            key = self._known_key(name)
            if users := [name for name, labels in self.loaded().items() if key in labels.seconds]:
                raise HarlabError(
                    f"{name} is used in {users[0]}. Relabel or delete its spans first."
                )
            self._set_classes(name for other, name in self._class_names().items() if other != key)

    def rename_class(self, old: object, new: object, merge: bool = False) -> None:
        """In every recording at once: first by an entry in `rename`, and then table by table."""
        new_key = label_key(new := class_name(new))
        self._check_all_readable()
        with self.lock:
            old_key, names, unnamed = self._known_key(old), self._class_names(), self._unnamed()
            marks = {span.mark for labels in self.loaded().values() for span in labels.spans}
            if marks & {old_key, new_key}:
                raise HarlabError("The tables hold a timeline's rows of that name. Delete those.")
            if new_key in unnamed:
                raise HarlabError(f"{new} is not trained on. Give it an activity's name first.")
            if new_key != old_key and new_key in names:
                if not merge:
                    raise Conflict(f"There is a class {names[new_key]} already.", merge=True)
                new = names[new_key]
            for key, target in self._tables.rename.items():
                if key not in unnamed and {key, label_key(target or "")} & {old_key, new_key}:
                    self._tables.write_out(key)
            self._tables.set_rename(names[old_key], new, moves_description=True)
            record = self.folder.record
            earlier = [key for key, name in record.renamed.items() if label_key(name) == old_key]
            record.renamed |= dict.fromkeys([*earlier, old_key], new)
            self.folder.save_record()
            self.loaded()
            self._class_names()
            self._tables.write_out(old_key)
            self.loaded()
