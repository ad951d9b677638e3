import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from harlab.nn.contrastive import supervised_contrastive
from harlab.nn.imu_tokens import Imu, ImuFeatures, VectorInput
from harlab.nn.motion_encoder import MotionEncoder

IN_G = Imu(VectorInput("a", (0, 1, 2), 1), VectorInput("a", (3, 4, 5), 1))


def signal(windows=12, samples=24):
    torch.manual_seed(0)
    return torch.randn(2, windows, samples, 6), torch.ones(2, windows, dtype=torch.bool)


def test_without_the_half_that_keeps_the_posture_no_turn_changes_the_features():
    (x, present), encoder = signal(), MotionEncoder(16)
    turn = torch.tensor(Rotation.random(rng=0).as_matrix(), dtype=torch.float32)
    turned = x @ torch.block_diag(turn, turn)
    assert (encoder(turned, present) - encoder(x, present)).abs().max() > 0.05
    torch.nn.init.zeros_(encoder.axes.weight)
    torch.testing.assert_close(encoder(turned, present), encoder(x, present), atol=1e-4, rtol=0)


def test_what_an_absent_window_holds_changes_nothing():
    (x, present), encoder = signal(), MotionEncoder(16)
    present[:, 5] = False
    filled = x.clone().index_fill(1, torch.tensor([5]), 1e3)
    torch.testing.assert_close(encoder(filled, present), encoder(x, present))


def test_a_model_s_own_columns_units_and_rate_give_the_same_features():
    (x, present), features = signal(), ImuFeatures(16, window=1, hop=1)
    inputs = {"acc": 1000 * x[..., [2, 0, 1]], "gyro": torch.rad2deg(x[..., 3:])}
    inputs = {name: values.repeat_interleave(2, 2) for name, values in inputs.items()}
    imu = Imu(VectorInput("acc", (1, 2, 0), 1000), VectorInput("gyro", (0, 1, 2), 180 / math.pi))
    other = features(imu, inputs, dict.fromkeys(inputs, present))
    torch.testing.assert_close(other, features.encoder(x, present), atol=1e-4, rtol=0)


@given(st.floats(0.05, 4), st.integers(1, 90), st.integers(1, 5), st.booleans())
def test_any_window_gets_one_finite_row(window, samples, windows, overlaps):
    x, present = signal(windows, samples)
    rows = ImuFeatures(16, window, window / (1 + overlaps))(IN_G, {"a": x}, {"a": present})
    assert rows.shape == (2, windows, 32) and rows.isfinite().all()


def test_the_supervised_contrastive_loss_has_its_closed_form():
    points = torch.eye(2)[[0, 0, 1, 0]][None]
    loss = supervised_contrastive(points, torch.tensor([[7, 7, 3, -1]]), temperature=0.5)
    assert float(loss) == pytest.approx(math.log(1 + math.exp(-2)))
