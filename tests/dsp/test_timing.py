import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.dsp.timing import (
    covered,
    grid_range,
    measured_rate,
    nominal_rate,
    sample_position,
    tidy,
)

RATES = st.sampled_from([0.5, 24, 30.3, 50, 60, 100, 1000])


@given(st.integers(-(10**5), 10**7), RATES)
def test_the_time_of_a_sample_maps_back_to_that_sample(index, rate):
    assert sample_position(index / rate, rate) == index


@given(st.integers(-1000, 10**6), st.integers(1, 1000), st.integers(1, 1000), RATES)
def test_adjacent_stretches_share_no_step_and_skip_none(first, one, other, rate):
    a, b, c = first / rate, (first + one) / rate, (first + one + other) / rate
    assert [*grid_range(a, b, rate), *grid_range(b, c, rate)] == [
        *range(first, first + one + other)
    ]


def test_60_hz_in_whole_milliseconds_is_still_60_hz():
    assert measured_rate(np.round(np.arange(6000) / 60, 3)) == pytest.approx(60, abs=0.001)


def test_a_gap_is_left_out_of_the_rate_and_the_cover():
    times = np.concatenate([np.arange(100), np.arange(500, 600)]) / 50
    assert measured_rate(times) == pytest.approx(50)
    np.testing.assert_allclose(covered(times), [(0, 2), (10, 12)])


def test_a_slow_sensor_has_no_gaps_between_its_samples():
    assert covered(np.arange(0.0, 100, 10)) == [(0, 100)]


@given(st.permutations(list(range(30)) + [3, 3, 17]))
def test_shuffled_and_repeated_rows_come_back_in_order_once(order):
    index = np.array(order)
    times, values = tidy(index / 50, index[:, None].astype(float))
    np.testing.assert_allclose(times, np.arange(30) / 50)
    assert values[:, 0].tolist() == list(range(30))


@pytest.mark.parametrize("burst", [2, 10, 100])
@pytest.mark.parametrize("spacing", [0, 1e-5])
def test_bursts_are_spread_out_and_lose_no_sample(burst, spacing):
    index = np.arange(1000)
    stamps = index // burst * burst / 100 + index % burst * spacing
    times, values = tidy(stamps, index[:, None].astype(float))
    np.testing.assert_allclose(times, index / 100, atol=2e-4)
    assert len(values) == 1000


def test_a_file_logged_twice_over_keeps_its_rate():
    index = np.tile(np.arange(200), 2)
    times, _ = tidy(index / 50, np.sin(index)[:, None])
    assert (len(times), measured_rate(times)) == (200, pytest.approx(50))


def test_tied_rows_that_fill_other_columns_become_one():
    values = np.array([[1, np.nan], [np.nan, 2], [3, np.nan], [4, np.nan], [np.nan, 5]])
    times, merged = tidy(np.array([0, 0, 1, 2, 2.0]), values)
    assert times.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(merged, [[1, 2], [3, np.nan], [4, 5]])


@pytest.mark.parametrize("share", [0, 0.2, 0.5])
def test_lost_packets_do_not_lower_the_nominal_rate(share):
    kept = np.flatnonzero(np.random.default_rng(0).random(6000) >= share)
    assert nominal_rate(np.round(kept / 60, 3)) == pytest.approx((60, share), abs=0.02)


def test_jitter_is_no_loss():
    times = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.035, 5000))
    assert nominal_rate(times) == pytest.approx((50, 0), abs=0.5)
