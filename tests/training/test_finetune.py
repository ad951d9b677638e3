import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from samples import write_waves

import harlab

pytestmark = pytest.mark.slow
BRIEF = {"data.test": ["p05"], "data.epoch": 1, "trainer.max_epochs": 1}
STILL = BRIEF | {"model.lr": 1e-12, "model.tuning": "head", "data.refit": 0}


def weights(folder):
    return torch.load(folder / "model.ckpt")["state_dict"]


@pytest.fixture
def site(workshop, tmp_path):
    """A copy of the workshop, and a function that rewrites one of its tables for everyone."""
    folder = shutil.copytree(workshop, tmp_path / "site")

    def rewrite(name, change, new_name=None):
        for path in folder.rglob(name):
            table = change(pd.read_csv(path))
            path.unlink()
            table.to_csv(path.with_name(new_name or name), index=False)
        return folder

    return rewrite


def test_other_units_and_rates_are_converted_to_the_models(harlab_cli, run, site, tmp_path):
    def in_si_units(table):
        table = table.set_index("timestamp")
        table = table.reindex(np.arange(table.index[0], table.index[-1], 10), method="nearest")
        table.iloc[:, :3] *= 9.80665
        return (
            table.rename(columns=lambda name: name.replace("(g)", "(m/s^2)"))
            .iloc[:, ::-1]
            .reset_index()
        )

    words = [word for key, value in STILL.items() for word in (f"--{key}", value)]
    data = site("wrist.csv", in_si_units)
    _, _, err = harlab_cli("finetune", run, data, *words, "--out", tmp_path / "new")
    assert "read at 48 Hz; acc_z, acc_y, acc_x from m/s^2 to g" in err
    before, after = (
        pd.read_csv(folder / "timeline.csv").label for folder in (run, tmp_path / "new")
    )
    assert before.equals(after)


def test_classes_keep_their_rows_by_name(run, site, tmp_path):
    names = {"sand": "SAND", "tighten": "assemble"}
    data = site("labels.csv", lambda table: table.replace({"label": names}))
    new = harlab.finetune(run, data, overrides=STILL, drop_classes=True, out=tmp_path / "new")
    before, after = (
        dict(zip(map(str.lower, predictor.spec.classes), predictor.model.head.weight, strict=True))
        for predictor in map(harlab.load, (run, new.folder))
    )
    for name in ("sand", "null", "drive screws"):
        torch.testing.assert_close(after[name], before[name])
    assert not any(torch.allclose(after["assemble"], row) for row in before.values())
    assert {"Classes new: assemble.", "Classes dropped: tighten."} <= set(new.metrics["transfer"])


@pytest.mark.parametrize("has_exemplars", [True, False])
def test_corrections_of_one_new_class_teach_it_and_cost_the_others_nothing(
    workshop, site, tmp_path, has_exemplars
):
    settings = {"data.test": ["p05"], "data.epoch": 12, "trainer.max_epochs": 5}
    without_sand = {"data.exclude_labels": ["sand"], "model.unknown": has_exemplars}
    first = harlab.fit(workshop, overrides=settings | without_sand, out=tmp_path / "first")
    data = site("labels.csv", lambda table: table[table.label == "sand"])
    (data / "dataset.yaml").unlink()  # so that unlabelled time is no class
    tuned = harlab.finetune(first.folder, data, None, settings, out=tmp_path / "tuned")
    timelines = [harlab.load(run.folder).predict(workshop / "p05") for run in (first, tuned)]
    truth = pd.read_csv(workshop / "p05/monday/labels.csv")
    for name, spans in truth.groupby("label"):
        before, after = (share_found(name, spans, timeline) for timeline in timelines)
        assert after >= (0.7 if name == "sand" else before - 0.15), name  # a border moves by 1 s
        assert before == 0 if name == "sand" else before > 0.5
    assert "rehearsal" not in torch.load(tuned.folder / "last.ckpt")["harlab"]


def share_found(name, spans, timeline):
    rows = timeline[timeline.label == name]
    starts = np.maximum.outer(spans.start.values, rows.start.values)
    ends = np.minimum.outer(spans.end.values, rows.end.values)
    return (ends - starts).clip(0).sum() / (spans.end - spans.start).sum()


def test_corrections_leave_what_was_measured_on_all_classes(run, site, tmp_path):
    data = site("labels.csv", lambda table: table[table.label != "sand"])
    new = harlab.finetune(run, data, overrides=BRIEF, out=tmp_path / "new")
    before, after = (harlab.load(folder).model for folder in (run, new.folder))
    for field in ("classes", "statistics", "motion"):
        assert getattr(after.spec, field) == getattr(before.spec, field)
    assert after.calibration == before.calibration
    sand = before.classes.index("sand")
    assert after.exemplars.members[..., sand].sum() == before.exemplars.members[..., sand].sum() > 0
    encoders = [model.network.branches.state_dict() for model in (before, after)]
    torch.testing.assert_close(*encoders, rtol=0, atol=0)


def test_a_model_of_release_0_2_keeps_its_classes_under_another_streams_name(tmp_path):
    source = Path(__file__).parent.parent / "models/format1/classifier.ckpt"
    before, data = harlab.load(source).spec, write_waves(tmp_path / "site")
    for path in list(data.rglob(f"{before.streams[0]}.csv")):
        path.rename(path.with_name("sensor.csv"))
    people = {"data.test": [], "data.train_until": 20, "data.exclude_labels": before.classes[:1]}
    new = harlab.finetune(source, data, None, BRIEF | people, out=tmp_path / "new")
    assert "rehearses" in new.metrics["transfer"][-1]
    assert harlab.load(new.folder).spec.classes == before.classes


def test_other_work_keeps_the_classes_and_trains_every_layer(run, site, tmp_path):
    data = site("labels.csv", lambda table: table.assign(label="other " + table.label))
    new = harlab.finetune(run, data, overrides=BRIEF, out=tmp_path / "new")
    assert {"sand", "other sand"} <= set(harlab.load(new.folder).spec.classes)
    layer = "network.branches.0.encoder.layers.0.weight"
    assert not torch.equal(weights(run)[layer], weights(new.folder)[layer])


def test_a_site_with_other_names_gets_the_same_timeline(harlab_cli, run, workshop, site, tmp_path):
    def respelt(table):
        return table.rename(
            columns=lambda name: name.replace("acc_", "raw_acc_").replace("gyro_", "g")
        )

    site("waist.csv", lambda table: table, "z_belt.csv")
    data = site("wrist.csv", respelt, "watch.csv")
    new = harlab.finetune(run, data, overrides=STILL, out=tmp_path / "new")
    assert "Stream z_belt: matches the model's waist." in new.metrics["transfer"]
    assert harlab.load(new.folder).spec.streams == ["watch", "z_belt"]
    assert new.timeline.label.equals(harlab.load(run).predict(workshop / "p05").label)
    (data / "p01").rename(data / "anna")
    assert "trained on anna" in harlab_cli("finetune", run, data, "--test", "anna")[2]


def test_channels_match_by_name_and_a_new_stream_starts_afresh(run, site, tmp_path):
    site(
        "waist.csv",
        lambda table: table.iloc[:, :2].set_axis(["timestamp", "heat"], axis=1),
        "ankle.csv",
    )
    data = site("wrist.csv", lambda table: table.iloc[:, :4].assign(a_temperature=table.iloc[:, 4]))
    new = harlab.finetune(run, data, overrides=STILL, out=tmp_path / "new")
    account = " ".join(new.metrics["transfer"])
    assert "new channels: a_temperature; dropped: gyro_x, gyro_y, gyro_z" in account
    assert "ankle: new, with a fresh encoder" in account
    assert "waist: not used" in account
    before, after = (weights(folder) for folder in (run, new.folder))
    first, deeper = (f"network.branches.1.encoder.layers.{n}.weight" for n in (0, 3))
    torch.testing.assert_close(after[first][:, 1:4], before[first][:, :3])
    torch.testing.assert_close(after[deeper], before[deeper])


@pytest.mark.parametrize(
    ("tuning", "epochs", "moves"),
    [("head", 2, False), ("thaw", 1, False), ("thaw", 2, True), ("full", 1, True)],
)
def test_what_was_kept_learns_only_when_it_is_meant_to(
    run, workshop, tmp_path, tuning, epochs, moves
):
    settings = BRIEF | {"model.tuning": tuning, "trainer.max_epochs": epochs}
    harlab.finetune(run, workshop, overrides=settings, out=tmp_path)
    before, after = weights(run), weights(tmp_path)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert "head.weight" in changed
    assert any(name.startswith("network.") for name in changed) == moves
    rates = [
        group["initial_lr"]
        for group in torch.load(tmp_path / "last.ckpt")["optimizer_states"][0]["param_groups"]
    ]
    assert rates == pytest.approx([6e-3, 0.3 * 6e-3])


def test_any_task_starts_from_the_encoders_of_any_other(run, workshop, language_weights, tmp_path):
    source, layer = run, "network.branches.0.encoder.layers.0.weight"
    for number, (recipe, head) in enumerate(
        [
            ("align", "reset"),
            (None, "kept"),
            ("caption", "reset"),
            (None, "kept"),
            ("default", None),
        ]
    ):
        new = harlab.finetune(source, workshop, recipe, STILL, out=tmp_path / str(number))
        torch.testing.assert_close(weights(new.folder)[layer], weights(run)[layer])
        assert new.metrics["transfer"][-1].startswith(f"Head: {head}" if head else "Classes new")
        source = new.folder


def test_people_whom_the_first_model_knows_are_not_scored(harlab_cli, run, workshop, tmp_path):
    status, _, err = harlab_cli("finetune", run, workshop, "--test", "p01", "--out", tmp_path / "a")
    assert (status, "was trained on p01" in err, (tmp_path / "a").exists()) == (1, True, False)
    chosen = harlab.finetune(run, workshop, None, BRIEF | {"data.test": []}, out=tmp_path / "v")
    assert list(chosen.metrics["per_subject"]) == ["p05"]
    harlab.finetune(run, workshop, None, BRIEF | {"data.labelled": ["p02"]}, out=tmp_path / "b")
    assert list(
        harlab.evaluate(tmp_path / "b", workshop, out=tmp_path / "c").metrics["per_subject"]
    ) == ["p05"]


def test_doubt_is_refused_with_a_map_that_works(harlab_cli, run, site, tmp_path):
    site("waist.csv", lambda table: table, "one.csv")
    data = site("wrist.csv", lambda table: table, "two.csv")
    words = [word for key, value in STILL.items() for word in (f"--{key}", value)]
    command = ["finetune", run, data, *words, "--out", tmp_path / "new"]
    status, _, err = harlab_cli(*command)
    assert (status, (tmp_path / "new").exists()) == (1, False)
    assert harlab_cli(*command, *err[err.index("--map") :].split())[0] == 0
    before, after = (pd.read_csv(folder / "timeline.csv") for folder in (run, tmp_path / "new"))
    assert before.label.equals(after.label)


def test_a_streams_own_encoder_follows_it_to_its_new_name(workshop, site, tmp_path):
    chosen = {"model.stream_encoders": {"wrist": {"name": "cnn", "kernels": 0}}}
    first = harlab.fit(workshop, overrides=BRIEF | chosen, out=tmp_path / "first")
    data = site("wrist.csv", lambda table: table, "watch.csv")
    new = harlab.finetune(first.folder, data, None, BRIEF, out=tmp_path / "new")
    assert "Stream watch: encoder kept." in new.metrics["transfer"]


def test_a_model_that_shares_no_quantity_is_refused(run, site):
    def heat(table):
        return table.iloc[:, :2].set_axis(["timestamp", "heat"], axis=1)

    site("waist.csv", heat, "ankle.csv")
    with pytest.raises(harlab.HarlabError, match="No encoder of the model, which reads waist"):
        harlab.finetune(run, site("wrist.csv", heat), overrides=BRIEF)
