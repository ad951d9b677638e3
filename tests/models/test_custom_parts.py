"""The user's own encoder, fusion, head, loss and optimiser."""

from functools import partial

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
from building import QUIET
from samples import IMU, swings
from tiny_models import SENTENCES
from torch import nn

import harlab
from harlab.nn import parts

X, Y, GROUPS = swings()
PLAIN = {"features": "raw", "context": "none", "width": 16, "lr": 0.02, "paces": [1]}


class MeanAndSpread(nn.Module):
    def __init__(self, features, size=16):
        super().__init__()
        self.linear = nn.Linear(2 * features, size)

    def forward(self, x):
        return self.linear(torch.cat([x.mean(1), x.std(1)], -1))


class Gated(nn.Module):
    def __init__(self, width, streams):
        super().__init__()
        self.gates = nn.Parameter(torch.ones(streams, width))

    def forward(self, tokens, present):
        streams = torch.stack([stream.mean(2) for stream in tokens], 2)
        return (streams * self.gates * present[..., None]).sum(2)


class Head(nn.Sequential):
    def __init__(self, width, outputs):
        super().__init__(nn.BatchNorm1d(width), nn.Linear(width, outputs))


def fitted(model, labels=Y, epochs=4):
    data = harlab.WindowDataModule.from_arrays(
        X, labels, GROUPS, rate=50, channels=IMU, test=["p4"], epoch=8, batch_size=12, augment=None
    )
    (trainer := L.Trainer(**QUIET, max_epochs=epochs)).fit(model, data)
    return trainer, data


@pytest.fixture(autouse=True)
def seeded():
    L.seed_everything(0)


def test_classes_learn_and_load_in_another_process_with_trust(tmp_path):
    model = harlab.Classifier(encoder=MeanAndSpread, fusion=Gated, head=Head, votes=0, **PLAIN)
    trainer, data = fitted(model)
    assert trainer.test(model, data, verbose=False)[0]["test/accuracy"] > 0.9
    assert not torch.equal(model.network.fusion.gates, torch.ones(1, 16))
    trainer.save_checkpoint(path := tmp_path / "model.ckpt")
    before = harlab.Predictor(model).predict(data.dataset)
    pd.testing.assert_frame_equal(harlab.load(path).predict(data.dataset), before)

    parts._FROM_PYTHON.clear()  # as in another process
    for load in (harlab.load, harlab.Classifier.load_from_checkpoint):
        with pytest.raises(harlab.HarlabError, match="--trust"):
            load(path)
    pd.testing.assert_frame_equal(harlab.load(path, trust=True).predict(data.dataset), before)


def test_instances_are_trained_in_place_and_are_passed_again_in_another_process(tmp_path):
    def instances():
        return {"encoder": MeanAndSpread(6, 5), "fusion": Gated(16, 1), "head": Head(16, 3)}

    mine = instances()
    start = mine["encoder"].linear.weight.clone()
    model = harlab.DeepConvLSTM(harlab.Spec.of({"imu": IMU}, 50, "012"), **mine, **PLAIN)
    assert torch.equal(mine["encoder"].linear.weight, start)  # the paper's `init` leaves it alone
    trainer, data = fitted(model)
    assert not torch.equal(mine["encoder"].linear.weight, start)
    trainer.save_checkpoint(path := tmp_path / "model.ckpt")
    before = harlab.Predictor(model).predict(data.dataset)
    assert harlab.load(path).model.network.fusion is not mine["fusion"]

    parts._FROM_PYTHON.clear()
    with pytest.raises(harlab.HarlabError, match=r"harlab.load\(path, encoder=...\)"):
        harlab.load(path, trust=True)
    loaded = harlab.DeepConvLSTM.load_from_checkpoint(path, **instances())
    for predictor in (harlab.load(path, **instances()), harlab.Predictor(loaded)):
        pd.testing.assert_frame_equal(predictor.predict(data.dataset), before)


def test_each_stream_gets_its_own_copy_of_an_encoder_instance():
    spec = harlab.Spec.of({"left": IMU, "right": IMU}, 50, "ab")
    branches = harlab.Classifier(spec, encoder=MeanAndSpread(6), **PLAIN).network.branches
    assert branches[0].encoder.module is not branches[1].encoder.module


def next_class(logits, target):
    return nn.functional.cross_entropy(logits, (target + 1) % 3, reduction="none")


def test_the_users_loss_is_what_is_learnt_and_what_validation_reports(tmp_path):
    model = harlab.Classifier(encoder=MeanAndSpread, loss=next_class, **PLAIN)
    trainer, data = fitted(model)
    logits, truth = torch.cat(trainer.predict(model, data)), torch.tensor(Y[GROUPS == "p4"])
    assert torch.equal(logits.argmax(1), (truth + 1) % 3)
    [scores] = trainer.test(model, data, verbose=False)
    assert scores["test/loss"] == pytest.approx(next_class(logits, truth).mean().item(), rel=1e-4)


def test_a_loss_module_sees_labelled_windows_alone_and_stays_out_of_the_checkpoint(tmp_path):
    loss, targets = nn.CrossEntropyLoss(torch.tensor([1.0, 2, 3])), []
    loss.register_forward_pre_hook(lambda _, arguments: targets.append(arguments[1]))
    labels = np.where(np.arange(len(Y)) % 4 == 0, None, Y)
    trainer, data = fitted(harlab.Classifier(loss=loss, **PLAIN), labels, epochs=1)
    assert set(torch.cat(targets).tolist()) == {0, 1, 2}
    trainer.save_checkpoint(path := tmp_path / "model.ckpt")
    parts._FROM_PYTHON.clear()
    assert len(harlab.load(path).predict(data.dataset)) == len(Y)


@pytest.mark.parametrize(("task", "loss"), [("Captioner", nn.L1Loss), ("Aligner", nn.MSELoss())])
def test_the_text_tasks_learn_with_the_users_loss_and_head(language_weights, task, loss):
    labels = np.array(SENTENCES)[Y]
    model = getattr(harlab, task)(encoder=MeanAndSpread, head=Head, loss=loss, **PLAIN)
    data = fitted(model, labels)[1]
    timeline = harlab.Predictor(model).predict(data.dataset)
    assert (timeline.iloc[:, 4] == labels)[GROUPS == "p4"].mean() > 0.9


@pytest.mark.parametrize(
    ("optimizer", "expected"),
    [
        (torch.optim.SGD, (0.02, 0.05, 0)),
        ({"name": torch.optim.SGD, "momentum": 0.9}, (0.02, 0.05, 0.9)),
        (partial(torch.optim.SGD, lr=0.1, momentum=0.5), (0.1, 0, 0.5)),
        (lambda parameters: torch.optim.SGD(parameters, 0.3), (0.3, 0, 0)),
    ],
)
def test_the_users_optimiser_trains_under_the_schedule(optimizer, expected):
    trainer, _ = fitted(harlab.Classifier(optimizer=optimizer, **PLAIN), epochs=1)
    [group] = trainer.optimizers[0].param_groups
    assert isinstance(trainer.optimizers[0], torch.optim.SGD)
    assert (group["initial_lr"], group["weight_decay"], group["momentum"]) == expected
    assert group["lr"] == 0


def test_fit_and_finetune_take_the_users_parts(tmp_path):
    dataset = harlab.WindowDataModule.from_arrays(X, Y, GROUPS, rate=50, channels=IMU).dataset
    settings = {f"model.{key}": value for key, value in PLAIN.items()}
    settings |= {"model.encoder": MeanAndSpread(6), "model.head": Head}
    settings |= {"model.loss": nn.CrossEntropyLoss(), "data.test": ["p4"], "data.batch_size": 12}
    brief = {"data.epoch": 8, "trainer.max_epochs": 4, "data.test": ["p4"]}
    first = harlab.fit(dataset, overrides=settings | brief, out=tmp_path / "first")
    still = brief | {"trainer.max_epochs": 1, "model.lr": 1e-9}
    second = harlab.finetune(first.folder, dataset, None, still, out=tmp_path / "second")
    assert min(run.metrics["accuracy"] for run in (first, second)) > 0.9


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"encoder": MeanAndSpread(5)}, r"MeanAndSpread gives no tensor .* \[2, 50, 6\]"),
        ({"head": nn.Linear(16, 7)}, r"should give the shape \[2, 3\] here, but gives \[2, 7\]"),
        ({"fusion": nn.ReLU()}, "fusion ReLU gives no tensor"),
        ({"fusion": nn.Tanh}, "cannot be built"),
        ({"optimizer": torch.optim.SGD(nn.PReLU().parameters())}, "do not exist yet"),
        ({"head": "mlp"}, "by import path"),
        ({"loss": nn.PReLU()}, "has parameters"),
        ({"loss": {"name": nn.NLLLoss, "weight": torch.ones(3)}}, "pass an instance"),
    ],
)
def test_a_part_that_does_not_fit_is_refused_with_its_cause(part, message):
    with pytest.raises(harlab.HarlabError, match=message):
        fitted(harlab.Classifier(**PLAIN | part))


def test_an_instance_does_not_carry_one_folds_test_people_into_the_next(tmp_path):
    encoder = MeanAndSpread(6)
    start = encoder.linear.weight.clone()
    dataset = harlab.WindowDataModule.from_arrays(X, Y, GROUPS, rate=50, channels=IMU).dataset
    settings = {f"model.{key}": value for key, value in PLAIN.items()} | {"model.encoder": encoder}
    settings |= {"data.epoch": 1, "data.batch_size": 8, "trainer.max_epochs": 1}
    harlab.compare(dataset, ["default"], settings, folds=2, out=tmp_path)
    assert torch.equal(encoder.linear.weight, start)

    fitted(harlab.Classifier(encoder=encoder, **PLAIN), epochs=1)
    trained, *_ = encoder.harlab_trained_on
    with pytest.raises(harlab.HarlabError, match=f"was trained on {trained}"):
        harlab.fit(dataset, overrides=settings | {"data.test": [trained]})


class Pretrained(MeanAndSpread):
    def __init__(self, features):
        super().__init__(features)
        nn.init.ones_(self.linear.weight)


def test_the_papers_initialisation_leaves_the_users_class_alone():
    model = harlab.DeepConvLSTM(harlab.Spec.of({"imu": IMU}, 50, "ab"), encoder=Pretrained)
    assert (model.network.branches[0].encoder.module.linear.weight == 1).all()
    assert (model.head.bias == 0).all()
