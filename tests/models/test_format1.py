"""The checkpoints in `format1` are the record of that format. They are never written again."""

from pathlib import Path

import pandas as pd
import pytest
from samples import write_waves

import harlab

FOLDER = Path(__file__).with_name("format1")


@pytest.mark.parametrize("task", ["classifier", "captioner", "aligner"])
def test_a_checkpoint_of_format_1_predicts_what_it_did(tmp_path, task):
    timeline = harlab.load(FOLDER / f"{task}.ckpt").predict(write_waves(tmp_path) / "p1")
    pd.testing.assert_frame_equal(timeline, pd.read_csv(FOLDER / f"{task}.csv"), atol=2e-3)
