import shutil

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
from samples import write
from torch import nn

import harlab
from harlab.nn import parts

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


class MeanAndSpread(nn.Module):
    def __init__(self, channels, size=16):
        super().__init__()
        self.linear = nn.Linear(2 * channels, size)

    def forward(self, x):
        return self.linear(torch.cat([x.mean(1), x.std(1)], -1))


@pytest.fixture
def wrist(workshop):
    table = pd.read_csv(workshop / "p05/monday/wrist.csv")
    return table.assign(timestamp=np.arange(len(table)) / 50)


def predict(run, folder, table):
    write(folder / "p/r/wrist.csv", table.to_csv(index=False))
    return harlab.load(run).predict(folder / "p/r")


def test_a_plain_trainer_fits_and_the_saved_model_predicts_the_same(workshop, tmp_path):
    L.seed_everything(0)
    data = harlab.WindowDataModule(workshop, streams=["wrist"], test=["p05"], epoch=2)
    model = harlab.Classifier(encoder=MeanAndSpread)
    trainer = L.Trainer(default_root_dir=tmp_path, **QUIET)
    trainer.fit(model, data)
    assert trainer.current_epoch == 15
    assert trainer.test(model, data, verbose=False)[0]["test/accuracy"] > 0.7
    before = harlab.Predictor(model).predict(workshop / "p05")
    saved = trainer.checkpoint_callback.best_model_path
    pd.testing.assert_frame_equal(harlab.load(saved).predict(workshop / "p05"), before)

    parts._FROM_PYTHON.clear()  # as in another process
    with pytest.raises(harlab.HarlabError, match="--trust"):
        harlab.load(saved)
    pd.testing.assert_frame_equal(harlab.load(saved, trust=True).predict(workshop / "p05"), before)


@pytest.mark.parametrize("name", ["model.ckpt", "last.ckpt"])
def test_checkpoints_hold_only_tensors_and_plain_values(run, name):
    contents = torch.load(run / name, weights_only=True)
    assert contents["harlab"] == {"format": 1, "task": "classifier"}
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
    found = zip(
        timeline.start[np.r_[True, ~joined]], timeline.end[np.r_[~joined, True]], strict=True
    )
    np.testing.assert_allclose(list(found), stretches)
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
