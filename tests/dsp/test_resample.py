import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.dsp.resample import resample


def wave(times, hertz):
    return np.sin(2 * np.pi * hertz * times)[:, None]


@given(st.sampled_from([25, 30.3, 50, 60, 104, 200, 1000]), st.sampled_from([24, 48, 100]))
def test_a_slow_wave_keeps_its_size_and_phase_at_any_pair_of_rates(source, target):
    times = 3 + np.arange(round(6 * source)) / source
    grid = range(4 * target, 8 * target)
    out = resample(times, wave(times, 1), grid, target, target / 4)
    np.testing.assert_allclose(out, wave(np.array(grid) / target, 1), atol=0.015)


def test_a_wave_above_the_band_does_not_alias_into_it():
    times = np.arange(5000) / 500
    assert np.abs(resample(times, wave(times, 47), range(50, 450), 50, 12.5)).max() < 0.02


def test_nothing_drifts_in_ten_hours():
    times = np.round(np.arange(36_000 * 60) / 60, 3)
    spike = np.exp(-(((times - 35_990) / 0.1) ** 2))[:, None]
    assert resample(times, spike, range(36_000 * 48), 48, 12).argmax() == 35_990 * 48


def test_a_gap_is_not_bridged_by_a_ramp():
    times = np.concatenate([np.arange(20), np.arange(100, 120)]) / 10
    out = resample(times, (times > 5)[:, None] * 1.0, range(120), 10, 5)
    assert set(out[:, 0]) == {0, 1}


def test_an_empty_cell_is_filled_from_its_own_channel():
    values = np.column_stack([np.arange(10.0), np.arange(10.0)])
    values[4, 1] = np.nan
    assert resample(np.arange(10) / 10, values, range(10), 10, 5)[4] == pytest.approx([4, 4])
