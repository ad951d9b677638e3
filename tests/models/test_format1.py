"""The files in `format1` were written by releases, and are the record of that format."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import write_waves
from wearer import turned

import harlab

FOLDER = Path(__file__).with_name("format1")


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("classifier", "Classifier"),
        ("captioner", "Captioner"),
        ("aligner", "Aligner"),
        ("perceiver", "PerceiverIO"),
    ],
)
def test_a_checkpoint_of_format_1_predicts_what_it_did(tmp_path, name, model):
    path, expected = FOLDER / f"{name}.ckpt", pd.read_csv(FOLDER / f"{name}.csv")
    loaded = getattr(harlab, model).load_from_checkpoint(path)
    for predictor in (harlab.load(path), harlab.Predictor(loaded)):
        timeline = predictor.predict(write_waves(tmp_path) / "p1")
        pd.testing.assert_frame_equal(timeline, expected, atol=2e-3)


def test_a_stopped_run_of_format_1_ends_with_the_weights_of_its_release(tmp_path):
    folder = shutil.copytree(FOLDER / "stopped", tmp_path / "run")
    run = harlab.resume(folder, write_waves(tmp_path / "waves"))
    assert [row["epoch"] for row in run.metrics["history"]] == [1, 2, 3, 4, 5, 6]
    predictor = harlab.load(folder)
    predictor.model.calibration = predictor.model.exemplars = None
    timeline = predictor.predict(tmp_path / "waves/p3")
    pd.testing.assert_frame_equal(timeline, pd.read_csv(FOLDER / "stopped.csv"), atol=2e-3)


def test_a_checkpoint_of_format_1_notices_a_sensor_that_is_upside_down(tmp_path, caplog):
    table = pd.read_csv(write_waves(tmp_path) / "p1/r/wrist.csv")
    predictor = harlab.load(FOLDER / "classifier.ckpt")
    predictor.predict(table)
    assert not caplog.text
    predictor.predict(turned(table, np.diag([1.0, -1, -1])))
    assert "gravity points another way than in training" in caplog.text
