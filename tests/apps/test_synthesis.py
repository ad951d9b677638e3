import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from samples import write, write_ramps, write_waves

import harlab
from harlab.apps.synthesis.recipe import resolve_for_synthesis
from harlab.training.synthetic import generation

BRIEF = {"data.epoch": 1, "trainer.max_epochs": 1, "model.encoder.kernels": 0}


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    return write_ramps(tmp_path_factory.mktemp("ramps"), people=6, seconds=20)


@pytest.fixture(scope="module")
def synthetic(ramps, tmp_path_factory):
    """The rows of p1 and p2, rearranged."""
    settings = {
        "synthesis.generator": "original",
        "data.labelled": ["p1", "p2"],
        "data.val": ["p3"],
    }
    harlab.synthesize(ramps, out := tmp_path_factory.mktemp("made") / "made", overrides=settings)
    return out


@pytest.mark.slow
def test_synthesize_writes_an_ordinary_folder_and_its_report(harlab_cli, workshop, tmp_path):
    options = ["--order", "as", "--test", "p05", "--synthesis.epochs", 1, "--synthesis.amount", 1.5]
    status, out, _ = harlab_cli("synthesize", workshop, *options, "--out", tmp_path / "made")
    assert (status, "trained on" in out) == (0, True)
    whole, half = harlab.open_dataset(tmp_path / "made").recordings
    labels = [span.values["label"] for span in whole.spans()]
    assert labels == ["drive screws", "fetch parts", "sand", "tighten"]
    assert half.spans()[-1].end == pytest.approx(whole.spans()[-1].end / 2, abs=0.2)
    assert whole.streams["wrist"].load().units == ("g",) * 3 + ("deg/s",) * 3
    scores = json.loads((tmp_path / "made/scores.json").read_text())
    assert (len(whole.source_subjects), "p05" in whole.source_subjects, scores["tested_on"]) == (
        3,
        False,
        ["p05"],
    )
    _, real, synthetic, _ = scores["tables"]["Train on synthetic, test on real"][1]
    assert real > synthetic > 0.4
    assert "Spectra" in (tmp_path / "made/report.html").read_text()
    assert (
        json.loads(harlab_cli("inspect", tmp_path / "made/generator.ckpt", "--json")[1])["task"]
        == "ctgan"
    )


def epochs_of(folder):
    return len(json.loads((folder / "scores.json").read_text())["history"])


@pytest.mark.slow
def test_max_epochs_sets_the_generators_epochs_and_the_config_repeats_it(
    harlab_cli, ramps, tmp_path
):
    def synthesize(name, config, *options):
        status, _, messages = harlab_cli(
            "synthesize", ramps, "--config", config, *options, "--out", tmp_path / name
        )
        assert status == 0, messages
        return epochs_of(tmp_path / name)

    config = tmp_path / "first/config.yaml"
    assert synthesize("first", "aae", "--trainer.max_epochs", 2, "--data.rate", 5) == 2
    assert synthesize("again", config) == 2
    assert synthesize("overridden", config, "--trainer.max_epochs", 1) == 1


def test_keys_for_fit_in_a_file_are_neither_refused_nor_the_generators(tmp_path):
    text = "extends: aae\ntrainer: {max_epochs: 2}\nmodel: {lr: 0.1}\ndata: {batch_size: 4}\n"
    recipe = resolve_for_synthesis(write(tmp_path / "both.yaml", text), {})
    assert recipe.synthesis.epochs is None


@pytest.mark.parametrize(
    "overrides",
    [
        {"trainer.max_epochs": 2, "synthesis.epochs": 2},
        {"trainer": {"max_epochs": 2, "accelerator": "cpu", "enable_progress_bar": False}},
        {"synthesis.epochs": 2, "data.filters.low_pass": 5, "data.window": 2, "data.seed": 1},
    ],
)
def test_overrides_that_take_effect_are_accepted(overrides):
    assert resolve_for_synthesis("aae", overrides).synthesis.epochs == 2


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--trainer.max_epochs 2 --synthesis.epochs 3", "Give one of them"),
        ("--model.lr 0.1", "--synthesis.epochs"),
        ("--model.encoder.kernels 0", "harlab fit"),
        ("--data.augment null", "harlab fit"),
        ("--data.augment.noise 0.1", "harlab fit"),
        ("--data.batch_size 8", "harlab fit"),
        ("--data.hop 0.5", "harlab fit"),
        ("--trainer.max_steps 5", "only --trainer.max_epochs"),
        ("--trainer.devices 2", "--trainer.accelerator"),
        ("--synthesis.epochs 2 --synthesis.generator original", "use ctgan"),
    ],
)
def test_an_override_without_effect_is_refused_by_name(
    harlab_cli, ramps, tmp_path, options, advice
):
    status, _, message = harlab_cli(
        "synthesize", ramps, *options.split(), "--out", tmp_path / "out"
    )
    assert status != 0
    assert options.split()[0] in message
    assert advice in message
    assert not (tmp_path / "out").exists()


def test_rearranged_rows_keep_their_own_labels(synthetic):
    [recording] = harlab.open_dataset(synthetic).recordings
    now, spans = recording.streams["clock"].load().values[:, 0], recording.spans()
    labels = np.repeat(
        [s.values["label"] for s in spans], [round(48 * (s.end - s.start)) for s in spans]
    )
    clear = np.abs(now - 5 * np.round(now / 5)) > 0.05
    assert (len(spans) > 500, len(now)) == (True, 2 * 20 * 48)
    np.testing.assert_array_equal((labels == "b")[clear], (now // 5 % 2 == 1)[clear])


@pytest.mark.parametrize("seed", range(4))
def test_synthetic_rows_only_train_and_their_people_never_validate(ramps, synthetic, seed):
    data = harlab.WindowDataModule(ramps, synthetic=[str(synthetic)], test=["p6"], seed=seed)
    data.setup()
    subjects = {
        role: {
            data.dataset.recordings[part.recording].subject for part in getattr(data.split, role)
        }
        for role in ("train", "val", "test")
    }
    assert "synthetic" in subjects["train"]
    assert subjects["val"] < {"p3", "p4", "p5"}
    assert subjects["test"] == {"p6"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--test p1", "was synthesized from p1"),
        ("--val p2", "was synthesized from p2"),
        ("--test p4", "was synthesized from p2"),
        ("--train-until 10", "was synthesized from p1, p2"),
        ("--test synthetic", "is synthetic"),
    ],
)
def test_a_copy_among_the_real_data_is_refused_when_its_people_are_scored(
    harlab_cli, ramps, synthetic, tmp_path, arguments, message
):
    data = shutil.copytree(ramps, tmp_path / "data")
    shutil.copytree(synthetic / "synthetic", data / "synthetic")
    write(data / "dataset.yaml", "same_person: [[p2, p4]]")
    assert message in harlab_cli("fit", data, *arguments.split())[2]


def test_synthetic_recordings_change_no_target_of_a_real_window(ramps, synthetic):
    def targets(**more):
        data = harlab.WindowDataModule(ramps, val=["p4"], window=11, hop=0.7, run=8, **more)
        return torch.cat([batch.target for batch in data.val_dataloader()])

    assert torch.equal(targets(synthetic=[str(synthetic)]), targets())


@pytest.mark.slow
def test_evaluate_knows_the_people_behind_synthetic_rows(ramps, synthetic, tmp_path):
    settings = {"data.synthetic": [str(synthetic)], "data.labelled": ["p3"], "data.val": ["p4"]}
    harlab.fit(ramps, overrides=BRIEF | settings, out=tmp_path / "run")
    scored = harlab.evaluate(tmp_path / "run", ramps, out=tmp_path / "scores").metrics[
        "per_subject"
    ]
    assert list(scored) == ["p4", "p5", "p6"]


@pytest.mark.slow
def test_a_recipe_fits_its_generator_inside_the_fold_whatever_is_cached(
    ramps, tmp_path, monkeypatch
):
    seen, fitted = [], generation.fit_generator
    monkeypatch.setattr(
        generation,
        "fit_generator",
        lambda name, rows, *more: seen.append(rows) or fitted(name, rows, *more),
    )
    settings = BRIEF | {"data.test": ["p1"], "synthesis.epochs": 1, "synthesis.people": 2}
    one, again = (harlab.fit(ramps, "gan", settings, out=tmp_path / name) for name in "ab")
    [rows] = seen
    sources = {f"p{who:.0f}" for who in rows[:, 1] / 1000}
    split = harlab.settings.read_yaml(one.folder / "config.yaml")["run"]["split"]
    assert (len(sources), sources | {"synthetic"} <= set(split["train"])) == (2, True)
    assert f"from {', '.join(sorted(sources))}" in " ".join(one.metrics["notes"])
    weights = (torch.load(run.folder / "model.ckpt")["state_dict"] for run in (one, again))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_a_class_of_too_few_rows_is_named(tmp_path):
    for path in write_ramps(tmp_path / "data", people=2, seconds=10).rglob("labels.csv"):
        write(path, "start,end,label\n0,4,a\n4,4.2,blink\n5,10,b\n")
    settings = {"synthesis.generator": "original", "data.val": ["p2"]}
    assert (
        "rows of it: blink"
        in harlab.synthesize(tmp_path / "data", tmp_path / "made", overrides=settings)["notes"][0]
    )


@pytest.mark.slow
def test_a_forest_learns_and_its_checkpoint_holds_no_pickle(harlab_cli, workshop, tmp_path):
    run = harlab.fit(
        workshop, "forest", {"data.test": ["p05"], "model.trees": 20}, out=tmp_path / "run"
    )
    assert run.metrics["macro_f1"] > 0.8
    assert torch.load(run.folder / "model.ckpt", weights_only=True)["harlab"]["task"] == "forest"
    assert (
        harlab_cli("predict", run.folder, workshop / "p05")[1]
        == (run.folder / "timeline.csv").read_text()
    )
    streams = harlab.evaluate(run.folder, workshop, out=tmp_path / "scores").metrics["per_stream"]
    assert streams["wrist"]["alone"]["macro_f1"] > 0.4
    assert "needs a neural network" in harlab_cli("finetune", run.folder, workshop)[2]


@pytest.mark.slow
def test_the_pipeline_counts_every_stage_and_prints_both_splits(harlab_cli, workshop, tmp_path):
    small = "--model.most_rows 1500 --model.gan_epochs 2 --model.trees 5"
    small += " --data.rate 10 --data.window 0.1"
    out = harlab_cli(
        "fit",
        workshop,
        "--config",
        "gan-smote-enn-forest",
        "--test",
        "p05",
        *small.split(),
        "--out",
        tmp_path,
    )[1]
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    counts = pd.DataFrame(metrics["class_counts"])
    assert list(counts) == ["real", "GAN", "SMOTE", "ENN"]
    assert (counts["GAN"] - 1.5 * counts["real"]).abs().max() <= 0.5
    assert (counts["SMOTE"] == counts["GAN"].max()).all()
    assert counts["ENN"].between(1, counts["SMOTE"].max()).all()
    assert metrics["frame_split_accuracy"] > metrics["accuracy"] > 0.4
    assert "frame split: accuracy" in out


def study(harlab_cli, data, name, out, options):
    status, table, err = harlab_cli(
        "compare",
        data,
        "--study",
        name,
        "--test",
        "p3",
        "--val",
        "p2",
        *options.split(),
        "--out",
        out,
    )
    assert status == 0, err
    return [line.split() for line in table.splitlines() if line.strip()]


@pytest.mark.slow
def test_the_sos_study_writes_nine_columns_four_scores_and_attention_maps(harlab_cli, tmp_path):
    options = "--trainer.max_epochs 1 --synthesis.epochs 1 --model.width 8 --model.encoder.layers 1"
    lines = study(
        harlab_cli, write_waves(tmp_path / "data"), "sos-reduced", tmp_path / "out", options
    )
    assert (
        " ".join(lines[1]) == "score CTGAN RS CTGAN AS CTGAN RDSS "
        "AAE RS AAE AS AAE RDSS Original RS Original AS WDA"
    )
    assert [(words[0], len(words)) for words in lines[3:7]] == [
        ("accuracy", 10),
        ("precision", 10),
        ("recall", 10),
        ("macro", 11),
    ]
    metrics = json.loads(next(tmp_path.glob("out/runs/*/metrics.json")).read_text())
    np.testing.assert_allclose(np.sum(metrics["attention"]["epoch 1"], 1), 1, atol=0.01)
    assert (tmp_path / "out/report.html").read_text().count('"Viridis","showscale"') == 9


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rows"), [("table4", 12), ("table5", 5), ("stages", 9)])
def test_the_upskilling_studies_show_both_splits(harlab_cli, tmp_path, name, rows):
    for path in list(write_waves(tmp_path / "data").rglob("wrist.csv")):
        path.rename(path.with_name("right_wrist.csv"))
    options = "--model.trees 2 --model.gan_epochs 1 --data.rate 10 --data.window 0.1"
    study(harlab_cli, tmp_path / "data", f"upskilling-{name}", tmp_path / "out", options)
    results = pd.read_csv(tmp_path / "out/results.csv")
    assert (len(results), results[["accuracy", "frame_split_accuracy"]].notna().all().all()) == (
        rows,
        True,
    )
