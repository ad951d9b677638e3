"""The shipped model, on simulated signal and on a real recording. benchmarks/ has its score."""

import io

import numpy as np
import pandas as pd
import pytest
from samples import write
from scipy.spatial.transform import Rotation
from wearer import ACC, GYRO, on_a_table, turned, worn

import harlab


@pytest.fixture(scope="module")
def everyday():
    return harlab.load("everyday")


def seconds_by_label(timeline):
    return (timeline.end - timeline.start).groupby(timeline.label).sum()


def test_it_has_the_six_classes(everyday):
    classes = {"still", "walking", "stairs", "running", "cycling", "hand work"}
    assert set(everyday.model.classes) == classes


def test_names_units_and_files_do_not_change_the_timeline(harlab_cli, everyday, tmp_path):
    table = worn(40)
    for name, columns, gain in (("accelerometer", ACC, 9.80665), ("gyroscope", GYRO, 180 / np.pi)):
        part = (table.set_index("time")[list(columns)] * gain).set_axis([*"xyz"], axis=1)
        write(tmp_path / f"p1/day/{name}.csv", part.to_csv())
    status, output, _ = harlab_cli("predict", "everyday", tmp_path, "--report", tmp_path / "a.html")
    assert status == 0
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(output)).iloc[:, 2:], everyday.predict(table).iloc[:, 2:], atol=0.01
    )


def test_a_sensor_on_a_table_is_not_worn(everyday):
    seconds = seconds_by_label(everyday.predict(on_a_table(worn(700), start=100)))
    assert seconds["not worn"] > 590


def test_of_several_imus_the_user_chooses_one(harlab_cli, workshop):
    assert "--streams waist" in harlab_cli("predict", "everyday", workshop / "p01")[2]
    assert harlab_cli("predict", "everyday", workshop / "p01", "--streams", "waist")[0] == 0


@pytest.mark.slow
def test_a_real_walk_is_walking_in_any_orientation_and_without_a_gyroscope(everyday, real_data):
    recording = harlab.open_dataset(real_data / "hapt").recordings[0]
    signal = recording.streams["imu"].load()
    table = pd.DataFrame(signal.values, columns=signal.channels).assign(time=signal.times)
    askew = turned(table, Rotation.random(rng=0).as_matrix())
    for label, expected in (("WALKING", "walking"), ("SITTING", "still")):
        span = next(span for span in recording.spans() if span.values["label"] == label)
        for copy in (table, askew, askew.drop(columns=list(GYRO))):
            timeline = everyday.predict(copy[copy.time.between(span.start, span.end)])
            assert seconds_by_label(timeline).idxmax() == expected
