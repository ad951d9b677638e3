import pytest
import torch
from samples import IMU
from scipy.spatial.transform import Rotation

from harlab import Classifier, HarlabError
from harlab.data.spec import Spec
from harlab.dsp.channels import vectors
from harlab.models.cost import cost_of
from harlab.nn.context import CONTEXTS
from harlab.nn.encoders import ENCODERS
from harlab.nn.fusion import FUSIONS
from harlab.nn.inputs import MotionFeatures, Standardise

PARTS = [
    *({"encoder": name} for name in ENCODERS if name != "spectrogram"),  # see test_sound.py
    *({"fusion": name} for name in FUSIONS),
    *({"context": name, "adapt": False, "paces": [1]} for name in CONTEXTS),
    {"join_sensors": True},
]


def model_and_inputs(rate=20, **settings):
    torch.manual_seed(0)
    inputs = [
        {"name": n, "kind": "sensor", "channels": IMU, "units": [None] * 6, "rate": rate}
        for n in "ab"
    ]
    model = Classifier(Spec(inputs=inputs, window=1, hop=1, run=4, classes=list("xyz")), **settings)
    return model, {name: torch.randn(2, 4, rate, 6) for name in "ab"}


@pytest.mark.parametrize("settings", PARTS, ids=str)
@pytest.mark.parametrize("absent", ["", "a", "ab"])
def test_every_part_has_finite_gradients_with_any_streams_absent(settings, absent):
    model, inputs = model_and_inputs(**settings)
    logits = model(inputs, {name: torch.full((2, 4), name not in absent) for name in "ab"})
    logits.square().sum().backward()
    assert logits.shape == (2, 4, 3)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("settings", PARTS, ids=str)
def test_the_filler_of_an_absent_window_changes_nothing(settings):
    model, inputs = model_and_inputs(**settings)
    present = {
        "a": torch.ones(2, 4, dtype=bool),
        "b": torch.tensor([[True, False, False, True]] * 2),
    }
    before = model.eval()(inputs, present)
    inputs["b"][:, 1:3] = 1e3
    torch.testing.assert_close(model(inputs, present), before)


@pytest.mark.parametrize("rate", [1, 7, 25, 100])
def test_the_default_takes_any_rate(rate):
    model, inputs = model_and_inputs(rate)
    assert model(inputs, dict.fromkeys("ab", torch.ones(2, 4, dtype=bool))).isfinite().all()


@pytest.mark.parametrize("stage", [Standardise(6), MotionFeatures(6, 20, vectors("a", IMU))])
def test_a_constant_channel_gives_finite_features(stage):
    stage.set_moments(torch.tensor([0, 0, 9.8, 0, 0, 0]), torch.zeros(6))
    assert stage(torch.zeros(1, 2, 20, 6), torch.ones(1, 2, 1, 1)).abs().max() < 100


def test_lengths_and_vertical_components_do_not_depend_on_the_mounting():
    stage = MotionFeatures(6, 20, vectors("a", IMU))
    x = torch.randn(1, 3, 20, 2, 3, generator=torch.Generator().manual_seed(0)) + 1
    turned = x @ torch.tensor(Rotation.from_rotvec([1, 2, 0.5]).as_matrix()).float()
    one, other = (stage(v.flatten(3), torch.ones(1, 3, 1, 1)) for v in (x, turned))
    torch.testing.assert_close(one[..., -4:], other[..., -4:], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": "cnm"}, "Did you mean 'cnn'"),
        ({"encoder": {"name": "cnn", "filter": [8]}}, "Did you mean 'filters'"),
        ({"context": {"name": "bidirectional", "layers": 0}}, "layers: Input should be greater"),
        ({"encoder": "os.system"}, "--trust"),
    ],
)
def test_a_bad_part_is_refused_with_its_cause(settings, message):
    with pytest.raises(HarlabError, match=message):
        model_and_inputs(**settings)


def test_multiply_accumulates_of_deepconvlstm_equal_the_closed_form():
    settings = {"encoder": "deepconvlstm", "features": "raw", "context": "none", "votes": 0}
    model, _ = model_and_inputs(100, join_sensors=True, **settings)
    step = 12 * 5 * 64 + 64 * 5 * 64 + 4 * 128 * (64 + 128)
    assert cost_of(model)["macs"] == 100 * step + 128 * 128 + 128 * 3
