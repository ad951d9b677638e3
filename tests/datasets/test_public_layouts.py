import numpy as np
import pandas as pd
import pytest
from samples import IMU, write

from harlab.datasets import open_dataset

START = 1634885785000


def spans(recording):
    return [(span.start, span.end, span.values["label"]) for span in recording.spans()]


def test_hapt_counts_samples_from_one_and_includes_the_last(tmp_path):
    for sensor, value in (("acc", 1), ("gyro", 2)):
        write(tmp_path / "RawData" / f"{sensor}_exp03_user02.txt", f"{value} 0 0\n" * 200)
    write(tmp_path / "RawData" / "labels.txt", "3 2 5 1 50\n3 2 7 51 200\n4 2 1 1 9\n")
    [recording] = open_dataset(tmp_path).recordings
    assert str(recording) == "user02/exp03"
    assert spans(recording) == [(0, 1, "STANDING"), (1, 4, "STAND_TO_SIT")]
    assert recording.streams["imu"].load().values[0].tolist() == [1, 0, 0, 2, 0, 0]


def atr(prefix="", quaternion=0):
    motion = {prefix + name: np.arange(100.0) for name in IMU}
    return motion | {f"{prefix}quat_{axis}": quaternion for axis in "wxyz"}


def test_openpack_starts_at_the_first_atr_sample_and_has_no_empty_quaternions(tmp_path):
    user, times = tmp_path / "U0202", START + 30 * np.arange(100)
    write(user / "atr/atr01/S0100.csv", {"unixtime": times, **atr()})
    write(user / "atr/atr02/S0100.csv", {"unixtime": times, **atr(quaternion=0.5)})
    write(user / "e4/e401/eda/S0100.csv", {"time": times - 5000, "eda": 1})
    steps = {"unixtime": START + 1000 * np.arange(3), "id": [100, 100, 8100]}
    write(user / "annotation/openpack-operations-1hz/S0100.csv", steps)
    dataset = open_dataset(tmp_path)
    [recording] = dataset.recordings
    assert sorted(recording.streams) == ["atr01", "atr02", "atr02.quat", "e401.eda"]
    assert recording.streams["e401.eda"].load().times[0] == -5
    assert spans(recording) == [(0, 2, "Picking"), (2, 3, "null")]
    assert dataset.ids_of(["U0202"]) == {"U0202", "U0105"}


def test_openpacks_preprocessed_tables_give_the_same_streams(tmp_path):
    table = {
        "timestamp": START + 30 * np.arange(100),
        "operation": [100] * 50 + [200] * 50,
        "action": 1,
    }
    for sensor in range(1, 5):
        table |= atr(f"atr0{sensor}/")
    write(tmp_path / "imu-with-operation-action-labels" / "U0101-S0100.csv", table)
    [recording] = open_dataset(tmp_path).recordings
    assert recording.streams["atr03"].load().channels == tuple(IMU)
    assert spans(recording) == [(0, 1.5, "Picking"), (1.5, 3, "Relocate Item Label")]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hapt", "openpack", "utd-mhad"])
def test_real_labels_equal_the_independent_truth(real_data, name):
    truth = pd.read_csv(real_data / "truth" / f"{name}.csv").groupby(["subject", "recording"])
    for recording in open_dataset(real_data / name).recordings[:: 9 if name == "utd-mhad" else 1]:
        expected = truth.get_group((recording.subject, recording.name)).sort_values("start")
        actual = pd.DataFrame(spans(recording), columns=["start", "end", "label"])
        np.testing.assert_allclose(actual[["start", "end"]], expected[["start", "end"]], atol=1e-3)
        assert actual.label.tolist() == expected.label.tolist()


def test_openpack_is_found_in_the_folder_of_its_newest_release(tmp_path):
    for release, user in (("v1.0.0", "U0101"), ("v1.1.0", "U0102")):
        table = {"unixtime": START + 30 * np.arange(100), **atr()}
        write(tmp_path / release / user / "atr/atr01/S0100.csv", table)
    dataset = open_dataset(tmp_path)
    assert (dataset.subjects, dataset.passed_over) == (["U0102"], {"v1.0.0": "v1.1.0 is read"})
