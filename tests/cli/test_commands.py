import io
import json
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from samples import IMU, swings, write

import harlab
from harlab.models.recipes import shipped
from harlab.simulation import write_workshop

BRIEF = ["--trainer.max_epochs", 1, "--data.epoch", 2]


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.mark.slow
def test_fit_learns_an_unseen_worker_and_writes_the_run_folder(run):
    files = {
        "model.ckpt",
        "last.ckpt",
        "config.yaml",
        "timeline.csv",
        "metrics.json",
        "report.html",
    }
    assert {path.name for path in run.iterdir()} == files
    metrics = metrics_of(run)
    assert (metrics["split"], list(metrics["per_subject"])) == ("test", ["p05"])
    assert metrics["macro_f1"] > 0.85
    assert (
        (run / "timeline.csv")
        .read_text()
        .startswith("subject,recording,start,end,label,confidence\n")
    )
    split = yaml.safe_load((run / "config.yaml").read_text())["run"]["split"]
    assert sorted(split["train"] + split["val"]) == ["p01", "p02", "p03", "p04"]


@pytest.mark.slow
@pytest.mark.parametrize("recipe", shipped())
def test_every_shipped_recipe_runs(harlab_cli, workshop, tmp_path, language_weights, recipe):
    small = ["--data.batch_size", 4, "--labelled", "p01", "--val", "p02", "--synthesis.epochs", 1]
    if "forest" in recipe:
        small += ["--model.gan_epochs", 1, "--model.trees", 2]
    status, out, _ = harlab_cli(
        "fit", workshop, "--config", recipe, "--out", tmp_path, *small, *BRIEF
    )
    assert (status, metrics_of(tmp_path)["split"]) == (0, "validation")
    assert "these are validation scores" in out


@pytest.mark.slow
def test_a_runs_config_repeats_it_whatever_the_test_people_recorded(harlab_cli, workshop, tmp_path):
    data = shutil.copytree(workshop, tmp_path / "data")
    brief = ["--trainer.max_epochs", 2, "--data.epoch", 2]
    harlab_cli("fit", data, "--test", "p05", "--seed", 3, "--out", tmp_path / "a", *brief)
    write_workshop(tmp_path / "site", workers=1, seconds=70, seed=1)
    shutil.copy(tmp_path / "site/p01/monday/wrist.csv", data / "p05/monday/wrist.csv")
    write(data / "p05/monday/labels.csv", "start,end,label\n0,60,juggle\n")
    _, out, _ = harlab_cli(
        "fit", data, "--config", tmp_path / "a/config.yaml", "--out", tmp_path / "b"
    )
    one, other = (torch.load(tmp_path / name / "model.ckpt")["state_dict"] for name in "ab")
    torch.testing.assert_close(one, other, atol=0, rtol=0)
    assert "never learnt juggle" in out


@pytest.mark.slow
def test_early_stopping_keeps_the_best_epoch(harlab_cli, workshop, tmp_path):
    settings = (
        "--model.patience 1 --model.lr 0.3 --model.schedule plateau --data.epoch 1 --streams waist"
    )
    harlab_cli("fit", workshop, "--out", tmp_path, *settings.split())
    losses = [row["val/loss"] for row in metrics_of(tmp_path)["history"]]
    assert len(losses) < 15
    assert (
        torch.load(tmp_path / "model.ckpt")["epoch"] == losses.index(min(losses)) < len(losses) - 1
    )


@pytest.mark.slow
def test_evaluate_scores_whom_the_model_never_saw_as_fit_did(harlab_cli, run, workshop, tmp_path):
    assert harlab_cli("evaluate", run / "model.ckpt", workshop, "--out", tmp_path / "a")[0] == 0
    assert metrics_of(tmp_path / "a")["per_subject"] == metrics_of(run)["per_subject"]
    _, out, _ = harlab_cli("evaluate", run, workshop, "--subjects", "p01", "--out", tmp_path / "b")
    assert metrics_of(tmp_path / "b")["split"] == "training"
    assert "trained on p01" in out


@pytest.mark.slow
def test_namesakes_at_another_site_are_new_people_on_the_users_word(harlab_cli, run, tmp_path):
    write_workshop(tmp_path / "site", workers=2, seconds=70, seed=1)
    options = ["--streams", "wrist", "--new-people", "p01", "p02", "--out", tmp_path / "scores"]
    harlab_cli("evaluate", run, tmp_path / "site", *options)
    metrics = metrics_of(tmp_path / "scores")
    assert (metrics["split"], list(metrics["per_subject"])) == ("test", ["p01", "p02"])


@pytest.mark.slow
def test_predict_prints_the_timeline_that_fit_wrote(harlab_cli, run, workshop):
    assert harlab_cli("predict", run, workshop / "p05/monday")[:2] == (
        0,
        (run / "timeline.csv").read_text(),
    )


@pytest.mark.slow
def test_predict_never_writes_over_a_recording(harlab_cli, run, workshop):
    status, _, err = harlab_cli(
        "predict", run, workshop, "--out", workshop / "p05/monday/labels.csv"
    )
    assert status == 1
    assert "is not a timeline" in err


@pytest.mark.slow
def test_train_until_scores_only_the_rest(harlab_cli, workshop, tmp_path):
    _, out, _ = harlab_cli("fit", workshop, "--train-until", 45, "--out", tmp_path, *BRIEF)
    assert pd.read_csv(tmp_path / "timeline.csv").start.min() == 50
    assert "do not hold for new people" in out


@pytest.mark.slow
def test_a_finished_run_is_replaced_only_on_request(harlab_cli, run, workshop, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    status, _, err = harlab_cli("fit", workshop, "--out", copy, *BRIEF)
    assert (status, metrics_of(copy)) == (1, metrics_of(run))
    assert "--overwrite" in err
    assert harlab_cli("fit", workshop, "--out", copy, "--overwrite", *BRIEF)[0] == 0
    assert len(metrics_of(copy)["history"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit nowhere", "nowhere: no such file"),
        ("fit {data} --test p9", "Unknown subject 'p9'"),
        ("fit {data} --streams wirst", "Did you mean 'wrist'"),
        ("fit {data} --config defualt", "Did you mean 'default'"),
        ("fit {data} --exclude-labels snad", "Did you mean 'sand'"),
        ("fit {data} --model.lr fast", "model.lr"),
        ("fit {data} --data.real_channels acc_x", "a list in square brackets (found 'acc_x')"),
        ("fit {data} --model.depth 3", "unknown key 'model.depth'"),
        ("fit {data} --model.encoder rnn", "Unknown encoder 'rnn'"),
        ("fit {data} --trainer.accelerator abacus", "abacus"),
        ("fit {data} --test p01 p02 p03 p04 p05", "No labelled time is left"),
        ("fit {data} --data.label_column verb", "column 'verb'"),
        ("fit {other}", "has no labels"),
        ("predict {run} {other}", "reads waist, wrist, but p/r has only ankle"),
        ("predict {data}/dataset.yaml {data}", "not a harlab checkpoint"),
        ("predict {data} {run}", "Name the model first"),
        ("predict {data} everyday", "Name the model first"),
        ("evaluate {data} {run}", "Name the model first"),
        ("finetune {data} {run}", "Name the model first"),
        ("evaluate {run} {data} --subjects nobody", "Unknown subject"),
        ("evaluate missing.ckpt {data}", "no such checkpoint"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(
    harlab_cli, run, workshop, tmp_path, arguments, message
):
    write(tmp_path / "other/p/r/ankle.csv", "time,a\n0,1\n1,2\n")
    words = arguments.format(data=workshop, run=run, other=tmp_path / "other").split()
    status, out, err = harlab_cli(*words, "--out", tmp_path / "out")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert not (tmp_path / "out").exists()


def test_print_config_shows_the_overrides(harlab_cli):
    _, out, _ = harlab_cli(
        "fit", "--model.lr", "1e-3", "--model.encoder.dropout=0.1", "--print_config"
    )
    model = yaml.safe_load(io.StringIO(out))["model"]
    assert (model["lr"], model["encoder"]) == (0.001, {"name": "cnn", "dropout": 0.1})


def test_inspect_measures_a_recording(harlab_cli, tmp_path):
    times = [i / 60 for i in [*range(120), *range(300, 360)]]
    write(tmp_path / "imu.csv", {"time": [round(t, 3) for t in times], "a": times, "flat": 1})
    write(tmp_path / "labels.csv", "start,end,label\n0,1,saw\n1,1.5,Saw\n")
    facts = json.loads(harlab_cli("inspect", tmp_path, "--json")[1])
    [stream] = facts["streams"]
    assert (stream["name"], stream["kind"], stream["channels"]) == ("imu", "sensor", ["a", "flat"])
    assert [stream[key] for key in ("samples", "rate", "duration")] == pytest.approx(
        [180, 60, 6], abs=0.05
    )
    assert (facts["spans"], facts["labels"]) == (2, {"saw": 1.5})
    assert facts["label_coverage"] == pytest.approx(0.5, abs=0.01)
    text = harlab_cli("inspect", tmp_path / "imu.csv")[1]
    assert "no signal from 2 to 5 s" in text
    assert "flat never changes" in text


@pytest.mark.slow
def test_inspect_describes_a_data_folder_and_a_model(harlab_cli, run, workshop):
    assert "5 subjects, 5 recordings" in harlab_cli("inspect", workshop)[1]
    assert (
        "Classes: drive screws, fetch parts, null, sand, tighten" in harlab_cli("inspect", run)[1]
    )


@pytest.mark.slow
def test_the_demo_says_that_it_is_simulated(harlab_cli, tmp_path, vit, monkeypatch):
    small = partial(write_workshop, workers=5, seconds=15)  # .ci/install runs it at full size
    monkeypatch.setattr("harlab.apps.demo.write_workshop", small)
    status, out, _ = harlab_cli("demo", "--out", tmp_path, "--data.video.backbone", vit, *BRIEF)
    assert status == 0
    assert "simulated" in out
    assert "This data is simulated" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    code = (
        "import sys, harlab.cli; harlab.cli.arguments.parser().format_help(); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "pandas", "numpy", "pydantic"} & set(loaded.stdout.split())


@pytest.mark.slow
def test_flat_folders_train_together_with_the_line_that_the_refusal_gives(harlab_cli, tmp_path):
    X, y, people = swings(people=4, each=6, seconds=4)
    for take, (rows, label, person) in enumerate(zip(X, y, people, strict=True)):
        name = f"{'ab'[take % 2]}/{person}_{['saw', 'sand', 'tap'][label]}_{take}.csv"
        write(tmp_path / name, {"time": np.arange(200) / 50, **dict(zip(IMU, rows.T, strict=True))})
    command = ["fit", tmp_path / "a", tmp_path / "b", "--test", "p4", "--out", tmp_path / "run"]
    for folder in "ab":
        status, _, message = harlab_cli(*command, *BRIEF)
        assert status == 1
        write(tmp_path / folder / "dataset.yaml", message.split("`")[1])
    assert harlab_cli(*command, *BRIEF)[0] == 0
    timeline = pd.read_csv(tmp_path / "run/timeline.csv")
    assert (set(timeline.subject), timeline.recording.nunique()) == ({"p4"}, 6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit {data}", "harlab review DATA --out LABELS"),
        ("fit {data} --dataset {empty}", "empty holds none for it yet"),
        ("fit {labels}", "labels is a label folder"),
    ],
)
def test_a_misplaced_label_folder_is_explained(harlab_cli, tmp_path, arguments, message):
    folders = {name: tmp_path / name for name in ("data", "empty", "labels")}
    write(tmp_path / "data/p/r/ankle.csv", "time,a\n0,1\n1,2\n")
    write(tmp_path / "labels/p/r/labels.csv", "start,end,label\n0,1,a\n")
    for name in ("empty", "labels"):
        write(folders[name] / "dataset.yaml", "label_folder: .")
    assert message in harlab_cli(*arguments.format(**folders).split(), "--out", tmp_path / "a")[2]


@pytest.mark.slow
def test_scores_from_a_few_moments_say_so(run, workshop, tmp_path):
    write(tmp_path / "labels/p05/monday/labels.csv", "start,end,label\n10,14,tighten\n")
    write(tmp_path / "labels/dataset.yaml", "label_folder: .")
    scored = harlab.evaluate(run, workshop / "p05", dataset=tmp_path / "labels", out=tmp_path / "a")
    assert "Only 4 s of 70 s is labelled" in " ".join(scored.metrics["notes"])
    assert "is labelled" not in (run / "metrics.json").read_text()
