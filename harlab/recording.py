"""Recordings, streams and spans: lazy, and in seconds on the recording's clock."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from harlab.errors import HarlabError, unknown
from harlab.object_search import SettledSearch

Kind = Literal["sensor", "skeleton", "objects", "video", "audio"]
Medium = Literal["table", "video", "audio"]
Attribute = str | float | bool
Interval = tuple[float, float]
LeftOut = Mapping[str, str]
"""What a reader did not use, with the reason: `{"column packet": "it counts the rows"}`."""
WornOn = Mapping[str, str | Mapping[str, str]]
"""By stream, its body part; or that of each of its sensors, by the start of their channels."""

NULL = "null"
"""The class of time in which nothing of interest happens."""
UNKNOWN = "unknown"
"""A timeline's label for work that is unlike any class of the model."""
NOT_WORN = "not worn"
"""A timeline's label for time in which the sensors were off the body."""
MARKS = (UNKNOWN, NOT_WORN)
"""What a timeline says in place of a class. The user's labels may have classes of these names."""
MODEL_LABELLED = "model_labelled"
"""The column of a label table that says which of a span's values a model made."""


def label_key(label: str) -> str:
    """Labels that differ only in letter case, spacing or the encoding of accents are one class."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


@dataclass(frozen=True)
class Span:
    start: float
    end: float
    values: Mapping[str, str]
    """Its row of the label table, by column: `label`, `text`, `rating` or any other."""

    @property
    def mark(self) -> str | None:
        """One of `MARKS`, where this is such a row of a timeline that was read back as labels.

        The column `confidence` tells it from a class of the user's that has the same name.
        """
        label = self.values.get("label") or self.values.get("text")
        return label if label in MARKS and "confidence" in self.values else None


class Segment(NamedTuple):
    """An interval with one set of labels. The label that began last comes first."""

    start: float
    end: float
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Signal:
    """Samples in order of time. `values` is `[sample, channel]`, NaN where a cell was empty."""

    times: np.ndarray
    values: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    kind: Kind = "sensor"
    mended: int = 0
    """How many timestamps repeated or ran backwards in the file."""
    events: bool = False
    """The rows are discrete events, such as scans, so the time between them is no gap."""
    up: str | None = None
    scale: float | None = None
    """Metres per unit of a skeleton's coordinates, where `dataset.yaml` states it."""
    dated: bool = False
    """The file has dates or epoch times, so these times move with the recording's zero."""
    left_out: LeftOut = field(default_factory=dict)


SignalPiece = Callable[[], Signal]
"""Reads some consecutive rows of a long signal."""


class Picture(Protocol):
    def square(self, size: int, colour: bool) -> np.ndarray:
        """The whole frame, upright, as bytes `[size, size, 3]` or grey `[size, size]`."""

    def upright_size(self, longest: int) -> tuple[int, int]:
        """The width and height as shown, scaled down to at most `longest` pixels."""

    def upright(self, width: int, height: int) -> np.ndarray:
        """Bytes `[height, width, 3]`."""


@dataclass(frozen=True)
class Media:
    source: PurePath
    start: float
    end: float
    samples: int
    rate: float
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Video(Media):
    kind: ClassVar[Kind] = "video"
    pictures: Callable[[float], Iterator[tuple[float, Picture]]]
    """Frames with their times, beginning at or before the given second."""


@dataclass(frozen=True)
class Audio(Media):
    kind: ClassVar[Kind] = "audio"
    sound: Callable[[float, float], Iterator[np.ndarray]]
    """Mono blocks from exactly the given second on, at the given rate."""


@dataclass(frozen=True)
class Stream:
    name: str
    key: str | None
    """Changes whenever what `load` returns may have changed. None for data in memory,
    which is never cached."""
    load: Callable[[], Signal | Video | Audio]
    medium: Medium = "table"
    extra: bool = False
    """Another view of a motion capture, such as its orientations: used only where it is named."""
    files: tuple[Path, ...] = ()
    as_written: "Stream | None" = None
    """The table with its counters, and with nothing converted. Models of 0.2.0 learnt on that."""
    video: "Stream | None" = None
    """What a computed stream, such as `chest.pose`, is computed from."""
    search: Callable[[], SettledSearch | None] | None = None
    """Of `chest.objects`: what `dataset.yaml` says to look for."""
    searching: "Callable[[SettledSearch], Stream] | None" = None
    """Of `chest.objects`: the stream that a model's own search gives."""
    pieces: Callable[[], Iterator[Signal]] | None = None
    """The rows of `load`, in several signals where a long table can be read a piece at a time."""
    spooled: Callable[[Path], AbstractContextManager[list[SignalPiece]]] | None = None
    """The rows of `load` as pieces that can be read again, from a scratch file in a given folder.
    There are none but for a long sensor table with steady times and no empty cell."""


@dataclass(frozen=True)
class Recording:
    subject: str
    name: str
    streams: Mapping[str, Stream]
    """A video's computed streams answer to their names, but are not listed."""
    spans: Callable[[], list[Span]]
    spans_key: str | None
    origin: Callable[[], int | None]
    """Epoch nanoseconds of time zero; None where every stream counts elapsed time."""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    source_subjects: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a synthetic recording, the subjects that it was made from, with their marks."""
    labels_left_out: Callable[[], LeftOut] = dict
    """The annotations that `spans` does not return."""
    written_labels: Callable[[], Collection[str]] = tuple
    """The values of the column `label`, before `rename`."""
    is_partly_labelled: bool = False
    """Its unlabelled time is never the class null."""

    def __str__(self) -> str:
        return f"{self.subject}/{self.name}"

    def stream_names(self, named: Iterable[str | None]) -> list[str]:
        """The listed streams, after those computed ones that are `named`."""
        streams = self.streams
        computed = [name for name in named if name and name in streams and streams[name].video]
        return list(dict.fromkeys([*computed, *streams]))


@dataclass(frozen=True)
class Dataset:
    name: str
    recordings: tuple[Recording, ...]
    same_person: tuple[tuple[str, ...], ...] = ()
    unlabelled_is_null: bool = False
    descriptions: Mapping[str, str] = field(default_factory=dict)
    default_streams: tuple[str, ...] = ()
    """What a run uses when it names no streams; empty for all of them."""
    official_classes: tuple[str, ...] = ()
    """The fixed classes of a public data set's own metric."""
    simulated: bool = False
    description: Mapping[str, object] = field(default_factory=dict)
    """What `dataset.yaml` states."""
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """The skipped files, each with the reason."""
    whole: bool = False
    """It is all that its own dataset.yaml describes, not one subject or recording of it."""
    folders: tuple["Dataset", ...] = ()
    """Where several data folders were joined, each of them."""
    worn_on: WornOn = field(default_factory=dict)

    @property
    def subjects(self) -> list[str]:
        return sorted({recording.subject for recording in self.recordings})

    @property
    def streams(self) -> list[str]:
        return sorted({name for recording in self.recordings for name in recording.streams})

    def has_stream(self, name: str) -> bool:
        """Also true of a computed stream, which `streams` does not list."""
        return any(name in recording.streams for recording in self.recordings)

    def has_null_time(self, recording: Recording) -> bool:
        """Whether the time between the recording's spans is the class null."""
        return self.unlabelled_is_null and not recording.is_partly_labelled

    def ids_of(self, subjects: Iterable[str]) -> set[str]:
        """`subjects`, and every other id that one of these people has."""
        ids = set(subjects)
        for _ in self.same_person:  # groups may chain
            ids.update(*(group for group in self.same_person if ids.intersection(group)))
        return ids

    def require_subjects(self, subjects: Iterable[str]) -> None:
        known = self.subjects
        for subject in subjects:
            if subject not in known:
                message = str(unknown("subject", subject, known))
                if any(recording.name == subject for recording in self.recordings):
                    message += " That is a recording here: the layout is SUBJECT/RECORDING/STREAM."
                raise HarlabError(message)


def merge_intervals(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def clip(segments: Iterable[Segment], start: float, end: float) -> list[Segment]:
    return [
        Segment(max(start, segment.start), min(end, segment.end), segment.labels)
        for segment in segments
        if segment.start < end and segment.end > start
    ]
