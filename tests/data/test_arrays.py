import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
from building import QUIET
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import IMU, swings

import harlab
from harlab import HarlabError, WindowDataModule

X, Y, GROUPS = swings()


def ready(*arrays, model=harlab.Classifier, **options):
    data = WindowDataModule.from_arrays(*arrays, **{"rate": 50, "channels": IMU, **options})
    data.prepare(model().requirements)
    return data


@settings(max_examples=10)
@given(st.sampled_from([20, 30, 50, 100]), st.integers(16, 128))
def test_an_example_that_fits_the_window_is_one_window_of_its_own_samples(rate, samples):
    examples, labels, people = swings(seconds=samples / rate, rate=rate, each=6)
    examples = np.sin(np.linspace(0, 2, samples))[:, None] + examples[:, :1]
    data = ready(examples, labels, people, model=harlab.HARTransformer, rate=rate, test=["p4"])
    [batch] = data.test_dataloader()
    assert batch.target[:, 0].tolist() == labels[people == "p4"].tolist()
    np.testing.assert_allclose(batch.inputs["imu"][:, 0], examples[people == "p4"], atol=0.05)


def test_a_longer_example_is_a_run_of_windows():
    data = ready(*swings(seconds=3), test=["p4"])
    assert (data.spec.window, data.spec.run) == (1, 3)
    assert data.predicted_windows().iloc[:4, 1:].to_numpy().tolist() == [
        ["36", 0, 1],
        ["36", 1, 2],
        ["36", 2, 3],
        ["37", 0, 1],
    ]


def test_people_stay_apart_however_their_ids_are_typed_and_nothing_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    people = pd.Series(np.repeat([1.0, 2, 3, 4], 12))
    data = ready(torch.tensor(X), Y[:, None], people, test=[4], val=np.array([1]))
    roles = [
        data.subjects_of(parts) for parts in (data.split.train, data.split.val, data.split.test)
    ]
    assert roles == [["2", "3"], ["1"], ["4"]]
    assert data.moments["imu"][0].tolist() == pytest.approx(X[12:36].mean((0, 1)), abs=0.02)
    assert not (tmp_path / "cache").exists()


def test_a_class_number_is_the_index_of_its_output():
    assert ready(*swings(classes=12)).spec.classes == tuple(map(str, range(12)))


def test_predictions_come_in_the_order_of_the_examples_and_need_no_labels():
    L.seed_everything(0)
    data = WindowDataModule.from_arrays(X, Y, GROUPS, rate=50, channels=IMU, batch_size=8)
    (trainer := L.Trainer(**QUIET, max_epochs=4)).fit(model := harlab.DeepConvLSTM(lr=5e-3), data)
    order = np.random.default_rng(0).permutation(len(Y))
    # Other units and another order of channels, with a few values lost.
    new = X[order, :, ::-1] * np.repeat([1, 9.80665], 3)
    new[:, 7] = np.nan
    unlabelled = WindowDataModule.from_arrays(new, None, GROUPS[order], rate=50, channels=IMU[::-1])
    logits = torch.cat(trainer.predict(model, unlabelled))
    assert (logits.argmax(1).numpy() == Y[order]).mean() > 0.95


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ((X.mT, Y, GROUPS), {}, r"X.transpose\(0, 2, 1\)"),
        ((X.mT, Y, GROUPS), {"channels": None}, r"X.transpose\(0, 2, 1\)"),
        ((X[:, 0], Y, GROUPS), {}, r"not \[48, 6\]"),
        (([X[0], X[1, :9]], Y[:2], GROUPS[:2]), {}, "pad short examples with NaN"),
        ((X, np.eye(3)[Y], GROUPS), {}, "y should have one value for each"),
        ((X, Y, GROUPS[1:]), {}, "groups should have one value for each"),
        ((X, Y, [None, *GROUPS[1:]]), {}, "no person for example 0"),
        ((X * [1, np.nan, 1, 1, 1, 1], Y, GROUPS), {}, "no value in channel 1"),
        ((X, Y, GROUPS), {"channels": ["a", "A", *IMU[2:]]}, "a name of its own"),
        ((X, Y, GROUPS), {"window": 50}, "is in seconds"),
        ((X, Y, GROUPS), {"rate": 0}, "samples a second"),
        ((X, Y, GROUPS), {"test": ["p9"]}, "Unknown subject 'p9'"),
    ],
)
def test_a_mistake_in_the_arrays_is_named(arrays, options, message):
    with pytest.raises(HarlabError, match=message):
        ready(*arrays, **options)


def test_numbers_are_classes_in_order_of_value_and_channels_keep_their_order():
    data = ready(X, np.array([10, -1, 2.5])[Y], GROUPS, channels=IMU[::-1])
    assert (data.spec.classes, data.spec.inputs[0].channels) == (("-1", "2.5", "10"), (*IMU[::-1],))


def test_a_training_person_is_known_wherever_their_examples_lie():
    model = harlab.DeepConvLSTM()
    data = WindowDataModule.from_arrays(X, Y, GROUPS, rate=50, channels=IMU, val=["p1"], epoch=1)
    (trainer := L.Trainer(**QUIET, max_epochs=1)).fit(model, data)
    moved = X[:40:-1], Y[:40:-1], GROUPS[:40:-1]
    with pytest.raises(HarlabError, match="was trained on p4"):
        trainer.test(
            model, WindowDataModule.from_arrays(*moved, rate=50, channels=IMU, test=["p4"])
        )
