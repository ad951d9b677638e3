import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wearer import ACC, GYRO, worn

from harlab.dsp.faults import empty_stretches, stuck_axes, within, without
from harlab.dsp.seconds import seconds_of

STRETCHES = st.lists(st.integers(0, 30), unique=True).map(
    lambda edges: list(zip(sorted(edges)[::2], sorted(edges)[1::2], strict=False))
)


def stuck(table, names=ACC):
    seconds = seconds_of(table.time.to_numpy(), table[names].to_numpy())
    return stuck_axes(seconds, (0, 1, 2), names == ACC, None)


@given(STRETCHES, STRETCHES)
def test_stretches_subtract_and_intersect_as_sets_do(some, others):
    def points(stretches):
        return {point for stretch in stretches for point in range(*stretch)}

    assert points(without(some, others)) == points(some) - points(others)
    assert points(within(some, others)) == points(some) & points(others)


@given(st.floats(-50, 1e9))
def test_each_second_has_the_moments_of_its_samples(start):
    times, values = start + np.arange(100) / 20, np.random.default_rng(0).normal(size=(100, 2))
    values[::3, 1] = np.nan
    seconds = seconds_of(times, values)
    rows = values[np.floor(times + 2e-7) == seconds.start[2]]
    np.testing.assert_allclose(seconds.mean[2], np.nanmean(rows, 0), atol=1e-5)
    np.testing.assert_allclose(seconds.deviation[2], np.nanstd(rows, 0), atol=1e-5)


@given(st.floats(5, 40), st.floats(7, 40), st.sampled_from([ACC[:1], ACC]))
def test_a_frozen_axis_or_sensor_is_dead_for_all_of_that_time(start, length, names):
    table = worn()
    table.loc[table.time.between(start, start + length), names] = 0.123
    faults = stuck(table)
    assert [fault[:2] for fault in faults] == [(column, "dead") for column in range(len(names))]
    assert start - 1.1 <= faults[0].start <= start
    assert 0 <= faults[0].end - start - length <= 1.1


def test_a_long_time_at_the_limit_is_saturation_and_an_impact_is_not():
    table = worn()
    table.loc[table.time % 5 < 0.4, "acc_y"] = 2
    assert stuck(table) == []
    table.loc[table.time.between(40, 50), "acc_y"] = 2
    assert {fault.cause for fault in stuck(table)} == {"saturated"}


def test_a_coarse_sensor_at_rest_and_a_silenced_gyroscope_are_alive():
    table = worn(300)
    is_still = table.time.between(30, 280)
    table.loc[is_still, ACC + GYRO] = [0, 0.6, 0.8, 0, 0, 0]
    table[ACC] = (table[ACC] / 0.048).round() * 0.048
    assert stuck(table) == stuck(table, GYRO) == []


def test_only_a_channels_own_gaps_are_empty():
    times, values = np.arange(6000) / 50, np.ones((6000, 4))
    values[1000:2000, 1] = np.nan
    values[np.arange(6000) % 250 != 100, 2] = np.nan  # every 5 s
    values[~np.isin(np.arange(6000), [5, 60, 120, 900, 960, 3000, 3070, 5000, 5050]), 3] = np.nan
    assert list(empty_stretches(times, values)) == [(1, "empty", pytest.approx(20), 40)]
