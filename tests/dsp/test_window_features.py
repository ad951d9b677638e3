import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.data.quantities import quantities
from harlab.data.spec import InputSpec
from harlab.dsp.features import window_features
from harlab.errors import HarlabError

TSFEL = "calc_max calc_min calc_mean calc_median calc_var calc_std interq_range"
SPECTRAL = "median_frequency spectral_centroid spectral_entropy"


@given(st.integers(0, 99), st.sampled_from([37, 64, 150]), st.floats(-10, 10))
def test_the_ten_features_equal_tsfels(seed, samples, offset):
    tsfel = pytest.importorskip("tsfel")
    windows = np.random.default_rng(seed).normal(offset, 1, (2, samples, 3)).cumsum(1)
    for window, by_channel in zip(windows, window_features(windows, 50), strict=True):
        for x, features in zip(window.T, by_channel, strict=True):
            expected = [getattr(tsfel, name)(x) for name in TSFEL.split()]
            expected += [getattr(tsfel, name)(x, 50) for name in SPECTRAL.split()]
            # A mean that is not exactly removed is one more bin for TSFEL, or not, by rounding.
            np.testing.assert_allclose(features[:-1], expected[:-1], rtol=1e-9)
            assert features[-1] == pytest.approx(expected[-1], rel=0.02)


@pytest.mark.parametrize("level", [0, 0.1])
def test_a_flat_window_has_no_spread_and_no_frequency(level):
    features = window_features(np.full((50, 1), level), 50)[0]
    assert features.tolist() == pytest.approx([level] * 4 + [0] * 6)


def stream(name, kind, prefixes):
    channels = [f"{prefix}_{axis}" for prefix in prefixes for axis in "xyz"]
    return InputSpec(
        name=name, kind=kind, channels=channels, units=[None] * len(channels), rate=100
    )


def test_frame_quantities_have_their_closed_forms():
    streams = [stream(name, "sensor", ["acc"]) for name in ("right_wrist", "left_wrist", "waist")]
    still = {"right_wrist": (0, 3, 3), "left_wrist": (-4, 0, 0), "waist": (0, 0, 2)}
    values = {name: np.tile(np.float64(xyz), (5, 1)) for name, xyz in still.items()}

    def derived(name, group="full-body"):
        return quantities(streams, values, 100, [name], group)[0].tolist()

    assert derived("magnitude") == pytest.approx([18**0.5, 4, 2])
    assert derived("fused") == pytest.approx([38**0.5])
    assert derived("pitch_and_roll", "right-hand") == pytest.approx([0, np.pi / 4])
    assert derived("mean_and_deviation", "both-hands") == pytest.approx(
        [(18**0.5 + 4) / 2, (18**0.5 - 4) / 2]
    )
    with pytest.raises(HarlabError, match="gives centre_of_mass"):
        derived("centre_of_mass")


def test_velocity_is_the_integral_of_acceleration_and_the_slope_of_a_joint():
    time = np.arange(600)[:, None] / 100
    wave = np.sin(4 * np.pi * time) * [1, 0, 0]
    streams = [stream("imu", "sensor", ["acc"]), stream("body", "skeleton", ["head", "hip"])]
    values = {"imu": wave + [0, 0, 9.8], "body": np.hstack([wave, 0 * wave])}
    derived = quantities(streams, values, 100, ["velocity", "centre_of_mass"], "full-body")[200:400]
    cosine = np.cos(4 * np.pi * time[200:400, 0])
    np.testing.assert_allclose(derived[:, 0] * 4 * np.pi, -cosine, atol=0.07)
    np.testing.assert_allclose(derived[:, 3] / 4 / np.pi, cosine, atol=0.01)
    np.testing.assert_allclose(derived[:, 9], wave[200:400, 0] * 0.08 / 0.37, atol=1e-9)
