"""The shipped model, on simulated signal and on a real recording. benchmarks/ has its score."""

import io

import numpy as np
import pandas as pd
import pytest
from samples import write
from scipy.spatial.transform import Rotation
from wearer import ACC, GYRO, on_a_table, turned, worn

import harlab
from harlab.io.tables import chunks, pieces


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


def test_a_sensor_that_is_far_too_slow_is_refused(everyday):
    assert len(everyday.predict(worn(20)[::5]))
    with pytest.raises(harlab.HarlabError, match="has 5 samples a second"):
        everyday.predict(worn(20)[::10])


@pytest.mark.slow
def test_one_new_class_without_a_gyroscope_leaves_its_like_alone(real_data, tmp_path):
    """`everyday` calls lying `still`, as it does sitting, and can tell them apart only in part."""
    by_subject = {r.subject: r for r in harlab.open_dataset(real_data / "hapt").recordings[::-1]}
    for subject in ("user01", "user03", "user05"):
        signal, spans = by_subject[subject].streams["imu"].load(), by_subject[subject].spans()
        columns = dict(
            zip(("time", "ax", "ay", "az"), [signal.times, *signal.values.T], strict=False)
        )
        write(
            tmp_path / f"data/{subject}/day/belt.csv",
            pd.DataFrame(columns)[:7500].to_csv(index=False),
        )
        rows = [f"{s.start},{s.end},lying\n" for s in spans if s.values["label"] == "LAYING"]
        write(tmp_path / f"data/{subject}/day/labels.csv", "start,end,label\n" + "".join(rows))
    run = harlab.finetune(
        "everyday", tmp_path / "data", None, {"data.test": ["user05"]}, out=tmp_path / "run"
    )
    timeline = harlab.load(run.folder).predict(pd.DataFrame(columns)[:7500])
    for label, expected, least in (("LAYING", "lying", 0.4), ("SITTING", "still", 0.9)):
        seconds = np.hstack(
            [np.arange(s.start, s.end) for s in spans if s.values["label"] == label]
        )
        given = timeline.label.iloc[np.searchsorted(timeline.start, seconds, "right") - 1]
        assert (given == expected).mean() > least


def test_a_long_table_is_never_read_whole_and_gives_the_same_timeline(
    everyday, tmp_path, monkeypatch
):
    table = worn(120)
    write(tmp_path / "p1/day/hip.csv", table.to_csv(index=False))
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100_000)
    monkeypatch.setattr(chunks, "read_chunks", lambda *_: pytest.fail("it was read whole"))
    pd.testing.assert_frame_equal(
        everyday.predict(tmp_path).iloc[:, 2:], everyday.predict(table).iloc[:, 2:], atol=1e-3
    )
