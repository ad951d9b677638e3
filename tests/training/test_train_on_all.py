"""`data.train_on_all`: every label is learnt, and the score is still of people held out."""

import pytest
from samples import write

import harlab

pytestmark = pytest.mark.slow
BRIEF = {"data.epoch": 2, "trainer.max_epochs": 4, "data.train_on_all": True}


def test_the_scores_are_those_of_the_model_before_the_validation_people_joined(
    workshop, tmp_path, monkeypatch
):
    loaded, load = [], harlab.training.fit.load

    def spying(path, *arguments):
        loaded.append(harlab.models.checkpoint.read(path)["epoch"])
        return load(path, *arguments)

    monkeypatch.setattr("harlab.training.fit.load", spying)
    run = harlab.fit(workshop, overrides=BRIEF, out=tmp_path / "run")
    validated = ["val/loss" in epoch for epoch in run.metrics["history"]]
    assert validated == [True, True, False, False] and loaded == [1]
    assert run.metrics["split"] == "validation" and len(run.metrics["per_subject"]) == 1
    assert len(harlab.load(run.folder).spec.trained_on) == 5
    assert sorted(path.name for path in run.folder.glob("*.ckpt")) == ["last.ckpt", "model.ckpt"]


def test_two_spans_are_enough_and_their_score_is_called_training(workshop, tmp_path):
    recording = tmp_path / "data/p01/day"
    write(recording / "wrist.csv", (workshop / "p01/monday/wrist.csv").read_text())
    write(recording / "labels.csv", "start,end,label\n2,6,a\n40,44,b\n")
    run = harlab.fit(tmp_path / "data", overrides=BRIEF, out=tmp_path / "run")
    assert run.metrics["split"] == "training"
