"""What a layout finds on disk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harlab.io import media
from harlab.io.annotations.labels import LabelReader
from harlab.io.tables.sensors import SensorReader
from harlab.recording import Dataset

SOUND_TRACK = ".audio"


@dataclass(frozen=True)
class SensorSource:
    paths: tuple[Path, ...]
    read: SensorReader
    part: str = ""
    """Which rows of a file that several recordings share."""
    extra: bool = False


@dataclass(frozen=True)
class MediaSource:
    paths: tuple[Path, ...]
    medium: media.Medium


@dataclass(frozen=True)
class LabelSource:
    paths: tuple[Path, ...]
    read: LabelReader
    stream: str | None = None
    """Where the labels lie inside a stream's file, and so on its clock."""


@dataclass(frozen=True)
class FoundRecording:
    subject: str
    name: str
    streams: Mapping[str, SensorSource | MediaSource]
    labels: LabelSource | None = None
    zero_from: tuple[str, ...] = ()
    origin_people: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    """A stream also answers to the whole name of its file."""
    shares_labels: bool = False
    """Its label table is everyone's, and has a subject column."""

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
    recordings: list[FoundRecording]
    dataset: Dataset
    """What the layout itself knows; its recordings are still empty."""
