"""`dataset.yaml`: the facts about a data folder that its files do not state."""

import codecs
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, field_validator

from harlab.errors import HarlabError, unknown
from harlab.io import descriptions
from harlab.object_search import ObjectSearch
from harlab.recording import Attribute
from harlab.settings import Settings, read_yaml

FILE_NAME = "dataset.yaml"
PROVENANCE_FILE = "synthetic.yaml"
VERSION = 1
POSE, OBJECTS = ".pose", ".objects"
"""The endings of the streams that are computed from a video."""

TimeUnit = Literal["s", "ms", "us", "ns", "min", "h"]
DateOrder = Literal["day-first", "month-first"]


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("should be an encoding such as utf-8 or windows-1251") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_known_encoding)]
Tilt = Annotated[float, Field(ge=-60, le=60)]


class TimeDescription(Settings):
    encoding: Encoding | None = None
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    rate: PositiveFloat | None = None


_Timed = TypeVar("_Timed", bound=TimeDescription)


class StreamDescription(TimeDescription):
    time: str | None = None
    uptime: bool = False
    """The times count from when the device was switched on, so the first sample is zero."""
    names: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The columns of a table without a header. One called `_` is skipped."""
    columns: tuple[str, ...] | None = None
    devices: dict[str, str] = {}
    """For a table that mixes devices: a name for each one's stream, and what the table calls it."""
    units: dict[str, str] = {}
    up: Literal["x", "y", "z"] | None = None
    scale: PositiveFloat | None = None
    """Metres per unit of a skeleton's coordinates."""
    files: str | None = None
    """A pattern such as `chest_*.mp4`. Several files are joined in the order of their names."""
    person: PositiveInt | None = None
    """Whom to follow in a video, by the number that `harlab pose` shows."""
    objects: ObjectSearch | None = None
    """What to find in this video, in place of the folder's `objects`."""
    tilt: Tilt | None = None
    """The degrees by which a camera looks down, where the body does not tell."""
    worn_on: str | dict[str, str] | None = Field(default=None, repr=False)  # no part of cache keys
    """A body part; or one for each sensor, by its device or the start of its channels' names."""


class AsWritten(StreamDescription):
    """Asks a reader for the table that `Stream.as_written` describes."""


class ClockDescription(Settings):
    offset: float = Field(default=0.0, gt=-5e9, lt=5e9)
    drift_ppm: float = Field(default=0.0, gt=-1e5, lt=1e5)


class ViewDescription(Settings):
    """The settings of a stream that may differ from one recording to the next."""

    person: PositiveInt | None = None
    tilt: Tilt | None = None


class RecordingDescription(Settings):
    streams: dict[str, ViewDescription] = {}
    clocks: dict[str, ClockDescription] = {}
    attributes: dict[str, Attribute] = {}
    unlabelled: Literal["ignore"] | None = None
    """For a recording of which only some moments are labelled, where the others are `as-null`."""


class SyntheticProvenance(Settings):
    """The subjects that a synthetic recording was made from.

    It is stored in the recording's folder, so that it moves with the recording.
    """

    people: dict[str, tuple[str, ...]] = Field(min_length=1)


class Description(Settings):
    version: Literal[1] = 1
    layout: str | None = None
    """A pattern over a file's path, such as `{subject}_{label}_*.csv`."""
    encoding: Encoding | None = None
    """Of every text file, unless its stream or `labels` states another."""
    timezone: str | None = None
    unlabelled: Literal["ignore", "as-null"] = "ignore"
    simulated: bool = False
    streams: dict[str, StreamDescription] = {}
    labels: TimeDescription = TimeDescription()
    label_folder: str | None = None
    rename: dict[str, str | None] = {}
    classes: dict[str, str] = {}
    objects: ObjectSearch | None = None
    same_person: tuple[tuple[str, ...], ...] = ()
    subjects: dict[str, dict[str, Attribute]] = {}
    recordings: dict[str, RecordingDescription] = {}

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, OSError, ValueError):
            raise ValueError("should be a time zone such as Europe/Berlin or UTC") from None

    def of_stream(self, *names: str) -> StreamDescription:
        """The settings of the first of `names` that has any, with the folder's encoding."""
        stream = next(filter(None, map(self.streams.get, names)), StreamDescription())
        return self._with_encoding(stream)

    def view_in(self, recording: str, *names: str) -> dict[str, object]:
        """`person` and `tilt`, each from the first of `names` that states it.

        What the recording's own entry states comes first.
        """
        in_recording = self.recordings.get(recording, RecordingDescription()).streams
        views = [
            part[name] for part in (in_recording, self.streams) for name in names if name in part
        ]
        return {
            key: value
            for view in reversed(views)
            for key in ViewDescription.model_fields
            if (value := getattr(view, key)) is not None
        }

    def of_video(self, recording: str, name: str, ending: str) -> StreamDescription:
        """The settings of the stream computed from a video, with the folder's `objects`."""
        stream = self.of_stream(name + ending, name)
        objects = stream.objects or self.of_stream(name).objects or self.objects
        view = self.view_in(recording, name + ending, name + POSE, name)
        return stream.model_copy(update={"objects": objects, **view})

    def of_labels(self) -> TimeDescription:
        return self._with_encoding(self.labels)

    def _with_encoding(self, settings: _Timed) -> _Timed:
        if settings.encoding or not self.encoding:
            return settings
        return settings.model_copy(update={"encoding": self.encoding})

    def unknown_names(self, streams_of: Mapping[str, list[str]]) -> list[HarlabError]:
        """Misspelt names, whose settings would otherwise be ignored silently."""
        subjects = sorted({recording.split("/")[0] for recording in streams_of})
        streams = sorted({name for names in streams_of.values() for name in names})
        streams += [name for name, stream in self.streams.items() if stream.devices]
        checks = [
            ("stream", _not_computed(self.streams, streams), streams),
            ("recording", list(self.recordings), list(streams_of)),
            ("subject", [name for ids in self.same_person for name in ids], subjects),
        ]
        for name, recording in self.recordings.items():
            present = streams_of.get(name, [])
            named = [*recording.clocks, *_not_computed(recording.streams, present)]
            checks.append(("stream", named, present))
        return [
            unknown(what, name, known)
            for what, names, known in checks
            for name in names
            if name not in known
        ]


def _not_computed(names: Iterable[str], streams: list[str]) -> list[str]:
    computed = {stream + ending for stream in streams for ending in (POSE, OBJECTS)}
    return [name for name in names if name not in computed]


def read_description(root: Path, dataset: str | Path | Description | None) -> Description:
    if isinstance(dataset, Description):
        return dataset
    path = root / FILE_NAME if dataset is None else descriptions.path_of(dataset)
    if dataset is None and not path.exists():
        return Description()
    values = read_yaml(path)
    if isinstance(version := values.get("version"), int) and version > VERSION:
        raise HarlabError(f"{path} has version {version}; upgrade harlab to read it.")
    description = Description.parse(values, path)
    if description.label_folder is None:
        return description
    if not (folder := (path.parent / description.label_folder).absolute()).is_dir():
        raise HarlabError(f"{path}, label_folder: {folder} is no folder.")
    return description.model_copy(update={"label_folder": str(folder)})
