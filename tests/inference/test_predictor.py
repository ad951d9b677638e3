import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from samples import write

import harlab

pytestmark = pytest.mark.slow


@pytest.fixture
def wrist(workshop):
    table = pd.read_csv(workshop / "p05/monday/wrist.csv")
    return table.assign(timestamp=np.arange(len(table)) / 50)


def predict(run, folder, table):
    write(folder / "p/r/wrist.csv", table.to_csv(index=False))
    return harlab.load(run).predict(folder / "p/r")


@pytest.mark.parametrize("name", ["model.ckpt", "last.ckpt"])
def test_checkpoints_hold_only_tensors_and_plain_values(run, name):
    contents = torch.load(run / name, weights_only=True)
    assert contents["harlab"].items() >= {"format": 2, "task": "classifier"}.items()
    assert ("optimizer_states" in contents) == (name == "last.ckpt")
    assert harlab.Classifier.load_from_checkpoint(run / name).spec.streams == ["waist", "wrist"]


def test_a_checkpoint_is_enough_and_labels_are_never_read(run, workshop, tmp_path, monkeypatch):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "empty"))
    shutil.copytree(workshop / "p05", tmp_path / "p05")
    write(tmp_path / "p05/monday/labels.csv", b"\x00broken")
    timeline = harlab.load(shutil.copy(run / "model.ckpt", tmp_path / "m.ckpt")).predict(
        tmp_path / "p05"
    )
    pd.testing.assert_frame_equal(
        timeline, pd.read_csv(run / "timeline.csv", keep_default_na=False)
    )


@pytest.mark.parametrize(
    ("rows", "stretches"),
    [
        (np.r_[0:10], [(0, 0.2)]),
        (np.r_[0:163], [(0, 3.26)]),
        (np.r_[115:2030], [(2.3, 40.6)]),
        (np.r_[0:505, 2510:3000], [(0, 10.1), (50.2, 60)]),
        (np.r_[0:505, 540:1000], [(0, 10.1), (10.8, 20)]),
    ],
)
def test_the_timeline_covers_exactly_the_time_that_has_signal(
    run, wrist, tmp_path, rows, stretches
):
    timeline = predict(run, tmp_path, wrist.iloc[rows])
    joined = timeline.start.to_numpy()[1:] == timeline.end.to_numpy()[:-1]
    covered = zip(
        timeline.start[np.r_[True, ~joined]], timeline.end[np.r_[~joined, True]], strict=True
    )
    np.testing.assert_allclose(list(covered), stretches)
    assert (timeline.label.to_numpy()[1:] != timeline.label.to_numpy()[:-1])[joined].all()
    assert timeline.confidence.between(0, 1).all()


def test_other_units_and_column_order_give_the_same_timeline(run, wrist, tmp_path):
    other = wrist.rename(columns=lambda name: name.replace(" (g)", "").replace("deg", "rad"))
    other[other.columns[1:4]] *= 9.80665
    other[other.columns[4:]] *= np.pi / 180
    expected = predict(run, tmp_path / "a", wrist)
    pd.testing.assert_frame_equal(
        predict(run, tmp_path / "b", other.iloc[:, ::-1]), expected, atol=1e-3
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda contents: contents | {"harlab": {"format": 99}}, "format 99.*Upgrade"),
        (lambda contents: contents["state_dict"], "not one of harlab's"),
        (
            lambda contents: contents | {"code": shutil.Error()},
            "more than tensors and plain values",
        ),
        (lambda contents: contents | {"state_dict": {}}, "weights do not fit"),
    ],
)
def test_a_checkpoint_that_is_not_ours_is_refused(run, tmp_path, change, message):
    torch.save(change(torch.load(run / "model.ckpt")), tmp_path / "other.ckpt")
    with pytest.raises(harlab.HarlabError, match=message):
        harlab.load(tmp_path / "other.ckpt")


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_checkpoint_is_refused(run, tmp_path, damage):
    content = bytearray((run / "model.ckpt").read_bytes())
    content[len(content) // 2] ^= 1
    write(tmp_path / "model.ckpt", bytes(content[:-99] if damage == "cut" else content))
    with pytest.raises(harlab.HarlabError, match="is damaged"):
        harlab.load(tmp_path)


def test_a_dataframe_gives_the_timeline_of_its_file_and_leaves_no_cache(
    run, workshop, tmp_path, monkeypatch
):
    predictor, recording = harlab.load(run), workshop / "p05/monday"
    both = predictor.predict(recording).iloc[:, 2:]
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    tables = {name: pd.read_csv(recording / f"{name}.csv") for name in ("wrist", "waist")}
    pd.testing.assert_frame_equal(predictor.predict(tables).iloc[:, 2:], both)
    assert not (tmp_path / "cache").exists()
    with pytest.raises(harlab.HarlabError, match="Say which the DataFrame holds"):
        predictor.predict(tables["wrist"])


@pytest.mark.parametrize(
    "spelled",
    [
        lambda table: table.add_prefix("wrist.").rename(columns={"wrist.timestamp": "time"}),
        lambda table: {"Wrist": table.set_index("timestamp")},
        lambda table: {
            "wrist": table.iloc[:, 1:].set_axis(pd.to_timedelta(table.timestamp.values, "s"))
        },
        lambda table: {
            "wrist": table.assign(timestamp=pd.to_datetime(table.timestamp + 1.7e9, unit="s"))
        },
        lambda table: {"wrist": table.set_axis(table.index + 500).assign(label="sand")},
    ],
)
def test_a_dataframe_may_hold_its_time_and_stream_in_any_usual_way(run, wrist, tmp_path, spelled):
    expected = predict(run, tmp_path, wrist).iloc[:, 2:]
    timeline = harlab.load(run).predict(spelled(wrist)).iloc[:, 2:]
    pd.testing.assert_frame_equal(timeline, expected, atol=1e-3)


def test_a_dataframe_of_several_people_gives_each_a_timeline(run, wrist):
    table = pd.concat([wrist.assign(subject=name) for name in ("ann", "bo")])
    timeline = harlab.load(run).predict(table, ["wrist"]).set_index("subject")
    assert timeline.loc["ann"].to_numpy().tolist() == timeline.loc["bo"].to_numpy().tolist()


def test_a_dataframe_without_times_is_refused(run, wrist):
    with pytest.raises(harlab.HarlabError, match="has no time column"):
        harlab.load(run).predict({"wrist": wrist.drop(columns="timestamp")})
