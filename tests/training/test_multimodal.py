import json
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from samples import write

import harlab
from harlab.simulation import write_workshop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fused(full_workshop, vit, tmp_path_factory):
    settings = {
        "data.streams": ["wrist", "chest", "room"],
        "data.test": ["p04", "p05"],
        "data.video.backbone": str(vit),
        "data.video.frames": 2,
        "data.epoch": 16,
        "trainer.max_epochs": 5,
    }
    return harlab.fit(full_workshop, overrides=settings, out=tmp_path_factory.mktemp("fused"))


def test_fusion_learns_what_no_stream_knows_and_evaluate_says_what_each_adds(
    harlab_cli, fused, full_workshop, tmp_path
):
    assert fused.metrics["macro_f1"] > 0.85
    _, out, _ = harlab_cli(
        "evaluate", fused.folder, full_workshop, "--by", "pace", "--out", tmp_path
    )
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert list(metrics["per_stream"]) == ["wrist", "chest", "room"]
    for scores in metrics["per_stream"].values():
        assert scores["adds"] > 0.02  # without it, the model guesses between two classes
        assert 0.2 < scores["alone"]["macro_f1"] < metrics["macro_f1"] - 0.05
    assert sum(group["seconds"] for group in metrics["by"]["groups"].values()) == metrics["seconds"]
    assert set(metrics["by"]["groups"]) <= {"brisk", "steady"}
    assert "by pace" in out


def test_predict_runs_the_backbones_itself_and_checks_their_weights(
    fused, full_workshop, vit, tmp_path, monkeypatch
):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HARLAB_WEIGHTS", str(tmp_path))
    torch.save(timm.create_model("test_vit").state_dict(), tmp_path / vit.name)
    with pytest.raises(harlab.HarlabError, match="not those that the model was trained with"):
        harlab.load(fused.folder).predict(full_workshop / "p05")
    shutil.copy(vit, tmp_path)
    timeline = harlab.load(fused.folder).predict(full_workshop / "p05")
    expected = fused.timeline.query("subject == 'p05'").reset_index(drop=True)
    pd.testing.assert_frame_equal(timeline, expected, atol=1e-3)


def test_overlapping_spans_train_concurrent_classes_from_any_column(harlab_cli, tmp_path):
    time = np.arange(3000) / 25
    for person, shift in (("p1", 0), ("p2", 3), ("p3", 6)):
        spans = [(s + shift, s + shift + 11, "hold") for s in range(0, 100, 20)]
        spans += [(s, s + 6, "turn") for s in range(0, 110, 13)]
        active = {
            verb: sum(
                (time >= start) & (time < end) for start, end, label in spans if label == verb
            )
            for verb in ("hold", "turn")
        }
        noise = np.random.default_rng(shift).normal(0, 0.02, (2, len(time)))
        x, y = noise + [active["hold"], active["turn"] * np.sin(9 * time)]
        write(tmp_path / "data" / person / "r/a.csv", {"time": time, "x": x, "y": y})
        write(
            tmp_path / "data" / person / "r/labels.csv",
            pd.DataFrame(spans, columns=["start", "end", "Verb"]).to_csv(index=False),
        )
    write(tmp_path / "data/dataset.yaml", "unlabelled: as-null")
    arguments = "--test p3 --label-column verb --trainer.max_epochs 4 --data.epoch 15"
    harlab_cli("fit", tmp_path / "data", *arguments.split(), "--out", tmp_path / "run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert set(metrics["per_class"]) == {"hold", "null", "turn"}
    assert metrics["macro_f1"] > 0.9
    timeline = pd.read_csv(tmp_path / "run/timeline.csv", keep_default_na=False)
    assert set(timeline.query("start <= 15.5 < end").label) == {"hold", "turn"}


def test_a_stream_that_fails_on_the_validation_people_gets_less_weight(workshop, tmp_path):
    data = shutil.copytree(workshop, tmp_path / "data")
    write_workshop(tmp_path / "site", workers=1, seconds=70, seed=1)
    shutil.copy(tmp_path / "site/p01/monday/waist.csv", data / "p05/monday/waist.csv")
    settings = {"data.val": ["p05"], "data.epoch": 12, "trainer.max_epochs": 2}
    model = harlab.load(harlab.fit(data, overrides=settings, out=tmp_path / "run").folder).model
    weights = dict(zip(model.spec.streams, model.reliability.tolist(), strict=True))
    assert weights["waist"] < 0.5 < weights["wrist"] == 1
