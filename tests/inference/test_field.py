"""A trained model on recordings as they come from the field."""

import shutil

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
from building import QUIET
from scipy.spatial.transform import Rotation
from wearer import turned

import harlab
from harlab.simulation import write_workshop

pytestmark = pytest.mark.slow
HALF_TURN, MIRROR = np.diag([-1.0, -1, 1]), np.diag([-1.0, 1, 1])
BRIEF = {"data.test": ["p05"], "data.epoch": 12, "trainer.max_epochs": 5}


@pytest.fixture(scope="module")
def tables(workshop):
    return {name: pd.read_csv(workshop / f"p05/monday/{name}.csv") for name in ("wrist", "waist")}


def labels(timeline):
    """In the middle of each second."""
    return timeline.label.to_numpy()[np.searchsorted(timeline.end, np.arange(0.5, 69))]


@pytest.mark.parametrize(
    ("turn", "words"),
    [
        (HALF_TURN, "wrist: turned by 180° about z"),
        (MIRROR, "wrist: mirrored in x"),
        (-np.eye(3), "wrist: acceleration negated"),
    ],
)
def test_a_sensor_worn_another_way_gives_the_same_timeline(run, tables, caplog, turn, words):
    predictor = harlab.load(run)
    expected = predictor.predict({"wrist": tables["wrist"]}, ["wrist"])
    assert "turned" not in caplog.text
    timeline = predictor.predict({"wrist": turned(tables["wrist"], turn)}, ["wrist"])
    pd.testing.assert_frame_equal(timeline, expected, atol=1e-3)
    assert words in caplog.text


def test_any_tilt_is_corrected_also_without_a_gyroscope(run, tables):
    predictor, tilt = harlab.load(run), Rotation.from_rotvec([70, -80, 30], degrees=True)
    wrist = turned(tables["wrist"], tilt.as_matrix()).filter(regex="^(time|acc)")
    expected = labels(predictor.predict(tables))
    assert (labels(predictor.predict(tables | {"wrist": wrist})) == expected).mean() > 0.85


def test_training_people_are_brought_into_the_commonest_frame(workshop, run, tmp_path, caplog):
    folder = shutil.copytree(workshop, tmp_path / "data")
    split = harlab.WindowDataModule(workshop, test=["p05"])
    split.setup()
    subject = split.subjects_of(split.split.train)[0]
    for path in (folder / subject).rglob("wrist.csv"):
        turned(pd.read_csv(path), HALF_TURN).to_csv(path, index=False)
    data = harlab.WindowDataModule(folder, test=["p05"])
    data.setup()
    assert f"wrist: turned by 180° about z ({subject}/monday" in caplog.text
    torch.testing.assert_close(data.moments, split.moments, atol=1e-3, rtol=1e-3)
    as_worn = harlab.WindowDataModule(folder, test=["p05"], align=False)
    as_worn.setup()
    assert not as_worn.spec.motion
    assert (as_worn.moments["wrist"][0] - split.moments["wrist"][0]).abs().max() > 0.2


def test_a_sensor_whose_gyroscope_is_another_stream_is_turned_as_one(workshop, tmp_path):
    def write(source, folder, turn):
        table = turned(pd.read_csv(source / "wrist.csv"), turn)
        folder.mkdir(parents=True)
        for name in ("acc", "gyro"):
            table.filter(regex=f"^(time|{name})").to_csv(folder / f"wrist_{name}.csv", index=False)
        shutil.copy(source / "labels.csv", folder)

    for source in workshop.glob("p*/monday"):
        write(source, tmp_path / "data" / source.relative_to(workshop), np.eye(3))
    write(workshop / "p05/monday", tmp_path / "mirrored/p05/monday", MIRROR)
    result = harlab.fit(tmp_path / "data", overrides=BRIEF, out=tmp_path / "run")
    timeline = harlab.load(result.folder).predict(tmp_path / "mirrored/p05")
    pd.testing.assert_frame_equal(timeline, result.timeline, atol=1e-3)


def test_work_that_the_model_never_saw_is_unknown(run, tables):
    random, shaken = np.random.default_rng(0), {}
    for name, table in tables.items():
        seconds = (table.timestamp - tables["wrist"].timestamp[0]) / 1000
        during, table = seconds.between(30, 50), table.copy()
        shake = np.sin(2 * np.pi * 6 * seconds[during].to_numpy())[:, None]
        values = [0, 0.7, -0.7, 0, 0, 0] + shake * [1, 0.5, 0.5, 150, -200, 50]
        table.iloc[during, 1:] = values + random.normal(0, 0.02, values.shape)
        shaken[name] = table
    predictor = harlab.load(run)
    assert "unknown" not in labels(predictor.predict(tables))
    is_unknown = labels(predictor.predict(shaken)) == "unknown"
    assert is_unknown[33:47].all()
    assert not is_unknown[:26].any() and not is_unknown[54:].any()
    never = harlab.Predictor(harlab.Classifier.load_from_checkpoint(run, unknown=False))
    assert "unknown" not in labels(never.predict(shaken))


def test_a_setting_that_is_changed_at_loading_replaces_the_learnt_one(run):
    learnt = harlab.load(run).model.calibration
    changed = harlab.Classifier.load_from_checkpoint(run, switch_cost=7).calibration
    assert len(set(learnt.switch_costs)) > 1
    assert (set(changed.switch_costs), changed.slope) == ({7}, learnt.slope)


def test_the_test_people_have_no_part_in_what_is_learnt(workshop, run, tmp_path):
    folder = shutil.copytree(workshop, tmp_path / "data", ignore=shutil.ignore_patterns("p05"))
    write_workshop(tmp_path / "other", workers=6, seconds=20)
    shutil.copytree(
        tmp_path / "other/p06", folder / "p05", ignore=shutil.ignore_patterns("*.[mw]*")
    )
    ours, theirs = (
        harlab.load(path).model
        for path in (run, harlab.fit(folder, overrides=BRIEF, out=tmp_path / "run").folder)
    )
    assert (ours.calibration, ours.spec.motion) == (theirs.calibration, theirs.spec.motion)


def test_calibration_comes_before_the_validation_people_are_trained_on(workshop, monkeypatch):
    data, calls = harlab.WindowDataModule(workshop, test=["p05"], epoch=4, refit=0.5), []
    monkeypatch.setattr(
        "harlab.models.classifier.calibrate",
        lambda model, data: calls.append(
            (model.current_epoch, model.trainer.optimizers[0].param_groups[0]["lr"])
        ),
    )
    L.Trainer(**QUIET, max_epochs=4).fit(model := harlab.Classifier(), data)
    [(epoch, rate)] = calls
    assert epoch == 1 == data.first_refit_epoch - 1
    assert rate == pytest.approx(0.8 * model.settings.lr), "the second cycle is about to begin"


def test_a_plain_trainer_s_checkpoint_has_every_check(workshop, tables, tmp_path):
    model, trainer = harlab.Classifier(), L.Trainer(**QUIET, max_epochs=2)
    trainer.fit(model, harlab.WindowDataModule(workshop, test=["p05"], epoch=6))
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    loaded = harlab.load(tmp_path / "model.ckpt")
    assert loaded.model.calibration.familiarity and loaded.model.exemplars and loaded.spec.motion
    pd.testing.assert_frame_equal(loaded.predict(tables), harlab.Predictor(model).predict(tables))


def test_fine_tuning_on_other_work_turns_nobody_who_wears_the_sensor_alike(run, workshop, tmp_path):
    folder = shutil.copytree(workshop, tmp_path / "data")
    for path in folder.rglob("wrist.csv"):
        turned(pd.read_csv(path), MIRROR).to_csv(path, index=False)
    for path in folder.rglob("labels.csv"):
        pd.read_csv(path).assign(label=lambda t: "other " + t.label).to_csv(path, index=False)
    settings = BRIEF | {"data.epoch": 1, "trainer.max_epochs": 1}
    result = harlab.finetune(run, folder, None, settings, out=tmp_path / "run")
    assert not any("turned" in note or "mirrored" in note for note in result.metrics["notes"])


def test_fine_tuning_keeps_the_frame_of_its_model(run, workshop, tables, tmp_path):
    folder = shutil.copytree(workshop / "p05", tmp_path / "data/p05")
    turned(tables["wrist"], HALF_TURN).to_csv(folder / "monday/wrist.csv", index=False)
    settings = {"data.epoch": 3, "trainer.max_epochs": 1}
    result = harlab.finetune(run, tmp_path / "data", None, settings, out=tmp_path / "run")
    assert any("wrist: turned by 180° about z" in note for note in result.metrics["notes"])
