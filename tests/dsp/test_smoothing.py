import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from harlab.dsp.smoothing import smoothed


@given(st.lists(st.floats(0.01, 0.08), min_size=8, max_size=60), st.floats(0, 1e5))
def test_a_parabola_is_kept_at_any_times(steps, start):
    elapsed = np.cumsum(steps)
    curve = 1 + elapsed - 0.5 * elapsed**2
    np.testing.assert_allclose(smoothed(start + elapsed, curve, 0.1), curve, atol=1e-4)


def test_noise_shrinks_and_a_swing_is_not_delayed():
    times = np.arange(6000) / 30
    swing, noise = np.sin(2 * np.pi * times), np.random.default_rng(0).normal(0, 0.2, len(times))
    assert np.abs(smoothed(times, swing, 0.1) - swing)[9:-9].max() < 0.03  # a frame's lag is 0.2
    assert smoothed(times, noise, 0.1).std() < 0.1


def test_nothing_leaks_across_a_gap():
    times, values = np.array([0, 0.03, 0.06, 5, 9, 9.03]), np.array([1.0, 1, 1, 7, 3, 3])
    np.testing.assert_allclose(smoothed(times, values, 0.1), values, atol=1e-4)
