"""The files of each recording, as a layout lists them, with the functions that read them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harlab.io import media
from harlab.io.annotations.labels import LabelReader
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples, SensorReader
from harlab.recording import Dataset

SOUND_TRACK = ".audio"


@dataclass(frozen=True)
class SensorSource:
    paths: tuple[Path, ...]
    read: SensorReader
    part: str = ""
    """Identifies this stream's part of a file that several streams or recordings share."""
    extra: bool = False
    in_memory: bool = False
    """There is no file, and `paths` only name the table in messages."""
    as_written: SensorReader | None = None
    """Reads the file as a plain table, where `read` converts it. Models of 0.2.0 learnt on that."""
    pieces: Callable[[StreamDescription, str | None], Iterator[Samples]] | None = None
    """Reads a long table a piece at a time, or raises `NotPlain`."""


@dataclass(frozen=True)
class MediaSource:
    paths: tuple[Path, ...]
    medium: media.TrackType


@dataclass(frozen=True)
class LabelSource:
    paths: tuple[Path, ...]
    read: LabelReader
    stream: str | None = None
    """The stream whose file holds the labels, if one does. They are then on its clock."""


@dataclass(frozen=True)
class RecordingSources:
    subject: str
    name: str
    streams: Mapping[str, SensorSource | MediaSource]
    labels: LabelSource | None = None
    zero_from: tuple[str, ...] = ()
    """The streams that may set time zero; empty for all tables."""
    source_subjects: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names of the streams, such as a file's full name, each mapped to its stream."""

    @property
    def sound_tracks(self) -> dict[str, MediaSource]:
        """The streams that the videos would give if they had sound."""
        return {
            name + SOUND_TRACK: MediaSource(source.paths, "audio")
            for name, source in self.streams.items()
            if isinstance(source, MediaSource)
            and source.medium == "video"
            and name + SOUND_TRACK not in self.streams
        }


@dataclass(frozen=True)
class Layout:
    root: Path
    """Where `dataset.yaml` would be."""
    recordings: list[RecordingSources]
    dataset: Dataset
    """What the layout itself knows; its recordings are still empty."""
