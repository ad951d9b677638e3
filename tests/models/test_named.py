"""The papers' six models."""

import inspect

import lightning as L
import numpy as np
import pytest
import torch
from building import QUIET
from samples import IMU, swings
from tiny_models import SENTENCES

import harlab
from harlab.data.settings import DataSettings
from harlab.training.recipe import resolve

RECIPES = {
    "Classifier": "default",
    "Captioner": "caption",
    "Aligner": "align",
    "DeepConvLSTM": "deepconvlstm",
    "HARTransformer": "har-transformer",
    "LateFusion": "late-fusion",
    "PerceiverIO": "perceiver-io",
    "CaptionRegressor": "late-fusion-caption",
    "InfoNCEAligner": "late-fusion-align",
}


@pytest.mark.parametrize("name", RECIPES)
def test_without_arguments_a_model_and_its_data_are_the_recipe(workshop, language_weights, name):
    model, recipe = getattr(harlab, name)(), resolve(RECIPES[name])
    model.build_for(data := harlab.WindowDataModule(workshop))
    assert isinstance(model, L.LightningModule)
    assert dict(model.hparams) == recipe.model.plain()
    assert data.settings == recipe.data.model_copy(update={"refit": 0})


@pytest.mark.parametrize("name", RECIPES)
def test_help_shows_every_argument_with_its_type_default_and_meaning(name):
    model = getattr(harlab, name)
    parameters = dict(inspect.signature(model).parameters)
    assert list(parameters)[:2] == ["spec", "trust"]
    assert all(parameter.annotation is not parameter.empty for parameter in parameters.values())
    assert all(f"\n    {key}: " in model.__doc__ for key in parameters)
    assert ": None\n" not in model.__doc__
    defaults = {key: parameters[key].default for key in list(parameters)[2:]}
    settings = resolve(RECIPES[name]).model
    assert defaults.keys() == type(settings).model_fields.keys()
    assert type(settings)(**defaults) == settings


def test_the_data_module_names_and_explains_every_key():
    parameters = inspect.signature(harlab.WindowDataModule).parameters
    assert parameters.keys() == {"root", "dataset", *DataSettings.model_fields}
    assert all(f"    {key}: " in harlab.WindowDataModule.__doc__ for key in parameters)


@pytest.mark.parametrize(
    ("name", "asked", "expected"),
    [
        ("DeepConvLSTM", {}, (1, 0.5, 100, 6)),
        ("DeepConvLSTM", {"rate": 25, "window": 2}, (2, 0.5, 25, 6)),
        ("HARTransformer", {}, (10, 5, 30, 3)),
        ("HARTransformer", {"window": 2, "channels": []}, (2, 1, 30, 6)),
    ],
)
def test_a_model_asks_for_its_window_and_rate_unless_the_user_set_them(
    workshop, name, asked, expected
):
    (model := getattr(harlab, name)()).build_for(harlab.WindowDataModule(workshop, **asked))
    spec = model.spec
    assert (spec.window, spec.hop, spec.inputs[0].rate, len(spec.inputs[0].channels)) == expected


def test_the_sizes_are_those_of_the_papers():
    spec = harlab.Spec.of({"imu": IMU}, rate=100, classes=range(12))

    def weights(module):
        return sum(parameter.numel() for parameter in module.parameters())

    convolutions, lstm = (6 * 5 + 1) * 64 + (64 * 5 + 1) * 64, 4 * 128 * (64 + 128 + 2)
    assert weights(harlab.DeepConvLSTM(spec)) == convolutions + lstm + 129 * 128 + 129 * 12
    perceiver = harlab.PerceiverIO(spec).network
    [tokens] = perceiver({"imu": torch.zeros(1, 1, 100, 6)}, {"imu": torch.ones(1, 1) > 0}).tokens
    layers = [m for m in perceiver.modules() if isinstance(m, torch.nn.TransformerEncoderLayer)]
    assert (tokens.shape[2:], perceiver.fusion.latents.shape[1:]) == ((100, 256), (64, 256))
    assert [layer.linear1.out_features for layer in layers] == [1024] * 8


@pytest.mark.parametrize(
    ("name", "epochs"),
    [
        ("DeepConvLSTM", 12),
        ("HARTransformer", 6),
        ("LateFusion", 10),
        pytest.param("PerceiverIO", 8, marks=pytest.mark.slow),
        ("CaptionRegressor", 20),
        ("InfoNCEAligner", 12),
    ],
)
def test_each_model_learns_a_new_person_with_its_papers_settings(language_weights, name, epochs):
    L.seed_everything(0)
    X, y, groups = swings(rate=20)
    model = getattr(harlab, name)()
    labels = y if model.NAME == "classifier" else np.array(SENTENCES)[y]
    data = harlab.WindowDataModule.from_arrays(
        X, labels, groups, rate=20, channels=IMU, test=["p4"], batch_size=6
    )
    L.Trainer(**QUIET, max_epochs=epochs).fit(model, data)
    timeline = harlab.Predictor(model).predict(data.dataset)
    assert (timeline.iloc[:, 4] == labels.astype(str))[groups == "p4"].mean() > 0.9
