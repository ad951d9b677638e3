"""OpenMarcie's two scenarios. Its folders vary by release, so files are found by pattern."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np

from harlab.errors import HarlabError, listing
from harlab.io.annotations.labels import Labels, read_labels
from harlab.io.description import StreamDescription, TimeDescription
from harlab.io.sources import LabelSource, Layout, MediaSource, RecordingSources, SensorSource
from harlab.io.tables import table
from harlab.io.tables.sensors import Samples, read_sensor_table, time_column
from harlab.io.tables.times import Instants
from harlab.recording import NULL, Dataset

SCENARIOS = {"bikeexperiment": "bike", "3dprinterexperiment": "printer"}
# Patterns over a file's path within a volunteer's folder, in lower case.
_PRINTER_FILES = r"sticky_segmented|whisperlabel|sensors_chest\.json"
_KNOWN_FILES = rf"labels?sec|labelled\.csv|egovideovol|{_PRINTER_FILES}"
_LABEL_FILES = (
    # The labels of the room's camera (`Exo`) are on that camera's clock.
    r"(^|/)(?![^/]*(exo|numbered|softlabels))[^/]*labels?sec[^/]*\.csv$",
    r"labels?sec_numbered[^/]*\.csv$",
    r"softlabels_rich\.csv$",
    r"sticky_segmented[^/]*\.csv$",
    r"whisperlabel[^/]*\.csv$",
)
_IMUS = {"right_wrist": "rightwrist", "left_wrist": "leftwrist", "glasses": "glasses"}
_IMU_COLUMNS = ("lax", "lay", "laz", "qw", "qi", "qj", "qk")
_BAROMETER_COLUMNS = r"baro|press|alti|temp"
_LABEL_COLUMNS = r"verb|tool|object|remark|label|class|activity|sentence|start|end|frame|index"
_UNUSED_BY_THE_AUTHORS = ("left_wrist", "glasses")
_CHEST_FIELDS = {"acc": "linear_acceleration_uncalibrated", "gyro": "angular_velocity_uncalibrated"}


def find(path: Path) -> Layout | None:
    """`path` is the download, one scenario, or one volunteer's folder."""
    volunteers = {
        folder: files
        for folder in sorted([path, *path.glob("Vol*"), *path.glob("*Experiment/Vol*")])
        if re.fullmatch(r"Vol\d+", folder.name) and (files := _files_of(folder))
    }
    if not volunteers:
        return None
    root = path.parent if path in volunteers else path
    recordings, passed_over = [], {}
    for folder, files in volunteers.items():
        sources = _recording(folder, files)
        readers = [*sources.streams.values(), *filter(None, [sources.labels])]
        used = {file for source in readers for file in source.paths if sources.streams}
        for file in sorted({*files.values()} - used):
            reason = "unpack it where it is" if file.suffix == ".zip" else "harlab does not use it"
            passed_over[file.relative_to(root).as_posix()] = reason
        recordings += [sources] if sources.streams else []
    if not recordings:
        packed = [name for name in passed_over if name.endswith(".zip")]
        raise HarlabError(
            f"{path} has OpenMarcie's labels, but none of its signals. "
            + (f"Unpack {listing(packed, 3)} in place." if packed else "Download `Wearables` too.")
        )
    streams = {name for sources in recordings for name in sources.streams}
    dataset = Dataset(
        root.name,
        (),
        unlabelled_is_null=True,
        default_streams=tuple(sorted(streams - {*_UNUSED_BY_THE_AUTHORS})),
        passed_over=passed_over,
    )
    return Layout(root, recordings, dataset)


def _files_of(folder: Path) -> dict[str, Path]:
    """By their paths in lower case; none where the folder is someone else's `Vol1`."""
    paths = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    files = {path.relative_to(folder).as_posix().casefold(): path for path in paths}
    in_scenario = folder.parent.name.casefold() in SCENARIOS
    return files if in_scenario or any(re.search(_KNOWN_FILES, name) for name in files) else {}


def _recording(folder: Path, files: dict[str, Path]) -> RecordingSources:
    def matching(pattern: str) -> list[Path]:
        return [path for name, path in files.items() if re.search(pattern, name)]

    def add_table(name: str, path: Path, columns: tuple[str, ...]) -> None:
        if columns:
            streams[name] = SensorSource((path,), partial(_read_columns, path, name, columns))

    streams: dict[str, SensorSource | MediaSource] = {}
    for name, word in _IMUS.items():
        # Where both are there, the labelled table is the one on the labels' clock.
        for path in sorted(matching(rf"{word}[^/]*\.csv$"), key=lambda p: "belled" in p.name)[-1:]:
            add_table(name, path, _IMU_COLUMNS)
            barometer = [c for c in _signal_columns(path) if re.search(_BAROMETER_COLUMNS, c)]
            add_table(f"{name}.barometer", path, tuple(barometer))
    for place in ("chest", "shoulder"):
        for path in matching(rf"thermal.*/{place}la?belled\.csv$")[:1]:
            add_table(f"{place}.thermal", path, _signal_columns(path))
    for path in matching(r"sensors_chest\.json$")[:1]:
        streams["chest"] = SensorSource((path,), partial(_read_chest, path))
    for name, pattern in (("video", r"rgb[^/]*\.mp4$"), ("audio", r"instrumental\.wav$")):
        paths = matching(pattern)
        for path in paths:
            words = re.findall(r"[a-z0-9]+", re.sub(r"vol\d+", "", path.stem.casefold()))
            stream = name if len(paths) == 1 else "_".join(words)
            streams[stream] = MediaSource((path,), "video" if name == "video" else "audio")
    tables = tuple(path for pattern in _LABEL_FILES for path in matching(pattern)[:1])
    labels = LabelSource(tables, partial(_read_labels, tables)) if tables else None
    scenario = "printer" if matching(_PRINTER_FILES) else "bike"
    scenario = SCENARIOS.get(folder.parent.name.casefold(), scenario)
    return RecordingSources(folder.name, scenario, streams, labels)


def _signal_columns(path: Path) -> tuple[str, ...]:
    """These tables hold their labels too."""
    header = next(filter(time_column, table.headers_in(table.head_of(path))), [])
    return tuple(
        name
        for name in header
        if not time_column([name]) and not re.match(f"{_LABEL_COLUMNS}|unnamed", name)
    )


def _read_columns(
    path: Path,
    name: str,
    columns: tuple[str, ...],
    settings: StreamDescription,
    timezone: str | None,
) -> Samples:
    chosen = settings.model_copy(update={"columns": settings.columns or columns})
    return read_sensor_table(path, name, chosen, timezone)


def _read_chest(path: Path, *_: object) -> Samples:
    try:
        records = json.loads(path.read_bytes())["Sensors"]
        rows = [
            imu
            for imu in (record.get("imu") or {} for record in records)
            if imu.get("timestamp") is not None and imu.get(_CHEST_FIELDS["acc"])
        ]
        fields = {name: key for name, key in _CHEST_FIELDS.items() if key in rows[0]}
        ns = np.array([row["timestamp"] for row in rows], np.int64)
        cells = [[row.get(key) or [np.nan] * 3 for key in fields.values()] for row in rows]
        values = np.array(cells, np.float32).reshape(len(rows), 3 * len(fields))
    except (
        *(ValueError, LookupError, TypeError),
        *(AttributeError, OverflowError, RecursionError),
    ) as error:
        raise HarlabError(
            f"{path} should hold Sensors[].imu with timestamp and {_CHEST_FIELDS['acc']} ({error})."
        ) from None
    channels = tuple(f"{name}_{axis}" for name in fields for axis in "xyz")
    skipped = len(records) - len(rows)
    return Samples(
        # The camera that holds this sensor also shot the video, which starts at zero.
        Instants(ns - ns.min(), "elapsed"),
        values,
        channels,
        (None,) * len(channels),
        left_out={f"{skipped} records": "they have no `imu` sample"} if skipped else {},
    )


def _read_labels(
    paths: tuple[Path, ...], settings: TimeDescription, timezone: str | None
) -> Labels:
    """A row with several verbs or numbers becomes one span for each.

    The first table that has classes gives the column `label`.
    """
    starts, ends, values = [], [], list[dict[str, str]]()
    for path in paths:
        labels = read_labels(path, settings, timezone)
        gives_label = not any("label" in span for span in values)
        for start, end, row in zip(labels.starts.ns, labels.ends.ns, labels.values, strict=True):
            row = {name: cell for name, cell in row.items() if cell != "nan"}
            if "sentence" in row:
                row = {"text": row["sentence"]}
            column = next((c for c in ("label", "verb", "label_numbers") if c in row), "")
            for part in re.split(r"[,;]", row.pop(column, "")):
                label = part.strip("[]'\" ")
                label = NULL if label.casefold() == "none" else label
                columns = (column, "label") if gives_label else (column,)
                starts.append(start)
                ends.append(end)
                values.append(row | dict.fromkeys(columns if label else (), label))
    first, last = (Instants(np.array(ns, np.int64), "elapsed") for ns in (starts, ends))
    return Labels(first, last, values)
