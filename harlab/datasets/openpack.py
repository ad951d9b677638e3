"""OpenPack (Yoshimura et al., 2024) as published, in its raw and its preprocessed layout."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from harlab.errors import HarlabError
from harlab.io.annotations.labels import NO_LABELS, Labels, labels_of_rows, read_labels
from harlab.io.description import FILE_NAME, StreamDescription, TimeDescription
from harlab.io.sources import LabelSource, Layout, RecordingSources, SensorSource
from harlab.io.tables.sensors import Samples, read_sensor_table
from harlab.io.tables.table import read_table
from harlab.io.tables.times import parse_times
from harlab.recording import NULL, Dataset

OPERATIONS = {
    "100": "Picking",
    "200": "Relocate Item Label",
    "300": "Assemble Box",
    "400": "Insert Items",
    "500": "Close Box",
    "600": "Attach Box Label",
    "700": "Scan Label",
    "800": "Attach Shipping Label",
    "900": "Put on Back Table",
    "1000": "Fill out Order",
}
NULL_ID = "8100"
SAME_PERSON = (
    ("U0202", "U0105"),
    ("U0203", "U0108"),
    ("U0204", "U0110"),
    ("U0205", "U0107"),
    ("U0210", "U0103"),
)
SENSORS = ("atr01", "atr02", "atr03", "atr04")
WORN_ON = {
    **dict.fromkeys(("atr01", "e401"), "right wrist"),
    **dict.fromkeys(("atr02", "e402"), "left wrist"),
    "atr03": "right upper arm",
    "atr04": "left upper arm",
}
_MOTION = {f"acc_{axis}": "g" for axis in "xyz"} | {f"gyro_{axis}": "deg/s" for axis in "xyz"}
_QUATERNION = dict.fromkeys(f"quat_{axis}" for axis in "wxyz")
_PREPROCESSED = "imu-with-operation-action-labels"
_USER = "U[0-9][0-9][0-9][0-9]"


def find(path: Path) -> Layout | None:
    """`path` is the download, a release in it, one user's folder, or the preprocessed tables."""
    releases = sorted(path.glob("v[0-9].[0-9]*"))
    for release in reversed(releases):  # the newest that holds data
        if layout := find(release):
            others = {old.name: f"{release.name} is read" for old in releases if old != release}
            unread = {f"{release.name}/{k}": v for k, v in layout.dataset.passed_over.items()}
            dataset = replace(layout.dataset, name=path.name, passed_over=others | unread)
            root = release if (release / FILE_NAME).exists() else path
            return replace(layout, root=root, dataset=dataset)
    root = path.parent if path.match(_USER) or path.name == _PREPROCESSED else path
    users = [path] if path.match(_USER) else sorted(path.glob(_USER))
    tables = sorted([*path.glob(f"{_PREPROCESSED}/U*-S*.csv"), *path.glob("U*-S0*.csv")])
    recordings = {  # a raw session replaces its preprocessed table
        (recording.subject, recording.name): recording
        for recording in [
            *map(_preprocessed, tables),
            *(recording for user in users for recording in _sessions(user)),
        ]
    }
    if not recordings:
        return None
    dataset = Dataset(
        root.name,
        (),
        same_person=SAME_PERSON,
        default_streams=SENSORS,
        worn_on=WORN_ON,
        official_classes=tuple(OPERATIONS.values()),
        passed_over={
            f"{user.name}/{folder.name}": "harlab reads OpenPack's atr, e4 and system alone"
            for user in users
            for folder in sorted(user.glob("[!.]*"))
            if folder.name not in ("atr", "e4", "system", "annotation")
        },
    )
    return Layout(root, [recordings[key] for key in sorted(recordings)], dataset)


def _sessions(user: Path) -> list[RecordingSources]:
    sessions: dict[str, dict[str, SensorSource]] = defaultdict(dict)
    for path in sorted(user.glob("atr/atr0[1-4]/S*.csv")):
        sessions[path.stem] |= _atr_streams(path, path.parent.name, "")
    recordings = []
    for session, streams in sessions.items():
        zero_from = tuple(name for name in streams if name in SENSORS)
        for path in sorted(user.glob(f"e4/*/*/{session}.csv")):
            name = f"{path.parent.parent.name}.{path.parent.name}"
            streams[name] = SensorSource((path,), partial(read_sensor_table, path, name))
        for name in ("ht", "printer"):
            path = user / "system" / name / f"{session}.csv"
            if path.exists() and len(path.read_bytes().splitlines()) > 1:
                streams[name] = SensorSource((path,), partial(read_sensor_table, path, name))
        choices = [
            LabelSource((path,), partial(read, path))
            for folder, read in [
                ("openpack-operations", _read_intervals),
                ("openpack-operations-1hz", _read_steps),
                ("activity-1s", _read_steps),
            ]
            if (path := user / "annotation" / folder / f"{session}.csv").exists()
        ]
        labels = choices[0] if choices else None
        recordings.append(RecordingSources(user.name, session, streams, labels, zero_from))
    return recordings


def _preprocessed(path: Path) -> RecordingSources:
    user, _, session = path.stem.partition("-")
    streams: dict[str, SensorSource] = {}
    for sensor in SENSORS:
        streams |= _atr_streams(path, sensor, f"{sensor}_")
    labels = LabelSource((path,), partial(_read_steps, path))
    return RecordingSources(user, session, streams, labels, SENSORS[:1])


def _atr_streams(path: Path, sensor: str, prefix: str) -> dict[str, SensorSource]:
    streams = {sensor: SensorSource((path,), partial(_read_atr, path, sensor, prefix, _MOTION))}
    # Sessions without orientation have zeros throughout, so the first rows tell.
    try:
        head = pd.read_csv(path, nrows=200).rename(columns=lambda name: name.replace("/", "_"))
    except ValueError as error:
        raise HarlabError(f"{path} cannot be read as a table: {error}") from None
    if head.filter(like=f"{prefix}quat_").to_numpy().any():
        read = partial(_read_atr, path, sensor, prefix, _QUATERNION)
        streams[f"{sensor}.quat"] = SensorSource((path,), read)
    return streams


def _read_atr(
    path: Path,
    sensor: str,
    prefix: str,
    units: Mapping[str, str | None],
    settings: StreamDescription,
    timezone: str | None,
) -> Samples:
    channels = settings.columns or tuple(units)
    columns = settings.model_copy(update={"columns": tuple(prefix + name for name in channels)})
    samples = read_sensor_table(path, sensor, columns, timezone)
    channels = tuple(name.removeprefix(prefix) for name in samples.channels)
    return replace(samples, channels=channels, units=tuple(map(units.get, channels)))


def _operation(path: Path, number: str) -> dict[str, str]:
    if number not in OPERATIONS and number != NULL_ID:
        raise HarlabError(f"{path}: {number!r} is not one of OpenPack's operation ids.")
    return {"label": OPERATIONS.get(number, NULL)}


def _read_intervals(path: Path, settings: TimeDescription, timezone: str | None) -> Labels:
    labels = read_labels(path, settings, timezone)
    return replace(labels, values=[_operation(path, row.get("id", "")) for row in labels.values])


def _read_steps(path: Path, settings: TimeDescription, timezone: str | None) -> Labels:
    """One row per second or per sample, to one span per run of equal rows."""
    table = read_table(
        path,
        lambda names: bool({"unixtime", "timestamp"} & {*names} and {"id", "operation"} & {*names}),
        "time and operation columns.",
        as_text={"id", "operation"},
    )
    time = "unixtime" if "unixtime" in table.cells else "timestamp"
    if table.cells.empty:
        return NO_LABELS
    instants = parse_times(table, time, settings, timezone, "`labels: {{{}}}`")
    labels = labels_of_rows(table, instants, "operation" if "operation" in table.cells else "id")
    return replace(labels, values=[_operation(path, row["label"]) for row in labels.values])
