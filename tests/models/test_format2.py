"""The files in `format2` are the record of that format."""

from pathlib import Path

import pandas as pd
from samples import write_waves

import harlab

FOLDER = Path(__file__).with_name("format2")


def test_a_checkpoint_of_format_2_predicts_what_it_did_and_keeps_its_checks(tmp_path):
    predictor, folder = harlab.load(FOLDER / "classifier.ckpt"), write_waves(tmp_path) / "p1"
    expected = pd.read_csv(FOLDER / "classifier.csv")
    pd.testing.assert_frame_equal(predictor.predict(folder), expected, atol=2e-3)
    assert predictor.model.exemplars and predictor.spec.motion and predictor.spec.statistics
