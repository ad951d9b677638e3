import json
import shutil

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
from building import QUIET, built
from samples import IMU, write
from sklearn.metrics import adjusted_rand_score
from wearer import ACC, with_units, worn, write_wearer, write_wearers

import harlab
from harlab.data.pretraining import EPISODE, REVERSED
from harlab.models import checkpoint
from harlab.models.pretrained import encoder_weights

SMALL = {"data.epoch": 3, "data.episodes": 1, "trainer.max_epochs": 3}
FRESH = SMALL | {"model.pretrained": False, "model.width": 16}
BRIEF_FIT = {"data.epoch": 2, "trainer.max_epochs": 2, "data.streams": ["wrist"]}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """No labels and no gyroscope, at another rate and in an unstated unit."""
    root = tmp_path_factory.mktemp("plant")
    for number in (1, 2):
        table = worn(60, seed=10 + number)[::2].set_index("time")[list(ACC)] * 9.81
        write(root / f"w{number}/shift/ankle.csv", table.to_csv())
    return root


@pytest.fixture(scope="module")
def encoder(workshop, plant, tmp_path_factory):
    settings = FRESH | {"data.epoch": 15, "data.test": ["p05"], "data.val_share": 0.3}
    return harlab.pretrain([workshop, plant], settings, out=tmp_path_factory.mktemp("encoder"))


def batches_of(*folders, **settings):
    data = harlab.PretrainingDataModule(list(folders), episodes=1, epoch=4, **settings)
    data.setup()
    return data, list(data.train_dataloader())


def test_a_set_in_another_unit_and_without_a_gyroscope_arrives_in_g_with_zeros(plant):
    data, batches = batches_of(plant)
    x = torch.cat([batch.inputs["imu"][batch.present["imu"]] for batch in batches])
    assert float(x[..., :3].norm(dim=-1).median()) == pytest.approx(1, abs=0.1)
    assert not x[..., 3:].any() and not data.classes


def test_turned_mirrored_and_reversed_runs_still_obey_physics(tmp_path):
    """Seen from the sensor, gravity turns against the rotation rate."""
    x = torch.cat([batch.inputs["imu"] for batch in batches_of(write_wearers(tmp_path))[1]])
    acceleration, rotation = x[:, 1:-1].flatten(1, 2).split(3, -1)
    change = acceleration[:, 8:] - acceleration[:, :-8]
    agreement = (change * torch.linalg.cross(acceleration, rotation)[:, 4:-4]).sum((1, 2))
    is_reversed = torch.arange(len(x)) % EPISODE >= EPISODE - REVERSED
    has_both = rotation.any((1, 2)) & (acceleration.norm(dim=-1).mean(1) > 0.8)
    assert (agreement[has_both] > 0).all() and (has_both & is_reversed).sum() > 10


def test_each_set_has_its_own_classes_and_test_people_are_never_read(tmp_path):
    north, south = write_wearers(tmp_path / "north"), tmp_path / "south"
    write_wearer(south / "q1/day", with_units(worn(seed=9)))
    (north / "p4/day/wrist.csv").write_text("time,acc_x\nnot,a table\n")
    data, _ = batches_of(north, south, test=["p4"])
    assert data.class_sets == [0, 0, 1, 1]
    assert sorted(data.trained_on) == ["p1", "p2", "p3", "q1"]


def test_a_folder_without_an_imu_is_refused(tmp_path):
    write(tmp_path / "p1/day/pulse.csv", {"time": np.arange(99) / 9, "bpm": np.arange(99) % 7})
    with pytest.raises(harlab.HarlabError, match="no IMU"):
        batches_of(tmp_path)


def test_the_default_reads_each_imu_with_the_shipped_encoder(workshop):
    model, _ = built(workshop, "default")
    assert [len(branch.imu_token.imus) for branch in model.network.branches] == [1, 1]
    weights = model.network.imu_features.encoder.state_dict()
    torch.testing.assert_close(weights, encoder_weights(True).state, check_dtype=False)


@pytest.mark.parametrize(
    ("recipe", "overrides", "has_encoder"),
    [
        ("default", {"model.pretrained": False}, False),
        ("live", {}, False),
        ("align", {"model.text_encoder": None}, False),
        ("align", {"model.text_encoder": None, "model.pretrained": True}, True),
        ("deepconvlstm", {}, False),
        ("deepconvlstm-tuned", {"model.pretrained": True}, True),
    ],
)
def test_which_recipes_have_the_encoder(workshop, recipe, overrides, has_encoder):
    model, data = built(workshop, recipe, **overrides)
    assert bool(model.network.imu_features) is has_encoder
    model.losses(next(iter(data.train_dataloader()))).sum().backward()
    assert all(w.grad is not None for w in model.parameters() if w.requires_grad), "DDP needs it"


def test_the_encoder_s_head_has_its_weight_and_leaves_the_other_layers_alone(workshop):
    model, data = built(workshop, "default")
    batch = next(iter(data.train_dataloader()))
    model.losses(batch)[-1].backward()
    learning = {name for name, w in model.named_parameters() if w.grad is not None and w.grad.any()}
    assert learning and all("imu_" in name for name in learning)
    before = model.eval()(batch.inputs, batch.present)
    model.imu_head.bias.data += 1
    added = (model(batch.inputs, batch.present) - before)[batch.has_signal()]
    torch.testing.assert_close(added, torch.full_like(added, 0.25))


def test_the_shipped_encoder_clusters_work_of_the_hands(workshop, tmp_path):
    run = harlab.cluster(workshop / "p01", 4, ["wrist"], model="motion", out=tmp_path)
    [recording] = harlab.open_dataset(workshop / "p01").recordings
    spans, rows = recording.spans(), run.timeline
    middles = [(span.start + span.end) / 2 for span in spans]
    clusters = rows.label.iloc[np.searchsorted(rows.start, middles, "right") - 1]
    assert adjusted_rand_score([span.values["label"] for span in spans], clusters) > 0.3


def test_the_shipped_weights_are_small_and_know_nobody():
    files = [checkpoint.shipped_file(name) for name in ("motion", "everyday")]
    assert sum(file.stat().st_size for file in files) < 5e6
    assert not encoder_weights(True).trained_on and not harlab.load("everyday").spec.trained_on


@pytest.mark.slow
def test_every_loss_is_learnt_from_labelled_and_unlabelled_sets_together(encoder, plant):
    metrics = json.loads((encoder / "metrics.json").read_text())
    first, *_, last = metrics["history"]
    for name in ("moments", "outline", "postures"):
        assert last[f"train/{name}"] < 0.97 * first[f"train/{name}"]
    assert last["val/loss"] < first["val/loss"]
    assert metrics["hours"][f"{plant.name}/ankle"] == pytest.approx(120 / 3600, abs=1e-3)


@pytest.mark.slow
def test_a_model_holds_its_encoder_unchanged_and_needs_no_other_file(encoder, workshop, tmp_path):
    shutil.copytree(encoder, copy := tmp_path / "encoder")
    settings = BRIEF_FIT | {"data.test": ["p05"]}
    run = harlab.fit(workshop, overrides=settings | {"model.pretrained": copy}, out=tmp_path / "a")
    shutil.rmtree(copy)
    timeline = harlab.load(run.folder).predict(workshop / "p05")
    pd.testing.assert_frame_equal(timeline, run.timeline)
    tuned = harlab.finetune(run.folder, workshop, overrides=settings, out=tmp_path / "b")
    assert "Stream wrist: encoder kept." in tuned.metrics["transfer"]
    weights = harlab.load(tuned.folder).model.network.imu_features.encoder.state_dict()
    torch.testing.assert_close(weights, encoder_weights(encoder).state, atol=0, rtol=0)


@pytest.mark.slow
def test_a_person_whom_the_encoder_saw_is_no_test_person(encoder, workshop, tmp_path):
    seen = min(name for name in encoder_weights(encoder).trained_on if name.startswith("p"))
    settings = BRIEF_FIT | {"model.pretrained": encoder, "data.test": [seen]}
    for more in ({}, {"data.new_people": [seen]}):
        with pytest.raises(harlab.HarlabError, match=f"was trained on {seen}"):
            harlab.fit(workshop, overrides=settings | more, out=tmp_path)


@pytest.mark.slow
def test_an_encoder_and_a_model_are_not_taken_for_each_other(harlab_cli, encoder, run, workshop):
    assert "--model.pretrained" in harlab_cli("predict", encoder, workshop)[2]
    assert "harlab finetune" in harlab_cli("fit", workshop, "--model.pretrained", run)[2]
    assert "width: 16" in harlab_cli("inspect", encoder)[1]
    assert json.loads(harlab_cli("inspect", run, "--json")[1])["pretrained_width"] == 128


@pytest.mark.slow
def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(harlab_cli, workshop, tmp_path):
    class Kill(L.Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 4:
                raise GeneratorExit

    whole = harlab.pretrain(workshop, SMALL, out=tmp_path / "whole")
    with pytest.raises(GeneratorExit):
        harlab.pretrain(workshop, SMALL, out=tmp_path / "broken", callbacks=Kill())
    assert "pretrain --resume" in harlab_cli("fit", "--resume", tmp_path / "broken")[2]
    shutil.copytree(workshop, changed := tmp_path / "changed")
    write(changed / "p01/extra/wrist.csv", worn(20)[["time", *IMU]].to_csv(index=False))
    assert "have changed" in harlab_cli("pretrain", changed, "--resume", tmp_path / "broken")[2]
    assert harlab_cli("pretrain", "--resume", tmp_path / "broken")[0] == 0
    states = (encoder_weights(folder).state for folder in (whole, tmp_path / "broken"))
    torch.testing.assert_close(*states, atol=0, rtol=0)


@pytest.mark.slow
def test_a_plain_trainer_goes_on_from_the_shipped_encoder(plant, tmp_path):
    model, trainer = harlab.Pretrainer(lr=1e-4), L.Trainer(max_epochs=1, **QUIET)
    trainer.fit(model, harlab.PretrainingDataModule(plant, episodes=1, epoch=2))
    trainer.save_checkpoint(path := tmp_path / "encoder.ckpt")
    moved, shipped = (encoder_weights(x).state["filters.weight"].float() for x in (path, True))
    assert 0 < (moved - shipped).abs().max() < 0.01
    assert sorted(harlab.Pretrainer.load_from_checkpoint(path).trained_on) == ["w1", "w2"]
