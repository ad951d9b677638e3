"""harlab's models under a plain `Trainer`."""

import copy
import warnings

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from building import QUIET
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from samples import IMU, swings, write, write_waves
from tiny_models import SENTENCES
from torch.utils.data import DataLoader

import harlab

SMALL = {"encoder": {"name": "cnn", "kernels": 10, "filters": [8]}, "width": 16}


@pytest.fixture(autouse=True)
def seeded():
    L.seed_everything(0)


def arrays(**settings):
    settings = {"test": ["p4"], "epoch": 3, "batch_size": 12, **settings}
    return harlab.WindowDataModule.from_arrays(*swings(), rate=50, channels=IMU, **settings)


class Watcher(L.Callback):
    """Each epoch's validation loss, and the people of its training and validation batches."""

    def __init__(self):
        self.losses, self.people = [], {"train": set(), "val": set()}

    def note(self, role, trainer, batch):
        recordings = trainer.datamodule.dataset.recordings
        self.people[role] |= {recordings[index].subject for index in batch.ids[..., 0].flatten()}

    def on_train_batch_start(self, trainer, model, batch, index):
        self.note("train", trainer, batch)

    def on_validation_batch_start(self, trainer, model, batch, index):
        self.note("val", trainer, batch)

    def on_train_epoch_end(self, trainer, model):
        self.losses.append(float(trainer.callback_metrics["val/loss"]))


@pytest.mark.parametrize(
    ("model", "limits", "expected"),
    [
        (harlab.Classifier, {}, 20),
        (harlab.DeepConvLSTM, {}, 300),
        (harlab.Classifier, {"max_epochs": 1000}, 1000),
        (harlab.Classifier, {"max_steps": 4}, -1),
    ],
)
def test_the_trainers_epochs_hold_and_without_any_the_recipes(model, limits, expected):
    stop = L.pytorch.callbacks.LambdaCallback(
        on_train_start=lambda trainer, _: setattr(trainer, "should_stop", True)
    )
    (trainer := L.Trainer(**QUIET, **limits, callbacks=stop)).fit(model(**SMALL), arrays())
    assert trainer.max_epochs == expected


def test_a_schedule_that_anneals_needs_an_end():
    with pytest.raises(harlab.HarlabError, match="max_epochs or max_steps"):
        L.Trainer(**QUIET, max_epochs=-1).fit(harlab.Classifier(**SMALL), arrays())


@pytest.mark.parametrize("refit", [{}, {"refit": 0.6}])
def test_stock_callbacks_get_fresh_scores_of_people_who_are_not_trained_on(tmp_path, refit):
    best, watcher = ModelCheckpoint(tmp_path, monitor="val/loss"), Watcher()
    callbacks = [best, watcher, EarlyStopping("val/macro_f1", patience=9, mode="max")]
    trainer = L.Trainer(**QUIET | {"enable_checkpointing": True}, max_epochs=6, callbacks=callbacks)
    trainer.fit(harlab.Classifier(**SMALL), data := arrays(**refit))
    assert len(set(watcher.losses)) == 6
    assert len(watcher.people["val"] - watcher.people["train"]) == 1
    kept = harlab.Classifier.load_from_checkpoint(best.best_model_path)
    [scores] = trainer.validate(kept, data, verbose=False)
    assert scores["val/loss"] == pytest.approx(min(watcher.losses))


@pytest.mark.parametrize(
    ("overrides", "callbacks", "validated"),
    [
        ({}, [], 2),
        ({"model.patience": 9}, [], 5),
        ({"model.schedule": "plateau"}, [], 5),
        ({}, [EarlyStopping("val/loss", patience=9)], 5),
        ({}, [Watcher()], 5),
    ],
)
def test_fit_trains_on_its_validation_people_only_while_nothing_watches_them(
    tmp_path, overrides, callbacks, validated
):
    settings = {f"model.{key}": value for key, value in SMALL.items()} | overrides
    settings |= {
        "data.test": ["p4"],
        "data.epoch": 1,
        "data.batch_size": 8,
        "trainer.max_epochs": 5,
    }
    run = harlab.fit(arrays().dataset, overrides=settings, out=tmp_path, callbacks=callbacks)
    assert (
        len({row["val/loss"] for row in run.metrics["history"] if "val/loss" in row}) == validated
    )
    assert len(harlab.load(tmp_path).spec.trained_on) == (2 if validated == 5 else 3)


def test_patience_stops_a_plain_trainer():
    trainer = L.Trainer(**QUIET, max_epochs=50)
    trainer.fit(harlab.Classifier(**SMALL, patience=1, lr=0.5), arrays(epoch=1))
    assert 1 < trainer.current_epoch < 50


def test_a_logger_gets_the_hyperparameters_and_the_loss_and_rate_by_step(tmp_path):
    logger, model = CSVLogger(tmp_path), harlab.DeepConvLSTM(lr=1e-3)
    options = {"logger": logger, "log_every_n_steps": 1, "callbacks": LearningRateMonitor("step")}
    L.Trainer(**QUIET | options, max_epochs=2).fit(model, arrays())
    logged = yaml.safe_load((tmp_path / "lightning_logs/version_0/hparams.yaml").read_text())
    assert logged.items() >= (model.settings.plain() | {"rate": 50, "test": ["p4"]}).items()
    curves = pd.read_csv(tmp_path / "lightning_logs/version_0/metrics.csv")
    assert curves["lr-AdamW"].dropna().tolist() == [1e-3] * 6
    assert curves[["train/loss_step", "train/loss", "val/loss"]].count().tolist() == [6, 2, 2]


def test_fit_takes_a_logger_and_callbacks_and_leaves_warnings_on(tmp_path):
    settings = {"data.test": ["p4"], "data.epoch": 1, "data.batch_size": 8, "trainer.max_epochs": 2}
    logger, best = CSVLogger(tmp_path), ModelCheckpoint(tmp_path / "best", monitor="val/loss")
    filters = list(warnings.filters)
    run = harlab.fit(arrays().dataset, "default", settings, logger=logger, callbacks=[best])
    assert not [
        rule for rule in warnings.filters if rule not in filters and "lightning" in str(rule)
    ]
    logged = yaml.safe_load((tmp_path / "lightning_logs/version_0/hparams.yaml").read_text())
    assert (logged["lr"], logged["trainer"]["max_epochs"]) == (6e-3, 2)
    curves = pd.read_csv(tmp_path / "lightning_logs/version_0/metrics.csv")
    assert curves["test/macro_f1"].dropna().item() == pytest.approx(run.metrics["macro_f1"])
    assert harlab.load(best.best_model_path).spec.classes == ("0", "1", "2")


def test_validating_changes_nothing(workshop):
    data = harlab.WindowDataModule(workshop, test=["p05"], epoch=1, batch_size=64)
    (trainer := L.Trainer(**QUIET, max_epochs=1)).fit(model := harlab.Classifier(**SMALL), data)
    model.reliability.copy_(torch.tensor([0.9, 0.1]))
    before = copy.deepcopy(model.state_dict())
    assert trainer.validate(model, data, verbose=False) == trainer.validate(model, data)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder of three people, and a checkpoint that was trained on p1 and validated on p2."""
    L.seed_everything(0)
    folder = write_waves(tmp_path_factory.mktemp("waves"))
    data = harlab.WindowDataModule(folder, test=["p3"], val=["p2"], rate=20, batch_size=16)
    (trainer := L.Trainer(**QUIET, max_epochs=6)).fit(harlab.DeepConvLSTM(lr=5e-3), data)
    trainer.save_checkpoint(path := tmp_path_factory.mktemp("trained") / "model.ckpt")
    return folder, path


def test_a_loaded_model_tests_and_predicts_on_data_that_has_nobody_to_train_on(trained, tmp_path):
    folder, path = trained
    model, trainer = harlab.DeepConvLSTM.load_from_checkpoint(path), L.Trainer(**QUIET)
    data = harlab.WindowDataModule(folder / "p3", test=["p3"])
    assert trainer.test(model, data, verbose=False)[0]["test/accuracy"] > 0.9

    write(tmp_path / "p9/r/wrist.csv", (folder / "p3/r/wrist.csv").read_text())
    logits = torch.cat(trainer.predict(model, data := harlab.WindowDataModule(tmp_path)))
    windows = data.predicted_windows().assign(label=[model.classes[i] for i in logits.argmax(1)])
    truth = ((windows.start + windows.end) // 20).map({0: "saw", 1: "sand", 2: "tap"})
    assert (len(windows), set(windows.subject)) == (60, {"p9"})
    assert (windows.label == truth).mean() > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test": ["p1"]}, "was trained on p1"),
        ({}, "nobody to test on"),
        ({"test": ["p3"], "window": 2}, "built for a window of 1"),
    ],
)
def test_a_test_that_would_mislead_is_refused(trained, settings, message):
    model = harlab.DeepConvLSTM.load_from_checkpoint(trained[1])
    with pytest.raises(harlab.HarlabError, match=message):
        L.Trainer(**QUIET).test(model, harlab.WindowDataModule(trained[0], **settings))


def test_a_loaded_model_trains_on_keeps_its_scaling_and_knows_its_new_people(trained, tmp_path):
    model = harlab.DeepConvLSTM.load_from_checkpoint(trained[1], lr=1e-5)
    mean = model.network.stages()["wrist"].mean.clone()
    data = harlab.WindowDataModule(trained[0], test=["p1"], val=["p2"], epoch=1)
    (trainer := L.Trainer(**QUIET, max_epochs=1)).fit(model, data)
    assert trainer.optimizers[0].param_groups[0]["lr"] == 1e-5
    assert torch.equal(model.network.stages()["wrist"].mean, mean)
    assert set(model.spec.trained_on) == {"p1", "p3"}

    write(write_waves(tmp_path) / "p1/r/labels.csv", "start,end,label\n0,9,saw\n9,30,weld\n")
    with pytest.raises(harlab.HarlabError, match="no output for weld"):
        L.Trainer(**QUIET).fit(model, harlab.WindowDataModule(tmp_path, val=["p2"]))


def test_a_checkpoint_cannot_grant_itself_trust_or_open_as_another_task(trained, tmp_path):
    contents = torch.load(trained[1])
    contents["hyper_parameters"] |= {"trust": True, "encoder": "os:getcwd"}
    torch.save(contents, tmp_path / "model.ckpt")
    with pytest.raises(harlab.HarlabError, match="unknown key 'trust'"):
        harlab.DeepConvLSTM.load_from_checkpoint(tmp_path)
    with pytest.raises(harlab.HarlabError, match="holds the task classifier, not aligner"):
        harlab.InfoNCEAligner.load_from_checkpoint(trained[1])


def loader(X, y, **options):
    items = [harlab.Batch.of({"imu": x}, label) for x, label in zip(X, y, strict=True)]
    return DataLoader(items, batch_size=12, **options)


@pytest.mark.parametrize("task", ["Classifier", "Captioner", "Aligner"])
def test_every_task_learns_from_the_users_own_dataloader(language_weights, task):
    X, y, groups = swings()
    X, new = 1000 * X + 5000, groups == "p4"
    spec = harlab.Spec.of({"imu": IMU}, rate=50, classes=SENTENCES[:3])
    model, trainer = getattr(harlab, task)(spec, **SMALL), L.Trainer(**QUIET, max_epochs=12)
    trainer.fit(model, loader(X[~new], y[~new], shuffle=True), loader(X[new], y[new]))
    mean = model.network.stages()["imu"].mean
    assert mean.tolist() == pytest.approx(X[~new].mean((0, 1)), rel=1e-5)
    outputs = torch.cat(trainer.predict(model, loader(X[new], y[new]))).numpy()
    if task != "Classifier":
        outputs = model.points(outputs) @ model.directions(model.bank).T
    assert (outputs.argmax(1) == y[new]).mean() > 0.9


@pytest.mark.slow
def test_a_loader_with_persistent_workers_loses_no_epoch():
    X, y, _ = swings()
    model = harlab.Classifier(harlab.Spec.of({"imu": IMU}, 50, "abc"), **SMALL)
    trainer = L.Trainer(**QUIET, max_epochs=2)
    trainer.fit(model, loader(X, y, num_workers=1, persistent_workers=True))
    assert trainer.global_step == 8


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        (lambda X, y: DataLoader(list(zip(X, y, strict=True))), "should give harlab.Batch"),
        (lambda X, y: loader(X.mT, y), r"should be \[12, 1, 50, 6\], but is \[12, 1, 6, 50\]"),
        (lambda X, y: loader(X, y + 1), "targets from 1 to 3"),
        (lambda X, y: loader(X, [None] * len(y)), "at least two classes"),
        (lambda X, y: loader(X * float("nan"), y), "NaN"),
    ],
)
def test_batches_that_do_not_fit_the_spec_are_refused(batches, message):
    model = harlab.Classifier(harlab.Spec.of({"imu": IMU}, 50, "abc"), **SMALL)
    with pytest.raises(harlab.HarlabError, match=message):
        L.Trainer(**QUIET).fit(model, batches(*swings()[:2]))


def test_a_dataloader_without_a_spec_is_refused():
    with pytest.raises(harlab.HarlabError, match=r"DeepConvLSTM\(spec="):
        L.Trainer(**QUIET).fit(harlab.DeepConvLSTM(), loader(*swings()[:2]))


def test_a_trainers_ckpt_path_brings_its_people_and_classes_along(trained, tmp_path):
    folder, path = trained
    data = harlab.WindowDataModule(folder, test=["p1"], val=["p2"], rate=20)
    with pytest.raises(harlab.HarlabError, match="was trained on p1"):
        L.Trainer(**QUIET).test(harlab.DeepConvLSTM(), data, ckpt_path=path)
    for labels in write_waves(tmp_path).rglob("labels.csv"):
        write(labels, labels.read_text().replace("saw", "weld"))
    data = harlab.WindowDataModule(tmp_path, test=["p3"], rate=20)
    with pytest.raises(harlab.HarlabError, match="other streams, channels, windows or classes"):
        L.Trainer(**QUIET).test(harlab.DeepConvLSTM(), data, ckpt_path=path)


@pytest.mark.parametrize("concurrent", [False, True])
def test_a_class_that_the_model_never_learnt_counts_as_missed(concurrent):
    X, y, groups = swings()
    labels = np.where((groups == "p4") & (y == 2), 3, y)
    data = harlab.WindowDataModule.from_arrays(
        X, labels, groups, rate=50, channels=IMU, test=["p4"], batch_size=12, concurrent=concurrent
    )
    model = harlab.DeepConvLSTM(lr=5e-3)
    (trainer := L.Trainer(**QUIET, max_epochs=10)).fit(model, data)
    [scores] = trainer.test(model, data, verbose=False)
    assert scores["test/macro_f1"] == pytest.approx(2 / 3)


class WithGain(harlab.DeepConvLSTM):
    def __init__(self, gain=1.0, **settings):
        super().__init__(**settings)
        self.save_hyperparameters()

    def losses(self, batch):
        return self.hparams.gain * super().losses(batch)


class Negated(harlab.DeepConvLSTM):
    def __init__(self):
        super().__init__(lr=1e-3)

    def forward(self, inputs, present):
        return -super().forward(inputs, present)


def test_a_subclass_loads_with_its_own_arguments_and_output(tmp_path):
    for model in (WithGain(3.0, loss=torch.nn.CrossEntropyLoss()), Negated()):
        (trainer := L.Trainer(**QUIET, max_epochs=1)).fit(model, data := arrays())
        trainer.save_checkpoint(path := tmp_path / f"{type(model).__name__}.ckpt")
        loaded = type(model).load_from_checkpoint(path)
        torch.testing.assert_close(trainer.predict(loaded, data), trainer.predict(model, data))
    assert WithGain.load_from_checkpoint(tmp_path / "WithGain.ckpt").hparams.gain == 3
    assert harlab.load(tmp_path / "WithGain.ckpt").spec.classes == ("0", "1", "2")
    with pytest.raises(harlab.HarlabError, match=r"Negated.load_from_checkpoint"):
        harlab.load(path)


def test_an_override_without_effect_is_named(tmp_path, caplog):
    settings = {"data.epoch": 1, "trainer.max_epochs": 1, "data.batch_size": 8}
    settings |= {"synthesis.epochs": 2, "data.refit": 0.5, "model.patience": 3}
    harlab.fit(arrays().dataset, overrides=settings, out=tmp_path)
    assert "synthesis.epochs has no effect" in caplog.text
    assert "data.refit has no effect" in caplog.text
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["data"]["refit"] == 0
