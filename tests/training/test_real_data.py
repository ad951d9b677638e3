"""Brief runs on the public recordings. Their accuracy is measured in benchmarks/."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import harlab

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "streams", "test", "floor"),
    [
        ("hapt", ["imu"], ["user02"], 0.4),
        ("openpack", ["atr01", "atr02"], ["U0102"], 0.15),
    ],
)
def test_fit_beats_chance_and_its_score_is_that_of_its_timeline(
    real_data, tmp_path, name, streams, test, floor
):
    settings = {
        "data.streams": streams,
        "data.test": test,
        "data.epoch": 40,
        "trainer.max_epochs": 2,
        "data.batch_size": 128,
        "model.paces": [1],
    }
    run = harlab.fit(real_data / name, overrides=settings, out=tmp_path)
    timeline = pd.read_csv(tmp_path / "timeline.csv")
    true, predicted = [], []
    for span in (
        pd.read_csv(real_data / "truth" / f"{name}.csv").query("subject in @test").itertuples()
    ):
        rows = timeline[timeline.recording == span.recording]
        instants = np.arange(np.ceil(span.start - 0.5), np.ceil(span.end - 0.5)) + 0.5
        true += [span.label] * len(instants)
        predicted += rows.label.iloc[np.searchsorted(rows.start, instants, "right") - 1].tolist()
    expected = f1_score(true, predicted, labels=sorted(set(true)), average="macro")
    assert run.metrics["macro_f1"] == pytest.approx(expected)
    assert expected > floor
    assert ("official_macro_f1" in run.metrics) == (name == "openpack")
