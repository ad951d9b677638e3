"""The label folder of a review: whether it may be used, how it starts, and whose data it is for.

It holds `dataset.yaml`, a `SUBJECT/RECORDING/labels.csv` for each recording that was edited, and
`review.json`, which only `review` reads.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from harlab.datasets import open_dataset
from harlab.datasets.assembly import table_in
from harlab.errors import HarlabError, listing
from harlab.files import replacing
from harlab.io import archives, descriptions
from harlab.io.description import FILE_NAME, read_description
from harlab.recording import Dataset, Recording
from harlab.training import label_folder, run_folder
from harlab.training.label_folder import MARKER_FILE, REVIEW_FILE

_DIGEST_BYTES = 2**16
_MOST_COMPARED = 50


class Record(BaseModel):
    """The contents of `review.json`."""

    data: str = ""
    """Where the data was when it was last reviewed."""
    described_by: dict[str, str] = {}
    """The path and digest of the `dataset.yaml` that the folder's own was copied from."""
    recordings: dict[str, list[str]] = {}
    """Every recording that was offered. An edited one has a digest of each stream's first file."""
    classes: list[str] = []
    """In the order of the number keys."""
    renaming: list[str] = []
    """The entries of `rename` that are being applied to the tables."""
    renamed: dict[str, str] = {}
    """By `label_key`, what a class is called now. A model may still give the earlier name."""
    offered: list[str] = []
    """The classes that a model or `dataset.yaml` has added, so that a removed one stays away."""


class LabelFolder:
    """The caller holds the folder's lock; see `opened`."""

    def __init__(self, data: Path, path: Path, dataset: str | Path | None) -> None:
        self.data, self.path, self.notes = data, path, list[str]()
        self.description_file = path / FILE_NAME
        self.record = _read_record(path)
        self.dataset = self._go_on(dataset) if has_labels(path) else self._start(dataset)
        """With the data's own labels, as they are written: no `label_folder`, and no `rename`."""
        self.recordings = {str(recording): recording for recording in self.dataset.recordings}
        self._check_same_data()
        self.record.data = str(data.resolve())
        self.record.recordings = {name: [] for name in self.recordings} | self.record.recordings
        self.save_record()

    def table_of(self, recording: Recording) -> Path:
        return table_in(self.path, recording.subject, recording.name)

    def other_tables(self) -> list[Path]:
        """Those of recordings outside the data, as when one subject of many is reviewed."""
        tables = {*self.path.glob("*/*/labels.csv")}
        return sorted(tables - {*map(self.table_of, self.dataset.recordings)})

    def _open(self, label_folder: str | None) -> Dataset:
        description = read_description(self.path, self.description_file)
        if Path(description.label_folder or "/").resolve() != self.path.resolve():
            raise HarlabError(
                f"{self.description_file} should say `label_folder: .`, or `fit` would not read "
                "the labels beside it."
            )
        changes: dict[str, Any] = {"label_folder": label_folder, "rename": {}}
        return open_dataset(self.data, description.model_copy(update=changes))

    def with_tables(self) -> Dataset:
        """As `dataset`, with the tables that the folder holds now."""
        return self._open(str(self.path.absolute()))

    def _start(self, dataset: str | Path | None) -> Dataset:
        """`dataset.yaml` comes last, so a start that was killed is made again."""
        source = open_dataset(self.data, dataset)
        described_by = descriptions.path_of(dataset) if dataset else _own_description(self.data)
        self.record.described_by = {str(described_by.resolve()): _digest(described_by)}
        self.save_record()
        if earlier := source.description.get("label_folder"):
            for recording in source.recordings:
                table = table_in(Path(str(earlier)), recording.subject, recording.name)
                if table.is_file() and not self.table_of(recording).exists():
                    with self.writing(self.table_of(recording)) as scratch:
                        scratch.write_bytes(table.read_bytes())
        self.save_description({**source.description, "label_folder": "."})
        return self._open(None) if earlier or source.description.get("rename") else source

    def _go_on(self, dataset: str | Path | None) -> Dataset:
        known = {*self.record.described_by, str(self.description_file.resolve())}
        if dataset and str(descriptions.path_of(dataset).resolve()) not in known:
            raise HarlabError(
                f"{self.path} was not started from {dataset}, and goes on with its own "
                f"{FILE_NAME}. Leave out --dataset, or choose another --out."
            )
        for source, digest in self.record.described_by.items():
            if Path(source).is_file() and _digest(Path(source)) != digest:
                self.notes.append(
                    f"{source} has changed since these labels were begun, but only "
                    f"{self.description_file} counts. Make the same change there, and start again."
                )
                self.record.described_by[source] = _digest(Path(source))
        return self._open(None)

    def _check_same_data(self) -> None:
        """The data may have moved, and may have gained or lost recordings and streams."""
        known = self.record.recordings or {
            table.parent.relative_to(self.path).as_posix(): []
            for table in self.path.glob("*/*/labels.csv")
        }
        refusal = f"{self.path} holds the labels of other data"
        refusal += f" ({self.record.data})" * bool(self.record.data)
        if known and not known.keys() & self.recordings.keys():
            raise HarlabError(
                f"{refusal}: {self.data} has none of the recordings {listing(known, 3)}. Choose "
                "another --out, or give a data folder that holds them too."
            )
        edited = [name for name in self.recordings if known.get(name)][:_MOST_COMPARED]
        changed = [
            name for name in edited if not {*known[name]} & {*_digests(self.recordings[name])}
        ]
        if changed and self.record.data != str(self.data.resolve()):
            raise HarlabError(
                f"{refusal}: the files of {listing(changed, 3)} differ. Choose another --out."
            )
        for name in changed:
            known[name] = _digests(self.recordings[name])
        if changed:
            self.notes.append(
                f"The files of {listing(changed, 3)} have changed since they were labelled. Check "
                "that the labels still fit."
            )

    def remember(self, recording: Recording) -> None:
        """Notes whose files these are, before the recording's first table is written."""
        if not self.record.recordings[str(recording)]:
            self.record.recordings[str(recording)] = _digests(recording)
            self.save_record()

    def save_record(self) -> None:
        with self.writing(self.path / REVIEW_FILE) as scratch:
            scratch.write_text(self.record.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def save_description(self, description: dict[str, Any]) -> None:
        text = yaml.safe_dump(description, allow_unicode=True, sort_keys=False)
        with self.writing(self.description_file) as scratch:
            scratch.write_text(text, encoding="utf-8")

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yields a scratch file, which then replaces `path` in a way that survives a power cut.

        Scratch files lie at the top, where the next lock clears those of a killed process.
        """
        with replacing(path, self.path / f".{uuid.uuid4().hex}{path.suffix}") as scratch:
            yield scratch
        for folder in path.parents if os.name == "posix" else ():  # Windows opens no folder
            if folder.is_relative_to(self.path):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)


@contextmanager
def opened(data: Path, out: Path, dataset: str | Path | None = None) -> Iterator[LabelFolder]:
    """Starts the folder or goes on with it, and keeps other commands from writing to it."""
    label_folder.check_apart(out, data)
    run_folder.check_apart(out, data)
    _check_not_foreign(out)
    with run_folder.locked(out):
        yield LabelFolder(data, out, dataset)


def has_labels(folder: Path) -> bool:
    _check_not_foreign(folder)
    return (folder / FILE_NAME).is_file()


def _check_not_foreign(folder: Path) -> None:
    is_model_made = (folder / MARKER_FILE).exists() and (folder / FILE_NAME).exists()
    if run_folder.contents(folder) and not is_model_made and not (folder / REVIEW_FILE).exists():
        advice = f" To start from its labels, add `--dataset {folder}`."
        raise HarlabError(
            f"{folder} is not empty, and is no label folder of harlab's. Choose a new --out."
            + advice * (folder / FILE_NAME).is_file()
        )


def _read_record(folder: Path) -> Record:
    if not (path := folder / REVIEW_FILE).exists():
        return Record()
    try:
        return Record.model_validate_json(path.read_bytes())
    except ValidationError:
        raise HarlabError(
            f"{path} is damaged. Replace its contents with {{}}; the labels are not in it."
        ) from None


def _own_description(data: Path) -> Path:
    """The nearest `dataset.yaml` of a data folder, a subject, a recording or a file."""
    candidates = [folder / FILE_NAME for folder in [data, *data.resolve().parents][:4]]
    return next(filter(Path.is_file, candidates), candidates[0])


def _digest(path: Path) -> str:
    """Of the file's beginning, which stays as it is while a recording grows."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.sha256(file.read(_DIGEST_BYTES)).hexdigest()[:16]


def _digests(recording: Recording) -> list[str]:
    files = {stream.files[0] for stream in recording.streams.values() if stream.files}
    return sorted({_digest(archives.on_disk(file)) for file in files})
