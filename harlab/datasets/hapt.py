"""HAPT (Reyes-Ortiz et al., 2016) as published: `RawData/{acc,gyro}_expNN_userNN.txt`."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from harlab.errors import HarlabError
from harlab.io.annotations.labels import Labels
from harlab.io.sources import LabelSource, Layout, RecordingSources, SensorSource
from harlab.io.tables.sensors import Samples, evenly_spaced
from harlab.io.tables.times import NS, Instants
from harlab.parallel import Cached
from harlab.recording import Dataset

RATE = 50
CHANNELS = ("acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z")
UNITS = ("g",) * 3 + ("rad/s",) * 3
ACTIVITIES = (
    *("WALKING", "WALKING_UPSTAIRS", "WALKING_DOWNSTAIRS", "SITTING", "STANDING", "LAYING"),
    *("STAND_TO_SIT", "SIT_TO_STAND", "SIT_TO_LIE", "LIE_TO_SIT", "STAND_TO_LIE", "LIE_TO_STAND"),
)


def find(path: Path) -> Layout | None:
    raw = path if path.name == "RawData" else path / "RawData"
    labels = raw / "labels.txt"
    rows_of = Cached(partial(_numbers, columns=5))

    def read_labels(experiment: int, *_: object) -> Labels:
        rows = rows_of(labels).astype(np.int64)
        _, _, activity, first, last = rows[rows[:, 0] == experiment].T
        if ((activity < 1) | (activity > len(ACTIVITIES))).any():
            raise HarlabError(f"{labels} has activity numbers outside 1 to {len(ACTIVITIES)}.")
        return Labels(  # samples count from 1, and the last one belongs to the span
            Instants((first - 1) * (NS // RATE), "elapsed"),
            Instants(last * (NS // RATE), "elapsed"),
            [{"label": ACTIVITIES[number - 1]} for number in activity],
        )

    recordings = []
    for acc in sorted(raw.glob("acc_exp*_user*.txt")):
        if match := re.fullmatch(r"acc_(exp(\d+))_(user\d+)", acc.stem):
            gyro = acc.with_name(acc.name.replace("acc", "gyro", 1))
            imu = SensorSource((acc, gyro), partial(_read_imu, acc, gyro))
            spans = LabelSource((labels,), partial(read_labels, int(match[2])))
            recordings.append(
                RecordingSources(
                    match[3], match[1], {"imu": imu}, spans if labels.exists() else None
                )
            )
    dataset = Dataset(raw.parent.name, (), worn_on={"imu": "waist"})
    return Layout(raw.parent, recordings, dataset) if recordings else None


def _numbers(path: Path, columns: int) -> np.ndarray:
    try:
        rows = pd.read_csv(path, sep=r"\s+", header=None, dtype=np.float64).to_numpy()
    except ValueError as error:
        raise HarlabError(f"{path} is not a table of numbers: {error}") from None
    if rows.shape[1] != columns or np.isnan(rows).any():
        raise HarlabError(f"{path} should have {columns} numbers on every line.")
    return rows


def _read_imu(acc: Path, gyro: Path, *_: object) -> Samples:
    acc_rows, gyro_rows = _numbers(acc, 3), _numbers(gyro, 3)
    if len(acc_rows) != len(gyro_rows):
        raise HarlabError(f"{acc} and {gyro.name} differ in length; one of them is cut short.")
    values = np.hstack([acc_rows, gyro_rows]).astype(np.float32)
    return Samples(evenly_spaced(len(values), RATE), values, CHANNELS, UNITS)
