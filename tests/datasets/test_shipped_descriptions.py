"""Rows of made-up numbers, in the columns that each data set's authors document."""

import numpy as np
import pytest
from samples import write

from harlab.datasets import open_dataset
from harlab.errors import HarlabError


def rows(columns, separator, stated):
    """200 rows in which column `n`, counted from 1, is about `n`."""
    cells = np.random.default_rng(0).normal(np.arange(1, columns + 1), 0.01, (200, columns))
    cells = cells.round(4).astype(str).astype(object)
    for number, values in stated.items():
        cells[:, number - 1] = [str(value) for value in values]
    return "".join(separator.join(row) + "\n" for row in cells)


def read(recording):
    [stream] = recording.streams.values()
    signal = stream.load()
    numbers = np.nanmean(signal.values, 0).round()
    columns = dict(zip(signal.channels, zip(numbers, signal.units, strict=True), strict=True))
    spans = [(round(s.start, 1), round(s.end, 1), s.values["label"]) for s in recording.spans()]
    return round(1 / np.diff(signal.times).mean()), columns, spans


def test_pamap2(tmp_path):
    stated = {1: (5 + np.arange(200) / 100).round(2), 2: [0] * 100 + [24] * 100}
    table = rows(54, " ", stated | {3: [90, *["NaN"] * 9] * 20})
    for name in ("Protocol/subject101", "Optional/subject101", "Protocol/subject102"):
        write(tmp_path / f"PAMAP2_Dataset/{name}.dat", table)
    recordings = open_dataset(tmp_path, "pamap2").recordings
    assert list(map(str, recordings)) == ["101/Optional", "101/Protocol", "102/Protocol"]
    rate, columns, spans = read(recordings[0])
    assert (rate, len(columns), spans) == (100, 28, [(6, 7, "rope jumping")])
    assert (columns["hand_acc_x"], columns["chest_gyro_x"]) == ((5, "m/s^2"), (28, "rad/s"))
    assert columns["ankle_mag_z"] == (50, "ut")
    assert open_dataset(tmp_path / "PAMAP2_Dataset/Protocol", "pamap2").subjects == ["101", "102"]


def test_mhealth(tmp_path):
    for person in (10, 2):
        table = rows(24, "\t", {1: -9.8 + np.arange(200) % 7 / 8, 24: [0] * 100 + [9] * 100})
        write(tmp_path / f"mHealth_subject{person}.log", table)
    write(tmp_path / "README.txt", "MHEALTH")
    with pytest.raises(HarlabError, match="pass `--dataset mhealth`"):
        open_dataset(tmp_path)
    recording = open_dataset(tmp_path, "mhealth").recordings[0]
    rate, columns, spans = read(recording)
    assert (recording.subject, rate, len(columns)) == ("10", 50, 23)
    assert spans == [(0, 2, "null"), (2, 4, "cycling")]
    assert (columns["ankle_acc_x"], columns["arm_gyro_z"]) == ((6, "m/s^2"), (20, "deg/s"))


@pytest.mark.parametrize(
    ("name", "label"), [("opportunity", "toggle switch"), ("opportunity-locomotion", "sit")]
)
def test_opportunity(tmp_path, name, label):
    stated = {1: np.arange(200) * 100 // 3, 244: [0] * 90 + [4] * 110}
    table = rows(250, " ", stated | {250: [0] * 90 + [405506] * 110})
    write(tmp_path / "dataset/S2-Drill.dat", table)
    [recording] = open_dataset(tmp_path, name).recordings
    rate, columns, spans = read(recording)
    assert (str(recording), rate, len(columns)) == ("S2/Drill", 30, 113)
    assert spans == [(0, 3, "null"), (3, 6.7, label)]
    assert (columns["back_acc_x"], columns["lla_gyro_x"]) == ((38, "mg"), (93, "mrad/s"))
    assert columns["rshoe_compass"][0] == 134


def test_wisdm_with_its_irregular_lines(tmp_path):
    lines = [
        f"{user},{label},{start + i * 50_000_000},{i % 7 / 10},9.8,0.{i % 3};"
        for user, label, start in [(1, "Walking", 7 * 10**12), (2, "Sitting", 9 * 10**12)]
        + [(1, "Jogging", 3 * 10**12)]
        for i in range(200)
    ]
    lines[10] = lines[10].replace(";", ",;")
    lines[20:22] = ["".join(lines[20:22])]
    lines[50:50] = ["1,Walking,0,0,0,0.0;"] * 3 + [""]
    lines.append("2,Sitting,5000000000000,1,2,3;")
    write(tmp_path / "WISDM_ar_v1.1_raw.txt", "\n".join(lines))
    write(tmp_path / "WISDM_ar_v1.1_raw_about.txt", "About")
    recordings = open_dataset(tmp_path, "wisdm").recordings
    assert [(str(r), read(r)[0], read(r)[2]) for r in recordings] == [
        ("1/1", 20, [(0, 10, "Walking")]),
        ("1/2", 20, [(0, 10, "Jogging")]),
        ("2/1", 20, [(0, 10, "Sitting")]),
    ]
    signal = recordings[0].streams["phone"].load()
    assert (signal.values.shape, signal.units) == ((200, 3), ("m/s^2",) * 3)
    assert "3 rows from line 52" in signal.left_out
    assert "WISDM_ar_v1.1_raw.txt, line 605" in open_dataset(tmp_path, "wisdm").passed_over


def test_an_unknown_name_lists_the_shipped_ones(tmp_path):
    with pytest.raises(HarlabError, match="mhealth, opportunity"):
        open_dataset(tmp_path, "pamap")
