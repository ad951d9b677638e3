"""What a format says of itself: how its files are recognised, and which streams they give."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from harlab.errors import HarlabError
from harlab.io import archives
from harlab.io.annotations import tools
from harlab.io.description import StreamDescription
from harlab.io.devices import Device, detect_device
from harlab.io.sources import LabelSource, MediaSource, SensorSource
from harlab.io.tables import table
from harlab.io.tables.sensors import Samples

Role = Literal["table", "signal", "capture", "video", "audio", "labels"]
"""A `table` has a header and a time column; a `signal` is any other file of samples."""

UNREAD = "not read: "
"""Starts the reason for skipping a file that may well hold data."""

_HEAD_LENGTH = 2**14

FileReader = Callable[[Path, StreamDescription, str | None], Samples]
"""Takes one file, its stream's settings and the time zone."""


@dataclass(frozen=True)
class Preview:
    """A file as far as recognising it needs. It is opened only when `head` is asked for."""

    path: Path

    @cached_property
    def stem(self) -> str:
        return archives.stem_of(self.path)

    @cached_property
    def suffix(self) -> str:
        return archives.suffix_of(self.path)

    @cached_property
    def head(self) -> str:
        """The first lines of a text file, a workbook or a Parquet table; otherwise empty."""
        return table.head_of(self.path)[:_HEAD_LENGTH] if self.suffix in tools.SUFFIXES else ""

    @cached_property
    def device(self) -> Device:
        return detect_device(self.head)


class Sources(NamedTuple):
    streams: Mapping[str, SensorSource | MediaSource]
    labels: Sequence[LabelSource] = ()
    """Labels inside the streams' own files."""


@dataclass(frozen=True)
class Format:
    name: str
    role: Role
    suffixes: Collection[str]
    recognises: Callable[[Preview], object] = lambda file: True
    """Truthy for its files, among those with one of `suffixes`."""
    sources: Callable[[Sequence[Preview], str], Sources] = lambda files, name: Sources({})
    """Takes the files of one stream in order, and that stream's name."""
    skips: Callable[[Preview], str | None] = lambda file: None
    """The reason to leave one of its files out."""
    follow_on: Callable[[Sequence[Path], str, StreamDescription], bool] | None = None
    """Whether files with like names are one stream, where their times can tell."""
    exported: bool = False
    """A device's software wrote it, so a folder of these files is one export."""
    named_by_sensor: bool = False
    """The file's name says which sensor it is, so it names the stream even alone in a zip."""
    name_suffix: str = ""
    """Follows the file's name in the stream's."""
    stock_name: str = "(?!)"
    """Matches the name that the maker's software gives a file or, with `named_by_sensor`, an
    export. That name differs between recordings. It has the group `serial`, and may have `place`.
    """


def skipped(suffixes: Collection[str], reason: str, when: Callable[[Preview], object]) -> Format:
    """A kind of file that is known, and left out."""
    return Format(reason, "signal", suffixes, when, skips=lambda file: reason)


def read_joined(
    read: FileReader, paths: Sequence[Path], settings: StreamDescription, timezone: str | None
) -> Samples:
    """Files with dated samples as one stream."""
    first, *later = parts = [read(path, settings, timezone) for path in paths]
    if not later:
        return first
    for path, part in zip(paths[1:], later, strict=True):
        if (part.channels, part.units) != (first.channels, first.units):
            raise HarlabError(f"{path} goes on from {paths[0].name}, but has other channels.")
    return replace(
        first,
        instants=replace(first.instants, ns=np.concatenate([part.instants.ns for part in parts])),
        values=np.concatenate([part.values for part in parts]),
        left_out={what: why for part in parts for what, why in part.left_out.items()},
    )
