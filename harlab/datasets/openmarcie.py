"""OpenMarcie's two scenarios. Its folders vary by release, so files are found by pattern."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError
from harlab.io.annotations.labels import Labels, read_labels
from harlab.io.description import StreamDescription, TimeDescription
from harlab.io.sources import LabelSource, Layout, MediaSource, RecordingSources, SensorSource
from harlab.io.tables.sensors import Samples, read_sensor_table
from harlab.io.tables.times import Instants
from harlab.recording import Dataset

SCENARIOS = {"bikeexperiment": "bike", "3dprinterexperiment": "printer"}
_LABEL_FILES = (
    "*LabelsSec*.csv",
    "*SoftLabels_Rich.csv",
    "Sticky_Segmented*.csv",
    "WhisperLabel*.csv",
)
_WRISTS = {"right_wrist": "*RightWrist*.csv", "left_wrist": "*LeftWrist*.csv"}
_WRIST_COLUMNS = ("lax", "lay", "laz", "qw", "qi", "qj", "qk")
_CHEST_FIELDS = {"acc": "linear_acceleration_uncalibrated", "gyro": "angular_velocity_uncalibrated"}


def find(path: Path) -> Layout | None:
    """`path` is the download, one scenario, or one volunteer's folder."""
    volunteers = [
        folder
        for folder in sorted([path, *path.glob("Vol*"), *path.glob("*Experiment/Vol*")])
        if folder.is_dir() and folder.parent.name.casefold() in SCENARIOS
    ]
    recordings = [sources for folder in volunteers if (sources := _recording(folder)).streams]
    if not recordings:
        return None
    root = path.parent if path in volunteers else path
    return Layout(root, recordings, Dataset(root.name, ()))


def _recording(folder: Path) -> RecordingSources:
    def matching(pattern: str) -> list[Path]:
        return sorted(path for path in folder.rglob(pattern) if not path.name.startswith("."))

    streams: dict[str, SensorSource | MediaSource] = {}
    for name, pattern in _WRISTS.items():
        # Where both are there, the labelled table is the one on the labels' clock.
        for path in sorted(matching(pattern), key=lambda path: "Labelled" in path.name)[-1:]:
            streams[name] = SensorSource((path,), partial(_read_wrist, path, name))
    for path in matching("*Sensors_Chest.json")[:1]:
        streams["chest"] = SensorSource((path,), partial(_read_chest, path))
    for name, pattern in (("video", "*RGB*.mp4"), ("audio", "*instrumental.wav")):
        paths = matching(pattern)
        for path in paths:
            words = re.findall(r"[a-z0-9]+", re.sub(r"vol\d+", "", path.stem.casefold()))
            stream = name if len(paths) == 1 else "_".join(words)
            streams[stream] = MediaSource((path,), "video" if name == "video" else "audio")
    tables = tuple(path for pattern in _LABEL_FILES for path in matching(pattern)[:1])
    labels = LabelSource(tables, partial(_read_labels, tables)) if tables else None
    return RecordingSources(folder.name, SCENARIOS[folder.parent.name.casefold()], streams, labels)


def _read_wrist(
    path: Path, name: str, settings: StreamDescription, timezone: str | None
) -> Samples:
    """These tables hold their labels too, so the channels are named."""
    columns = settings.model_copy(update={"columns": settings.columns or _WRIST_COLUMNS})
    return read_sensor_table(path, name, columns, timezone)


def _read_chest(path: Path, *_: object) -> Samples:
    try:
        rows = [row["imu"] for row in json.loads(path.read_bytes())["Sensors"]]
        fields = {
            name: key for name, key in _CHEST_FIELDS.items() if name == "acc" or key in rows[0]
        }
        ns = np.array([row["timestamp"] for row in rows], np.int64)
        values = np.array([[row[key] for key in fields.values()] for row in rows], np.float32)
        values = values.reshape(len(rows), 3 * len(fields))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise HarlabError(
            f"{path} should hold Sensors[].imu with timestamp and {_CHEST_FIELDS['acc']} ({error})."
        ) from None
    channels = tuple(f"{name}_{axis}" for name in fields for axis in "xyz")
    # The camera that holds this sensor also shot the video, which starts at zero.
    return Samples(Instants(ns - ns.min(), "elapsed"), values, channels, (None,) * len(channels))


def _read_labels(
    paths: tuple[Path, ...], settings: TimeDescription, timezone: str | None
) -> Labels:
    """A row with several verbs or numbers becomes one span for each."""
    starts, ends, values = [], [], []
    for path in paths:
        labels = read_labels(path, settings, timezone)
        for start, end, row in zip(labels.starts.ns, labels.ends.ns, labels.values, strict=True):
            if "sentence" in row:
                row = {"text": row["sentence"]}
            cell = row.get("label") or row.get("verb") or row.get("label_numbers", "")
            for label in [part.strip("[]'\" ") for part in re.split(r"[,;]", cell)]:
                span = dict(row)
                if label:
                    span["label"] = label
                    if "verb" in row:
                        span["verb"] = label
                starts.append(start)
                ends.append(end)
                values.append(span)
    first, last = (Instants(np.array(ns, np.int64), "elapsed") for ns in (starts, ends))
    return Labels(first, last, values)
